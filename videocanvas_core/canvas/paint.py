"""Shapes painted on a patch, as the mask of what they leave to generate. Mirrored in web/editor/paint.js."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from typing import Annotated, Literal

import numpy
import torch
from PIL import Image, ImageDraw
from pydantic import Field, model_validator
from torch.nn import functional

from ..digest import digest
from ..limits import MAX_BOX, MAX_FRAMES, MAX_SHAPES
from ..units.bounds import Bounds
from ..units.poses import WHOLE, Matrix, Rect, landed, onto
from ..validation import Strict, Whole
from .mask_filters import FINEST_FEATHER, blurred, snapped
from .masks import Mask
from .patch import Part, Patch
from .picture import Marks

LONGEST_SIDE = 2048  # of the mask, which is stretched over a larger patch
FINE_PIXELS = 1 << 22  # drawn for each frame, and averaged for smooth edges
BLOCK = 256  # frames whose poses are worked out at once

Offset = Annotated[float, Field(ge=-MAX_BOX, le=MAX_BOX)]
Moment = Annotated[int, Field(ge=0, le=MAX_FRAMES), Whole]
Pose = tuple[float, float, float]  # a shape's x, y and scale
Poses = tuple[Pose | None, ...]  # each shape's on one frame, or None where it is not there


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

    def poses(self, frames: Sequence[int]) -> list[Pose | None]:
        keys = self.keys or [ShapeKey(frame=0)]
        times = [key.frame for key in keys]
        x, y, scale = (numpy.interp(frames, times, [getattr(k, n) for k in keys]).tolist() for n in ("x", "y", "scale"))
        return [(x[n], y[n], scale[n]) if self.first <= t <= self.last else None for n, t in enumerate(frames)]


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
        self.key, self.makes_holes = digest((paint.model_dump_json(), size, list(times))), paint.marks == "generate"
        self.points = [numpy.reshape(shape.points, (-1, 2)) for shape in paint.shapes]
        self.edges = [(own.min(0).tolist(), own.max(0).tolist()) for own in self.points]
        self.shape_keys = [digest((s.points, s.radius, s.subtract, paint.feather, size)) for s in paint.shapes]

    @staticmethod
    def on(patch: Patch, paint: Paint, fps: float) -> "Painted":
        shrink = min(1, LONGEST_SIDE / max(patch.size))
        size = max(1, round(patch.size[0] * shrink)), max(1, round(patch.size[1] * shrink))
        if patch.is_still or not paint.settled:
            return Painted(paint, size, range(paint.settled + 1))
        if timing := patch.timing:
            return Painted(paint, size, [math.ceil((start - timing.precision) * fps) for start in timing.starts])
        return Painted(paint, size, range(patch.count))

    def poses(self, indices: Sequence[int]) -> Iterator[Poses]:
        for start in range(0, len(indices), BLOCK):
            times = [self.times[index] for index in indices[start : start + BLOCK]]
            yield from zip(*(shape.poses(times) for shape in self.paint.shapes), strict=True)

    def _rect(self, number: int, pose: Pose) -> Rect:
        (width, height), (low, high) = self.size, self.edges[number]
        # With room for the rounding of its points, and for the feather's coarse blur.
        reach = (self.paint.shapes[number].radius * pose[2] + 1.25 * self.paint.feather) * height + 2
        across, down = ((high[i] - low[i]) * pose[2] + 2 * reach / side for i, side in enumerate((width, height)))
        return (low[0] + high[0] - across) / 2 + pose[0], (low[1] + high[1] - down) / 2 + pose[1], across, down

    def rects(self, poses: Poses) -> list[Rect]:
        """Around each shape that adds to the paint."""
        return [self._rect(n, pose) for n, pose in enumerate(poses) if pose and not self.paint.shapes[n].subtract]

    def parts(self, indices: Sequence[int], inverted: bool = False) -> Iterator[Sequence[Part]]:
        """One for each shape."""
        rest = [Part("all but the paint")] * (self.makes_holes == inverted)
        for poses in self.poses(indices):
            yield rest + [Part((self.shape_keys[n], pose), self._rect(n, pose)) for n, pose in enumerate(poses) if pose]

    def marks(self, indices: Sequence[int]) -> Iterator[Marks]:
        for poses, alike in groupby(self.poses(indices)):
            marks = self._hole(poses)
            yield from (marks for _ in alike)

    def _hole(self, poses: Poses) -> Marks:
        reach, whole = self.paint.feather * self.size[1], Bounds.of(self.size)
        boxes = [box for rect in self.rects(poses) if (box := landed(rect, WHOLE, onto(WHOLE), self.size))]
        if not boxes:
            return Marks.of(torch.full((1, 1), float(not self.makes_holes)))
        step = max(1, round(reach) // FINEST_FEATHER)  # the blur's cells lie as they would on the whole mask
        near = reduce(Bounds.with_, boxes).grown(2 * step).cells_touched(step).times(step).within(whole)
        bounds = (self.makes_holes and near) or whole
        fine = min(4, max(1, math.isqrt(FINE_PIXELS // whole.area)))
        image = Image.new("L", bounds.times(fine).size)
        self.draw(ImageDraw.Draw(image), poses, onto((0, 0, *whole.times(fine).size)), bounds.times(fine)[:2])
        marked = functional.avg_pool2d(torch.from_numpy(numpy.array(image))[None] / 255, fine)[0]
        hole = marked if self.makes_holes else 1 - marked
        if reach >= 1:
            hole = torch.maximum(hole, 2 * blurred(hole, round(reach)))
        return Marks(self.size, bounds, snapped(hole.clamp(max=1))[None])

    def draw(
        self,
        pen: ImageDraw.ImageDraw,
        poses: Poses,
        to_pixels: Matrix,
        corner: tuple[int, int] = (0, 0),
    ) -> None:
        """`to_pixels` takes fractions of the source to a picture, of which the pen's starts at `corner`."""
        for shape, own, edges, pose in zip(self.paint.shapes, self.points, self.edges, poses, strict=True):
            if pose is None:
                continue
            middle, ink = numpy.add(*edges) / 2, 255 * (not shape.subtract)
            placed = (middle + (own - middle) * pose[2] + pose[:2]) @ to_pixels[:2, :2].T + to_pixels[:2, 2]
            points = [(round(x - 0.5) - corner[0], round(y - 0.5) - corner[1]) for x, y in placed.tolist()]
            if not (reach := shape.radius * pose[2] * math.hypot(*to_pixels[:2, 1])):
                pen.polygon(points, ink)
                continue
            pen.line(points, ink, round(2 * reach))
            for x, y in points:
                pen.ellipse((x + 0.5 - reach, y + 0.5 - reach, x + 0.5 + reach, y + 0.5 + reach), ink)
