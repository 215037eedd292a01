"""The layers of one frame, laid over each other in any part of the canvas."""

from collections.abc import Hashable, Iterable, Set
from functools import cached_property, lru_cache, partial, reduce

import torch
from torch import Tensor

from ..canvas import Canvas
from ..units.bounds import Bounds, islands
from .frames import ALPHA, RGBA, Frame
from .warp import Layer

MOST_PARTS = 16


def stacked(canvas: Canvas, layers: Iterable[tuple[int, Layer]], bounds: Bounds, key: Hashable = None) -> Frame | None:
    """From the bottom, each with its placement's index."""
    rgba, owner, strengths, shared, shape = None, Tensor(), dict[int, float](), False, bounds.size[::-1]
    for index, layer in layers:
        placement = canvas.placements[index]
        if (placement.erases and rgba is None) or not (inside := layer.bounds.within(bounds)):
            continue
        pixels, hides = layer.part(inside), layer.snug and placement.patch.opaque and not placement.erases
        if hides and inside == bounds:
            # It hides all beneath, and is the frame as it stands. It is copied only if something goes on top.
            rgba, owner, shared = pixels, torch.tensor(index, dtype=torch.int16).expand(shape), True
        else:
            if rgba is None:
                rgba, owner = torch.zeros(4, *shape), torch.full(shape, -1, dtype=torch.int16)
            elif shared:
                rgba, owner, shared = rgba.clone(), owner.clone(), False
            coverage, (below, owners) = pixels[3], map(inside.relative_to(bounds).cut, (rgba, owner))
            if hides:
                below.copy_(pixels)
                owners.fill_(index)
            elif placement.erases:
                owners.masked_fill_(below.mul_(1 - coverage)[3] <= 0, -1)
            else:
                owners.masked_fill_(coverage > below.mul_(1 - coverage)[3], index)
                below += pixels
        if not placement.erases:
            strengths[index] = placement.strength
    if rgba is None:
        return None
    if rgba.untyped_storage().nbytes() > rgba.nbytes:  # a window of crops must not keep each whole picture alive
        rgba = rgba.clone()
    if len(set(strengths.values())) == 1:
        return Frame(rgba, key, max(strengths.values()), owner, tuple(strengths))
    by_owner = torch.tensor([strengths.get(index, 0.0) for index in range(-1, max(strengths) + 1)])
    return Frame(rgba, key, by_owner[owner.long() + 1], owner, tuple(strengths))


class Stack:
    """Where a frame is mostly one clip, its `base`, only the rest need be composed."""

    def __init__(self, canvas: Canvas, layers: Iterable[tuple[int, Layer]]) -> None:
        self.canvas, self.layers = canvas, dict(layers)
        self.frame = lru_cache(2)(partial(stacked, canvas, self.layers.items()))
        clips = [i for i, layer in self.layers.items() if layer.picture.decoded and canvas.placements[i].restorable]
        self.base = max(reversed(clips), key=lambda index: self.layers[index].bounds.area, default=None)

    def pasted(self, bounds: Bounds, chosen: Set[int], planes: slice = RGBA) -> Tensor | None:
        """Premultiplied: what the chosen placements show, but keyframes only where they lie over what is restorable."""
        if not (frame := self.frame(bounds)):
            return None
        placements = self.canvas.placements
        if not (keyframes := {index for index in frame.layers if placements[index].is_keyframe}):
            return frame.owned(chosen, planes)
        result = frame.owned(chosen - keyframes, planes)
        others = ((index, layer) for index, layer in self.layers.items() if index not in keyframes)
        if not (beneath := stacked(self.canvas, others, bounds)):
            return result
        footage = beneath.owned({index for index in beneath.layers if placements[index].restorable}, ALPHA)
        share = (footage / frame.coverage.clamp(min=1e-6)).clamp(max=1)
        return torch.addcmul(result, frame.owned(chosen & keyframes, planes), share)

    @cached_property
    def changes(self) -> list[Bounds]:
        """Where it may not be the base that shows, within that one's bounds."""
        assert self.base is not None
        base = self.layers[self.base]
        found = [hole.moved(*base.origin) for hole in base.picture.holes()]
        for index, layer in self.layers.items():
            if index > self.base and self.canvas.placements[index].erases:
                if (marks := layer.picture.marks()).bounds:
                    found += islands(marks.planes[0] > 0, *marks.bounds.moved(*layer.origin)[:2])
            elif index > self.base:
                found.append(layer.bounds)
        found = [inside for each in found if (inside := each.within(base.bounds))]
        return found if len(found) <= MOST_PARTS else [reduce(Bounds.with_, found)]
