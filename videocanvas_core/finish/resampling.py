"""Resamples any part of a picture, such that neighbouring parts join as if they had been resampled as one."""

import math
from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from ..units.bounds import Bounds

Kernel = Callable[[Tensor], Tensor]  # the weight at each distance, which is 0 from 2 on


def linear(distance: Tensor) -> Tensor:
    return (1 - distance).clamp(min=0)


def cubic(distance: Tensor) -> Tensor:
    """Catmull-Rom's, as in torch's antialiased `bicubic`."""
    far = -0.5 * (distance - 1) * (distance - 2).clamp(max=0).square()
    return torch.where(distance < 1, (1.5 * distance - 2.5) * distance.square() + 1, far)


@lru_cache(64)
def _taps(kernel: Kernel, count: int, stride: float, start: int, stop: int) -> tuple[slice, Tensor, Tensor]:
    """Which of `count` pixels are read, and for each new one, which of those and with what weights."""
    centres, stretch = (torch.arange(start, stop, dtype=torch.float64)[:, None] + 0.5) * stride - 0.5, max(1, stride)
    centres, reach = centres.clamp(max=count - 0.5), math.ceil(2 * stretch)
    indices = centres.floor().long() + torch.arange(1 - reach, reach + 1)
    weights = kernel((indices - centres).abs() / stretch) * ((indices >= 0) & (indices < count))
    used = weights.any(0)
    indices, weights = indices[:, used].clamp(0, count - 1), weights[:, used]
    first = int(indices.min())
    return slice(first, int(indices.max()) + 1), indices - first, (weights / weights.sum(1, keepdim=True)).float()


def resampled(planes: Tensor, strides: tuple[float, float], part: Bounds, kernel: Kernel) -> Tensor:
    """That `part` of [channel, H, W] on a grid whose pixels are `strides` of the old ones wide and high."""
    if strides == (1, 1):
        return part.cut(planes)
    columns, *across = _taps(kernel, planes.shape[2], strides[0], part.left, part.right)
    rows, *down = _taps(kernel, planes.shape[1], strides[1], part.top, part.bottom)
    planes = planes[:, rows, columns].transpose(0, 1)
    for indices, weights in (across, down):
        lines = planes.permute(2, 1, 0).flatten(1).contiguous()
        summed = functional.embedding_bag(indices, lines, mode="sum", per_sample_weights=weights)
        planes = summed.unflatten(1, (planes.shape[1], -1))
    return planes.transpose(0, 1)
