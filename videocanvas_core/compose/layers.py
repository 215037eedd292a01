"""Lays a canvas's placements over each other, one frame at a time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy
import torch
from torch import Tensor

from .. import cancelling
from ..canvas import Canvas
from ..canvas.placement import Placement, Role
from ..geometry import Matrix, Rect
from ..spans import runs
from .frames import Frame
from .warp import Layer, warp

SHARPNESS = 2  # a picture that is read small keeps at least this many pixels for each that it fills


class _Track:
    """One placement over a range of frames. It decodes each stored frame once, and warps a held pose once."""

    def __init__(self, placement: Placement, frames: Sequence[int], canvas: Canvas, outline: bool) -> None:
        self.placement, self.aspect, self.last, self.outline = placement, canvas.aspect, frames[-1], outline
        patch = placement.patch
        self.indices = {t: patch.index_at(t - placement.frame + placement.trim, canvas.fps) for t in frames}
        if outline:
            self.indices = {t: patch.outline_index(index) for t, index in self.indices.items()}
        self.moves = any(len(path.keys) > 1 for path in (placement.path, *(view.path for view in placement.views)))
        self.pose = placement.pose(frames[0], self.aspect)
        self.drawn: tuple[object, Layer | None] = None, None
        self._close()

    def _close(self) -> None:
        self.shrink, self.picture = 0, (-1, torch.empty(0))
        self.pictures: Iterator[tuple[int, Tensor]] = iter(())

    def key(self, frame: int) -> tuple[object, ...]:
        placement = self.placement
        self.pose = shown, matrix = placement.pose(frame, self.aspect) if self.moves else self.pose
        return placement.patch.key, self.indices[frame], shown, matrix.tobytes(), placement.strength, placement.erases

    def _spare(self, size: tuple[int, int]) -> int:
        """The power of two by which the picture is larger than it need be."""
        (*_, across, down), matrix = self.pose
        filled = numpy.hypot(size[0] * matrix[0, :2], size[1] * matrix[1, :2])
        ratio = min(numpy.multiply(self.placement.patch.size, (across, down)) / filled) / SHARPNESS
        return 1 << max(0, math.floor(math.log2(ratio)))

    def _read(self, index: int, shrink: int) -> Tensor:
        if shrink != self.shrink:
            patch, wanted = self.placement.patch, sorted({each for each in self.indices.values() if each >= index})
            self._close()
            pictures = patch.outlines(wanted) if self.outline else patch.read_smaller(wanted, shrink)
            self.shrink, self.pictures = shrink, zip(wanted, pictures, strict=True)
        while self.picture[0] < index:
            self.picture = next(self.pictures)
        return self.picture[1]

    def layer(self, frame: int, key: object, size: tuple[int, int], is_masked: bool) -> Layer | None:
        """Under a mask it is read at full size, as shrinking it first would spread what the mask hides."""
        index = self.indices[frame]
        if (key, is_masked) != self.drawn[0]:
            rgba = self._read(index, 1 if is_masked or self.outline else self._spare(size))
            self.drawn = (key, is_masked), (_eraser if self.placement.erases else warp)(rgba, *self.pose, size)
        layer = self.drawn[1]
        if frame == self.last or (index == self.indices[self.last] and not self.moves):
            self._close()
        if frame == self.last:
            self.drawn = None, None
        return layer


def _eraser(rgba: Tensor, shown: Rect, matrix: Matrix, size: tuple[int, int]) -> Layer | None:
    """Resampling mixes hidden pixels into their neighbours, so each pixel that takes any of one is erased whole."""
    coverage = rgba[3:]
    if coverage.max() <= 0:
        return None
    layer = warp(torch.cat([(coverage >= 1).float(), coverage]), shown, matrix, size)
    return layer and replace(layer, rgba=layer.rgba[1].where(layer.rgba[0] < 1e-6, 1).expand(4, -1, -1))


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

    def drawn(t: int, keys: dict[int, object]) -> Layers:
        masks = max((index for index in keys if canvas.placements[index].erases), default=-1)
        for index, key in keys.items():
            cancelling.check()
            if layer := tracks[index].layer(t, key, size, index <= masks):
                yield index, layer

    for t in frames:
        cancelling.check()
        keys: dict[int, object] = {index: tracks[index].key(t) for index in active.pop(t, ())}
        yield keys, drawn(t, keys)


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


def composed_on(
    canvas: Canvas, needed: Iterable[int], frames: range, size: tuple[int, int] | None = None, outline: bool = False
) -> Iterator[Frame | None]:
    """One for each of `frames`, but only the `needed` ones are read."""
    done = frames.start
    for span in (*runs(needed), range(frames.stop, frames.stop)):
        yield from [None] * (span.start - done)
        yield from compose(canvas, span, size, outline)
        done = span.stop


def frame_keys(canvas: Canvas, frames: range, role: Role = "picture") -> Iterator[list[object]]:
    """What decides the pixels of each of these frames, in the order of drawing."""
    return (list(keys.values()) for keys, _ in layers_of(canvas, frames, canvas.size, role))


def _stack(canvas: Canvas, layers: Layers, size: tuple[int, int], key: tuple[object, ...]) -> Frame | None:
    rgba, owner, strengths, shared = None, Tensor(), dict[int, float](), False
    for index, layer in layers:
        placement = canvas.placements[index]
        if placement.erases and rgba is None:
            continue
        hides = layer.snug and placement.patch.opaque and not placement.erases
        if hides and layer.rgba.shape[1:] == size[::-1]:
            # It hides all beneath, and is the frame as it stands. It is copied only if something goes on top.
            rgba, owner, shared = layer.rgba, torch.tensor(index, dtype=torch.int16).expand(size[::-1]), True
        else:
            if rgba is None:
                rgba, owner = torch.zeros(4, *size[::-1]), torch.full(size[::-1], -1, dtype=torch.int16)
            elif shared:
                rgba, owner, shared = rgba.clone(), owner.clone(), False
            coverage, owners = layer.rgba[3], owner[layer.rows, layer.columns]
            below = rgba[:, layer.rows, layer.columns]
            if hides:
                below.copy_(layer.rgba)
                owners.fill_(index)
            elif placement.erases:
                owners.masked_fill_(below.mul_(1 - coverage)[3] <= 0, -1)
            else:
                owners.masked_fill_(coverage > below.mul_(1 - coverage)[3], index)
                below += layer.rgba
        if not placement.erases:
            strengths[index] = placement.strength
    if rgba is None:
        return None
    if len(set(strengths.values())) == 1:
        return Frame(rgba, key, max(strengths.values()), owner, tuple(strengths))
    by_owner = torch.tensor([strengths.get(index, 0.0) for index in range(-1, max(strengths) + 1)])
    return Frame(rgba, key, by_owner[owner.long() + 1], owner, tuple(strengths))
