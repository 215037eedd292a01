"""Lays logos and titles over a finished video."""

from collections.abc import Iterable, Iterator

from torch import Tensor

from ..canvas import Canvas
from .layers import layers_of


def overlaid(canvas: Canvas, video: Iterable[Tensor], frames: range, in_black: bool = False) -> Iterator[Tensor]:
    """Each of these frames [3, H, W]. An overlay's strength is its opacity."""
    for t, pixels, (_, layers) in zip(frames, video, layers_of(canvas, frames, canvas.size, "overlay"), strict=True):
        result = pixels
        for index, layer in layers:
            placement = canvas.placements[index]
            rgba = layer.rgba * (placement.strength * placement.faded(t, canvas.length))
            result = pixels.clone() if result is pixels else result
            result[:, layer.rows, layer.columns].mul_(1 - rgba[3]).add_(0 if in_black else rgba[:3])
        yield result
