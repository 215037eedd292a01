"""The arms of the paper's Tables 1 and 2, each fine-tuned equally from one sketch-sized model that saw no condition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn

from videocanvas_core.compose.frames import Frame
from videocanvas_core.encode.pieces import Slot
from videocanvas_core.encode.recipe import Recipe
from videocanvas_core.encode.tokens import TokenConditions, Tokens
from videocanvas_core.timegrid import WAN_TIME
from videocanvas_core.training.paradigms import RECIPES, Paradigm, under
from videocanvas_core.training.sampler import Clip, encode_frames, slot_ends, whole_frames
from videocanvas_core.training.sketch.autoencoder import Autoencoder
from videocanvas_core.training.sketch.batches import Batch, SketchEncoder, as_tokens
from videocanvas_core.training.sketch.schedule import Budget
from videocanvas_core.training.sketch.train_transformer import fresh_batches, train_transformer
from videocanvas_core.training.sketch.transformer import TOKEN_WIDTH, Transformer

from .sketch_lab import short_shape, small_model

STEPS = 500
ALIGNMENTS = ("fractional positions", "whole slots", "pixel-space padding", "latent-space conditioning")


@dataclass(frozen=True)
class Arm:
    """Table 1 varies the alignment, and Table 2 the paradigm."""

    vae: Autoencoder
    alignment: str | None = None
    paradigm: Paradigm = "in_context"

    def conditions(self, frames: Mapping[int, Frame], clip: Clip, training: bool = False) -> TokenConditions:
        recipe = Recipe(whole_slots=True) if self.alignment == "whole slots" else RECIPES[self.paradigm]
        if self.alignment not in ALIGNMENTS[2:]:
            return encode_frames(frames, recipe, clip, SketchEncoder(self.vae))
        if self.alignment == "pixel-space padding":
            video = torch.full_like(clip.pixels, 0.5)
            for t, frame in frames.items():
                video[t] = frame.rgba[:3]
        else:  # the true video is there to slice in training; afterwards there is only the picture, repeated
            video = clip.pixels if training else next(iter(frames.values())).rgba[:3].expand_as(clip.pixels)
        empty, latents = encode_frames({}, recipe, clip, SketchEncoder(self.vae)), self.vae.encode(video[None])[0]
        whole = torch.ones(empty.in_place.shape[1:])
        slots = {WAN_TIME.latent_of(t) for t in frames}
        return replace(
            empty, appended=tuple(Tokens.of(latents[:, k], Slot(WAN_TIME.frames_of(k), whole)) for k in slots)
        )

    def batch(self, examples: Sequence[tuple[Tensor, TokenConditions, str]]) -> Batch:
        given = [under(self.paradigm, conditions, WAN_TIME) for _, conditions, _ in examples]
        batch = Batch.of(
            [
                (latents, conditions, prompt)
                for (latents, _, prompt), (conditions, _) in zip(examples, given, strict=True)
            ]
        )
        sides = [as_tokens(side) for _, side in given if side is not None]
        return replace(batch, side=torch.stack(sides)) if sides else batch

    def train(self, folder: Path) -> Transformer:
        model = small_model("none", 6, self.vae, folder).requires_grad_(True)
        if self.paradigm == "channel_concatenation":
            model.patch_embedding.weight = nn.Parameter(
                nn.functional.pad(model.patch_embedding.weight, (0, TOKEN_WIDTH))
            )

        def draw(rng: Random, clip: Clip) -> TokenConditions:
            return self.conditions((whole_frames if self.alignment else slot_ends)(rng, clip)[0], clip, training=True)

        checkpoint = folder / f"{(self.alignment or self.paradigm).replace(' ', '_')}.pt"
        return train_transformer(
            model,
            Budget(steps=STEPS),
            checkpoint,
            lambda rng, done: fresh_batches(rng, short_shape(rng, done), self.vae, draw, self.batch),
        )
