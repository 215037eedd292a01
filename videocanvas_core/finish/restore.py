"""Puts the sources' own pixels back over a generated video."""

from collections.abc import Set
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from ..canvas import Canvas
from ..compose.stack import Stack
from ..compose.unknown import exact
from ..units.bounds import Bounds
from .generated import Generated
from .seams import TONE_SIDE, continuing, correction


class Restorer:
    def __init__(self, canvas: Canvas) -> None:
        self.exact, self.continuing = exact(canvas), continuing(canvas)

    def __call__(self, generated: Tensor, sources: Stack, bounds: Bounds) -> Tensor:
        """`generated` [3, h, w], for these `bounds`, with what clips and holds made known put back exactly."""
        source = sources.pasted(bounds, self.exact)
        return generated if source is None else torch.addcmul(source[:3], generated, 1 - source[3:])

    def matched(self, generated: Generated, sources: Stack, shot: range) -> Generated:
        """With its seams hidden. The correction is smooth, so a large picture's is worked out on a smaller one."""
        if not (pictures := self.continuing(shot).intersection(sources.layers, self.exact)):
            return generated
        step = max(1, min(generated.bounds.size) // TONE_SIDE)
        cells = Bounds.of(generated.bounds.size).cells_touched(step)
        small = generated.in_cells(cells, step)
        return replace(
            generated, correction=correction(small, _shrunk(sources, pictures, generated.bounds, step)), step=step
        )


def _shrunk(sources: Stack, pictures: Set[int], bounds: Bounds, step: int) -> Tensor:
    """The pictures that the model carries on, with a pixel for each square of `step`."""
    cells = Bounds.of(bounds.size).cells_touched(step)
    small, rest = torch.zeros(4, *cells.size[::-1]), [cells]
    if sources.base is not None and sources.base in pictures:
        base = sources.layers[sources.base]
        seen, clip = base.bounds.within(bounds), base.picture.decoded
        if clip and seen and (plain := seen.relative_to(bounds).cells_filled(step)):
            plain.cut(small).copy_(clip.shrunk(base.own(plain.times(step).moved(*bounds[:2])), step))
            # Shrinking mixes each cell with its neighbours, which must not bring back what a mask hides.
            changes = (each.relative_to(bounds).cells_touched(step).grown(2) for each in sources.changes)
            rest = [*cells.around(plain), *filter(None, map(cells.within, changes))]
    for part in rest:
        inside = part.times(step).moved(*bounds[:2]).within(bounds)
        pixels = sources.pasted(inside, pictures) if inside else None
        if pixels is None:
            part.cut(small).zero_()
        else:
            part.cut(small).copy_(functional.avg_pool2d(pixels, step, ceil_mode=True))
    return small
