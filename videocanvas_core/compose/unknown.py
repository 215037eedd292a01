"""Finds what restore cannot put back, as a few boxes on each frame."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import torch
from torch import Tensor

from ..canvas import Canvas
from ..units.bounds import Bounds, islands, merged
from .frames import ALPHA
from .layers import stacks_on
from .lifted_paint import LiftedPaint

PROBE_SIDE = 480  # a mask is never lost by shrinking
NOISE = 1e-5

T = TypeVar("T")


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


def _each_new(canvas: Canvas, find: Callable[[Tensor], T]) -> Iterator[T]:
    """For each frame, what is found in its generated share. Like frames are looked at once."""
    previous = None
    for share in generated_share(canvas, range(canvas.length), _probe(canvas)):
        if share is not previous:
            previous, found = share, find(share > NOISE)
        yield found


def unknown_bounds(canvas: Canvas) -> dict[int, tuple[Bounds, ...]]:
    """For each frame that restore does not replace whole."""
    size, paint, whole = _probe(canvas), LiftedPaint(canvas), Bounds.of(canvas.size)

    plain = _each_new(paint.canvas, lambda marked: merged(box.scaled(size, canvas.size) for box in islands(marked)))
    found = dict(enumerate(plain))
    if paint.lifted:
        # A painted hole is unknown unless the layers above it hide it.
        above = tuple(replace(p, strength=0) if i in paint.lifted else p for i, p in enumerate(canvas.placements))
        uncovered = _each_new(replace(canvas, placements=above), lambda marked: None if marked.all() else marked)
        for t, (paintings, marked) in enumerate(
            zip(paint.paintings(range(canvas.length), canvas.size), uncovered, strict=True)
        ):
            boxes = filter(None, (box.within(whole) for each in paintings for box in each.boxes()))
            shown = (box for box in boxes if marked is None or box.scaled(canvas.size, size).cut(marked).any())
            found[t] = merged((*found[t], *shown))
    return {t: boxes for t, boxes in found.items() if boxes}
