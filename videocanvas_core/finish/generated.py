"""What a model made of a frame, brought to the canvas's size only where it is asked for."""

from dataclasses import dataclass

from torch import Tensor

from ..units.bounds import Bounds
from .resampling import cubic, linear, resampled


@dataclass(frozen=True, eq=False)
class Generated:
    """`pixels` [3, h, w] of any size fill `bounds` of the canvas. A `correction` has one for each `step` of those.

    It may be used `only` in part of them.
    """

    bounds: Bounds
    pixels: Tensor
    correction: Tensor | None = None
    step: int = 1
    only: Bounds | None = None

    def in_cells(self, cells: Bounds, step: int) -> Tensor:
        """With a pixel for each square of `step`, counted from its own corner."""
        (height, width), (across, down) = self.pixels.shape[1:], self.bounds.size
        return resampled(self.pixels, (step * width / across, step * height / down), cells, cubic).clamp(0, 1)

    def part(self, bounds: Bounds) -> Tensor:
        pixels = self.in_cells(own := bounds.relative_to(self.bounds), 1)
        if self.correction is None:
            return pixels
        return pixels.add_(resampled(self.correction, (1 / self.step, 1 / self.step), own, linear)).clamp_(0, 1)
