"""What a take carries itself, as it came from another node and has no file: only as much as its canvas uses."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ..blocks import in_blocks, mapped
from ..canvas import Canvas
from ..canvas.mask_filters import snapped
from ..canvas.masks import Mask, TensorMask
from ..canvas.patch import Patch, TensorPatch, TensorSound, Timing, premultiplied
from ..canvas.picture import Marks
from ..media.clips import PixelRect, VideoFile
from ..waveform import Sound
from .records import Count, Rate, Record, Seconds, Side

SOUND_MARGIN = 2  # seconds; more than a resampler or a limiter reads


@dataclass
class Use:
    """Of one source: the stored frames that are shown, and the seconds that are heard."""

    frames: set[int] = field(default_factory=set)
    seconds: list[float] = field(default_factory=list)


def uses_of(canvas: Canvas) -> dict[str, Use]:
    """By each source's key. Only the model is shown a reference or a control, so a take never reads those."""
    found: dict[str, Use] = {}
    for p in canvas.placements:
        is_read = p.strength > 0 and (p.role in ("picture", "overlay") or p.patch is not p.patch.bare)
        shown = range(p.frame, min(p.stop, canvas.length)) if is_read and p.patch.has_picture else ()
        for source, indices in p.patch.sources({p.patch.index_at(p.source_frame(t), canvas.fps) for t in shown}):
            found.setdefault(source.key, Use()).frames.update(indices)
        if p.is_heard:
            edges = p.source_frame(p.frame), p.source_frame(min(p.stop, canvas.length))
            found[p.patch.bare.key].seconds += [edge / canvas.fps for edge in edges]
    return found


class Excerpt(Record):
    """What the whole source was, and which of its `frames` are carried. Its sound is from `first_sample` on."""

    key: str
    size: tuple[Side, Side]
    count: Count
    timing: Timing | None
    rings: bool
    frames: list[Count]
    samples: int = Field(ge=0, le=2**40)
    first_sample: int = Field(ge=0, le=2**40)


class CarriedSource(Record):
    """`tensors` name the values, and then any sound that goes with pixels. With no `excerpt`, they are whole."""

    kind: Literal["pixels", "sound", "mask", "clip"]
    tensors: list[str] = Field(min_length=1)
    fps: float | None = Field(None, ge=0)
    rate: Rate = 0
    trim: tuple[Seconds, Seconds] = (0, 0)
    crop: PixelRect | None = None
    excerpt: Excerpt | None = None

    def opened(self, name: str, tensors: Mapping[str, Tensor]) -> Patch:
        if bool(self.rate) != (len(self.tensors) > 1 or self.kind == "sound"):
            raise ValueError("a sound with no rate")
        if self.excerpt:
            return (CarriedMask if self.kind == "mask" else Carried)(self, self.excerpt, name, tensors)
        first, *rest = (_floats(key, tensors[key]) for key in self.tensors)
        if self.kind == "clip":
            return VideoFile(first.numpy().tobytes(), name, *self.trim, self.crop)
        if self.kind == "pixels":
            return TensorPatch(first, name, self.fps, (rest[0], self.rate) if rest else None)
        return TensorSound(first, self.rate) if self.kind == "sound" else TensorMask(first)


class Carried(Patch):
    """An excerpt, which stands for its whole source. A frame that was left out shows the one before."""

    def __init__(self, source: CarriedSource, excerpt: Excerpt, name: str, tensors: Mapping[str, Tensor]) -> None:
        self.source, self.tensors, self.frames = source, {key: tensors[key] for key in source.tensors}, excerpt.frames
        self.name, self.key, self.size, self.count = name, excerpt.key, excerpt.size, excerpt.count
        self.timing, self.rings, self.has_picture = excerpt.timing, excerpt.rings, source.kind != "sound"
        values, last = tensors[source.tensors[0]], source.tensors[-1]
        self.opaque = source.kind == "pixels" and values.shape[-1] != 4
        if self.has_picture and (len(values), values.ndim) != (len(self.frames), 3 + (source.kind == "pixels")):
            raise ValueError("not the frames that are described")
        if source.rate:
            own = Sound.of(_floats(last, tensors[last]), source.rate)
            self.sound = own.part(-excerpt.first_sample, excerpt.samples)

    def _values(self, indices: Sequence[int]) -> Iterator[Tensor]:
        name = self.source.tensors[0]
        return (_floats(name, self.tensors[name][max(0, bisect_right(self.frames, i) - 1)]) for i in indices)

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return map(premultiplied, self._values(indices))


class CarriedMask(Mask, Carried):
    def marks(self, indices: Sequence[int]) -> Iterator[Marks]:
        return (Marks.of(snapped(values.float())) for values in self._values(indices))


def _floats(name: str, values: Tensor) -> Tensor:
    return mapped(values, lambda block: block / 255, torch.float32) if name.endswith(".bytes") else values


def _bytes(values: Tensor) -> Tensor:
    return values.mul(255).round_().byte()


def _packed(values: Tensor) -> Tensor:
    """Pictures that came from bytes are kept as bytes."""
    is_bytes = values.dtype == torch.float32 and all(torch.equal(_bytes(b) / 255, b) for b in in_blocks(values))
    return mapped(values, _bytes, torch.uint8) if is_bytes else values.cpu()


def _frames(patch: Patch, frames: Collection[int]) -> Tensor:
    if isinstance(patch, TensorPatch | TensorMask):
        found = ((patch.pixels if isinstance(patch, TensorPatch) else patch.values)[index] for index in frames)
    else:
        found = (rgba[:3].permute(1, 2, 0) for rgba in patch.read(list(frames)))
    packed = list(map(_packed, found))
    is_mixed = len({each.dtype for each in packed}) > 1
    return torch.stack([each / 255 if is_mixed and each.dtype == torch.uint8 else each for each in packed])


def carried(patch: Patch, use: Use, tensors: dict[str, Tensor]) -> CarriedSource | None:
    """Adds to `tensors`. None for a kind of patch that it does not know."""
    if isinstance(patch, Carried):
        tensors.update(patch.tensors)
        return patch.source
    prefix, frames = f"source.{patch.key[:32]}", sorted(use.frames or {0}) * patch.has_picture
    if isinstance(patch, VideoFile):
        patch.verify()
        data = patch.source.read_bytes() if isinstance(patch.source, Path) else patch.source
        if not patch.opaque or len(data) <= len(frames) * patch.size[0] * patch.size[1] * 3 * (
            4 if patch.is_deep else 1
        ):
            tensors[prefix] = torch.frombuffer(bytearray(data), dtype=torch.uint8)
            return CarriedSource(kind="clip", tensors=[prefix], trim=patch.trim, crop=patch.crop)
    elif not isinstance(patch, TensorPatch | TensorMask | TensorSound):
        return None
    values, first, sound = [_frames(patch, frames)] if frames else [], 0, patch.sound
    if sound:
        edges = (min(use.seconds) - SOUND_MARGIN, max(use.seconds) + SOUND_MARGIN) if use.seconds else (0, 0)
        first, stop = (min(max(0, round(edge * sound.rate)), sound.samples) for edge in edges)
        values.append(sound.read(first, max(1, stop - first)))
    names = [f"{prefix}.{number}{'.bytes' * (each.dtype == torch.uint8)}" for number, each in enumerate(values)]
    tensors.update(zip(names, values, strict=True))
    facts = {name: getattr(patch, name) for name in ("key", "size", "count", "timing", "rings")}
    return CarriedSource(
        kind="mask" if isinstance(patch, Mask) else "pixels" if patch.has_picture else "sound",
        tensors=names,
        rate=sound.rate if sound else 0,
        excerpt=Excerpt(**facts, frames=frames, samples=sound.samples if sound else 0, first_sample=first),
    )
