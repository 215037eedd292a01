"""Lays a canvas's placements over each other, one frame at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.placement import Placement, Role
from ..geometry import Matrix, Rect
from .frames import Frame
from .warp import Layer, warp


class _Track:
    """One placement over a range of frames. It decodes each stored frame once, and warps a held pose once."""

    def __init__(self, placement: Placement, frames: Sequence[int], canvas: Canvas, outline: bool) -> None:
        self.placement, self.aspect, self.last = placement, canvas.aspect, frames[-1]
        patch = placement.patch
        self.indices = {t: patch.index_at(t - placement.frame + placement.trim, canvas.fps) for t in frames}
        if outline:
            self.indices = {t: patch.outline_index(index) for t, index in self.indices.items()}
        wanted = sorted(set(self.indices.values()))
        self.pictures = zip(wanted, patch.outlines(wanted) if outline else patch.read(wanted), strict=True)
        self.picture: tuple[int, Tensor] = -1, torch.empty(0)
        self.drawn: tuple[object, Layer | None] = None, None

    def key(self, frame: int) -> tuple[object, ...]:
        self.pose = shown, matrix = self.placement.pose(frame, self.aspect)
        placement = self.placement
        return placement.patch.key, self.indices[frame], shown, matrix.tobytes(), placement.strength, placement.erases

    def layer(self, frame: int, key: object, size: tuple[int, int]) -> Layer | None:
        while self.picture[0] < self.indices[frame]:
            self.picture = next(self.pictures)
        if key != self.drawn[0]:
            self.drawn = key, (_eraser if self.placement.erases else warp)(self.picture[1], *self.pose, size)
        layer = self.drawn[1]
        if frame == self.last:
            self.picture, self.drawn, self.pictures = (-1, torch.empty(0)), (None, None), zip((), (), strict=True)
        return layer


def _eraser(rgba: Tensor, shown: Rect, matrix: Matrix, size: tuple[int, int]) -> Layer | None:
    """Resampling mixes hidden pixels into their neighbours, so each pixel that takes any of one is erased whole."""
    coverage = rgba[3:]
    layer = warp(torch.cat([(coverage >= 1).float().expand(3, -1, -1), coverage]), shown, matrix, size)
    return layer and replace(layer, rgba=layer.rgba[3].where(layer.rgba[0] < 1e-6, 1).expand(4, -1, -1))


Layers = Iterator[tuple[int, Layer]]  # from the bottom, each with its placement's index


def layers_of(
    canvas: Canvas, frames: range, size: tuple[int, int], role: Role, outline: bool = False
) -> Iterator[tuple[dict[int, object], Layers]]:
    """For each frame, what decides each layer's pixels, and the layers. They are drawn only if they are asked for."""
    tracks, active = {}, defaultdict(list)
    for index, placement in enumerate(canvas.placements):
        if placement.role == role and placement.strength > 0 and (known := placement.frames(frames)):
            tracks[index] = _Track(placement, known, canvas, outline)
            for t in known:
                active[t].append(index)
    for t in frames:
        keys: dict[int, object] = {index: tracks[index].key(t) for index in active.pop(t, ())}
        yield keys, ((index, layer) for index, key in keys.items() if (layer := tracks[index].layer(t, key, size)))


def compose(
    canvas: Canvas, frames: range, size: tuple[int, int] | None = None, outline: bool = False, role: Role = "picture"
) -> Iterator[Frame | None]:
    """Each frame of one role, or None where nothing is placed. With `outline`, only coverage and owners are right."""
    size = size or canvas.size
    previous: tuple[object, Frame | None] = None, None
    for keys, layers in layers_of(canvas, frames, size, role, outline):
        if keys != previous[0]:
            previous = keys, _stack(canvas, layers, size, (size, outline, *keys.values()))
        yield previous[1]


def frame_keys(canvas: Canvas, frames: range, role: Role = "picture") -> Iterator[list[object]]:
    """What decides the pixels of each of these frames, in the order of drawing."""
    return (list(keys.values()) for keys, _ in layers_of(canvas, frames, canvas.size, role))


def _stack(canvas: Canvas, layers: Layers, size: tuple[int, int], key: tuple[object, ...]) -> Frame | None:
    rgba, owner, strengths, shared = None, Tensor(), dict[int, float](), False
    for index, layer in layers:
        placement = canvas.placements[index]
        if placement.erases and rgba is None:
            continue
        if layer.snug and placement.patch.opaque and layer.rgba.shape[1:] == size[::-1] and not placement.erases:
            # It hides all beneath, and is the frame as it stands. It is copied only if something goes on top.
            rgba, owner, shared = layer.rgba, torch.tensor(index, dtype=torch.int16).expand(size[::-1]), True
        else:
            if rgba is None:
                rgba, owner = torch.zeros(4, *size[::-1]), torch.full(size[::-1], -1, dtype=torch.int16)
            elif shared:
                rgba, owner, shared = rgba.clone(), owner.clone(), False
            coverage, owners = layer.rgba[3], owner[layer.rows, layer.columns]
            below = rgba[:, layer.rows, layer.columns].mul_(1 - coverage)
            if placement.erases:
                owners.masked_fill_(below[3] <= 0, -1)
            else:
                owners.masked_fill_(coverage > below[3], index)
                below += layer.rgba
        if not placement.erases:
            strengths[index] = placement.strength
    if rgba is None:
        return None
    if len(set(strengths.values())) == 1:
        return Frame(rgba, key, max(strengths.values()), owner)
    by_owner = torch.tensor([strengths.get(index, 0.0) for index in range(-1, max(strengths) + 1)])
    return Frame(rgba, key, by_owner[owner.long() + 1], owner)
