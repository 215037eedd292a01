"""Chooses the crops of a canvas that hold its holes."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations

import numpy
from numpy.typing import NDArray

from ..canvas import Canvas
from ..take.changes import Hole
from ..take.shots import Region
from ..units.bounds import Bounds
from ..units.clocks import ShotFrame
from ..units.spans import overlap
from .survey import joined

MARGIN = 0.5  # of a hole's longer side, seen on each side of it
LEAST_MARGIN, MOST_MARGIN = 0.125, 0.5  # of the side of the least picture that the model was trained on
USUAL, WIDEST = 3 / 2, 16 / 9
STEADY = 2  # a region stands still unless that makes it this many times larger
EASING = 0.4  # seconds, the deviation of the filter that smooths a region's path
MOST_REGIONS = 6
WORTHWHILE = 0.5  # of the canvas's pixels

Array = NDArray[numpy.floating]


def _gathered(holes: Sequence[Hole], near: float) -> list[list[Hole]]:
    """Each hole joins a group that was last seen near its start. Past a few groups, the nearest."""
    groups: list[list[Hole]] = []
    for hole in holes:
        first, boxes = next(iter(hole.items()))
        latest = (group[-1].get(first) or next(reversed(list(group[-1].values()))) for group in groups)
        gaps = [min(a.gap(b) for a in boxes for b in others) for others in latest]
        if not gaps or (min(gaps) > near and len(groups) < MOST_REGIONS):
            groups.append([hole])
        else:
            groups[gaps.index(min(gaps))].append(hole)
    return groups


class Framing:
    """Regions have at least `area` pixels, and sides that are whole `step`s."""

    def __init__(self, canvas: Canvas, area: int, step: int) -> None:
        self.canvas, self.step, self.least = canvas, step, max(math.sqrt(area), max(canvas.size) / 64)
        self.most = WORTHWHILE * canvas.width * canvas.height

    def _smoothed(self, times: list[int], edges: Array, frames: range) -> Array:
        reach = math.ceil(3 * (deviation := EASING * self.canvas.fps))
        weights = numpy.exp(-0.5 * (numpy.arange(-reach, reach + 1) / deviation) ** 2)
        longer = range(frames.start - reach, frames.stop + reach)
        paths = (numpy.interp(longer, times, centres) for centres in edges.mean(1).T)
        return numpy.stack([numpy.convolve(path, weights / weights.sum(), "valid") for path in paths], 1)

    def _needed(self, edges: Array, centres: Array) -> Array:
        """The sides that show each of the `edges` [frame, low or high, axis] around its centre, with a margin."""
        longest = (edges[:, 1] - edges[:, 0]).max()
        margin = numpy.clip(MARGIN * longest, LEAST_MARGIN * self.least, max(MOST_MARGIN * self.least, longest / 4))
        sides = 2 * (numpy.abs(edges - centres[:, None]).max((0, 1)) + margin)
        return numpy.minimum(numpy.maximum(sides, sides[::-1] / WIDEST), self.canvas.size)

    def _trained(self, width: float, height: float) -> tuple[int, int]:
        """Of a shape and an area that models are trained on, in whole steps, and within the canvas."""
        canvas, least = self.canvas, self.least
        shape = math.sqrt(min(max(canvas.aspect, 1 / USUAL), USUAL))
        width = min(canvas.width, max(width, min(least * shape, least**2 / height)))
        height = min(canvas.height, max(height, least**2 / width))
        across, down = (math.ceil(side / self.step - 1e-6) * self.step for side in (width, height))
        return min(across, canvas.width), min(down, canvas.height)

    def region(self, hole: Hole, frames: range, may_move: bool = True) -> Region:
        """For a shot on these frames."""
        edges = numpy.array([reduce(Bounds.with_, boxes) for boxes in hole.values()], float).reshape(-1, 2, 2)
        centres = ((edges[:, 0].min(0) + edges[:, 1].max(0)) / 2)[None]
        sides = self._needed(edges, centres)
        if may_move:
            path = self._smoothed(list(hole), edges, frames)
            followed = self._needed(edges, path[[t - frames.start for t in hole]])
            if sides.prod() > STEADY * max(followed.prod(), self.least**2):
                centres, sides = path, followed
        size = self._trained(*sides)
        corners = (centres - numpy.divide(size, 2)).round().clip(0, numpy.subtract(self.canvas.size, size))
        path_of_corners = tuple((x, y) for x, y in corners.astype(int).tolist())
        return Region(size, path_of_corners[:1] if len(set(path_of_corners)) == 1 else path_of_corners)

    def regions(
        self, holes: list[Hole], frames_for: Callable[[list[Hole]], range]
    ) -> Sequence[tuple[list[Hole], Region | None]]:
        """Groups of the holes, with regions that never meet. They have none if the whole canvas will do as well."""

        def framed(group: list[Hole]) -> tuple[list[Hole], Region, range]:
            return group, self.region(joined(*group), frames := frames_for(group)), frames

        def meet(a: int, b: int) -> bool:
            both = found[a][1:], found[b][1:]
            views = (
                [each.at(ShotFrame(t - frames.start)) for each, frames in both] for t in overlap(both[0][1], both[1][1])
            )
            return any(one.within(other) for one, other in views)

        if self.least**2 > self.most:
            return [(holes, None)]
        found = list(map(framed, _gathered(holes, self.least / 2)))
        while pair := next((each for each in combinations(range(len(found)), 2) if meet(*each)), None):
            found[pair[0]] = framed(found[pair[0]][0] + found.pop(pair[1])[0])
        spent = sum(math.prod(region.size) * len(frames) for _, region, frames in found)
        return [each[:2] for each in found] if spent <= self.most * len(frames_for(holes)) else [(holes, None)]
