"""Patches: pixels with coverage, as a still or as a clip that is read lazily."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import torch
from torch import Tensor
from torch.nn import functional

from .digest import digest
from .errors import CanvasError
from .limits import check_clip, check_picture

SAMPLE_RATE = 48_000


@dataclass(frozen=True)
class Timing:
    """When each stored frame appears and when the last one ends, in seconds from the first."""

    starts: tuple[float, ...]
    end: float
    precision: float = 1e-6  # files round their timestamps

    @staticmethod
    def regular(count: int, fps: float) -> "Timing":
        return Timing(tuple(index / fps for index in range(count)), count / fps)


class Patch(ABC):
    """`size` is the displayed size. With no `timing`, each stored frame lasts one frame of the canvas."""

    name: str
    key: str
    size: tuple[int, int]
    count: int
    timing: Timing | None = None
    opaque: bool = False

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        """Premultiplied [4, H, W] for each of these stored frames, which must rise."""

    def outlines(self, indices: Sequence[int]) -> Iterator[Tensor]:
        """Like `read`, but only the coverage is right. Nothing is decoded for an opaque patch."""
        return repeat(torch.ones(4, 1, 1), len(indices)) if self.opaque else self.read(indices)

    def outline_index(self, index: int) -> int:
        """A stored frame with the same coverage as this one."""
        return 0 if self.opaque else index

    def sound(self, start: float, seconds: float) -> Tensor | None:
        """Stereo [2, samples] at SAMPLE_RATE, if the patch has any."""
        return None

    @property
    def is_still(self) -> bool:
        return self.count == 1

    @cached_property
    def is_opaque_still(self) -> bool:
        """By its pixels: many programs save an alpha channel that hides nothing."""
        return self.is_still and bool(next(self.outlines([0]))[3].min() >= 1)

    def length(self, fps: float) -> int:
        """How many frames the patch lasts on a canvas."""
        if self.timing is None or self.is_still:
            return self.count
        return max(1, math.ceil((self.timing.end - self.timing.precision) * fps))

    def index_at(self, frame: int, fps: float) -> int:
        """The stored frame that shows this many canvas frames in. The last one holds."""
        if self.timing is None:
            return min(frame, self.count - 1)
        return bisect_right(self.timing.starts, frame / fps + self.timing.precision) - 1


def premultiplied(pixels: Tensor) -> Tensor:
    """[H, W, 1, 3 or 4 channels] of bytes or of floats in 0..1, as premultiplied [4, H, W]."""
    rgba = torch.empty(4, *pixels.shape[:2])
    colours = pixels[..., :3].permute(2, 0, 1)
    if pixels.dtype == torch.uint8:
        rgba[:3].copy_(colours).div_(255)
    else:
        rgba[:3].copy_(colours).nan_to_num_(0).clamp_(0, 1)
    if pixels.shape[-1] == 4:
        rgba[3] = pixels[..., 3] / 255 if pixels.dtype == torch.uint8 else pixels[..., 3].nan_to_num(0).clamp(0, 1)
        rgba[:3] *= rgba[3]
    else:
        rgba[3] = 1
    return rgba


def resampled(wave: Tensor, rate: int, skip: int, samples: int) -> Tensor:
    """[channel, sample] at SAMPLE_RATE, from `skip` samples in, cut or padded to exactly `samples`."""
    from scipy.signal import resample_poly  # slow to import, and few renders need it

    part = torch.from_numpy(resample_poly(wave, SAMPLE_RATE, rate, axis=1))[:, skip:]
    return functional.pad(part, (0, samples - part.shape[1]))


class TensorPatch(Patch):
    """Frames in memory, as [frame, H, W, channel], with any sound as [channel, sample] and its rate."""

    def __init__(
        self, pixels: Tensor, name: str = "image", fps: float | None = None, sound: tuple[Tensor, int] | None = None
    ) -> None:
        if pixels.ndim != 4 or pixels.shape[-1] not in (1, 3, 4) or pixels.numel() == 0:
            raise CanvasError(f"{name} must hold at least one grey, RGB or RGBA frame, not {tuple(pixels.shape)}.")
        self.name, self.count, self.size = name, len(pixels), (pixels.shape[2], pixels.shape[1])
        check_picture(name, *self.size)
        check_clip(name, self.count)
        self.pixels, self.audio, self.key = pixels, sound, digest((pixels, fps))
        self.opaque = pixels.shape[-1] != 4
        self.timing = Timing.regular(self.count, fps) if fps else None
        if not (self.opaque or pixels[..., 3].any()):
            raise CanvasError(f"{name} is wholly transparent, so there is nothing to place. Check its alpha channel.")

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return (premultiplied(self.pixels[index].cpu()) for index in indices)

    def sound(self, start: float, seconds: float) -> Tensor | None:
        if self.audio is None:
            return None
        wave, rate = self.audio
        return resampled(
            wave[:2].expand(2, -1).float().cpu(), rate, round(start * SAMPLE_RATE), round(seconds * SAMPLE_RATE)
        )


class MaskedPatch(Patch):
    """A patch cut by a mask [1 or frame, H, W] of any size, which marks either what to keep or what to generate."""

    def __init__(self, patch: Patch, mask: Tensor, marks_kept: bool) -> None:
        mask = mask.reshape(-1, *mask.shape[-2:])
        if len(mask) not in (1, patch.count):
            raise CanvasError(
                f"The mask for {patch.name} has {len(mask)} frames, but {patch.name} has {patch.count}. "
                "Give one mask for all frames, or one for each."
            )
        if mask.max() <= 0 if marks_kept else mask.min() >= 1:
            raise CanvasError(
                f"The mask for {patch.name} is empty: it keeps nothing. "
                "Paint the mask, or switch mask_marks between 'keep' and 'generate'."
            )
        self.patch, self.mask, self.marks_kept = patch, mask, marks_kept
        self.name, self.size, self.count, self.timing = patch.name, patch.size, patch.count, patch.timing
        self.key = digest((patch.key, mask, marks_kept))

    def _kept(self, index: int, size: Sequence[int]) -> Tensor:
        mask = self.mask[min(index, len(self.mask) - 1)].cpu().float().nan_to_num(0).clamp(0, 1)
        if mask.shape != size:
            mask = functional.interpolate(mask[None, None], tuple(size), mode="bilinear", antialias=True)[0, 0]
        return mask if self.marks_kept else 1 - mask

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        for index, rgba in zip(indices, self.patch.read(indices), strict=True):
            yield rgba * self._kept(index, rgba.shape[1:])

    def outlines(self, indices: Sequence[int]) -> Iterator[Tensor]:
        if not self.patch.opaque:
            return self.read(indices)
        return (self._kept(index, self.size[::-1]).expand(4, -1, -1) for index in indices)

    def outline_index(self, index: int) -> int:
        return self.patch.outline_index(index) if len(self.mask) == 1 else index

    def sound(self, start: float, seconds: float) -> Tensor | None:
        return self.patch.sound(start, seconds)
