"""What each frame is made of, as keys with bounds. That tells where two canvases differ, without composing either."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy

from ..canvas import Canvas
from ..canvas.placement import Role
from ..units.bounds import Bounds
from ..units.poses import landed
from .layers import LayerKey, layers_of

Layers = dict[int, LayerKey]  # of one frame, from the bottom, by their placements' indices
Placed = tuple[Hashable, Bounds]


def frame_layers(canvas: Canvas, frames: range, role: Role = "picture") -> list[Layers]:
    return [keys for keys, _ in layers_of(canvas, frames, canvas.size, role)]


def unmasked(canvas: Canvas, layers: Layers) -> list[Hashable]:
    """What decides each layer's pixels, but for its own masks."""
    sources = ((canvas.placements[index].patch.bare, key) for index, key in layers.items())
    return [(bare.key, min(key.stored, bare.count - 1), key[2:]) for bare, key in sources]


def parts_of(canvas: Canvas, frames: Sequence[Layers], size: tuple[int, int]) -> list[list[Placed]]:
    """On a canvas of this size, which they may lie beside."""
    wanted = defaultdict(set)
    for index, key in (pair for layers in frames for pair in layers.items()):
        wanted[index].add(key.stored)
    parts = {
        index: dict(zip(sorted(stored), canvas.placements[index].patch.parts(sorted(stored)), strict=True))
        for index, stored in wanted.items()
    }
    return [
        [
            ((part.key, key[2:]), bounds)
            for index, key in layers.items()
            for part in parts[index][key.stored]
            if (bounds := landed(part.rect, key.shown, numpy.frombuffer(key.matrix).reshape(3, 3), size))
        ]
        for layers in frames
    ]


def frame_keys(canvas: Canvas, frames: range, role: Role = "picture") -> list[object]:
    """All that decides the pixels of each of these frames. What lies well out of view is left out."""
    layers, placements = frame_layers(canvas, frames, role), canvas.placements
    view = Bounds.of(canvas.size).grown(max(canvas.size) // 16)
    # A picture is read and compressed in another way if it has a mask anywhere.
    ways = (
        [(placements[i].erases, placements[i].patch.is_still, type(placements[i].patch).__name__) for i in each]
        for each in layers
    )
    seen = ([key for key, bounds in each if bounds.within(view)] for each in parts_of(canvas, layers, canvas.size))
    return list(zip(seen, ways, strict=True))


def _is_reordered(before: Sequence[Hashable], after: Sequence[Hashable]) -> bool:
    both = set(before).intersection(after)
    return [key for key in before if key in both] != [key for key in after if key in both]


def differences(old: Canvas, before: Sequence[Layers], new: Canvas, after: Sequence[Layers]) -> list[list[Bounds]]:
    """For each pair of frames: where on the new canvas they may differ."""

    def own(canvas: Canvas, frames: Sequence[Layers], others: Sequence[Layers]) -> list[list[Placed]]:
        pairs = zip(frames, (set(layers.values()) for layers in others), strict=True)
        return parts_of(
            canvas, [{i: k for i, k in layers.items() if k not in same} for layers, same in pairs], new.size
        )

    found, whole = [], Bounds.of(new.size)
    for a, b, lost, gained in zip(before, after, own(old, before, after), own(new, after, before), strict=True):
        keys = [[key for key, _ in parts] for parts in (lost, gained)]
        if list(a.values()) != list(b.values()) and (
            _is_reordered(unmasked(old, a), unmasked(new, b)) or _is_reordered(*keys)
        ):
            found.append([whole])
        else:
            changed = set(keys[0]).symmetric_difference(keys[1])
            found.append([box for key, bounds in (*lost, *gained) if key in changed and (box := bounds.within(whole))])
    return found
