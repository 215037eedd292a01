"""Shapes painted on a patch, as the mask of what they leave to generate. Mirrored in web/editor/paint.js."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import numpy
import torch
from PIL import Image, ImageDraw
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional

from ..digest import digest
from ..limits import MAX_BOX, MAX_FRAMES, MAX_SHAPES
from ..validation import Strict, Whole
from .mask_filters import blurred, snapped
from .masks import Mask
from .patch import Patch

LONGEST_SIDE = 2048  # of the mask, which is stretched over a larger patch
FINE_PIXELS = 1 << 22  # drawn for each frame, and averaged for smooth edges

Offset = Annotated[float, Field(ge=-MAX_BOX, le=MAX_BOX)]
Moment = Annotated[int, Field(ge=0, le=MAX_FRAMES), Whole]


class ShapeKey(Strict):
    frame: Moment
    x: Offset = 0
    y: Offset = 0
    scale: float = Field(1, ge=0.01, le=MAX_BOX)


class Shape(Strict):
    """x and y in turn, in fractions of the source. With a `radius`, in its heights, a stroke; else an outline.

    Frames count from the source's start, at the canvas's rate. Keys move it, and scale it about its middle.
    """

    points: list[Offset] = Field(min_length=2)
    radius: float = Field(0, ge=0, le=1)
    subtract: bool = False
    first: Moment = 0
    last: Moment = MAX_FRAMES
    keys: list[ShapeKey] = Field([])

    @model_validator(mode="after")
    def _is_drawable(self) -> "Shape":
        if len(self.points) % 2 or (len(self.points) < 6 and not self.radius):
            raise ValueError("give an x and a y for each point, and an outline three points or more")
        if any(a.frame >= b.frame for a, b in zip(self.keys, self.keys[1:], strict=False)):
            raise ValueError("give each key a later frame than the one before")
        return self

    def pose(self, frame: int) -> tuple[float, ...] | None:
        if not self.first <= frame <= self.last:
            return None
        keys = self.keys or [ShapeKey(frame=0)]
        times = [key.frame for key in keys]
        return tuple(float(numpy.interp(frame, times, [getattr(k, n) for k in keys])) for n in ("x", "y", "scale"))


class Paint(Strict):
    """`feather` is in heights of the source, and lies on the side that is kept."""

    marks: Literal["keep", "generate"] = "generate"
    feather: float = Field(0, ge=0, le=0.25)
    shapes: list[Shape] = Field([], max_length=MAX_SHAPES)

    @property
    def settled(self) -> int:
        """The frame after which nothing changes."""
        ends = ((s.first, (s.last + 1) % (MAX_FRAMES + 1), *(key.frame for key in s.keys)) for s in self.shapes)
        return max((frame for each in ends for frame in each), default=0)


class Painted(Mask):
    """It has one frame for each of the `times` at which the patch's own are first shown."""

    def __init__(self, paint: Paint, size: tuple[int, int], times: Sequence[int]) -> None:
        self.paint, self.times, self.name, self.count, self.size = paint, times, "paint", len(times), size
        self.key = digest((paint.model_dump_json(), size, list(times)))

    @staticmethod
    def on(patch: Patch, paint: Paint, fps: float) -> "Painted":
        shrink = min(1, LONGEST_SIDE / max(patch.size))
        size = max(1, round(patch.size[0] * shrink)), max(1, round(patch.size[1] * shrink))
        if patch.is_still or not paint.settled:
            return Painted(paint, size, range(paint.settled + 1))
        if timing := patch.timing:
            return Painted(paint, size, [math.ceil((start - timing.precision) * fps) for start in timing.starts])
        return Painted(paint, size, range(patch.count))

    def levels(self, indices: Sequence[int]) -> Iterator[Tensor]:
        previous, level = None, Tensor()
        for index in indices:
            if (poses := [shape.pose(self.times[index]) for shape in self.paint.shapes]) != previous:
                previous, level = poses, self._hole(poses)
            yield level

    def _hole(self, poses: Sequence[tuple[float, ...] | None]) -> Tensor:
        marked = self._drawn(poses) if any(poses) else torch.zeros(1, 1)
        hole, reach = 1 - marked if self.paint.marks == "keep" else marked, self.paint.feather * self.size[1]
        if reach >= 1 and any(poses):
            hole = torch.maximum(hole, 2 * blurred(hole, round(reach)))
        return snapped(hole.clamp(max=1))

    def _drawn(self, poses: Sequence[tuple[float, ...] | None]) -> Tensor:
        fine = min(4, max(1, math.isqrt(FINE_PIXELS // math.prod(self.size))))
        size = self.size[0] * fine, self.size[1] * fine
        pen = ImageDraw.Draw(image := Image.new("L", size))
        for shape, pose in zip(self.paint.shapes, poses, strict=True):
            if pose is None:
                continue
            own, ink, radius = numpy.reshape(shape.points, (-1, 2)), 255 * (not shape.subtract), shape.radius * pose[2]
            middle = (own.min(0) + own.max(0)) / 2
            points = [(round(x), round(y)) for x, y in (middle + (own - middle) * pose[2] + pose[:2]) * size - 0.5]
            if not radius:
                pen.polygon(points, ink)
                continue
            pen.line(points, ink, round(2 * (reach := radius * size[1])))
            for x, y in points:
                pen.ellipse((x + 0.5 - reach, y + 0.5 - reach, x + 0.5 + reach, y + 0.5 + reach), ink)
        return functional.avg_pool2d(torch.from_numpy(numpy.array(image))[None] / 255, fine)[0]
