"""Euler sampling with the training-time networks, a batch at a time, for experiments."""

import torch
from einops import rearrange
from torch import Tensor

from videocanvas_core.training.objective import shifted
from videocanvas_core.training.sketch.autoencoder import Autoencoder
from videocanvas_core.training.sketch.batches import Batch
from videocanvas_core.training.sketch.transformer import Transformer

WAN_SHIFT = 8.0


@torch.no_grad()
def sample_videos(
    model: Transformer, vae: Autoencoder, batch: Batch, shape: tuple[int, int, int], steps: int = 12
) -> Tensor:
    """Videos [batch, frame, 3, H, W] for targets of `shape` in tokens. Only the batch's conditions are read."""
    is_condition = batch.is_condition[..., None]
    tokens = torch.where(is_condition, batch.clean, torch.randn_like(batch.clean))
    sigmas = shifted(torch.linspace(1, 0, steps + 1), WAN_SHIFT)
    for sigma, following in zip(sigmas, sigmas[1:], strict=False):
        tokens = tokens + (following - sigma) * batch.predict(model, tokens, sigma.expand(len(tokens))) * ~is_condition
    count, rows, columns = shape
    target = tokens[:, : count * rows * columns]
    return vae.decode(rearrange(target, "b (t h w) (c y x) -> b c t (h y) (w x)", t=count, h=rows, y=2, x=2)).clamp(
        0, 1
    )
