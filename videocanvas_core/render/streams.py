"""Latents with a noise mask, as a sampler starts from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Stream:
    """`mask` has the shape of `latents` but one channel. It is 1 where the sampler is free, and 0 where they stay."""

    latents: Tensor
    mask: Tensor

    @staticmethod
    def free(latents: Tensor) -> "Stream":
        return Stream(latents, torch.ones(()).expand_as(latents[:, :1]))

    def select(self, axis: int, indices: Sequence[int]) -> "Stream":
        index = torch.tensor(indices, dtype=torch.long)
        return Stream(self.latents.index_select(axis, index), self.mask.index_select(axis, index))

    def followed_by(self, other: "Stream", axis: int) -> "Stream":
        """A batch of one follows every video of this batch."""
        pairs = (self.latents, other.latents), (self.mask, other.mask)
        return Stream(*(torch.cat([own, more.expand(len(own), *more.shape[1:])], axis) for own, more in pairs))

    def under(self, latents: Tensor, strength: Tensor) -> "Stream":
        """With other latents held at this strength, wherever it is above 0."""
        return Stream(latents.where(strength > 0, self.latents), (1 - strength).where(strength > 0, self.mask))
