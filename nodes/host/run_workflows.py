"""The workflow of each run that made a take, for its masters.

A saved take may hold an older one: the host does not save it again if only later nodes, or a note, have changed.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from videocanvas_core.digest import digest
from videocanvas_core.media.files import inside
from videocanvas_core.whole_files import written_whole

from .take_lists import lists_folder


def _path(name: str) -> Path:
    return inside(lists_folder().with_name("workflows"), f"{name}.json")


def keep_workflow(metadata: Mapping[str, Any]) -> str:
    """Gives its name."""
    (path := _path(name := digest(text := json.dumps(metadata)))).parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as written:
        written.write_text(text, "utf-8")
    return name


def kept_workflow(name: str) -> dict[str, str] | None:
    """As metadata for a file."""
    if not (path := _path(name)).is_file():
        return None
    return {key: json.dumps(value) for key, value in json.loads(path.read_bytes()).items()}
