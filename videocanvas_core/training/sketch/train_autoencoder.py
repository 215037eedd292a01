"""Trains the sketch VAE on scenes, grey-padded patches and textures."""

from pathlib import Path
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from ..masks import random_blob, random_rectangle
from .autoencoder import Autoencoder
from .muon import Muon
from .scenes import random_scene
from .schedule import Budget, train_for

LATENT_NOISE = 0.1


def _clip(rng: Random, frames: int, side: int) -> Tensor:
    x, y = rng.randint(0, 56 - side), rng.randint(0, 56 - side)
    pixels = random_scene(rng, 56, 56, moving_camera=rng.random() < 0.25).render(range(frames))
    kind = rng.random()
    if kind < 0.15:
        mask = rng.choice((random_rectangle, random_blob))(rng, 56, 56)
        pixels = (pixels - 0.5) * mask + 0.5
    elif kind < 0.27:
        # Photographs are darker, brighter and busier than any scene.
        pixels = pixels * rng.uniform(0.3, 1) + rng.uniform(-0.3, 0.5)
        for cells, colours in ((4, 3), (7, 1), (14, 1)):
            knots = torch.randn(1, colours, cells, cells) * rng.uniform(0, 0.8) / cells
            pixels = (pixels + functional.interpolate(knots, (56, 56), mode="bicubic")).clamp(0, 1)
    return pixels[..., y : y + side, x : x + side]


def train_autoencoder(budget: Budget, checkpoint: Path) -> Autoencoder:
    """The trained VAE, with its latents centred and scaled on unseen scenes."""
    torch.manual_seed(0)
    vae = Autoencoder()
    hidden = [p for p in vae.parameters() if p.ndim in (2, 4) and min(p.shape[:2]) > 3]
    optimiser = Muon(hidden, [p for p in vae.parameters() if all(p is not h for h in hidden)], 0.01, 2e-3)

    def backward(step: int, done: float) -> float:
        rng = Random(f"vae {step}")
        side = 48 if done > 0.5 and step % 4 == 0 else 32
        pixels = torch.stack([_clip(rng, 9, side) for _ in range(8 if side == 32 else 4)])
        latents = vae.encode(pixels)
        # Noise in proportion to the latents' spread keeps them smooth, which the transformer needs more than detail.
        spread = latents.var((0, 2, 3, 4)).mean().sqrt()
        noisy = latents + torch.randn_like(latents) * spread * LATENT_NOISE
        error = (vae.decode(noisy) - pixels).square().mean((1, 2, 3, 4)).sqrt().mean()
        (error + 1e-3 * (latents.square().mean().log()).square()).backward()
        return error.item()

    train_for(budget, vae, optimiser, backward, checkpoint)
    with torch.no_grad():
        rng = Random("vae statistics")
        latents = torch.cat([vae.encode(random_scene(rng, 64, 64).render(range(17))[None]) for _ in range(128)])
        vae.mean.copy_(latents.mean((0, 2, 3, 4)).view_as(vae.mean))
        # One scale for all channels, so that latent error stays in proportion to pixel error.
        vae.deviation.copy_(latents.var((0, 2, 3, 4)).mean().sqrt())
    return vae.requires_grad_(False)
