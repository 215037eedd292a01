"""Condition tokens: clean latents, each with its own place and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Protocol

import torch
from einops import rearrange
from torch import Tensor

from ..compose.frames import Fill, Frame
from ..units.time_grids import TimeGrid, TokenGrid, TokenShape
from .pieces import Piece, Slot
from .recipe import Recipe


class Encoder(Protocol):
    def __call__(self, frames: Sequence[Frame], fill: Fill) -> Tensor:
        """The model-space latents [channel, latent, H, W] of these frames as one video."""


@dataclass(frozen=True, eq=False)
class Tokens:
    """`values` [n, channel, y, x]; `frames` [n, 2] first and last; `cells` [n, 2] row and column; `strength` [n]."""

    values: Tensor
    frames: Tensor
    cells: Tensor
    strength: Tensor

    def __len__(self) -> int:
        return len(self.values)

    def select(self, index: Tensor) -> "Tokens":
        return Tokens(*(getattr(self, field.name)[index] for field in fields(Tokens)))

    @staticmethod
    def join(parts: Sequence["Tokens"]) -> "Tokens":
        return Tokens(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(Tokens)))

    @staticmethod
    def of(latent: Tensor, slot: Slot) -> "Tokens":
        """The kept tokens of one latent [channel, H, W]."""
        kept = slot.strength > 0
        values = rearrange(latent, "c (r y) (k x) -> r k c y x", r=kept.shape[0], k=kept.shape[1])[kept]
        frames = torch.tensor([slot.frames[0], slot.frames[-1]]).expand(len(values), 2)
        return Tokens(values, frames, kept.nonzero(), slot.strength[kept])


@dataclass(frozen=True, eq=False)
class TokenConditions:
    """All that one window knows: tokens to append, one group for each call of the VAE, and content in place.

    `latents` [channel, latent, H, W] holds the in-place content where `in_place` [latent, row, column] is above 0.
    """

    appended: tuple[Tokens, ...]
    latents: Tensor
    in_place: Tensor

    @staticmethod
    def empty(shape: TokenShape, grid: TokenGrid) -> "TokenConditions":
        count, rows, columns = shape
        latents = torch.zeros(grid.channels, count, rows * grid.token_latents, columns * grid.token_latents)
        return TokenConditions((), latents, torch.zeros(shape))

    @property
    def token_count(self) -> int:
        return sum(map(len, self.appended))

    def known(self) -> Tensor:
        """`in_place` at the latents' resolution."""
        side = self.latents.shape[-1] // self.in_place.shape[-1]
        return self.in_place.repeat_interleave(side, 1).repeat_interleave(side, 2)

    def carrying(
        self, carried: Mapping[int, Tensor], time: TimeGrid, in_place: bool, kept: Tensor | None = None
    ) -> "TokenConditions":
        """With latents [channel, H, W] that are already made, by their index in the window: whole, or where `kept`."""
        if not carried:
            return self
        kept = torch.ones_like(self.in_place) if kept is None else kept.float()
        if in_place:
            latents, known = self.latents.clone(), self.in_place.clone()
            where = replace(self, in_place=kept).known() > 0
            for k, latent in carried.items():
                latents[:, k], known[k] = latent.where(where[k], latents[:, k]), torch.maximum(known[k], kept[k])
            return replace(self, latents=latents, in_place=known)
        tokens = Tokens.join([Tokens.of(latent, Slot(time.frames_of(k), kept[k])) for k, latent in carried.items()])
        return replace(self, appended=(*self.appended, tokens)) if tokens else self


def encode_pieces(
    pieces: Sequence[Piece],
    frames: Mapping[int, Frame],
    shape: TokenShape,
    grid: TokenGrid,
    recipe: Recipe,
    encode: Encoder,
) -> TokenConditions:
    """Carry out a plan for one window."""
    nothing = TokenConditions.empty(shape, grid)
    appended, latents, in_place = [], nothing.latents, nothing.in_place
    for piece in pieces:
        # In-place latents are decoded as they are, so no grey may leak into them.
        encoded = encode([frames[t] for t in piece.frames], "edge" if piece.form == "in place" else recipe.fill)
        parts = []
        for latent, slot in zip(encoded.unbind(1)[piece.skip :], piece.slots, strict=False):
            latent_index = grid.time.latent_of(slot.frames[-1])
            if piece.form == "in place":
                latents[:, latent_index], in_place[latent_index] = latent, slot.strength
            else:
                rounded = Slot(grid.time.frames_of(latent_index), slot.strength)
                parts.append(Tokens.of(latent, rounded if recipe.whole_slots else slot))
        if parts:
            appended.append(Tokens.join(parts))
    return TokenConditions(tuple(appended), latents, in_place)


def distant(frame: int, length: int, reach: int) -> int:
    """Where context sits that lies outside a window: at its own time, but no further off than `reach` frames."""
    return min(max(frame, -reach), length - 1 + reach)
