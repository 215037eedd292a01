"""What the families' DIFFUSION_MODEL wrappers share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.tokens import Tokens
from videocanvas_core.errors import CanvasError
from videocanvas_core.training.objective import condition_sigma, noised

BlockArguments = dict[str, Any]  # the host has no types for these two
TransformerOptions = dict[str, Any]
Block = Callable[[BlockArguments], BlockArguments]


@dataclass(frozen=True, eq=False)
class Appended:
    """The appended tokens of a window on a model's device, with the noise and strength of any that are weak."""

    values: Tensor
    weakness: tuple[Tensor, Tensor] | None

    @staticmethod
    def of(tokens: Tokens, device: torch.device) -> "Appended":
        if tokens.strength.min() >= 1:
            return Appended(tokens.values.to(device), None)
        noise = torch.randn(tokens.values.shape, generator=torch.Generator().manual_seed(0))
        return Appended(tokens.values.to(device), (noise.to(device), tokens.strength.view(-1, 1, 1, 1).to(device)))

    def at(self, sigma: Tensor) -> Tensor:
        """[batch or 1, token, channel, y, x] at the target's noise level [batch]. Weak conditions take some of it."""
        if self.weakness is None:
            return self.values[None]
        noise, strength = self.weakness
        return noised(self.values[None], noise[None], condition_sigma(strength, sigma.float().view(-1, 1, 1, 1, 1)))


def check_latent(x: Tensor, encoded: EncodedWindow, extra_latents: int = 0) -> None:
    _, count, *size = encoded.tokens.latents.shape
    if list(x.shape[2:]) != [count + extra_latents, *size]:
        raise CanvasError(
            "The latent being sampled is not the size that the conditions were encoded for. Sample the latent that "
            "Apply Canvas gives, or encode the canvas again at the new size."
        )


def with_block_patches(
    options: TransformerOptions, count: int, run: Callable[[Block, BlockArguments], BlockArguments]
) -> TransformerOptions:
    """A copy of `transformer_options` in which each block, with any patch already on it, is left to `run` to call."""

    def around(inner: Callable[..., BlockArguments] | None) -> Callable[..., BlockArguments]:
        return lambda args, host: run((lambda given: inner(given, host)) if inner else host["original_block"], args)

    replaced = options.get("patches_replace", {})
    blocks = replaced.get("dit", {})
    ours = {("double_block", index): around(blocks.get(("double_block", index))) for index in range(count)}
    return {**options, "patches_replace": {**replaced, "dit": blocks | ours}}
