"""The takes of each workflow, in a file of its own in ComfyUI's user folder.

The file holds a JSON object a line, and only grows. A later line for the same take replaces an earlier one.
"""

import contextlib
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import folder_paths
from pydantic import BaseModel, ValidationError

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import inside
from videocanvas_core.take.take_file import TakeFile

from .inputs import input_path
from .lines import own_id

STAMPED_BYTES = 1 << 16


class ListedTake(BaseModel):
    """What one run made from one editor's canvas. File names are as the host writes them."""

    version: Literal[1] = 1
    number: int = 0
    editor: str  # its node's id
    video: str | None
    stamp: str | None = None  # of the video, as the host gives a moved file's name to the next one
    files: list[str]  # the saved takes, one for each stage
    delivery: dict[str, Any] | None = None  # the nodes that make its video again from those, in API format
    final: str | None = None  # the last stage's, for a take that has no record of such nodes
    inputs: dict[str, str]  # the token of what each socket was given
    recipe: str | None = None  # stands for all that was queued
    layout: str | None = None
    mark: str | None = None  # a take that was listed in the workflow itself has this in place of its layout


def stamp_of(video: str | None) -> str | None:
    """It survives a copy, as a date would not."""
    try:
        with input_path(video or "").open("rb") as file:
            file.seek(max(0, (size := file.seek(0, 2)) - STAMPED_BYTES))
            return f"{size} {zlib.crc32(file.read())}"
    except (CanvasError, OSError):
        return None


def lists_folder() -> Path:
    return Path(folder_paths.get_system_user_directory("videocanvas"), "takes")


class TakeList:
    def __init__(self, name: str) -> None:
        self.path = inside(lists_folder(), f"{name}.jsonl")

    def read(self) -> list[ListedTake]:
        takes = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with contextlib.suppress(ValidationError):  # a line that a kill cut short
                take = ListedTake.model_validate_json(line)
                takes[take.number, take.editor] = take
        return [takes[key] for key in sorted(takes)]

    def _write(self, take: ListedTake) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(b"\n" + take.model_dump_json().encode())

    def add(self, made: Sequence[ListedTake]) -> None:
        """Numbers the takes of one run. A run that the host answered from its cache gives the same take again."""
        known = self.read()
        following = max((take.number for take in known), default=0) + 1
        for index, take in enumerate(made):
            take.stamp = stamp_of(take.video)
            own = [each for each in reversed(known) if each.editor == take.editor]
            if whole := next((each for each in own if _is_part_of(take, each)), None):
                take.number = whole.number
                continue
            same = (each.number for each in own if _is_same(each, take))
            # An editor in a subgraph that is used twice makes two.
            take.number = next(same, following + sum(each.editor == take.editor for each in made[:index]))
            if take not in known:
                self._write(take)

    def take_in(self, takes: Iterable[ListedTake]) -> None:
        """Those from elsewhere that it lacks. They keep their numbers if they can."""
        known = self.read()
        for take in takes:
            own = [each for each in known if each.editor == take.editor]
            if not any(
                (each.video, each.files) == (take.video, take.files) and take.stamp in (None, each.stamp)
                for each in own
            ):
                if any(each.number == take.number for each in own):
                    take.number = max(each.number for each in known) + 1
                take.stamp = take.stamp or stamp_of(take.video)
                known.append(take)
                self._write(take)

    def shown(self, after: int) -> list[dict[str, Any]]:
        """With no video where that file has gone, or is now another. The page has the layouts up to take `after`."""
        takes = self.read()
        claimed = {(take.video, take.stamp) for take in takes}

        def has_video(take: ListedTake) -> bool:
            stamp = stamp_of(take.video)
            # One that was adopted while its video was away takes the file that no other take made.
            return bool(stamp) and (stamp == take.stamp if take.stamp else (take.video, stamp) not in claimed)

        def fields(take: ListedTake) -> dict[str, Any]:
            return take.model_dump(exclude={"layout"} if 0 < take.number <= after else None)

        return [fields(take) | {"video": take.video if has_video(take) else None} for take in takes]


def listed_in_workflow(editor: str, listed: Sequence[Mapping[str, Any]]) -> Iterator[ListedTake]:
    """The takes that a workflow of version 0.4 lists in an editor's properties."""
    for fields in listed:
        with contextlib.suppress(ValidationError, TypeError):
            take = ListedTake.model_validate({**fields, "editor": editor})
            yield take.model_copy(update={"final": _last_stage(take.files), "layout": _layout_in(take, editor)})


def _layout_in(take: ListedTake, editor: str) -> str | None:
    """Its file holds what was queued, unless ComfyUI had metadata off."""
    with contextlib.suppress(CanvasError, LookupError, OSError, ValueError):
        queued = json.loads(TakeFile.read(input_path(take.files[0]), "", with_tensors=False).metadata["prompt"])
        layout = [node["inputs"]["layout"] for key, node in queued.items() if own_id(key) == editor][-1]
        return layout if isinstance(layout, str) else None
    return None


def _last_stage(files: Sequence[str]) -> str | None:
    """Version 0.4 did not note it, but it is far larger than a draft."""
    if len(files) < 2:
        return next(iter(files), None)
    with contextlib.suppress(CanvasError, OSError):
        *_, (second, _), (largest, name) = sorted((input_path(file).stat().st_size, file) for file in files)
        return name if largest > 1.5 * second else None
    return None


def _is_part_of(new: ListedTake, old: ListedTake) -> bool:
    """As when only some of a workflow's outputs are run again, from the host's cache."""
    mine, theirs = ({*take.files, (take.video, take.stamp)} - {(None, None)} for take in (new, old))
    return mine < theirs


def _is_same(old: ListedTake, new: ListedTake) -> bool:
    """By its video or, if that has gone and was written again, by its saved latents and what was queued."""
    if old.stamp and stamp_of(old.video) == old.stamp:
        return (old.video, old.stamp) == (new.video, new.stamp)
    return bool(old.files) and (old.files, old.recipe) == (new.files, new.recipe)
