"""Lays a canvas's placements over each other, one frame at a time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy
import torch

from .. import cancelling
from ..canvas import Canvas
from ..canvas.masks import Eraser
from ..canvas.picture import Picture, Pixels
from ..canvas.placement import Placement, Role
from ..units.bounds import Bounds
from ..units.poses import WHOLE, Matrix, Rect
from ..units.spans import runs
from .frames import Frame
from .stack import Stack, stacked
from .warp import Layer, warp

SHARPNESS = 2  # a picture that is read small keeps at least this many pixels for each that it fills


class LayerKey(NamedTuple):
    """All that decides a layer's pixels. Its pose is a `shown` part and a `matrix`."""

    patch: str
    stored: int
    shown: Rect
    matrix: bytes
    strength: float
    erases: bool


def _fills_the_canvas(matrix: Matrix) -> bool:
    (width, skew, x), (turn, height, y), _ = matrix.tolist()
    return not (skew or turn) and max(x, y) <= 1e-9 and min(x + width, y + height) >= 1 - 1e-9


class _Track:
    """One placement over a range of frames. It decodes each stored frame once, and warps a held pose once."""

    def __init__(self, placement: Placement, frames: Sequence[int], canvas: Canvas, outline: bool) -> None:
        self.placement, self.aspect, self.last, self.outline = placement, canvas.aspect, frames[-1], outline
        patch = placement.patch
        self.indices = {t: patch.index_at(placement.source_frame(t), canvas.fps) for t in frames}
        if outline:
            self.indices = {t: patch.outline_index(index) for t, index in self.indices.items()}
        self.moves = placement.moves
        self.pose = placement.pose(frames[0], self.aspect)
        self.drawn: tuple[object, Layer | None] = None, None
        self._close()

    def _close(self) -> None:
        self.shrink = 0
        self.picture: tuple[int, Picture] = -1, Pixels(torch.empty(4, 0, 0))
        self.pictures: Iterator[tuple[int, Picture]] = iter(())

    def key(self, frame: int) -> LayerKey:
        p = self.placement
        self.pose = shown, matrix = p.pose(frame, self.aspect) if self.moves else self.pose
        if self.moves and self.outline and p.patch.opaque and _fills_the_canvas(matrix):
            return LayerKey(
                p.patch.key, 0, WHOLE, b"", p.strength, p.erases
            )  # its outline is the same wherever it lies
        return LayerKey(p.patch.key, self.indices[frame], shown, matrix.tobytes(), p.strength, p.erases)

    def _spare(self, size: tuple[int, int]) -> int:
        """The power of two by which the picture is larger than it need be."""
        (*_, across, down), matrix = self.pose
        filled = numpy.hypot(size[0] * matrix[0, :2], size[1] * matrix[1, :2])
        ratio = min(numpy.multiply(self.placement.patch.size, (across, down)) / filled) / SHARPNESS
        return 1 << max(0, math.floor(math.log2(ratio)))

    def _read(self, index: int, shrink: int) -> Picture:
        if shrink != self.shrink:
            patch, wanted = self.placement.patch, sorted({each for each in self.indices.values() if each >= index})
            self._close()
            is_outline = self.outline and not isinstance(patch, Eraser)  # which is nothing but its outline
            pictures = map(Pixels, patch.outlines(wanted)) if is_outline else patch.pictures(wanted, shrink)
            self.shrink, self.pictures = shrink, zip(wanted, pictures, strict=True)
        while self.picture[0] < index:
            self.picture = next(self.pictures)
        return self.picture[1]

    def layer(self, frame: int, key: object, size: tuple[int, int], is_masked: bool) -> Layer | None:
        """Under a mask it is read at full size, as shrinking it first would spread what the mask hides."""
        index = self.indices[frame]
        if (key, is_masked) != self.drawn[0]:
            picture = self._read(index, 1 if is_masked or self.outline else self._spare(size))
            self.drawn = (key, is_masked), (_eraser if self.placement.erases else warp)(picture, *self.pose, size)
        layer = self.drawn[1]
        if frame == self.last or (index == self.indices[self.last] and not self.moves):
            self._close()
        if frame == self.last:
            self.drawn = None, None
        return layer


def _eraser(picture: Picture, shown: Rect, matrix: Matrix, size: tuple[int, int]) -> Layer | None:
    """Resampling mixes hidden pixels into their neighbours, so each pixel that takes any of one is erased whole."""
    if not (marks := picture.marks()).bounds:
        return None
    both = marks.changed(lambda coverage: torch.stack([(coverage >= 1).float(), coverage]))
    if not (layer := warp(both, shown, matrix, size)) or layer.picture is both:
        return layer and replace(layer, picture=marks)
    hidden, coverage = layer.picture.whole()
    return replace(layer, picture=Pixels(coverage.where(hidden < 1e-6, 1).expand(4, -1, -1)))


Layers = Iterator[tuple[int, Layer]]  # from the bottom, each with its placement's index


def layers_of(
    canvas: Canvas, frames: range, size: tuple[int, int], role: Role, outline: bool = False
) -> Iterator[tuple[dict[int, LayerKey], Layers]]:
    """For each frame, what decides each layer's pixels, and the layers. They are drawn only if they are asked for."""
    tracks, active = {}, defaultdict(list)
    for index, placement in enumerate(canvas.placements):
        if placement.role == role and placement.strength > 0 and (known := placement.frames(frames)):
            tracks[index] = _Track(placement, known, canvas, outline)
            for t in known:
                active[t].append(index)

    def drawn(t: int, keys: dict[int, LayerKey]) -> Layers:
        masks = max((index for index in keys if canvas.placements[index].erases), default=-1)
        for index, key in keys.items():
            cancelling.check()
            if layer := tracks[index].layer(t, key, size, index <= masks):
                yield index, layer

    for t in frames:
        cancelling.check()
        keys: dict[int, LayerKey] = {index: tracks[index].key(t) for index in active.pop(t, ())}
        yield keys, drawn(t, keys)


def compose(
    canvas: Canvas, frames: range, size: tuple[int, int] | None = None, outline: bool = False, role: Role = "picture"
) -> Iterator[Frame | None]:
    """Each frame of one role, or None where nothing is placed. With `outline`, only coverage and owners are right."""
    size = size or canvas.size
    previous: tuple[object, Frame | None] = None, None
    for keys, layers in layers_of(canvas, frames, size, role, outline):
        if keys != previous[0]:
            previous = keys, stacked(canvas, layers, Bounds.of(size), (size, outline, *keys.values()))
        yield previous[1]


def stacks_on(
    canvas: Canvas, needed: Iterable[int], frames: range, size: tuple[int, int], outline: bool = False
) -> Iterator[Stack]:
    """One for each of `frames`, but only the `needed` ones have layers. A held frame is the same object each time."""
    done, empty = frames.start, Stack(canvas, ())
    for span in (*runs(needed), range(frames.stop, frames.stop)):
        yield from [empty] * (span.start - done)
        previous, stack, done = None, empty, span.stop
        for keys, layers in layers_of(canvas, span, size, "picture", outline):
            if keys != previous:
                previous, stack = keys, Stack(canvas, layers)
            yield stack
