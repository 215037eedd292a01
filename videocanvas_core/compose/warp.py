"""Draws one picture through an affine matrix, antialiased."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from ..canvas.picture import Picture, Pixels
from ..units.bounds import Bounds
from ..units.poses import Matrix, Rect, corners, onto


@dataclass(frozen=True, eq=False)
class Layer:
    """It covers `bounds` of the canvas, where its picture's top left corner lies at `origin`."""

    picture: Picture
    bounds: Bounds
    origin: tuple[int, int]
    snug: bool = False  # its edges fall between pixels, so an opaque picture stays opaque all over

    def own(self, bounds: Bounds) -> Bounds:
        """From the canvas's pixels to the picture's."""
        return bounds.moved(-self.origin[0], -self.origin[1])

    def part(self, bounds: Bounds) -> Tensor:
        return self.picture.part(self.own(bounds))


@lru_cache(256)
def _landing(
    own_size: tuple[int, int], shown: Rect, matrix: bytes, size: tuple[int, int]
) -> tuple[Bounds | None, Bounds | None]:
    """The canvas's pixels that a picture touches, and its own if whole ones fill just those."""
    to_pixels = numpy.diag([*size, 1]) @ numpy.frombuffer(matrix).reshape(3, 3)
    points = corners(to_pixels)
    near, far = (math.floor(low + 1e-4) for low in points.min(1)), (math.ceil(high - 1e-4) for high in points.max(1))
    if not (bounds := Bounds(*near, *far).within(Bounds.of(size))):
        return None, None
    to_units = numpy.linalg.inv(to_pixels) @ onto((*bounds[:2], *bounds.size))
    units, source = corners(to_units), corners(numpy.diag([*own_size, 1]) @ onto(shown) @ to_units)
    is_upright = to_pixels[0, 0] > 0 < to_pixels[1, 1] and numpy.allclose(to_pixels[[0, 1], [1, 0]], 0, 0, 1e-4)
    is_inside = (numpy.abs(units - 0.5).max(1) <= 0.5 + 1e-4 / numpy.hypot(*to_pixels[:2, :2])).all()
    if not (is_upright and is_inside and (own_size == (1, 1) or numpy.allclose(source, source.round(), 0, 1e-4))):
        return bounds, None
    own = Bounds.of(own_size)
    return bounds, own if own_size == (1, 1) else Bounds(*map(round, source.T[[0, 2]].flat)).within(own)


def warp(picture: Picture, shown: Rect, matrix: Matrix, size: tuple[int, int]) -> Layer | None:
    """The `shown` part of a picture on a canvas of `size`, or None if it misses the canvas.

    One that lies pixel on pixel is not read until its layer is.
    """
    bounds, source = _landing(picture.size, tuple(shown), matrix.tobytes(), size)
    if not bounds:
        return None
    if source and source.size == bounds.size:
        return Layer(picture, bounds, bounds.relative_to(source)[:2], True)
    if source:
        return Layer(Pixels(resized(picture.part(source), *bounds.size)), bounds, bounds[:2], True)
    rgba = _sampled(picture.whole(), shown, numpy.diag([*size, 1]) @ matrix, bounds)
    return Layer(Pixels(rgba), bounds, bounds[:2])


def _sampled(rgba: Tensor, shown: Rect, to_pixels: Matrix, bounds: Bounds) -> Tensor:
    # Bilinear sampling aliases when it shrinks, so shrink with a proper filter first.
    extent = numpy.hypot(*to_pixels[:2, :2])
    rgba = resized(rgba, *(max(1, min(round(extent[i] / shown[2 + i]), rgba.shape[2 - i])) for i in (0, 1)))
    inverse = (numpy.linalg.inv(to_pixels) @ [[1, 0, bounds.left + 0.5], [0, 1, bounds.top + 0.5], [0, 0, 1]]).tolist()
    xs, ys = torch.arange(bounds.size[0])[None], torch.arange(bounds.size[1])[:, None]
    grid, coverage = [], torch.ones(())
    for axis in (0, 1):
        a, b, c = inverse[axis]
        along, pixel = a * xs + (b * ys + c), math.hypot(a, b)
        coverage = coverage * ((along / pixel + 0.5).clamp(0, 1) - ((along - 1) / pixel + 0.5).clamp(0, 1))
        grid.append((shown[axis] + along * shown[2 + axis]) * 2 - 1)
    sampled = functional.grid_sample(
        rgba[None], torch.stack(grid, -1)[None], padding_mode="border", align_corners=False
    )
    return sampled[0].mul_(coverage)


def resized(rgba: Tensor, width: int, height: int) -> Tensor:
    if rgba.shape[1:] in ((height, width), (1, 1)):
        return rgba.expand(-1, height, width)
    return functional.interpolate(rgba[None], (height, width), mode="bilinear", antialias=True)[0]
