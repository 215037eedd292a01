"""The two ways of conditioning that the paper compares itself with (appendix B). For experiments only."""

from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from ..encode.recipe import Recipe
from ..encode.tokens import TokenConditions, Tokens
from ..units.time_grids import TimeGrid

Paradigm = Literal["in_context", "latent_replacement", "channel_concatenation"]

RECIPES: dict[Paradigm, Recipe] = {
    "in_context": Recipe(),
    "latent_replacement": Recipe(prune=True, fill="edge"),  # what it overwrites is decoded as it is, so no grey
    "channel_concatenation": Recipe(),
}


def _on_the_targets_grid(conditions: TokenConditions, time: TimeGrid) -> TokenConditions:
    latents, in_place = conditions.latents.clone(), conditions.in_place.clone()
    if conditions.appended:
        tokens = Tokens.join(conditions.appended)
        slots = torch.tensor([time.latent_of(t) for t in tokens.frames[:, 1].tolist()])
        cells = latents.unflatten(3, (in_place.shape[2], -1)).unflatten(2, (in_place.shape[1], -1))
        cells.permute(1, 2, 4, 0, 3, 5)[slots, tokens.cells[:, 0], tokens.cells[:, 1]] = tokens.values
        in_place[slots, tokens.cells[:, 0], tokens.cells[:, 1]] = 1
    return TokenConditions((), latents, in_place)


def under(paradigm: Paradigm, conditions: TokenConditions, time: TimeGrid) -> tuple[TokenConditions, Tensor | None]:
    """The conditions as a paradigm gives them, and any zero-padded latents to join to the target's channels."""
    if paradigm == "in_context":
        return conditions, None
    placed = _on_the_targets_grid(conditions, time)
    if paradigm == "latent_replacement":
        return placed, None
    return replace(placed, in_place=torch.zeros_like(placed.in_place)), placed.latents
