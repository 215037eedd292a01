"""Paint, taken off its clip for planning. What is left changes seldom, and the shapes are known by their geometry."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from ..canvas import Canvas
from ..canvas.masks import MaskedPatch
from ..canvas.paint import Painted, Poses
from ..units.bounds import Bounds
from ..units.poses import Matrix, Rect, landed, onto


@dataclass(frozen=True, eq=False)
class Painting:
    """The paint of the placement at `index` on one frame of `size`, with the pose of that placement."""

    index: int
    paint: Painted
    poses: Poses
    shown: Rect
    matrix: Matrix
    size: tuple[int, int]

    def boxes(self) -> list[Bounds]:
        """One around each shape."""
        found = (landed(rect, self.shown, self.matrix, self.size) for rect in self.paint.rects(self.poses))
        return [box.grown(2) for box in found if box]

    def levels(self, bounds: Bounds) -> NDArray[numpy.uint8]:
        """[h, w]. Its edges may be a pixel off those that are rendered."""
        to_pixels = onto((-bounds.left, -bounds.top, *self.size)) @ self.matrix @ numpy.linalg.inv(onto(self.shown))
        self.paint.draw(ImageDraw.Draw(image := Image.new("L", bounds.size)), self.poses, to_pixels)
        if reach := self.paint.paint.feather * float(numpy.hypot(*to_pixels[:2, 1])):
            soft = image.filter(ImageFilter.GaussianBlur(reach / 2))
            image = ImageChops.lighter(image, ImageChops.add(soft, soft))
        return numpy.asarray(image)


class LiftedPaint:
    """Only holes are lifted, and only from a picture that keeps its shape and has no other beneath it."""

    def __init__(self, canvas: Canvas) -> None:
        self.lifted: dict[int, MaskedPatch] = {}
        placements, beneath = list(canvas.placements), numpy.zeros(canvas.length, bool)
        for index, p in ((i, each) for i, each in enumerate(canvas.placements) if each.guides):
            patch = p.patch
            is_holed = isinstance(patch, MaskedPatch) and isinstance(patch.mask, Painted) and patch.mask.makes_holes
            if (
                isinstance(patch, MaskedPatch)
                and is_holed
                and p.fit != "stretch"
                and not beneath[p.frame : p.stop].any()
            ):
                self.lifted[index], placements[index] = patch, replace(p, patch=patch.patch)
            beneath[p.frame : p.stop] = True
        self.canvas = replace(canvas, placements=tuple(placements))

    def paintings(self, frames: range, size: tuple[int, int]) -> Iterator[list[Painting]]:
        """For each frame. While nothing moves, it is the same list each time."""
        canvas, active = self.canvas, defaultdict[int, list[tuple[int, Painted, Poses, int]]](list)
        for index, patch in self.lifted.items():
            p, paint = canvas.placements[index], patch.mask
            assert isinstance(paint, Painted)
            known = p.frames(frames)
            stored = [patch.mask_frames[patch.index_at(p.source_frame(t), canvas.fps)] for t in known]
            for t, poses in zip(known, paint.poses(stored), strict=True):
                active[t] += [(index, paint, poses, t * p.moves)] if any(poses) else []
        previous, found = None, list[Painting]()
        for t in frames:
            if (now := active.pop(t, [])) != previous:
                previous = now
                found = [Painting(*own[:3], *canvas.placements[own[0]].pose(t, canvas.aspect), size) for own in now]
            yield found
