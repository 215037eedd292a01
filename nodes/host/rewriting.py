"""Makes a saving node run again once its files have left the output folder, and only then.

The host would answer from its cache, with the names of files that are gone or now belong to another run.
"""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from videocanvas_core.digest import digest

from .graph import running_prompt, upstream

FRAMES_AND_SOUND = (".png", ".wav")  # of a folder; a file manager may add files of its own

_stamps: dict[str, dict[Path, str | None]] = {}
_losses: Counter[str] = Counter()


def _request(hidden: Any) -> str:
    """The node, with all that lies before it. Another seed's files may go without this seed's being written again."""
    prompt, node_id = running_prompt(), hidden.unique_id
    names = sorted(prompt.get_node(node_id)["inputs"]) if prompt.has_node(node_id) else None
    return digest((node_id, names and repr(upstream(prompt, node_id, names))))


def _stamp(path: Path) -> str | None:
    try:
        files = sorted(p for p in path.iterdir() if p.suffix in FRAMES_AND_SOUND) if path.is_dir() else [path]
        return digest([(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files)])
    except OSError:
        return None


def note_written(hidden: Any, paths: Iterable[Path]) -> None:
    if getattr(hidden, "unique_id", None):
        _stamps.setdefault(_request(hidden), {}).update({path: _stamp(path) for path in paths})


def written_fingerprint(hidden: Any) -> int:
    """How often the files that this node wrote from these inputs were found gone or changed."""
    request = _request(hidden)
    if any(_stamp(path) != stamp for path, stamp in _stamps.get(request, {}).items()):
        del _stamps[request]
        _losses[request] += 1
    return _losses[request]
