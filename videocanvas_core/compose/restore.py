"""Puts the sources' own pixels back over a generated video."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from ..canvas import Canvas
from ..spans import runs
from .frames import Frame
from .layers import compose
from .seams import continuing, matched


def _pasted(canvas: Canvas, frames: range, outline: bool = False) -> Iterator[Frame | None]:
    """The composed frames on which something is to be restored. No other is read."""
    spans = runs({t for p in canvas.placements if p.restorable for t in p.frames(frames)})
    done = frames.start
    for span in (*spans, range(frames.stop, frames.stop)):
        yield from [None] * (span.start - done)
        yield from compose(canvas, span, outline=outline)
        done = span.stop


def _restorable(canvas: Canvas) -> Tensor:
    """By a frame's owner, plus one."""
    return torch.tensor([False] + [placement.restorable for placement in canvas.placements])


def restore_frames(canvas: Canvas, generated: Iterable[Tensor], frames: range | None = None) -> Iterator[Tensor]:
    """Each generated frame [3, H, W] with what clips and holds made known put back exactly."""
    restorable = _restorable(canvas)
    pictures = restorable & torch.tensor([False, *continuing(canvas)])
    for pixels, frame in zip(generated, _pasted(canvas, frames or range(canvas.length)), strict=True):
        if frame is None or frame.owner is None:
            yield pixels
            continue
        owner = frame.owner.int() + 1
        source = frame.rgba * restorable[owner]
        yield source[:3] + matched(pixels, frame.rgba * pictures[owner]) * (1 - source[3:])


def generated_share(canvas: Canvas, frames: range) -> Iterator[Tensor]:
    """[H, W] for each frame: how much of each pixel restore leaves to the model."""
    restorable, whole = _restorable(canvas), torch.ones(canvas.size[::-1])
    for frame in _pasted(canvas, frames, outline=True):
        yield whole if frame is None or frame.owner is None else 1 - frame.coverage * restorable[frame.owner.int() + 1]
