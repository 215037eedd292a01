"""Boxes, keyframed paths, and the matrices that carry a picture onto a canvas. Mirrored in web/editor/geometry.js."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import Literal

import numpy
from numpy.typing import NDArray

from ..errors import CanvasError
from ..limits import MAX_BOX, check_range
from .bounds import Bounds

Matrix = NDArray[numpy.floating]
Fit = Literal["cover", "contain", "stretch"]
Align = Literal["center", "left", "right", "top", "bottom", "top_left", "top_right", "bottom_left", "bottom_right"]
Easing = Literal["linear", "ease_in", "ease_out", "ease_in_out", "hold"]
Rect = tuple[float, float, float, float]  # x, y, width, height
WHOLE: Rect = (0.0, 0.0, 1.0, 1.0)


def eased(easing: Easing, t: float) -> float:
    return {"linear": t, "ease_in": t * t, "ease_out": t * (2 - t), "ease_in_out": t * t * (3 - 2 * t), "hold": 0}[
        easing
    ]


def onto(rect: Rect) -> Matrix:
    """The unit square onto a rectangle."""
    x, y, width, height = rect
    return numpy.array([[width, 0, x], [0, height, y], [0, 0, 1]], float)


@dataclass(frozen=True)
class Box:
    """Fractions of the canvas from its top left corner, turned clockwise about the box's centre by degrees."""

    x: float = 0.0
    y: float = 0.0
    width: float = 1.0
    height: float = 1.0
    rotation: float = 0.0

    def __post_init__(self) -> None:
        for name, low in (("x", -MAX_BOX), ("y", -MAX_BOX), ("width", 1e-4), ("height", 1e-4)):
            check_range(f"A box's {name}, in fractions of the canvas,", getattr(self, name), low, MAX_BOX)
        check_range("A box's rotation", self.rotation, -36_000, 36_000)

    def towards(self, other: "Box", t: float) -> "Box":
        return Box(*(a + (b - a) * t for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def matrix(self, aspect: float) -> Matrix:
        """The box's unit square onto that of a canvas whose width is `aspect` times its height."""
        if not self.rotation:
            return onto((self.x, self.y, self.width, self.height))
        cos, sin = math.cos(math.radians(self.rotation)), math.sin(math.radians(self.rotation))
        turn = [[cos, -sin / aspect, self.x + self.width / 2], [sin * aspect, cos, self.y + self.height / 2], [0, 0, 1]]
        return numpy.array(turn) @ onto((-self.width / 2, -self.height / 2, self.width, self.height))


FULL = Box()


@dataclass(frozen=True)
class Key:
    """`easing` shapes the move that arrives at this key. Where a move was divided, only a `part` of its curve does."""

    frame: int
    box: Box
    easing: Easing = "linear"
    from_end: bool = False  # its frame was counted back from -1, so it follows the canvas's end
    part: tuple[float, float] = (0, 1)

    def progress(self, t: float) -> float:
        """How much of the move is done after this share of its time."""
        first, last = self.part
        start, now, end = (eased(self.easing, at) for at in (first, first + (last - first) * t, last))
        return now if self.easing == "hold" else t if start == end else (now - start) / (end - start)


@dataclass(frozen=True)
class Path:
    """Keys at rising frames of the canvas. The first and last boxes hold."""

    keys: tuple[Key, ...]

    def __post_init__(self) -> None:
        for before, after in zip(self.keys, self.keys[1:], strict=False):
            if after.frame <= before.frame:
                raise CanvasError(
                    f"A key at frame {after.frame} follows one at {before.frame}. Give each a later frame."
                )

    @staticmethod
    def fixed(box: Box, frame: int = 0) -> "Path":
        return Path((Key(frame, box),))

    def at(self, frame: int) -> Box:
        index = bisect_right(self.keys, frame, key=lambda key: key.frame)
        if index in (0, len(self.keys)):
            return self.keys[max(0, index - 1)].box
        before, after = self.keys[index - 1 : index + 1]
        return before.box.towards(after.box, after.progress((frame - before.frame) / (after.frame - before.frame)))


def fitted(fit: Fit, picture_aspect: float, box_aspect: float, align: Align = "center") -> tuple[Rect, Rect]:
    """The part of the picture that shows, and the part of the box that it fills."""
    wider = picture_aspect / box_aspect
    if fit == "stretch" or math.isclose(wider, 1):
        return WHOLE, WHOLE
    if fit == "cover":
        return _aligned(min(1, 1 / wider), min(1, wider), align), WHOLE
    return WHOLE, _aligned(min(1, wider), min(1, 1 / wider), align)


def _aligned(width: float, height: float, align: Align) -> Rect:
    across = 0 if "left" in align else 1 if "right" in align else 0.5
    down = 0 if "top" in align else 1 if "bottom" in align else 0.5
    return (1 - width) * across, (1 - height) * down, width, height


def corners(matrix: Matrix) -> Matrix:
    """Where the unit square's corners land, as [x or y, corner]."""
    return (matrix @ numpy.array([[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]]))[:2]


def landed(rect: Rect, shown: Rect, matrix: Matrix, size: tuple[int, int]) -> Bounds | None:
    """The pixels around a part of a picture whose `shown` part lies at `matrix`, or None if none of it is shown."""
    (a, b, x), (c, d, y), _ = matrix.tolist()
    left, top = (max(0, (rect[i] - shown[i]) / shown[2 + i]) for i in (0, 1))
    right, bottom = (min(1, (rect[i] + rect[2 + i] - shown[i]) / shown[2 + i]) for i in (0, 1))
    if right <= left or bottom <= top:
        return None
    xs = [(a * u + b * v + x) * size[0] for u in (left, right) for v in (top, bottom)]
    ys = [(c * u + d * v + y) * size[1] for u in (left, right) for v in (top, bottom)]
    return Bounds(
        math.floor(min(xs) + 1e-4), math.floor(min(ys) + 1e-4), math.ceil(max(xs) - 1e-4), math.ceil(max(ys) - 1e-4)
    )


def touches_canvas(matrix: Matrix) -> bool:
    """Whether the unit square still overlaps itself after the transform, by separating axes."""
    return all(
        bool((points.max(1) > 1e-9).all() and (points.min(1) < 1 - 1e-9).all())
        for points in (corners(matrix), corners(numpy.linalg.inv(matrix)))
    )
