"""Puts one window's guide onto a MODEL, a CONDITIONING and a LATENT, for any of the host's samplers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from comfy.model_patcher import ModelPatcher
from comfy.nested_tensor import NestedTensor
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..videocanvas_core.errors import CanvasError
from .backbones.base import Backbone, Guide

KEY = "videocanvas"
Conditioning = list[list[Any]]


@dataclass(frozen=True)
class _Preparation:
    """The PREPARE_SAMPLING wrapper: tells the host's memory estimate of the added tokens."""

    growth: float
    guided: bool

    def __call__(
        self, executor: Any, model: ModelPatcher, noise_shape: Sequence[int], *args: Any, **kwargs: Any
    ) -> Any:
        if self.guided and "context_handler" in model.model_options:
            raise CanvasError(
                "A canvas cannot be sampled under ComfyUI's context windows. Remove that node: VideoCanvas Sampler "
                "cuts a long canvas into windows itself."
            )
        return executor(model, [*noise_shape[:-1], math.ceil(noise_shape[-1] * self.growth)], *args, **kwargs)


def guided_model(model: ModelPatcher, backbone: Backbone, guide: Guide) -> ModelPatcher:
    network = model.model.diffusion_model
    if type(model.model) is not backbone.kind or getattr(network, "in_dim", None) != backbone.input_channels:
        raise CanvasError(
            f"The conditions were encoded for {backbone.name}, and this is another model. Connect the same one to both."
        )
    if model.get_wrappers(WrappersMP.PREPARE_SAMPLING, KEY):
        raise CanvasError("This model already carries a canvas. Connect the model from before Apply Canvas.")
    clone, wrapper = model.clone(), backbone.wrapper(guide)
    if wrapper:
        clone.add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, KEY, wrapper)
    growth = 1 + guide.tokens.token_count / guide.tokens.in_place.numel()
    guided = bool(wrapper or guide.channels or guide.tokens.in_place.any())
    clone.add_wrapper_with_key(WrappersMP.PREPARE_SAMPLING, KEY, _Preparation(growth, guided))
    return clone


def guided_conditioning(conditioning: Conditioning, backbone: Backbone, guide: Guide) -> Conditioning:
    return [[embedding, backbone.condition(options, guide)] for embedding, options in conditioning]


def guided_latent(start: Sequence[Tensor], backbone: Backbone, guide: Guide) -> dict[str, Any]:
    """The LATENT to sample from: the `start` streams with known content in place, and masked so that it stays."""
    streams, known = list(start), guide.tokens.known()
    masks = [(1 - known)[None, None]]
    if known.any():
        to_vae = backbone.latent_format.process_out
        # The host takes an all-zero latent as empty, and normalises any other.
        rest = start[0] if start[0].any() else to_vae(start[0])
        streams[0] = torch.where(known > 0, to_vae(guide.tokens.latents[None]), rest)
    if guide.sound and backbone.sound:
        heard = guide.sound.known.view([-1 if axis == backbone.sound.axis else 1 for axis in range(4)])
        streams[1] = torch.where(heard, guide.sound.latents, start[1])
        masks.append((~heard).expand_as(streams[1][:, :1]).float())
    latent = {"samples": joined(streams)}
    if any(mask.min() < 1 for mask in masks):
        latent["noise_mask"] = joined(masks)
    return latent


def joined(streams: Sequence[Tensor]) -> Any:
    return NestedTensor(streams) if len(streams) > 1 else streams[0]


def streams_of(samples: Any) -> list[Tensor]:
    """The picture's latents, then the sound's if there are any."""
    return [stream.float().cpu() for stream in (samples.unbind() if samples.is_nested else [samples])]
