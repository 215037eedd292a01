"""Puts the sources' own pixels back over a generated video."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from ..canvas import Canvas
from .layers import compose
from .seams import continuing, matched


def restore_frames(canvas: Canvas, generated: Iterable[Tensor]) -> Iterator[Tensor]:
    """Each generated frame [3, H, W] with what clips and holds made known put back exactly."""
    restorable = torch.tensor([False] + [placement.restorable for placement in canvas.placements])
    if not restorable.any():
        yield from generated
        return
    pictures = restorable & torch.tensor([False, *continuing(canvas)])
    for pixels, frame in zip(generated, compose(canvas, range(canvas.length)), strict=True):
        if frame is None or frame.owner is None:
            yield pixels
            continue
        owner = frame.owner.int() + 1
        source = frame.rgba * restorable[owner]
        yield source[:3] + matched(pixels, frame.rgba * pictures[owner]) * (1 - source[3:])
