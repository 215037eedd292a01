"""One frame of a patch. A clip's is converted only as far as it is looked at."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..units.bounds import Bounds
from .mask_filters import MASK_NOISE, marked

LUMA = torch.tensor([0.2126, 0.7152, 0.0722])


class Picture(ABC):
    size: tuple[int, int]

    @abstractmethod
    def part(self, bounds: Bounds) -> Tensor:
        """Premultiplied [4, h, w], which must not be written to."""

    def whole(self) -> Tensor:
        return self.part(Bounds.of(self.size))

    def marks(self) -> "Marks":
        """Its coverage."""
        return Marks.of(self.whole()[3])

    def brightness(self) -> "Marks":
        return Marks.of(torch.tensordot(LUMA, self.whole()[:3], 1), MASK_NOISE)

    @property
    def decoded(self) -> "DecodedPicture | None":
        """The clip's opaque frame that it equals, but for its `holes`."""
        return None

    def holes(self) -> list[Bounds]:
        return []


class DecodedPicture(Picture):
    """A frame that is still in its decoder's form."""

    @abstractmethod
    def shrunk(self, bounds: Bounds, step: int) -> Tensor:
        """A part whose sides are multiples of `step`, with a pixel for each square of that many."""

    @abstractmethod
    def planes(self) -> list[Tensor] | None:
        """The bytes of Y, U and V as a playable file has them, unless only a way through RGB leads there."""


class Pixels(Picture):
    def __init__(self, rgba: Tensor) -> None:
        self.rgba, self.size = rgba, (rgba.shape[2], rgba.shape[1])

    def part(self, bounds: Bounds) -> Tensor:
        return bounds.cut(self.rgba)


@dataclass(eq=False)
class Marks(Picture):
    """A mask's frame, which is 0 outside of `bounds`. Most mark little of a large picture, so only that is held.

    Its `planes` are [channel, h, w]. A single one stands for all four.
    """

    size: tuple[int, int]
    bounds: Bounds | None
    planes: Tensor

    @staticmethod
    def of(levels: Tensor, above: float = 0) -> "Marks":
        """Of [H, W]. If nothing is marked, it is one pixel."""
        if bounds := marked(levels, above):
            return Marks((levels.shape[1], levels.shape[0]), bounds, bounds.cut(levels)[None])
        return Marks((1, 1), None, torch.zeros(1, 0, 0))

    def part(self, bounds: Bounds) -> Tensor:
        inside = self.bounds and self.bounds.within(bounds)
        planes = inside.relative_to(self.bounds).cut(self.planes) if self.bounds and inside else self.planes
        if inside != bounds:
            own, planes = planes, torch.zeros(len(planes), *bounds.size[::-1])
            if inside:
                inside.relative_to(bounds).cut(planes).copy_(own)
        return planes.expand(4, -1, -1) if len(planes) == 1 else planes

    def marks(self) -> "Marks":
        return self

    def changed(self, change: Callable[[Tensor], Tensor], reach: int = 0) -> "Marks":
        """By a function of its levels [h, w], which marks nothing further than `reach` from what they do."""
        if not (near := self.bounds and self.bounds.grown(reach).within(Bounds.of(self.size))):
            return self
        return Marks(self.size, near, change(self.part(near)[0]).reshape(-1, *near.size[::-1]))
