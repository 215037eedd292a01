"""Chooses the crops of a canvas that hold its holes. They share one size, as a take is one video of latents."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations

import numpy
from numpy.typing import NDArray

from ..canvas import Canvas
from ..take.shots import Region
from ..units.bounds import Bounds

MARGIN = 0.5  # of a hole's longer side, seen on each side of it
LEAST_MARGIN, MOST_MARGIN = 0.125, 0.5  # of the side of the least picture that the model was trained on
USUAL, WIDEST = 3 / 2, 16 / 9
STEADY = 2  # a region stands still unless that makes it this many times larger
EASING = 0.4  # seconds, the deviation of the filter that smooths a region's path
MOST_REGIONS = 6
WORTHWHILE = 0.5  # of the canvas's pixels

Hole = dict[int, Bounds]  # by frame
Size = tuple[int, int]


def _joined(a: Hole, b: Hole) -> Hole:
    return {t: a[t].with_(b[t]) if t in a and t in b else a.get(t) or b[t] for t in sorted(a.keys() | b.keys())}


def _holes(unknown: Mapping[int, Sequence[Bounds]], frames: range, near: float) -> list[Hole]:
    """Each box goes on from a hole that was last seen near it. Past a few holes, from the nearest."""
    holes: list[Hole] = []
    for t, box in ((frame, each) for frame in frames for each in unknown.get(frame, ())):
        gaps = [box.gap(next(reversed(hole.values()))) for hole in holes]
        if not gaps or (min(gaps) > near and len(holes) < MOST_REGIONS):
            holes.append({t: box})
        else:
            hole = holes[gaps.index(min(gaps))]
            hole[t] = box.with_(hole.get(t, box))
    return holes


class _Framing:
    """One hole's `centres` [frame, axis], still or followed, and the `size` that shows it with its margin."""

    def __init__(self, hole: Hole, frames: range, canvas: Canvas, least: float, may_move: bool) -> None:
        self.hole, self.frames, self.canvas, self.least = hole, frames, canvas, least
        self.edges = numpy.array(list(hole.values()), float).reshape(-1, 2, 2)  # [frame, low or high, axis]
        hull = (self.edges[:, 0].min(0) + self.edges[:, 1].max(0)) / 2
        self.still = numpy.tile(hull, (len(frames), 1))
        self.followed = self._smoothed() if may_move else self.still

    def _smoothed(self) -> NDArray[numpy.floating]:
        reach = math.ceil(3 * (deviation := EASING * self.canvas.fps))
        weights = numpy.exp(-0.5 * (numpy.arange(-reach, reach + 1) / deviation) ** 2)
        times = range(self.frames.start - reach, self.frames.stop + reach)
        paths = (numpy.interp(times, list(self.hole), centres) for centres in self.edges.mean(1).T)
        return numpy.stack([numpy.convolve(path, weights / weights.sum(), "valid") for path in paths], 1)

    def _needs(self, centres: NDArray[numpy.floating]) -> NDArray[numpy.floating]:
        longest = (self.edges[:, 1] - self.edges[:, 0]).max()
        margin = numpy.clip(MARGIN * longest, LEAST_MARGIN * self.least, max(MOST_MARGIN * self.least, longest / 4))
        offsets = self.edges - centres[[t - self.frames.start for t in self.hole], None]
        sides = 2 * (numpy.abs(offsets).max((0, 1)) + margin)
        return numpy.minimum(numpy.maximum(sides, sides[::-1] / WIDEST), self.canvas.size)

    @property
    def size(self) -> NDArray[numpy.floating]:
        still, followed = self._needs(self.still), self._needs(self.followed)
        return still if still.prod() <= STEADY * max(followed.prod(), self.least**2) else followed

    def region(self, size: Size) -> Region:
        centres = self.still if (self._needs(self.still) <= size).all() else self.followed
        corners = (centres - numpy.divide(size, 2)).round().clip(0, numpy.subtract(self.canvas.size, size))
        path = [(int(x), int(y)) for x, y in corners]
        return Region(size, tuple(path[:1] if len(set(path)) == 1 else path))


def _shared_size(framings: Sequence[_Framing], canvas: Canvas, least: float, step: int) -> Size:
    """Of a shape and an area that models are trained on, in whole steps, and within the canvas."""
    width, height = numpy.max([framing.size for framing in framings], 0)
    shape = math.sqrt(min(max(canvas.aspect, 1 / USUAL), USUAL))
    width = min(canvas.width, max(width, min(least * shape, least**2 / height)))
    height = min(canvas.height, max(height, least**2 / width))
    across, down = (math.ceil(side / step - 1e-6) * step for side in (width, height))
    return min(across, canvas.width), min(down, canvas.height)


def _meet(a: Region, b: Region, count: int) -> bool:
    return any(a.at(n).gap(b.at(n)) < 0 for n in range(count))


def regions_for(
    canvas: Canvas, unknown: Mapping[int, Sequence[Bounds]], spans: Sequence[range], area: int, step: int
) -> list[list[Region]] | None:
    """Those of each span, which never meet, or None if the whole canvas will do as well.

    A region has at least `area` pixels. A loop has one that stands still, so that its end can meet its start.
    """
    least = max(math.sqrt(area), max(canvas.size) / 64)
    if least**2 > WORTHWHILE * canvas.width * canvas.height:
        return None
    if canvas.loop:
        hull = reduce(Bounds.with_, (box for boxes in unknown.values() for box in boxes))
        holes = [[{span.start: hull}] for span in spans]
    else:
        holes = [_holes(unknown, span, least / 2) for span in spans]
    while True:
        framings = [
            [_Framing(hole, span, canvas, least, not canvas.loop) for hole in own]
            for own, span in zip(holes, spans, strict=True)
        ]
        size = _shared_size([framing for own in framings for framing in own], canvas, least, step)
        regions = [[framing.region(size) for framing in own] for own in framings]
        before = sum(map(len, holes))
        for own, found, span in zip(holes, regions, spans, strict=True):
            if pair := next(
                ((a, b) for a, b in combinations(range(len(own)), 2) if _meet(found[a], found[b], len(span))), None
            ):
                own[pair[0]] = _joined(own[pair[0]], own.pop(pair[1]))
        if sum(map(len, holes)) == before:
            break
    spent = math.prod(size) * sum(len(span) * len(own) for span, own in zip(spans, regions, strict=True))
    return regions if spent <= WORTHWHILE * canvas.width * canvas.height * sum(map(len, spans)) else None
