"""A composed frame, and the ways to fill what it leaves unknown."""

from collections.abc import Container, Hashable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

Fill = Literal["grey", "edge"]
RGBA, ALPHA = slice(4), slice(3, 4)


@dataclass(frozen=True, eq=False)
class Frame:
    """Premultiplied pixels [4, H, W]. Frames with equal keys have equal pixels; None promises nothing.

    `owner` [H, W] holds the index of the placement that shows at each pixel, or -1. `layers` has all that it may hold.
    """

    rgba: Tensor
    key: Hashable = None
    strength: Tensor | float = 1.0
    owner: Tensor | None = None
    layers: tuple[int, ...] = ()

    @property
    def coverage(self) -> Tensor:
        return self.rgba[3]

    def owned(self, chosen: Container[int], planes: slice = RGBA) -> Tensor:
        """Those of its planes, with nothing but the pixels that the chosen placements own."""
        if self.owner is None or all(index in chosen for index in self.layers):
            return self.rgba[planes]
        is_chosen = torch.tensor([index in chosen for index in range(-1, max(self.layers) + 1)])
        return self.rgba[planes] * is_chosen[self.owner.int() + 1]

    @staticmethod
    def opaque(pixels: Tensor) -> "Frame":
        return Frame(functional.pad(pixels, (0, 0, 0, 0, 0, 1), value=1.0))

    def padded(self, width: int, height: int) -> "Frame":
        """Grown to a model's grid by repeating the right and bottom edges."""
        if self.rgba.shape[1:] == (height, width):
            return self

        def grow(plane: Tensor) -> Tensor:
            margins = 0, width - plane.shape[-1], 0, height - plane.shape[-2]
            return functional.pad(plane[None], margins, mode="replicate")[0]

        strength = grow(self.strength) if isinstance(self.strength, Tensor) else self.strength
        return Frame(grow(self.rgba), self.key, strength, None if self.owner is None else grow(self.owner), self.layers)


def zero_padded(rgba: Tensor) -> Tensor:
    """The paper's x_prep = m * p for [..., 4, H, W]. A VAE sees 2x - 1, so zero is mid grey."""
    return torch.add(rgba[..., :3, :, :], 1 - rgba[..., 3:, :, :], alpha=0.5)


def edge_extended(rgba: Tensor) -> Tensor:
    """[n, 4, H, W] with the known colours spread smoothly outwards.

    Faint pixels keep their own share, but do not spread: that would bring back what a soft mask all but hides.
    """
    colour, coverage = rgba[:, :3], rgba[:, 3:]
    if coverage.min() >= 1:
        return colour
    firm = rgba * (coverage >= coverage.amax((2, 3), keepdim=True) / 2)
    return torch.addcmul(colour, _spread(firm), 1 - coverage)


def _pushed_and_pulled(rgba: Tensor) -> Tensor:
    colour, coverage = rgba[:, :3], rgba[:, 3:]
    if coverage.min() >= 1:
        return colour
    if coverage.shape[-2:] == (1, 1):
        return torch.where(coverage > 0, colour / coverage, 0.5)
    return torch.addcmul(colour, _spread(rgba), 1 - coverage)


def _halved(planes: Tensor) -> Tensor:
    """As `avg_pool2d` with `ceil_mode`, in a sixth of its time."""
    if (height := planes.shape[2]) % 2 | (width := planes.shape[3]) % 2:
        planes = functional.pad(planes, (0, width % 2, 0, height % 2), mode="replicate")
    rows = planes[:, :, ::2] + planes[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]).div_(4)


def _spread(rgba: Tensor) -> Tensor:
    """The colours around each pixel, from the next level of a pyramid."""
    coarse = _halved(rgba)
    colours = _pushed_and_pulled(coarse / coarse[:, 3:].clamp(min=0.25))
    # For three channels, torch takes a slower way than for three pictures of one.
    planes = functional.interpolate(colours.flatten(0, 1)[:, None], rgba.shape[-2:], mode="bilinear")
    return planes.view(len(rgba), 3, *rgba.shape[-2:])


def filled(rgba: Tensor, fill: Fill) -> Tensor:
    return zero_padded(rgba) if fill == "grey" else edge_extended(rgba)
