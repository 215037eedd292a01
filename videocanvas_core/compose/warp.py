"""Draws one picture through an affine matrix, antialiased."""

import math
from dataclasses import dataclass

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from ..geometry import Matrix, Rect, corners, onto


@dataclass(frozen=True, eq=False)
class Layer:
    """Premultiplied pixels [4, h, w], and the rows and columns of the canvas that they cover."""

    rgba: Tensor
    rows: slice
    columns: slice
    snug: bool = False  # its edges fall between pixels, so an opaque picture stays opaque all over


def warp(rgba: Tensor, shown: Rect, matrix: Matrix, size: tuple[int, int]) -> Layer | None:
    """The `shown` part of a picture on a canvas of `size`, or None if it misses the canvas."""
    to_pixels = numpy.diag([*size, 1]) @ matrix
    points = corners(to_pixels)
    left, top = (max(0, math.floor(low + 1e-4)) for low in points.min(1))
    right, bottom = (min(side, math.ceil(high - 1e-4)) for side, high in zip(size, points.max(1), strict=True))
    if left >= right or top >= bottom:
        return None
    rows, columns = slice(top, bottom), slice(left, right)
    extent = numpy.hypot(to_pixels[0, :2], to_pixels[1, :2])
    # The corners of those rows and columns, in the picture's own pixels.
    to_units = numpy.linalg.inv(to_pixels) @ onto((left, top, right - left, bottom - top))
    units, source = corners(to_units), corners(numpy.diag([*rgba.shape[:0:-1], 1]) @ onto(shown) @ to_units)
    is_upright = to_pixels[0, 0] > 0 < to_pixels[1, 1] and numpy.allclose(to_pixels[[0, 1], [1, 0]], 0, 0, 1e-4)
    is_inside = (numpy.abs(units - 0.5).max(1) <= 0.5 + 1e-4 / extent).all()
    if is_upright and is_inside and (rgba.shape[1:] == (1, 1) or numpy.allclose(source, source.round(), 0, 1e-4)):
        (x, y), (far_x, far_y) = source.round().astype(int).T[[0, 2]]
        part = rgba if rgba.shape[1:] == (1, 1) else rgba[:, y:far_y, x:far_x]
        if part.numel():
            return Layer(resized(part, right - left, bottom - top), rows, columns, True)

    # Bilinear sampling aliases when it shrinks, so shrink with a proper filter first.
    rgba = resized(rgba, *(max(1, min(round(extent[i] / shown[2 + i]), rgba.shape[2 - i])) for i in (0, 1)))
    inverse = (numpy.linalg.inv(to_pixels) @ [[1, 0, left + 0.5], [0, 1, top + 0.5], [0, 0, 1]]).tolist()
    xs, ys = torch.arange(right - left)[None], torch.arange(bottom - top)[:, None]
    grid, coverage = [], torch.ones(())
    for axis in (0, 1):
        a, b, c = inverse[axis]
        along, pixel = a * xs + (b * ys + c), math.hypot(a, b)
        coverage = coverage * ((along / pixel + 0.5).clamp(0, 1) - ((along - 1) / pixel + 0.5).clamp(0, 1))
        grid.append((shown[axis] + along * shown[2 + axis]) * 2 - 1)
    sampled = functional.grid_sample(
        rgba[None], torch.stack(grid, -1)[None], padding_mode="border", align_corners=False
    )
    return Layer(sampled[0].mul_(coverage), rows, columns)


def resized(rgba: Tensor, width: int, height: int) -> Tensor:
    if rgba.shape[1:] in ((height, width), (1, 1)):
        return rgba.expand(-1, height, width)
    return functional.interpolate(rgba[None], (height, width), mode="bilinear", antialias=True)[0]
