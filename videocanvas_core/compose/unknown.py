"""Finds what restore cannot put back, as a few boxes on each frame."""

import math

from ..bounds import Bounds, islands
from ..canvas import Canvas
from .frames import ALPHA
from .layers import stacks_on
from .restore import exact, generated_share

PROBE_SIDE = 480  # a mask is never lost by shrinking
NOISE = 1e-5


def _probe(canvas: Canvas) -> tuple[int, int]:
    step = math.ceil(max(canvas.size) / PROBE_SIDE)
    return math.ceil(canvas.width / step), math.ceil(canvas.height / step)


def restored(canvas: Canvas, indices: set[int]) -> set[int]:
    """Which of these placements have any pixel put back."""
    size, everywhere, found, previous = _probe(canvas), range(canvas.length), set[int](), None
    chosen, whole = exact(canvas), Bounds.of(size)
    # Most show on their first frame, which spares reading the others.
    for pick in (slice(1), slice(1, None)):
        needed = {t for index in indices - found for t in canvas.placements[index].frames(everywhere)[pick]}
        for stack in stacks_on(canvas, needed, everywhere, size, outline=True):
            frame = stack is not previous and stack.frame(whole)
            if frame and (pasted := stack.pasted(whole, chosen, ALPHA)) is not None:
                found |= {i for i in indices.intersection(frame.layers) - found if pasted[0, frame.owner == i].any()}
            previous = stack
    return found


def unknown_bounds(canvas: Canvas, frames: range) -> dict[int, tuple[Bounds, ...]]:
    """For each of these frames that restore does not replace whole."""
    size = _probe(canvas)
    scales = (canvas.width / size[0], canvas.height / size[1]) * 2
    found, previous, boxes = {}, None, tuple[Bounds, ...]()
    for t, share in zip(frames, generated_share(canvas, frames, size), strict=True):
        if share is not previous:
            scaled = (map(round, map(math.prod, zip(box, scales, strict=True))) for box in islands(share > NOISE))
            previous, boxes = share, tuple(Bounds(*edges) for edges in scaled)
        if boxes:
            found[t] = boxes
    return found
