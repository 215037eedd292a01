"""Turns and mirrors pixels as their file asks."""

from dataclasses import dataclass
from typing import Any

import av
from torch import Tensor

from ..units.bounds import Bounds
from .filters import filtered

# By EXIF orientation: which axes to flip. From 5 on, the axes are swapped first.
EXIF_FLIPS = {2: (1,), 3: (0, 1), 4: (0,), 5: (), 6: (1,), 7: (0, 1), 8: (0,)}


@dataclass(frozen=True)
class Orientation:
    turned: bool = False
    flips: tuple[int, ...] = ()

    @staticmethod
    def of_exif(tag: object) -> "Orientation":
        return Orientation(tag >= 5, EXIF_FLIPS[tag]) if isinstance(tag, int) and tag in EXIF_FLIPS else Orientation()

    @staticmethod
    def of_frame(frame: av.VideoFrame) -> "Orientation":
        """The display matrix maps (x, y) to (ax + cy, bx + dy)."""
        # PyAV 18 frees the name of a PNG's colour profile twice once `side_data` is read, which ends the process.
        bare: Any = filtered(frame, "sidedata", "mode=delete:type=ICC_PROFILE")
        if (matrix := bare.side_data.get("DISPLAYMATRIX")) is None:
            return Orientation()
        a, b, _, c, d = memoryview(bytes(matrix)).cast("i")[:5]
        turned = abs(b) > abs(a)
        return Orientation(turned, tuple(axis for axis, sign in enumerate((b, c) if turned else (d, a)) if sign < 0))

    @property
    def exif(self) -> int:
        return next(tag for tag in range(1, 9) if Orientation.of_exif(tag) == self)

    def size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.turned else (width, height)

    def stored(self, bounds: Bounds, size: tuple[int, int]) -> Bounds:
        """Where a part of the upright picture, which has this size, lies in the file's."""
        left, top, right, bottom = bounds
        if 0 in self.flips:
            top, bottom = size[1] - bottom, size[1] - top
        if 1 in self.flips:
            left, right = size[0] - right, size[0] - left
        return Bounds(top, left, bottom, right) if self.turned else Bounds(left, top, right, bottom)

    def upright(self, pixels: Tensor) -> Tensor:
        """[H, W, ...]."""
        pixels = pixels.transpose(0, 1) if self.turned else pixels
        return pixels.flip(self.flips) if self.flips else pixels
