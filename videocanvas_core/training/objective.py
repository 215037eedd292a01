"""Flow matching with the loss on target tokens only (paper, sections 3.1 and 3.3)."""

import torch
from torch import Tensor


def noised(latents: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
    """z_t = (1 - t) z + t e."""
    return torch.lerp(latents, noise, sigma)


def velocity(latents: Tensor, noise: Tensor) -> Tensor:
    """What the model learns to predict: dz_t/dt = e - z."""
    return noise - latents


def condition_sigma(strength: Tensor, sigma: Tensor) -> Tensor:
    """A condition's noise level: clean at full strength, as noisy as the target at none."""
    return (1 - strength) * sigma


def flow_loss(prediction: Tensor, latents: Tensor, noise: Tensor, is_target: Tensor) -> Tensor:
    """The mean squared error of the velocity where `is_target`, which broadcasts over the latents."""
    weight = is_target.expand_as(prediction)
    return ((prediction - velocity(latents, noise)).square() * weight).sum() / weight.sum().clamp(min=1)


def shifted(uniform: Tensor, shift: float) -> Tensor:
    """Noise levels that favour the noisy end, where layout and motion are decided."""
    return shift * uniform / (1 + (shift - 1) * uniform)
