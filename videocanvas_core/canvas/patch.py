"""Patches: pixels with coverage, as a still or as a clip that is read lazily."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from ..digest import digest
from ..errors import CanvasError
from ..limits import check_clip, check_still
from ..units.poses import WHOLE, Rect
from ..waveform import Sound
from .mask_filters import snapped
from .picture import Picture, Pixels

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    """When each stored frame appears and when the last one ends, in seconds from the first."""

    starts: tuple[float, ...]
    end: float
    precision: float = 1e-6  # files round their timestamps

    @staticmethod
    def regular(count: int, fps: float) -> "Timing":
        return Timing(tuple(index / fps for index in range(count)), count / fps)

    def index_at(self, seconds: float) -> int:
        return bisect_right(self.starts, seconds + self.precision) - 1


class Part(NamedTuple):
    """Something that decides a frame's pixels, but only those within `rect`, in fractions of the frame."""

    key: Hashable
    rect: Rect = WHOLE


class Patch(ABC):
    """`size` is the displayed size. With no `timing`, each stored frame lasts one frame of the canvas."""

    name: str
    key: str
    size: tuple[int, int]
    count: int
    timing: Timing | None = None
    opaque: bool = False
    has_picture: bool = True
    rings: bool = False  # its codec leaves ripples beside hard edges
    compressed: bool = False  # for a model that was trained on compressed stills

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        """Premultiplied [4, H, W] for each of these stored frames, which must rise."""

    def read_smaller(self, indices: Sequence[int], shrink: int) -> Iterator[Tensor]:
        """Like `read`, but the sides may be divided by up to `shrink`, where that saves time or memory."""
        return self.read(indices)

    def pictures(self, indices: Sequence[int], shrink: int = 1) -> Iterator[Picture]:
        """Like `read_smaller`, for a reader that may need only part of each."""
        return map(Pixels, self.read_smaller(indices, shrink))

    def parts(self, indices: Sequence[int]) -> Iterator[Sequence[Part]]:
        """What each of these stored frames is made of. Frames with equal parts have equal pixels."""
        return ((Part((self.key, index)),) for index in indices)

    def sources(self, indices: Collection[int]) -> Iterator[tuple["Patch", Collection[int]]]:
        """The files and tensors behind it, each with the stored frames that these are made from."""
        yield self, indices

    @property
    def bare(self) -> "Patch":
        """Without its masks."""
        return self

    def require_picture(self) -> None:
        if not self.has_picture:
            raise CanvasError(f"{self.name} is only sound, and holds no picture. Choose a picture or a video.")

    def outlines(self, indices: Sequence[int]) -> Iterator[Tensor]:
        """Like `read`, but only the coverage is right. Nothing is decoded for an opaque patch."""
        return repeat(torch.ones(4, 1, 1), len(indices)) if self.opaque else self.read(indices)

    def outline_index(self, index: int) -> int:
        """A stored frame with the same coverage as this one."""
        return 0 if self.opaque else index

    @cached_property
    def sound(self) -> Sound | None:
        return None

    @property
    def fps(self) -> float | None:
        """A clip's own frame rate, if it has one."""
        return self.count / self.timing.end if self.timing and self.count > 1 else None

    @property
    def is_still(self) -> bool:
        return self.count == 1

    @cached_property
    def is_opaque_still(self) -> bool:
        """By its pixels: many programs save an alpha channel that hides nothing."""
        return self.is_still and bool(next(self.outlines([0]))[3].min() >= 1)

    def length(self, fps: float) -> int:
        """How many frames the patch lasts on a canvas."""
        if self.sound and not self.has_picture:
            return max(1, math.ceil(self.sound.seconds * fps - 1e-6))
        if self.timing is None or self.is_still:
            return self.count
        return max(1, math.ceil((self.timing.end - self.timing.precision) * fps))

    def index_at(self, frame: int, fps: float) -> int:
        """The stored frame that shows this many canvas frames in. The last one holds."""
        if self.timing is None:
            return min(frame, self.count - 1)
        return self.timing.index_at(frame / fps)


def each_of(read: Callable[[Sequence[int]], Iterator[T]], indices: Sequence[int]) -> Iterator[T]:
    """One for each of these stored frames, which may repeat. Each is `read` only once."""
    frames = read(sorted(set(indices)))
    for place, index in enumerate(indices):
        if place == 0 or index != indices[place - 1]:
            frame = next(frames)
        yield frame


def premultiplied(pixels: Tensor) -> Tensor:
    """[H, W, 1, 3 or 4 channels] of bytes or of floats in 0..1, as premultiplied [4, H, W]."""
    rgba = torch.empty(4, *pixels.shape[:2])
    colours = pixels[..., :3].permute(2, 0, 1)
    if pixels.dtype == torch.uint8:
        rgba[:3].copy_(colours).div_(255)
    else:
        rgba[:3].copy_(colours).nan_to_num_(0).clamp_(0, 1)
    if pixels.shape[-1] == 4:
        rgba[3] = snapped(pixels[..., 3] / 255 if pixels.dtype == torch.uint8 else pixels[..., 3])
        rgba[:3] *= rgba[3]
    else:
        rgba[3] = 1
    return rgba


class TensorPatch(Patch):
    """Frames in memory, as [frame, H, W, channel], with any sound as [channel, sample] and its rate."""

    def __init__(
        self, pixels: Tensor, name: str = "image", fps: float | None = None, sound: tuple[Tensor, int] | None = None
    ) -> None:
        if pixels.ndim != 4 or pixels.shape[-1] not in (1, 3, 4) or pixels.numel() == 0:
            raise CanvasError(f"{name} must hold at least one grey, RGB or RGBA frame, not {tuple(pixels.shape)}.")
        self.name, self.count, self.size = name, len(pixels), (pixels.shape[2], pixels.shape[1])
        check_still(name, *self.size)
        check_clip(name, self.count)
        self.pixels, self.audio, self.key = pixels, sound, digest((pixels, fps, sound))
        self.opaque, self.sound = pixels.shape[-1] != 4, Sound.of(*sound) if sound else None
        self.stated_fps, self.timing = fps, Timing.regular(self.count, fps) if fps else None
        if not (self.opaque or pixels[..., 3].any()):
            raise CanvasError(f"{name} is wholly transparent, so there is nothing to place. Check its alpha channel.")

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return (premultiplied(self.pixels[index].cpu()) for index in indices)


class SoundPatch(Patch):
    """Sound with no picture."""

    has_picture, size, count = False, (1, 1), 0

    def __init__(self, sound: Sound, name: str, key: str) -> None:
        self.sound, self.name, self.key = sound, name, key
        if sound.is_silent():
            raise CanvasError(f"{name} is silent throughout. Export it again, or to ask for silence, mute a sound.")

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        self.require_picture()
        return iter(())


class TensorSound(SoundPatch):
    """Sound in memory, as [channel, sample]."""

    def __init__(self, wave: Tensor, rate: int, name: str = "audio") -> None:
        self.audio = wave, rate
        super().__init__(Sound.of(wave, rate), name, digest(self.audio))
