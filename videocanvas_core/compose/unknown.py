"""Finds what restore cannot put back, as a few boxes on each frame."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ..canvas import Canvas
from ..units.bounds import Bounds, islands
from .frames import ALPHA
from .layers import stacks_on

PROBE_SIDE = 480  # a mask is never lost by shrinking
NOISE = 1e-5


def pasted_frames(canvas: Canvas, frames: range) -> set[int]:
    return {t for p in canvas.placements if p.restorable for t in p.frames(frames)}


def exact(canvas: Canvas) -> set[int]:
    return {index for index, placement in enumerate(canvas.placements) if placement.is_exact}


def generated_share(canvas: Canvas, frames: range, size: tuple[int, int]) -> Iterator[Tensor]:
    """[H, W] for each frame: how much of each pixel restore leaves to the model. Like frames give the same object."""
    chosen, whole = exact(canvas), torch.ones(size[::-1])
    previous, share = None, whole
    for stack in stacks_on(canvas, pasted_frames(canvas, frames), frames, size, outline=True):
        if stack is not previous:
            pasted = stack.pasted(Bounds.of(size), chosen, ALPHA)
            previous, share = stack, whole if pasted is None else 1 - pasted[0]
        yield share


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
