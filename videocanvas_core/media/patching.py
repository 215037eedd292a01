"""Puts a frame together in the form of a playable file, from a decoder's planes and from RGB."""

import av
from torch import Tensor

from ..units.bounds import Bounds
from .clip_picture import reformatters
from .colour import converted, planes_of, tag
from .writer import rgb_frame


class Patcher:
    """All bounds start on even pixels."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size, self.shared = size, reformatters()

    def blank(self) -> av.VideoFrame:
        tag(frame := av.VideoFrame(*self.size, "yuv420p"), is_rgb=False)
        return frame

    def copy(self, frame: av.VideoFrame, bounds: Bounds, planes: list[Tensor], source: Bounds) -> None:
        for step, target, plane in zip((1, 2, 2), planes_of(frame), planes, strict=True):
            bounds.cells_touched(step).cut(target).copy_(source.cells_touched(step).cut(plane))

    def draw(self, frame: av.VideoFrame, bounds: Bounds, pixels: Tensor) -> None:
        part = converted(rgb_frame(pixels, is_deep=False), "yuv420p", bounds.size, self.shared(bounds.size))
        self.copy(frame, bounds, planes_of(part), Bounds.of(bounds.size))
