"""One frame of a patch. A clip's is converted only as far as it is looked at."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from ..bounds import Bounds


class Picture(ABC):
    size: tuple[int, int]

    @abstractmethod
    def part(self, bounds: Bounds) -> Tensor:
        """Premultiplied [4, h, w], which must not be written to."""

    def whole(self) -> Tensor:
        return self.part(Bounds.of(self.size))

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


@dataclass
class Changed(Picture):
    """Another one, with a function of each pixel applied to whatever part is asked for."""

    picture: Picture
    change: Callable[[Tensor], Tensor]

    def __post_init__(self) -> None:
        self.size = self.picture.size

    def part(self, bounds: Bounds) -> Tensor:
        return self.change(self.picture.part(bounds))
