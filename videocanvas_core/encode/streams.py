"""Latents on a time axis, with what is known of them. Picture and sound are two such streams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

PICTURE_AXIS = 2


@dataclass(frozen=True, eq=False)
class Stream:
    """`mask` has the shape of `latents` but one channel. It is 1 where the sampler is free, and 0 where they stay."""

    latents: Tensor
    mask: Tensor
    axis: int = PICTURE_AXIS

    @staticmethod
    def free(latents: Tensor, axis: int = PICTURE_AXIS) -> "Stream":
        return Stream(latents, torch.ones(()).expand_as(latents[:, :1]), axis)

    def __len__(self) -> int:
        return self.latents.shape[self.axis]

    def part(self, span: range) -> "Stream":
        """A view of as much as it has of these latents."""
        index = *[slice(None)] * self.axis, slice(span.start, span.stop)
        return Stream(self.latents[index], self.mask[index], self.axis)

    def select(self, indices: Sequence[int]) -> "Stream":
        index = torch.tensor(indices, dtype=torch.long)
        return Stream(self.latents.index_select(self.axis, index), self.mask.index_select(self.axis, index), self.axis)

    def followed_by(self, other: "Stream") -> "Stream":
        """A batch of one follows every video of this batch."""
        pairs = (self.latents, other.latents), (self.mask, other.mask)
        latents, mask = (torch.cat([own, more.expand(len(own), *more.shape[1:])], self.axis) for own, more in pairs)
        return Stream(latents, mask, self.axis)

    def under(self, latents: Tensor, strength: Tensor) -> "Stream":
        """With other latents held at this strength, wherever it is above 0."""
        held = strength > 0
        return replace(self, latents=latents.where(held, self.latents), mask=(1 - strength).where(held, self.mask))


@dataclass(frozen=True, eq=False)
class Slice:
    """One window's part of a stream. It runs over `latents` of the whole, and its own `new` ones belong at `at`.

    If only some of those may change, `free` says where.
    """

    axis: int
    latents: tuple[int, ...]
    new: range
    at: int
    free: Tensor | None = None

    def kept(self, sampled: Tensor) -> Tensor:
        return sampled.narrow(self.axis, self.new.start, len(self.new))

    def place_in(self, whole: Tensor) -> Tensor:
        """A view of where the new latents belong."""
        return whole.narrow(self.axis, self.at, len(self.new))

    def write(self, whole: Tensor, new: Tensor) -> None:
        place = self.place_in(whole)
        place.copy_(new if self.free is None else new.where(self.free, place))
