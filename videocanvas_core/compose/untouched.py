"""Finds the frames that show one clip exactly as it is, which a writer may take from its decoder."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy

from ..canvas import Canvas
from ..canvas.placement import Placement
from ..geometry import WHOLE
from ..spans import runs


def _topmost(canvas: Canvas, span: range) -> list[Placement | None]:
    """Of frames that are wholly known, where whatever erases either does nothing or is covered again."""
    found: list[Placement | None] = [None] * len(span)
    for placement in (p for p in canvas.placements if p.guides):
        for t in placement.frames(span):
            shown, matrix = placement.pose(t, canvas.aspect)
            fills = placement.patch.opaque and placement.patch.size == canvas.size
            is_plain = fills and numpy.allclose([*shown, *matrix.flat], [*WHOLE, *numpy.eye(3).flat], 0, 1e-9)
            found[t - span.start] = placement if is_plain else None
    return found


def plain_runs(canvas: Canvas, known: Iterable[int]) -> Iterator[tuple[range, Placement]]:
    for span in runs(known):
        for _, group in groupby(zip(span, _topmost(canvas, span), strict=True), lambda pair: id(pair[1])):
            times, (placement, *_) = zip(*group, strict=True)
            if placement:
                yield range(times[0], times[-1] + 1), placement
