"""Finds what restore cannot put back, as a few boxes on each frame."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

from ..canvas import Canvas
from ..spans import runs
from .restore import generated_share

PROBE_SIDE = 480  # a mask is never lost by shrinking
NOISE = 1e-5
MOST_BOXES = 8


class Bounds(NamedTuple):
    """In the canvas's pixels."""

    left: int
    top: int
    right: int
    bottom: int

    def with_(self, other: "Bounds") -> "Bounds":
        return Bounds(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def gap(self, other: "Bounds") -> int:
        """Negative if they overlap."""
        return max(self.left - other.right, other.left - self.right, self.top - other.bottom, other.top - self.bottom)


def _islands(marked: Tensor, left: int = 0, top: int = 0) -> Iterator[Bounds]:
    """Cut apart wherever a whole row or column is clear."""
    rows, columns = (list(runs(marked.any(axis).nonzero().flatten().tolist())) for axis in (1, 0))
    if len(rows) * len(columns) == 1 or len(rows) * len(columns) > MOST_BOXES**2:
        yield Bounds(left + columns[0].start, top + rows[0].start, left + columns[-1].stop, top + rows[-1].stop)
        return
    for down, across in ((down, across) for down in rows for across in columns):
        yield from _islands(
            marked[down.start : down.stop, across.start : across.stop], left + across.start, top + down.start
        )


def unknown_bounds(canvas: Canvas, frames: range) -> dict[int, tuple[Bounds, ...]]:
    """For each of these frames that restore does not replace whole."""
    step = math.ceil(max(canvas.size) / PROBE_SIDE)
    size = math.ceil(canvas.width / step), math.ceil(canvas.height / step)
    scales = (canvas.width / size[0], canvas.height / size[1]) * 2
    found, previous, boxes = {}, None, tuple[Bounds, ...]()
    for t, share in zip(frames, generated_share(canvas, frames, size), strict=True):
        if share is not previous:
            scaled = (map(round, map(math.prod, zip(box, scales, strict=True))) for box in _islands(share > NOISE))
            previous, boxes = share, tuple(Bounds(*edges) for edges in scaled)
        if boxes:
            found[t] = boxes
    return found
