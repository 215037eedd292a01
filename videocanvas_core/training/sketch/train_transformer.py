"""Trains the sketch transformer on endless scenes, through the core's objective and condition sampler."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random

import torch

from ...encode.tokens import TokenConditions
from ..objective import shifted
from ..sampler import MIXES, Clip, sample_conditions
from . import SKETCH_GRID
from .autoencoder import Autoencoder
from .batches import Batch, SketchEncoder, random_clip
from .muon import Muon
from .schedule import Budget, train_for
from .transformer import Transformer

BATCH = 8
BATCHES_A_STEP = 4
USES = 6  # encoding an example costs about as much as training on it
SHELF = 160
SIGMA_SHIFT = 5.0

Shape = tuple[int, int, int]
Source = Callable[[Random, float], Iterator[Batch]]


def growing_shape(rng: Random, done: float) -> Shape:
    """Latents, width and height. Small clips teach the local rules cheaply, so they come first."""
    if rng.random() > 0.08 + done * 0.85:
        return rng.choice((2, 3, 3, 4, 5)), 48, rng.choice((48, 48, 64))
    width, height = rng.choices((48, 64, 80), (3, 5, 2), k=2)
    return rng.choices(range(1, 10), (1, 1, 2, 2, 5, 2, 2, 2, 9))[0], width, height


def fresh_batches(
    rng: Random,
    shape: Shape,
    vae: Autoencoder,
    draw: Callable[[Random, Clip], TokenConditions],
    collate: Callable[..., Batch] = Batch.of,
) -> Iterator[Batch]:
    """Examples are sorted by their number of tokens, so that a batch holds little padding."""
    examples = []
    for _ in range(4 * BATCH):
        clip, prompt = random_clip(rng, SKETCH_GRID.time.length(shape[0]), *shape[1:])
        examples.append((vae.encode(clip.pixels[None])[0], draw(rng, clip), prompt))
    examples.sort(key=lambda example: example[1].token_count)
    for start in range(0, len(examples), BATCH):
        yield collate(examples[start : start + BATCH])


def mixed_batches(vae: Autoencoder, mix: str, shape: Callable[[Random, float], Shape] = growing_shape) -> Source:
    draw = partial(sample_conditions, mix=MIXES[mix], encode=SketchEncoder(vae))
    return lambda rng, done: fresh_batches(rng, shape(rng, done), vae, draw)


def optimiser_for(model: Transformer) -> Muon:
    hidden = {name: p for name, p in model.blocks.named_parameters() if p.ndim == 2 and "prompt" not in name}
    others = [p for name, p in model.named_parameters() if name.removeprefix("blocks.") not in hidden]
    return Muon(list(hidden.values()), others, 0.006, 1.5e-3)


def train_transformer(model: Transformer, budget: Budget, checkpoint: Path, source: Source) -> Transformer:
    """Train on batches from `source(rng, fraction done)`."""
    for block in model.blocks:
        block.compile(dynamic=True)
    shelf: list[Batch] = []

    def backward(step: int, done: float) -> float:
        rng, total = Random(f"transformer {step}"), 0.0
        while len(shelf) < SHELF * USES // 2:
            shelf.extend(list(source(rng, done)) * USES)
        for _ in range(BATCHES_A_STEP):
            batch = shelf.pop(rng.randrange(len(shelf)))
            strata = (torch.randperm(BATCH) + torch.rand(BATCH)) / BATCH
            loss = batch.loss(model, shifted(strata, SIGMA_SHIFT)) / BATCHES_A_STEP
            loss.backward()
            total += loss.item()
        return total

    train_for(budget, model, optimiser_for(model), backward, checkpoint)
    return model.requires_grad_(False)
