"""A take's patches as plain records. A file is named, and all else is carried in the take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, model_validator
from torch import Tensor

from ..blocks import in_blocks, mapped
from ..canvas.masks import Eraser, Mask, MaskedPatch, Matte, TensorMask
from ..canvas.paint import Paint, Painted
from ..canvas.patch import Patch, TensorPatch, TensorSound, Timing
from ..errors import CanvasError
from ..limits import MAX_FPS, MAX_FRAMES, MAX_SIDE, MAX_STILL_PIXELS
from ..media.clips import PixelRect, VideoFile
from ..media.files import exists, open_patch
from ..media.pictures import PictureFile
from ..media.sequences import PictureSequence, media_digest
from ..media.sounds import SoundFile
from ..waveform import Blocks, Sound

MAX_SAMPLE_RATE, MAX_REACH = 3_072_000, 512 * MAX_SIDE

Locate = Callable[[Path], str | None]  # a file's name, if it has one that will last
Find = Callable[["FileSource"], Path]
Seconds = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0, le=MAX_FRAMES * MAX_FPS)]
Side = Annotated[int, Field(ge=1, le=MAX_STILL_PIXELS)]
Rate = Annotated[int, Field(ge=0, le=MAX_SAMPLE_RATE)]
Reach = Annotated[int, Field(ge=-MAX_REACH, le=MAX_REACH)]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class FileSource(Record):
    kind: Literal["file"] = "file"
    file: str
    digest: str
    trim: tuple[Seconds, Seconds] = (0, 0)
    crop: PixelRect | None = None


class CarriedSource(Record):
    """`tensors` name the values, and then any sound that goes with pixels."""

    kind: Literal["pixels", "sound", "mask", "clip"]
    tensors: list[str] = Field(min_length=1)
    fps: float | None = Field(None, ge=0)
    rate: Rate = 0
    trim: tuple[Seconds, Seconds] = (0, 0)
    crop: PixelRect | None = None

    def opened(self, name: str, tensors: Mapping[str, Tensor]) -> Patch:
        first, *rest = (
            mapped(tensors[key], lambda block: block / 255, torch.float32) if key.endswith(".bytes") else tensors[key]
            for key in self.tensors
        )
        if not self.rate and (rest or self.kind == "sound"):
            raise ValueError("a sound with no rate")
        if self.kind == "clip":
            return VideoFile(first.numpy().tobytes(), name, *self.trim, self.crop)
        if self.kind == "pixels":
            return TensorPatch(first, name, self.fps, (rest[0], self.rate) if rest else None)
        return TensorSound(first, self.rate) if self.kind == "sound" else TensorMask(first)


class CutSource(Record):
    """A matte has a `patch` and a hole a `mask`. A masked patch has both."""

    kind: Literal["matte", "masked", "hole"]
    patch: "Source | None" = None
    mask: "Source | None" = None
    marks_kept: bool = False
    fps: float | None = Field(None, ge=0)
    frames: list[Count] = []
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
    def of(patch: Patch, locate: Locate, tensors: dict[str, Tensor]) -> "StoredPatch":
        """Adds to `tensors`."""
        if isinstance(patch, Absent):
            tensors.update(patch.tensors)
            return patch.stored
        facts = {name: getattr(patch, name) for name in ("name", "key", "size", "count", "timing", "opaque")}
        sound = patch.sound and (patch.sound.rate, patch.sound.samples)
        return StoredPatch(source=_source(patch, locate, tensors), sound=sound, **facts)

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

    def length(self, fps: float) -> int:
        return super().length(fps) if self.has_picture or not self.sound else round(self.sound.seconds * fps)


def _leaves(source: Source | None) -> Iterator[Source]:
    if isinstance(source, CutSource):
        yield from _leaves(source.patch)
        yield from _leaves(source.mask)
    elif source:
        yield source


def _bytes(values: Tensor) -> Tensor:
    return values.mul(255).round_().byte()


def _source(patch: Patch, locate: Locate, tensors: dict[str, Tensor]) -> Source:
    def carried(*values: Tensor) -> list[str]:
        """Pictures that came from bytes are kept as bytes."""
        names = []
        for number, value in enumerate(values):
            is_bytes = value.dtype == torch.float32 and all(torch.equal(_bytes(b) / 255, b) for b in in_blocks(value))
            names.append(f"source.{patch.key[:32]}.{number}{'.bytes' * is_bytes}")
            tensors[names[-1]] = mapped(value, _bytes, torch.uint8) if is_bytes else value
        return names

    def inner(part: Patch) -> Source:
        return _source(part, locate, tensors)

    match patch:
        case VideoFile(source=Path() as path) if name := locate(path):
            return FileSource(file=name, digest=patch.digest, trim=patch.trim, crop=patch.crop)
        case VideoFile():
            patch.verify()
            data = patch.source.read_bytes() if isinstance(patch.source, Path) else patch.source
            names = carried(torch.frombuffer(bytearray(data), dtype=torch.uint8))
            return CarriedSource(kind="clip", tensors=names, trim=patch.trim, crop=patch.crop)
        case PictureFile() | SoundFile() | PictureSequence():
            return FileSource(file=locate(patch.path) or patch.name, digest=patch.key)
        case TensorPatch():
            wave, rate = ([patch.audio[0]], patch.audio[1]) if patch.audio else ([], 0)
            return CarriedSource(kind="pixels", tensors=carried(patch.pixels, *wave), fps=patch.stated_fps, rate=rate)
        case TensorSound():
            return CarriedSource(kind="sound", tensors=carried(patch.audio[0]), rate=patch.audio[1])
        case TensorMask():
            return CarriedSource(kind="mask", tensors=carried(patch.values))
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
