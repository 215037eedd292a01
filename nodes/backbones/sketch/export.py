"""Writes the sketch networks as stock Wan checkpoints."""

import json
from collections.abc import Iterator
from pathlib import Path

import comfy.latent_formats
import comfy.ops
import torch
from comfy.ldm.wan.model import WanModel
from comfy.ldm.wan.vae import WanVAE
from safetensors.torch import load_file, save_file
from torch import Tensor

from videocanvas_core.encode.adapter import Adapter
from videocanvas_core.training.sketch.autoencoder import CHANNELS, WIDTH, Autoencoder
from videocanvas_core.training.sketch.scenes import PROMPT_WIDTH
from videocanvas_core.training.sketch.transformer import Size, Transformer

from .loading import SKETCH_KEY


def _blank(network: torch.nn.Module) -> dict[str, Tensor]:
    return {name: torch.zeros(tensor.shape) for name, tensor in network.state_dict().items()}


def _counterparts(vae: Autoencoder, weights: dict[str, Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
    """Each of our parameters beside its place in the stock weights, as views of one shape."""
    for layer_name, layer in zip(vae.stock_names, [*vae.encoder, *vae.decoder], strict=True):
        for part, ours in layer.state_dict().items():
            stock = weights[f"{layer_name}.{part.removeprefix('conv.').removeprefix('linear.')}"]
            if stock.ndim < 5:
                yield ours.view(-1, *stock.shape[1:]), stock[: len(ours)]
                continue
            # Our inputs hold the taps side by side, oldest first; the stock kernel's last tap is the present.
            kernel = (
                (ours if ours.ndim == 4 else ours[..., None, None]).unflatten(1, (-1, stock.shape[1])).transpose(1, 2)
            )
            inset = (stock.shape[-1] - kernel.shape[-1]) // 2
            middle = slice(inset, stock.shape[-1] - inset)
            yield kernel, stock[: len(kernel), :, -kernel.shape[2] :, middle, middle]


def load_autoencoder(path: Path) -> Autoencoder:
    """The inverse of `save_autoencoder`."""
    vae, wan = Autoencoder().requires_grad_(False), comfy.latent_formats.Wan21()
    weights = {name: tensor.float() for name, tensor in load_file(path).items()}
    for ours, stock in _counterparts(vae, weights):
        ours.copy_(stock)
    scale = weights["conv1.weight"][..., 0, 0, 0].diagonal()[:CHANNELS]
    vae.deviation.copy_((wan.latents_std.flatten() / scale).mean())
    vae.mean.copy_(((wan.latents_mean.flatten() - weights["conv1.bias"][:CHANNELS]) / scale).view_as(vae.mean))
    return vae


def stock_autoencoder(vae: Autoencoder) -> dict[str, Tensor]:
    weights = _blank(WanVAE(WIDTH, CHANNELS, temperal_downsample=[False, True, True]))
    for ours, stock in _counterparts(vae, weights):
        stock.copy_(ours)
    # The host normalises with the real Wan's statistics, so the outer 1x1 convolutions undo them.
    wan = comfy.latent_formats.Wan21()
    scale = wan.latents_std.flatten() / vae.deviation
    shift = wan.latents_mean.flatten() - vae.mean.flatten() * scale
    weights["conv1.weight"][:CHANNELS, :CHANNELS, 0, 0, 0], weights["conv1.bias"][:CHANNELS] = scale.diag(), shift
    weights["conv2.weight"][..., 0, 0, 0], weights["conv2.bias"][:] = (1 / scale).diag(), -shift / scale
    return weights


def _stock_name(name: str) -> str:
    return name.replace(".prompt.", ".cross_attn.o.")


def load_transformer(path: Path, size: Size) -> Transformer:
    """The inverse of `save_transformer`."""
    model, weights = Transformer(size), load_file(path)
    model.load_state_dict({name: weights[_stock_name(name)].view_as(ours) for name, ours in model.state_dict().items()})
    return model


def stock_transformer(model: Transformer) -> dict[str, Tensor]:
    size = model.size
    network = WanModel(
        dim=size.width,
        ffn_dim=size.hidden,
        num_heads=size.heads,
        num_layers=size.layers,
        text_dim=PROMPT_WIDTH,
        operations=comfy.ops.disable_weight_init,
    )
    weights = _blank(network)
    for name, ours in model.state_dict().items():
        stock = weights[_stock_name(name)]
        stock.copy_(ours.view_as(stock))
    for layer in range(size.layers):
        weights[f"blocks.{layer}.cross_attn.v.weight"] = torch.eye(size.width)
    return weights


def _save(weights: dict[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    save_file(
        {name: tensor.half().contiguous() for name, tensor in weights.items()}, path, {SKETCH_KEY: "1", **metadata}
    )


def save_autoencoder(vae: Autoencoder, path: Path) -> None:
    _save(stock_autoencoder(vae), path, {})


def save_transformer(model: Transformer, path: Path, adapter: Adapter | None) -> None:
    # Without num_heads the host would load it silently with one head.
    config = json.dumps({"transformer": {"num_heads": model.size.heads, "text_dim": PROMPT_WIDTH}})
    _save(stock_transformer(model), path, {"config": config, **(adapter.metadata if adapter else {})})
