"""Rectangles of whole pixels."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import product
from typing import NamedTuple

from torch import Tensor

from .spans import runs

MOST_CUTS = 8


class Bounds(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @staticmethod
    def of(size: tuple[int, int]) -> "Bounds":
        return Bounds(0, 0, *size)

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    @property
    def area(self) -> int:
        return (self.right - self.left) * (self.bottom - self.top)

    def moved(self, x: int, y: int) -> "Bounds":
        return Bounds(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def relative_to(self, outer: "Bounds") -> "Bounds":
        return self.moved(-outer.left, -outer.top)

    def grown(self, by: int) -> "Bounds":
        return Bounds(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def with_(self, other: "Bounds") -> "Bounds":
        return Bounds(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def within(self, other: "Bounds") -> "Bounds | None":
        both = Bounds(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return both if min(both.size) > 0 else None

    def gap(self, other: "Bounds") -> int:
        """Negative if they overlap."""
        return max(self.left - other.right, other.left - self.right, self.top - other.bottom, other.top - self.bottom)

    def around(self, inner: "Bounds") -> list["Bounds"]:
        """What is left of it without one that lies inside it."""
        left, top, right, bottom = self
        sides = (
            Bounds(left, top, right, inner.top),
            Bounds(left, inner.bottom, right, bottom),
            Bounds(left, inner.top, inner.left, inner.bottom),
            Bounds(inner.right, inner.top, right, inner.bottom),
        )
        return [side for side in sides if side.area]

    def tiles(self, side: int) -> Iterator["Bounds"]:
        """Squares of this side. Those of a narrow one are as much taller."""
        width = min(side, self.size[0])
        for y, x in product(
            range(self.top, self.bottom, height := side**2 // width), range(self.left, self.right, width)
        ):
            yield Bounds(x, y, min(x + width, self.right), min(y + height, self.bottom))

    def cells_touched(self, step: int) -> "Bounds":
        """On a grid of this many pixels."""
        return Bounds(self.left // step, self.top // step, -(-self.right // step), -(-self.bottom // step))

    def cells_filled(self, step: int) -> "Bounds | None":
        cells = Bounds(-(-self.left // step), -(-self.top // step), self.right // step, self.bottom // step)
        return cells if min(cells.size) > 0 else None

    def scaled(self, old: tuple[int, int], new: tuple[int, int]) -> "Bounds":
        """From a picture of one size to the same at another."""
        return Bounds(*(round(edge * new[axis % 2] / old[axis % 2]) for axis, edge in enumerate(self)))

    def times(self, step: int) -> "Bounds":
        return Bounds(*(edge * step for edge in self))

    def cut(self, planes: Tensor) -> Tensor:
        """A view of [..., H, W]."""
        return planes[..., self.top : self.bottom, self.left : self.right]


def merged(boxes: Iterable[Bounds]) -> tuple[Bounds, ...]:
    """With those that overlap as one. Very many become one."""
    found: list[Bounds] = []
    for each in boxes:
        box = each
        while other := next(filter(box.within, found), None):
            found.remove(other)
            box = box.with_(other)
        found = [*found, box] if len(found) < MOST_CUTS**2 else [reduce(Bounds.with_, found, box)]
    return tuple(found)


def islands(marked: Tensor, left: int = 0, top: int = 0) -> Iterator[Bounds]:
    """What is true in [H, W], cut apart wherever a whole row or column is clear."""
    rows, columns = (list(runs(marked.any(axis).nonzero().flatten().tolist())) for axis in (1, 0))
    if len(rows) * len(columns) == 1 or len(rows) * len(columns) > MOST_CUTS**2:
        yield Bounds(left + columns[0].start, top + rows[0].start, left + columns[-1].stop, top + rows[-1].stop)
        return
    for down, across in ((down, across) for down in rows for across in columns):
        yield from islands(
            marked[down.start : down.stop, across.start : across.stop], left + across.start, top + down.start
        )
