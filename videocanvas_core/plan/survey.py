"""What is unknown on a canvas, in picture and in sound: its holes, and the scenes that they lie in."""

from bisect import bisect_right
from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

from ..canvas import Canvas
from ..compose.mixing import unknown_sound
from ..compose.unknown import unknown_bounds
from ..take.changes import Hole
from ..take.shots import Boxes
from ..units.bounds import Bounds, merged
from ..units.spans import runs
from .cuts import footage_cuts, set_cuts

Unknown = Mapping[int, Boxes]


def unknown_in(canvas: Canvas, makes_sound: bool) -> Unknown:
    """Sound is made for the whole picture."""
    silent = (t for gap in unknown_sound(canvas) for t in gap) if makes_sound else ()
    return unknown_bounds(canvas) | dict.fromkeys(silent, (Bounds.of(canvas.size),))


def joined(*holes: Hole) -> Hole:
    found: dict[int, Boxes] = {}
    for t, boxes in sorted(pair for hole in holes for pair in hole.items()):
        found[t] = merged((*found[t], *boxes)) if t in found else boxes
    return found


def hull(hole: Hole) -> Bounds:
    return reduce(Bounds.with_, (box for boxes in hole.values() for box in boxes))


def span_of(hole: Hole) -> range:
    return range(min(hole), max(hole) + 1)


def _connected(unknown: Unknown, cuts: Set[int], near: int) -> list[Hole]:
    """Boxes that lie `near` each other, on one frame or on two in a row, are of one hole."""
    boxes = [(t, box) for t in sorted(unknown) for box in unknown[t]]
    parents, recent = list(range(len(boxes))), 0

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = index = parents[parents[index]]
        return index

    for index, (t, box) in enumerate(boxes):
        while boxes[recent][0] < t - (t not in cuts):
            recent += 1
        for other in (each for each in range(recent, index) if boxes[each][1].gap(box) < near):
            parents[root(index)] = root(other)
    holes: dict[int, dict[int, Boxes]] = {}
    for index, (t, box) in enumerate(boxes):
        hole = holes.setdefault(root(index), {})
        hole[t] = (*hole.get(t, ()), box)
    return list(holes.values())


@dataclass(frozen=True, eq=False)
class Survey:
    """Cuts in footage are looked for within `reach` frames of what is unknown, if it has a reach.

    The shots of a draft meet at its `joins`.
    """

    canvas: Canvas
    unknown: Unknown
    context: int
    reach: int | None
    joins: frozenset[int] = frozenset()

    @cached_property
    def set_cuts(self) -> list[int]:
        return sorted({0, *set_cuts(self.canvas)})

    @cached_property
    def cuts(self) -> list[int]:
        """The first frame of each scene."""
        if (reach := self.reach) is None:
            return sorted({*self.set_cuts, *self.joins})
        near = (
            range(max(0, run.start - reach), min(self.canvas.length, run.stop + reach)) for run in runs(self.unknown)
        )
        return sorted({*self.set_cuts, *self.joins, *footage_cuts(self.canvas, set[int]().union(*near))})

    def scenes(self, spanning: bool = False) -> list[range]:
        """The frames between two cuts. If `spanning`, only the cuts that the artist has set count."""
        return [range(*pair) for pair in pairwise([*(self.set_cuts if spanning else self.cuts), self.canvas.length])]

    def scene_of(self, frame: int) -> range:
        index = bisect_right(self.cuts, frame)
        return range(self.cuts[index - 1], self.cuts[index] if index < len(self.cuts) else self.canvas.length)

    @cached_property
    def wraps(self) -> bool:
        """Whether the picture runs on from the end into the start. A cut on frame 0 says that it does not."""
        return self.canvas.loop and 0 not in set_cuts(self.canvas)

    @cached_property
    def holes(self) -> list[Hole]:
        """In order of their first frames. Those at a loop's wrap are one on each side, which reach up to it."""
        holes, last = _connected(self.unknown, set(self.cuts), max(self.canvas.size) // 100 + 2), self.canvas.length - 1
        head, tail = (self._beside(holes, t) if self.wraps else [] for t in (0, last))
        if not (head or tail):
            return holes
        rest = [hole for hole in holes if not any(hole is each for each in (*head, *tail))]
        box = (hull(joined(*head, *tail)),)
        if any(a is b for a in head for b in tail):
            ends = [joined(*{id(hole): hole for hole in (*head, *tail)}.values(), {0: box, last: box})]
        else:
            ends = [*[joined(*head, {0: box})] * bool(head), joined(*tail, {last: box})]
        return sorted([*rest, *ends], key=min)

    def _beside(self, holes: list[Hole], frame: int) -> list[Hole]:
        """Those within a context of the first or the last frame, or of another that is."""
        scene, found, reached = self.scene_of(frame), [], 0
        distances = [
            (sorted(abs(t - frame) for t in (min(hole), max(hole))), hole) for hole in holes if min(hole) in scene
        ]
        for (near, far), hole in sorted(distances, key=lambda pair: pair[0]):
            if near < reached + self.context:
                found.append(hole)
                reached = max(reached, far)
        return found

    def closes_loop(self, holes: list[Hole]) -> bool:
        return self.wraps and any(self.canvas.length - 1 in hole for hole in holes)

    def is_at_wrap(self, hole: Hole) -> bool:
        return self.wraps and (0 in hole or self.canvas.length - 1 in hole)
