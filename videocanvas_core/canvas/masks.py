"""Masks and mattes, and the patches that they cut."""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn import functional

from .. import cancelling
from ..digest import digest
from ..errors import CanvasError
from ..units.bounds import Bounds, islands
from ..waveform import Sound
from .mask_filters import RINGING_MARGIN, blurred, grown, snapped, without_ringing
from .patch import Part, Patch, Timing, each_of
from .picture import DecodedPicture, Marks, Picture


class Mask(Patch):
    """As a patch, it is white wherever it marks."""

    @abstractmethod
    def marks(self, indices: Sequence[int]) -> Iterator[Marks]:
        """For each of these stored frames, which must rise."""

    def levels(self, indices: Sequence[int]) -> Iterator[Tensor]:
        """[H, W] in 0..1. One of a single level may be [1, 1]."""
        return (marks.whole()[3] for marks in self.marks(indices))

    def pictures(self, indices: Sequence[int], shrink: int = 1) -> Iterator[Marks]:
        return self.marks(indices)

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return (marks.whole() for marks in self.marks(indices))

    def parts(self, indices: Sequence[int], inverted: bool = False) -> Iterator[Sequence[Part]]:
        """One for each island of what it marks or, `inverted`, of what it does not."""
        for own in self.marks(indices):
            cancelling.check()
            marks = Marks.of(1 - own.whole()[3]) if inverted else own
            (width, height), (x, y, *_) = marks.size, marks.bounds or (0, 0)
            yield [
                Part((rect, digest(box.cut(marks.planes))), rect)
                for box in (islands(marks.planes[0] > 0) if marks.bounds else ())
                for rect in [
                    ((x + box.left) / width, (y + box.top) / height, box.size[0] / width, box.size[1] / height)
                ]
            ]

    def is_all(self, level: float) -> bool:
        for frame in self.levels(range(self.count)):
            cancelling.check()
            if (frame != level).any():
                return False
        return True


class TensorMask(Mask):
    def __init__(self, values: Tensor) -> None:
        self.values = values.reshape(-1, *values.shape[-2:])
        self.name, self.count, self.size = "mask", len(self.values), (values.shape[-1], values.shape[-2])
        self.key = digest(self.values)

    def marks(self, indices: Sequence[int]) -> Iterator[Marks]:
        return (Marks.of(snapped(self.values[index].cpu().float())) for index in indices)


class Matte(Mask):
    """A picture, clip or sequence as a mask: its alpha if it has any transparency, or else its brightness."""

    def __init__(self, patch: Patch) -> None:
        patch.require_picture()
        self.patch, self.name, self.count, self.size = patch, patch.name, patch.count, patch.size
        self.timing, self.key = patch.timing if patch.count > 1 else None, digest(("matte", patch.key))
        self.probes = sorted({0, self.count // 2, self.count - 1})

    @cached_property
    def is_by_alpha(self) -> bool:
        return any(rgba[3].min() < 1 for rgba in self.patch.outlines(self.probes))

    def sources(self, indices: Collection[int]) -> Iterator[tuple[Patch, Collection[int]]]:
        return self.patch.sources({*indices, *self.probes})

    def marks(self, indices: Sequence[int]) -> Iterator[Marks]:
        for picture in self.patch.pictures(indices):
            marks = (picture.marks() if self.is_by_alpha else picture.brightness()).changed(snapped)
            yield marks.changed(without_ringing, RINGING_MARGIN) if self.patch.rings else marks


def as_mask(given: Tensor | Patch) -> Mask:
    return TensorMask(given) if isinstance(given, Tensor) else given if isinstance(given, Mask) else Matte(given)


def frames_for(mask: Mask, patch: Patch, fps: float | None) -> list[int] | None:
    """The mask's frame for each stored frame of a patch, or None if the two cannot be matched.

    Clips are matched by time. Whatever has no rate plays at the canvas's `fps`, or else must match frame for frame.
    """
    if mask.is_still:
        return [0] * patch.count
    timing = patch.timing or (Timing.regular(patch.count, fps) if fps else None)
    if mask.timing and timing:
        return [mask.timing.index_at(start + timing.precision) for start in timing.starts]
    return list(range(patch.count)) if mask.count == patch.count else None


class MaskedPatch(Patch):
    """A patch cut by a mask of any size, which marks either what to keep or what to generate.

    A still under a moving mask becomes a clip of the mask's length.
    """

    def __init__(self, patch: Patch, mask: Tensor | Patch, marks_kept: bool, fps: float | None = None) -> None:
        patch.require_picture()
        self.patch, self.mask, self.marks_kept = patch, as_mask(mask), marks_kept
        clock = self.mask if patch.is_still else patch
        self.name, self.size, self.count, self.timing = patch.name, patch.size, clock.count, clock.timing
        if (frames := frames_for(self.mask, clock, fps)) is None:
            raise CanvasError(
                f"The mask for {patch.name} has {self.mask.count} frames, but {patch.name} has {patch.count}. "
                "Give one mask for all frames, or one for each."
            )
        self.mask_frames, self.canvas_fps = frames, fps
        self.key = digest((patch.key, self.mask.key, frames, marks_kept))

    def checked(self) -> "MaskedPatch":
        if self.mask.is_all(0 if self.marks_kept else 1):
            raise CanvasError(
                f"The mask for {self.name} is empty: it keeps nothing. "
                "Paint the mask, or switch between marking what to 'keep' and what to 'generate'."
            )
        return self

    @property
    def bare(self) -> Patch:
        return self.patch.bare

    def _own(self, indices: Collection[int]) -> list[int]:
        return [min(index, self.patch.count - 1) for index in indices]

    def sources(self, indices: Collection[int]) -> Iterator[tuple[Patch, Collection[int]]]:
        yield from self.patch.sources(self._own(indices))
        yield from self.mask.sources([self.mask_frames[index] for index in indices])

    def parts(self, indices: Sequence[int]) -> Iterator[Sequence[Part]]:
        own = each_of(self.patch.parts, self._own(indices))
        hidden = each_of(partial(self.mask.parts, inverted=self.marks_kept), [self.mask_frames[i] for i in indices])
        return ((*picture, *holes) for picture, holes in zip(own, hidden, strict=True))

    def _kept(self, indices: Sequence[int]) -> Iterator[Tensor]:
        for level in each_of(self.mask.levels, [self.mask_frames[index] for index in indices]):
            yield level if self.marks_kept else 1 - level

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return (picture.whole() for picture in self.pictures(indices))

    def pictures(self, indices: Sequence[int], shrink: int = 1) -> Iterator[Picture]:
        return map(_CutOut, each_of(self.patch.pictures, self._own(indices)), self._kept(indices))

    def outlines(self, indices: Sequence[int]) -> Iterator[Tensor]:
        if not self.patch.opaque:
            return self.read(indices)
        kept = (each if each.numel() == 1 else _stretched(each, self.size[::-1]) for each in self._kept(indices))
        return (each.expand(4, -1, -1) for each in kept)

    def outline_index(self, index: int) -> int:
        return self.patch.outline_index(index) if self.mask.is_still else index

    @cached_property
    def sound(self) -> Sound | None:
        return self.patch.sound

    @property
    def fps(self) -> float | None:
        return self.patch.fps or super().fps


class _CutOut(Picture):
    def __init__(self, picture: Picture, kept: Tensor) -> None:
        self.picture, self.kept, self.size = picture, kept, picture.size

    @cached_property
    def _kept(self) -> Tensor:
        return _stretched(self.kept, self.size[::-1])

    def part(self, bounds: Bounds) -> Tensor:
        return self.picture.part(bounds) * bounds.cut(self._kept)

    @property
    def decoded(self) -> DecodedPicture | None:
        return self.picture.decoded

    def holes(self) -> list[Bounds]:
        return [*self.picture.holes(), *(islands(self._kept < 1) if self.kept.min() < 1 else ())]


def _stretched(kept: Tensor, shape: Sequence[int]) -> Tensor:
    if kept.shape in (shape, (1, 1)):
        return kept.expand(*shape)
    return snapped(functional.interpolate(kept[None, None], tuple(shape), mode="bilinear", antialias=True)[0, 0])


class Eraser(Mask):
    """What a mask makes unknown, grown and feathered by its own pixels as it is read.

    It has the `size` of what it was drawn on. Its `frames` are the mask's, one for each stored frame of that.
    """

    def __init__(
        self, mask: Mask, frames: Sequence[int], size: tuple[int, int], marks_kept: bool, grow: int, feather: int
    ) -> None:
        self.mask, self.frames, self.marks_kept, self.grow, self.feather = mask, list(frames), marks_kept, grow, feather
        self.name, self.count, self.size = "inpainting mask", len(frames), size
        self.key = digest((mask.key, list(frames), size, marks_kept, grow, feather))

    def marks(self, indices: Sequence[int]) -> Iterator[Marks]:
        return each_of(lambda own: map(self._shaped, self.mask.marks(own)), [self.frames[index] for index in indices])

    def sources(self, indices: Collection[int]) -> Iterator[tuple[Patch, Collection[int]]]:
        return self.mask.sources([self.frames[index] for index in indices])

    def _shaped(self, marks: Marks) -> Marks:
        hole, half = Marks.of(1 - marks.whole()[3]) if self.marks_kept else marks, math.ceil(self.feather / 2)

        def shaped(levels: Tensor) -> Tensor:
            levels = grown(levels, self.grow)
            # The feather lies outside the hole, so nothing of what it hides comes back.
            return torch.maximum(levels, blurred(grown(levels, half), half)) if half else levels

        is_plain = not (self.grow or half) or hole.size == (1, 1)
        return hole if is_plain else hole.changed(shaped, abs(self.grow) + 2 * half + 1)
