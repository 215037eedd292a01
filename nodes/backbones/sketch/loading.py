"""The sketch model's files, through the host's own loaders."""

from pathlib import Path

import comfy.sd
import comfy.utils
import torch
from comfy.ldm.wan.vae import CausalConv3d
from comfy.model_patcher import ModelPatcher
from torch import Tensor

from videocanvas_core.errors import CanvasError
from videocanvas_core.training.sketch.scenes import PROMPTS, prompt_vector

from ...host.latents import Conditioning

SKETCH_KEY = "videocanvas_sketch"
WEIGHTS = Path(__file__).parents[3] / "weights"
TRANSFORMER, AUTOENCODER = "sketch_wan.safetensors", "sketch_vae.safetensors"


def load_sketch(folder: Path = WEIGHTS) -> tuple[ModelPatcher, comfy.sd.VAE]:
    """Always in float32: it is small, and was trained so."""
    model = comfy.sd.load_diffusion_model(str(folder / TRANSFORMER), {"dtype": torch.float32})
    weights, metadata = comfy.utils.load_torch_file(str(folder / AUTOENCODER), return_metadata=True)
    vae = comfy.sd.VAE(weights, dtype=torch.float32, metadata=metadata)
    vae.patcher.cached_patcher_init = comfy.sd.load_vae_patcher, (str(folder / AUTOENCODER), metadata, None)
    _skip_zeros(vae.first_stage_model, weights)
    return model, vae


class _Shortcut(torch.nn.Module):
    def __init__(self, shortcut: torch.nn.Module) -> None:
        super().__init__()
        self.shortcut = shortcut

    def forward(self, x: Tensor, *_: object, **__: object) -> Tensor:
        return self.shortcut(x)


class _FrameByFrame(CausalConv3d):
    """The host leaves out the earlier taps of a lone frame."""

    def forward(self, x: Tensor, *_: object, **__: object) -> Tensor:
        frames = super().forward(x.transpose(1, 2).flatten(0, 1)[:, :, None])
        return frames[:, :, 0].unflatten(0, (len(x), -1)).transpose(1, 2)


def _skip_zeros(vae: torch.nn.Module, weights: dict[str, Tensor]) -> None:
    """Most branches and taps in time are zeros. Leaving them out of our own instance changes only the speed."""
    for name, layer in vae.named_modules():
        if isinstance(layer, CausalConv3d) and layer.kernel_size == (3, 3, 3):
            layer.__class__ = CausalConv3d if weights[f"{name}.weight"][:, :, :-1].any() else _FrameByFrame
    for name, weight in weights.items():
        if (block := name.removesuffix(".residual.6.weight")) != name and not weight.any():
            vae.set_submodule(block, _Shortcut(vae.get_submodule(f"{block}.shortcut")))


def sketch_conditioning(prompt: str) -> Conditioning:
    word = prompt.strip().lower() or "any"
    if word not in PROMPTS:
        raise CanvasError(
            f"The sketch model has no text encoder, and cannot read '{prompt}'. It knows: {', '.join(PROMPTS)}."
        )
    return [[prompt_vector(word), {}]]
