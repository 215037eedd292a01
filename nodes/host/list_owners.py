"""Which list of takes belongs to which workflow.

A workflow's id alone cannot say. A video holds the id of the workflow that made it, and so does any workflow saved from
that video. When two with one id are open, the front end gives the second another for the time being.
"""

import contextlib
import secrets
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Literal

import folder_paths
from pydantic import BaseModel, ValidationError

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import inside
from videocanvas_core.whole_files import written_whole

from .take_lists import TakeList, lists_folder


class Owner(BaseModel):
    """Kept beside its list. `file` is the workflow's name in the user's folder, once it is saved."""

    version: Literal[1] = 1
    name: str
    ids: set[str]
    file: str | None

    @property
    def changed(self) -> float:
        return path.stat().st_mtime if (path := TakeList(self.name).path).exists() else 0

    @property
    def is_free(self) -> bool:
        """Its workflow was never saved, or has been renamed or deleted."""
        with contextlib.suppress(CanvasError):
            users = Path(folder_paths.get_user_directory()).iterdir()
            return not (self.file and any(inside(user, self.file).exists() for user in users if user.is_dir()))
        return True

    def write(self) -> str:
        with written_whole(TakeList(self.name).path.with_suffix(".json")) as written:
            written.write_text(self.model_dump_json(), "utf-8")
        _owners.cache_clear()  # a folder's date may be too coarse to tell
        return self.name


@lru_cache(1)
def _owners(folder: Path, _changed: int) -> list[Owner]:
    """Read again when the folder changes, as another server may share it."""
    found = []
    for path in folder.glob("*.json"):
        with contextlib.suppress(ValidationError):
            found.append(Owner.model_validate_json(path.read_bytes()))
    return found


def _related(ids: set[str]) -> list[Owner]:
    """Those with the latest takes first."""
    (folder := lists_folder()).mkdir(parents=True, exist_ok=True)
    owners = _owners(folder, folder.stat().st_mtime_ns)
    return sorted((owner for owner in owners if owner.ids & ids), key=lambda owner: -owner.changed)


def latest_list(workflow: str) -> str:
    """For a job from a script, or from a page that has not named its file. A saved workflow comes first."""
    owners = sorted(_related({workflow}), key=lambda owner: owner.is_free)
    return owners[0].name if owners else list_of(workflow, None, None, None)


def lists_saved_as(workflow: str, original: str | None, file: str | None) -> list[str]:
    """Those that meet when a workflow is saved: its own while it was unsaved, and any relative's in that file."""
    related = _related({workflow, original or workflow}) if file else []
    return [owner.name for owner in related if owner.file == file or (not owner.file and workflow in owner.ids)]


def list_of(workflow: str, file: str | None, original: str | None, last_used: str | None) -> str:
    """The name of a workflow's list. A copy's list starts with the takes of its original.

    `original` is the id that it was copied from or loaded with. `last_used` is the list that the page had for that.
    """
    ids = {workflow, original or workflow}
    related = _related(ids)
    mine = [owner for owner in related if workflow in owner.ids]
    for owner in (owner for owner in mine if owner.file == file):
        return owner.name
    # It has just been saved or renamed, or else it is a saved one whose own id is in use.
    free = sorted((owner for owner in mine if owner.is_free), key=lambda owner: not owner.file)
    for owner in free or (owner for owner in related if file and owner.file == file):
        return owner.model_copy(update={"ids": owner.ids | {workflow}, "file": file}).write()
    new = Owner(name=secrets.token_hex(8), ids=ids if file else {workflow}, file=file)
    source = last_used or next((owner.name for owner in related), None)
    if source and TakeList(source).path.exists():
        shutil.copyfile(TakeList(source).path, TakeList(new.name).path)
    return new.write()
