"""Lays logos and titles over a finished video."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from ..canvas import Canvas
from ..compose.layers import layers_of
from ..compose.warp import Layer
from ..units.bounds import Bounds


@dataclass(frozen=True, eq=False)
class Overlays:
    """Those of one frame, each with its opacity."""

    layers: list[tuple[Layer, float]]

    def over(self, pixels: Tensor, bounds: Bounds, in_black: bool = False) -> Tensor:
        """`pixels` [channel, h, w] are these `bounds` of the frame."""
        result = pixels
        for layer, opacity in self.layers:
            if inside := layer.bounds.within(bounds):
                rgba, result = layer.part(inside) * opacity, pixels.clone() if result is pixels else result
                inside.relative_to(bounds).cut(result).mul_(1 - rgba[3]).add_(0 if in_black else rgba[:3])
        return result


def overlays_of(canvas: Canvas, frames: range) -> Iterator[Overlays]:
    for t, (_, layers) in zip(frames, layers_of(canvas, frames, canvas.size, "overlay"), strict=True):
        placed = ((layer, canvas.placements[index]) for index, layer in layers)
        yield Overlays([(layer, p.strength * p.faded(t, canvas.length)) for layer, p in placed])
