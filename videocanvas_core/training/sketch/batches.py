"""Training examples for the sketch transformer, as padded batches of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from einops import rearrange
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...compose.frames import Fill, Frame, filled
from ...encode.tokens import TokenConditions, Tokens
from ...units.time_grids import interpolated_time
from ..objective import condition_sigma, flow_loss, noised
from ..sampler import Clip
from . import SKETCH_GRID
from .autoencoder import Autoencoder
from .scenes import Scene, prompt_vector, random_scene
from .transformer import Transformer

REACH = 32


@dataclass(frozen=True)
class SketchEncoder:
    vae: Autoencoder

    def __call__(self, frames: Sequence[Frame], fill: Fill) -> Tensor:
        return self.vae.encode(filled(torch.stack([frame.rgba for frame in frames]), fill)[None])[0]


def scene_clip(scene: Scene, length: int) -> Clip:
    """A moving camera soon sees something else, so only a fixed one offers distant frames."""
    margin = 6 * REACH if scene.fixed_camera else REACH
    return Clip(scene.render(range(length)), range(-margin, length + margin), scene.render, SKETCH_GRID, REACH)


def random_clip(rng: Random, length: int, width: int, height: int) -> tuple[Clip, str]:
    """A clip and its prompt. Most pans are named; everything else is "any"."""
    scene = random_scene(rng, width, height, moving_camera=rng.random() < 0.18)
    return scene_clip(scene, length), scene.direction if rng.random() < 0.8 else "any"


def as_tokens(latents: Tensor) -> Tensor:
    return rearrange(latents, "c t (h y) (w x) -> (t h w) (c y x)", y=2, x=2)


@dataclass(frozen=True)
class Batch:
    """Examples of one shape, each [batch, token, ...]: the target's tokens, then the conditions', then padding."""

    clean: Tensor
    positions: Tensor
    is_condition: Tensor
    valid: Tensor
    strength: Tensor  # [batch]: an example's conditions share one
    prompts: Tensor
    side: Tensor | None = None  # more channels for each token, under channel concatenation

    @staticmethod
    def of(examples: Sequence[tuple[Tensor, TokenConditions, str]]) -> "Batch":
        rows, strengths = [], []
        for latents, conditions, _ in examples:
            known = conditions.in_place.flatten() > 0
            clean = torch.where(known[:, None], as_tokens(conditions.latents), as_tokens(latents))
            positions = torch.ones_like(conditions.in_place).nonzero().float()
            strengths.append(1.0)
            if conditions.appended:
                tokens = Tokens.join(conditions.appended)
                clean = torch.cat([clean, tokens.values.flatten(1)])
                positions = torch.cat(
                    [positions, torch.cat([interpolated_time(tokens.frames[:, 1:], SKETCH_GRID.time), tokens.cells], 1)]
                )
                known = torch.cat([known, tokens.strength > 0])
                strengths[-1] = float(tokens.strength[0])
            rows.append((clean, positions, known, torch.ones_like(known)))
        clean, positions, known, valid = (
            pad_sequence(list(column), batch_first=True) for column in zip(*rows, strict=True)
        )
        prompts = torch.cat([prompt_vector(prompt) for *_, prompt in examples])
        return Batch(clean, positions, known, valid, torch.tensor(strengths), prompts)

    def predict(self, model: Transformer, tokens: Tensor, sigma: Tensor) -> Tensor:
        """The velocity at every token, in the tokens' own channel order."""
        sigmas = torch.stack([sigma, condition_sigma(self.strength, sigma)], 1)
        tokens = tokens if self.side is None else torch.cat([tokens, self.side], -1)
        velocity = model(tokens, self.positions, sigmas, self.is_condition, self.valid, self.prompts)
        return rearrange(velocity, "b n (y x c) -> b n (c y x)", y=2, x=2)

    def loss(self, model: Transformer, sigma: Tensor) -> Tensor:
        noise = torch.randn_like(self.clean)
        level = torch.where(self.is_condition, condition_sigma(self.strength, sigma)[:, None], sigma[:, None])
        prediction = self.predict(model, noised(self.clean, noise, level[..., None]), sigma)
        return flow_loss(prediction, self.clean, noise, (self.valid & ~self.is_condition)[..., None])
