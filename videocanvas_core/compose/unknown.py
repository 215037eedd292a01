"""Finds what restore cannot put back, as a few boxes on each frame."""

import math

from ..bounds import Bounds, islands
from ..canvas import Canvas
from .restore import generated_share

PROBE_SIDE = 480  # a mask is never lost by shrinking
NOISE = 1e-5


def unknown_bounds(canvas: Canvas, frames: range) -> dict[int, tuple[Bounds, ...]]:
    """For each of these frames that restore does not replace whole."""
    step = math.ceil(max(canvas.size) / PROBE_SIDE)
    size = math.ceil(canvas.width / step), math.ceil(canvas.height / step)
    scales = (canvas.width / size[0], canvas.height / size[1]) * 2
    found, previous, boxes = {}, None, tuple[Bounds, ...]()
    for t, share in zip(frames, generated_share(canvas, frames, size), strict=True):
        if share is not previous:
            scaled = (map(round, map(math.prod, zip(box, scales, strict=True))) for box in islands(share > NOISE))
            previous, boxes = share, tuple(Bounds(*edges) for edges in scaled)
        if boxes:
            found[t] = boxes
    return found
