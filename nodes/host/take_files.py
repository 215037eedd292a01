"""Takes in ComfyUI's folders."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import folder_paths
from comfy_execution.graph import DynamicPrompt

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import exists, upload_folder
from videocanvas_core.media.sequences import media_digest, sequence_names
from videocanvas_core.take.sources import FileSource
from videocanvas_core.take.take import Take
from videocanvas_core.take.take_file import TakeFile

from .graph import running_prompt, upstream
from .inputs import input_path
from .job_takes import LOAD_TAKE, MASTER, WORKFLOW
from .listing import files_under
from .output_files import new_outputs, workflow_metadata
from .run_workflows import kept_workflow

SUFFIX = ".safetensors"
ENDING = f".take{SUFFIX}"


def take_names() -> list[str]:
    """The newest first."""
    found = [
        (-changed, name + note)
        for kind, note in (("output", " [output]"), ("input", ""))
        for name, changed in files_under(folder_paths.get_directory_by_type(kind), f"*.take*{SUFFIX}")
    ]
    return [name for _, name in sorted(found)]


def take_path(name: str) -> Path:
    """A plain name may be in either folder."""
    path = input_path(name)
    return path if path.is_file() or name.endswith("]") else input_path(f"{name} [output]")


def _locate(path: Path) -> str | None:
    for kind, note in (("input", ""), ("output", " [output]")):
        if path.is_relative_to(folder := folder_paths.get_directory_by_type(kind)):
            return path.relative_to(folder).as_posix() + note
    return None


def _find(source: FileSource) -> Path:
    """`videocanvas render` uploads each file into a folder that is named for its content."""
    named = input_path(source.file)
    if exists(named) and media_digest(named) == source.digest:
        return named
    folder = input_path(upload_folder(source.digest))
    uploads = sorted(folder / name for name, _ in files_under(folder))
    sequences = [folder / name for name in sequence_names(upload.name for upload in uploads)]
    return next((path for path in (*sequences, *uploads) if media_digest(path) == source.digest), named)


def take_fingerprint(name: str) -> object:
    """With its sources, which may have been put back or changed since it was last loaded."""
    try:
        path = take_path(name)
        sources = [_find(source) for source in TakeFile.read(path, name, with_tensors=False).files()]
        return [exists(file) and media_digest(file) for file in (path, *sources)]
    except (CanvasError, OSError):
        return "unreadable"


def save_take(take: Take, prefix: str, metadata: Mapping[str, str]) -> Path:
    """A layout names its take, and the host gives out a moved file's number again, so the name has a unique part."""
    file = TakeFile.of(take, _locate, metadata)
    (path,) = new_outputs(prefix, take.canvas.size, [secrets.token_hex(3) + ENDING], file.write)
    return path


def load_take(name: str) -> Take:
    return TakeFile.read(take_path(name), name).take(_find, name)


def master_workflow(hidden: Any) -> str | None:
    """The name of the kept workflow that the editor asks its master to hold."""
    return running_prompt().get_node(MASTER).get("_meta", {}).get(WORKFLOW) if hidden.unique_id == MASTER else None


def master_metadata(hidden: Any) -> Mapping[str, str]:
    """The editor's master gets the workflow that made its take, and not the edits since."""
    metadata = workflow_metadata(hidden)
    if metadata and hidden.unique_id == MASTER:
        if (kept := master_workflow(hidden)) and (found := kept_workflow(kept)):
            return found
        for kind, inputs in upstream(DynamicPrompt(hidden.prompt), MASTER, ["video"]):  # a take of 0.4 has only its own
            if kind == LOAD_TAKE:
                name = str(dict(inputs)["file"])
                return TakeFile.read(take_path(name), name, with_tensors=False).metadata
    return metadata
