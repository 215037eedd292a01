"""A take's patches as plain records. A file is named, and all else is carried in the take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field, model_validator
from torch import Tensor

from ..canvas.masks import Eraser, Mask, MaskedPatch, Matte
from ..canvas.paint import Paint, Painted
from ..canvas.patch import Patch, Timing
from ..errors import CanvasError
from ..limits import MAX_SIDE
from ..media.clips import PixelRect, VideoFile
from ..media.files import exists, open_patch
from ..media.pictures import PictureFile
from ..media.sequences import PictureSequence, media_digest
from ..media.sounds import SoundFile
from ..waveform import Blocks, Sound
from .carried import CarriedSource, Use, carried
from .records import Count, Rate, Record, Seconds, Side, require

MAX_REACH = 512 * MAX_SIDE

Locate = Callable[[Path], str | None]  # a file's name, if it has one that will last
Find = Callable[["FileSource"], Path]
Reach = Annotated[int, Field(ge=-MAX_REACH, le=MAX_REACH)]


class FileSource(Record):
    kind: Literal["file"] = "file"
    file: str
    digest: str
    trim: tuple[Seconds, Seconds] = (0, 0)
    crop: PixelRect | None = None


class CutSource(Record):
    """A matte has a `patch` and a hole a `mask`. A masked patch has both."""

    kind: Literal["matte", "masked", "hole"]
    patch: "Source | None" = None
    mask: "Source | None" = None
    marks_kept: bool = False
    fps: float | None = Field(None, ge=0)
    frames: list[Count] = Field([])
    grow: Reach = 0
    feather: Annotated[Reach, Field(ge=0)] = 0


class PaintSource(Record):
    kind: Literal["paint"] = "paint"
    paint: Paint
    size: tuple[Annotated[Side, Field(le=MAX_SIDE)], Annotated[Side, Field(le=MAX_SIDE)]]
    times: list[int] = Field(min_length=1)


Source = Annotated[FileSource | CarriedSource | CutSource | PaintSource, Field(discriminator="kind")]


class StoredPatch(Record):
    """With what a canvas needs to know of it when its files are gone. `sound` is its rate and samples.

    If it `is_blanked`, what it carries has lost all that does not show, and no longer gives its `key`.
    """

    source: Source
    name: str
    key: str
    size: tuple[Side, Side]
    count: Count
    timing: Timing | None
    opaque: bool
    sound: tuple[Annotated[Rate, Field(ge=1)], int] | None
    is_blanked: bool = False

    @model_validator(mode="after")
    def _has_a_time_for_each_frame(self) -> "StoredPatch":
        if timing := self.timing:
            times = [*timing.starts, timing.end]
            is_sound = len(timing.starts) == self.count and 0 <= timing.precision < 1 and times[0] == 0
            if not (is_sound and times == sorted(times) and (timing.end > 0 or self.count == 1)):
                raise ValueError("the timing is not its frames'")
        return self

    @staticmethod
    def of(patch: Patch, locate: Locate, uses: Mapping[str, Use], tensors: dict[str, Tensor]) -> "StoredPatch":
        """Adds to `tensors`."""
        if isinstance(patch, Absent):
            tensors.update(patch.tensors)
            return patch.stored
        facts = {name: getattr(patch, name) for name in ("name", "key", "size", "count", "timing", "opaque")}
        sound = patch.sound and (patch.sound.rate, patch.sound.samples)
        return StoredPatch(source=_source(patch, locate, uses, tensors), sound=sound, **facts)

    def files(self) -> Iterator[FileSource]:
        return (source for source in _leaves(self.source) if isinstance(source, FileSource))

    def carried(self) -> Iterator[CarriedSource]:
        return (source for source in _leaves(self.source) if isinstance(source, CarriedSource))

    def opened(self, find: Find, tensors: Mapping[str, Tensor]) -> Patch:
        for source in self.files():
            if not exists(path := find(source)):
                return Absent(self, tensors, f"{source.file}, which the take was made from, is missing.")
            if media_digest(path) != source.digest:
                return Absent(self, tensors, f"{source.file} has changed since the take was made from it.")
        patch = _patch(self.source, self, find, tensors)
        if patch.count != self.count:
            raise ValueError("not the patch that is described")
        patch.name, patch.timing, patch.key = self.name, self.timing, self.key if self.is_blanked else patch.key
        return patch


class Absent(Patch):
    """Stands for a patch whose file is missing or has changed, and says so when it is read."""

    def __init__(self, stored: StoredPatch, tensors: Mapping[str, Tensor], fault: str) -> None:
        self.stored, self.fault = stored, fault
        self.tensors = {name: tensors[name] for source in stored.carried() for name in source.tensors}
        self.name, self.key, self.size, self.count = stored.name, stored.key, stored.size, stored.count
        self.timing, self.opaque, self.has_picture = stored.timing, stored.opaque, stored.count > 0
        self.sound = stored.sound and Sound(*stored.sound, self._refuse)

    def _refuse(self, _: object) -> Blocks:
        raise CanvasError(f"{self.fault} Put it back, or set restore to off.")

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return self._refuse(indices)

    def outlines(self, indices: Sequence[int]) -> Iterator[Tensor]:
        """It may cover anything."""
        return repeat(torch.ones(4, 1, 1), len(indices))


def _leaves(source: Source | None) -> Iterator[Source]:
    if isinstance(source, CutSource):
        yield from _leaves(source.patch)
        yield from _leaves(source.mask)
    elif source:
        yield source


def _source(patch: Patch, locate: Locate, uses: Mapping[str, Use], tensors: dict[str, Tensor]) -> Source:
    def inner(part: Patch) -> Source:
        return _source(part, locate, uses, tensors)

    match patch:
        case VideoFile(source=Path() as path) if name := locate(path):
            return FileSource(file=name, digest=patch.digest, trim=patch.trim, crop=patch.crop)
        case PictureFile() | SoundFile() | PictureSequence():
            return FileSource(file=locate(patch.path) or patch.name, digest=patch.key)
        case Painted():
            return PaintSource(paint=patch.paint, size=patch.size, times=list(patch.times))
        case Matte():
            return CutSource(kind="matte", patch=inner(patch.patch))
        case MaskedPatch():
            cut = inner(patch.patch), inner(patch.mask)
            return CutSource(
                kind="masked", patch=cut[0], mask=cut[1], marks_kept=patch.marks_kept, fps=patch.canvas_fps
            )
        case Eraser():
            shape = {name: getattr(patch, name) for name in ("marks_kept", "frames", "grow", "feather")}
            return CutSource(kind="hole", mask=inner(patch.mask), **shape)
    if source := carried(patch, uses.get(patch.key, Use()), tensors):
        return source
    raise CanvasError(
        f"{patch.name} is another pack's kind of patch, which a take cannot hold. Save it as a file first."
    )


def _patch(source: Source | None, stored: StoredPatch, find: Find, tensors: Mapping[str, Tensor]) -> Patch:
    def mask(part: Source | None) -> Mask:
        if not isinstance(made := _patch(part, stored, find, tensors), Mask):
            raise ValueError("no mask")
        return made

    if isinstance(source, FileSource):
        is_whole = source.trim == (0, 0) and not source.crop
        path, name = find(source), source.file
        return open_patch(path, name) if is_whole else VideoFile(path, name, *source.trim, source.crop)
    if isinstance(source, CarriedSource):
        return source.opened(stored.name, tensors)
    if isinstance(source, PaintSource):
        require(source.paint.shapes)
        return Painted(source.paint, source.size, source.times)
    if source is None:
        raise ValueError("no source")
    if source.kind == "hole":
        if source.frames != sorted(source.frames) or source.frames[-1] >= (marks := mask(source.mask)).count:
            raise ValueError("not the mask's frames")
        return Eraser(marks, source.frames, stored.size, source.marks_kept, source.grow, source.feather)
    inner = _patch(source.patch, stored, find, tensors)
    return (
        Matte(inner) if source.kind == "matte" else MaskedPatch(inner, mask(source.mask), source.marks_kept, source.fps)
    )
