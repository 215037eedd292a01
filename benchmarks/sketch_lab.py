"""Shared by the experiments that train or sample sketch-sized models with the fast training-time networks."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from videocanvas_core.encode.tokens import TokenConditions
from videocanvas_core.training.sketch.autoencoder import Autoencoder
from videocanvas_core.training.sketch.batches import Batch
from videocanvas_core.training.sketch.schedule import Budget
from videocanvas_core.training.sketch.train_transformer import Shape, mixed_batches, train_transformer
from videocanvas_core.training.sketch.transformer import Size, Transformer

from ..cli.host import import_host
from .sketch_sampling import sample_videos

SMALL = Size(128, 384, 4)


def shipped_autoencoder() -> Autoencoder:
    import_host(cpu=True)
    from ..nodes.backbones.sketch.export import load_autoencoder
    from ..nodes.backbones.sketch.loading import AUTOENCODER, WEIGHTS

    return load_autoencoder(WEIGHTS / AUTOENCODER)


def short_shape(rng: Random, done: float) -> Shape:
    side = 64 if rng.random() < done else 48
    return rng.choice((3, 5, 5)), side, side


def small_model(mix: str, minutes: float, vae: Autoencoder, folder: Path) -> Transformer:
    """Trained on one mix of conditions, or read from `folder` if that has been done."""
    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    return train_transformer(
        Transformer(SMALL), Budget(minutes), folder / f"{mix}.pt", mixed_batches(vae, mix, short_shape)
    )


def complete(
    model: Transformer, vae: Autoencoder, conditions: Sequence[TokenConditions], batch: Callable[..., Batch] = Batch.of
) -> Tensor:
    """A video [frame, 3, H, W] for each set of conditions, which share a shape. Every call draws the same noise."""
    torch.manual_seed(0)
    groups = [conditions[start : start + 16] for start in range(0, len(conditions), 16)]
    count, rows, columns = conditions[0].in_place.shape
    return torch.cat(
        [
            sample_videos(model, vae, batch([(c.latents, c, "any") for c in group]), (count, rows, columns))
            for group in groups
        ]
    )


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
