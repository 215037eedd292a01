"""Turns and mirrors pixels as their file asks."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
from torch import Tensor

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
        if (matrix := _without_profile(frame).side_data.get("DISPLAYMATRIX")) is None:
            return Orientation()
        a, b, _, c, d = memoryview(bytes(matrix)).cast("i")[:5]
        turned = abs(b) > abs(a)
        return Orientation(turned, tuple(axis for axis, sign in enumerate((b, c) if turned else (d, a)) if sign < 0))

    @property
    def exif(self) -> int:
        return next(tag for tag in range(1, 9) if Orientation.of_exif(tag) == self)

    def size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.turned else (width, height)

    def upright(self, pixels: Tensor) -> Tensor:
        """[H, W, channel]."""
        pixels = pixels.transpose(0, 1) if self.turned else pixels
        return pixels.flip(self.flips) if self.flips else pixels


def _without_profile(frame: av.VideoFrame) -> Any:
    """PyAV 18 frees the name of a PNG's colour profile twice once `side_data` is read, which ends the process."""
    graph = av.filter.Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("sidedata", "mode=delete:type=ICC_PROFILE"), graph.add("buffersink")).configure()
    graph.push(frame)
    return graph.pull()
