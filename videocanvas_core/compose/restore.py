"""Puts the sources' own pixels back over a generated video."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..canvas import Canvas
from .frames import Frame
from .layers import composed_on
from .seams import continuing, matched


def _pasted(canvas: Canvas, frames: range) -> set[int]:
    return {t for p in canvas.placements if p.restorable for t in p.frames(frames)}


def _only(frame: Frame, values: Tensor, chosen: list[bool]) -> Tensor:
    """The `values` of the pixels that the chosen placements own."""
    if frame.owner is None or all(chosen[index] for index in frame.layers):
        return values
    return values * torch.tensor([False, *chosen])[frame.owner.int() + 1]


class Restorer:
    def __init__(self, canvas: Canvas) -> None:
        self.restorable = [placement.restorable for placement in canvas.placements]
        self.pictures = [a and b for a, b in zip(self.restorable, continuing(canvas), strict=True)]

    def __call__(self, generated: Tensor, frame: Frame) -> Tensor:
        """`generated` [3, H, W] with what clips and holds made known put back exactly."""
        source = _only(frame, frame.rgba, self.restorable)
        return torch.addcmul(source[:3], matched(generated, _only(frame, frame.rgba, self.pictures)), 1 - source[3:])


def generated_share(canvas: Canvas, frames: range, size: tuple[int, int]) -> Iterator[Tensor]:
    """[H, W] for each frame: how much of each pixel restore leaves to the model. Like frames give the same object."""
    restorable, whole = [placement.restorable for placement in canvas.placements], torch.ones(size[::-1])
    previous, share = None, whole
    for frame in composed_on(canvas, _pasted(canvas, frames), frames, size, outline=True):
        if frame is not previous:
            previous, share = frame, 1 - _only(frame, frame.coverage, restorable) if frame else whole
        yield share
