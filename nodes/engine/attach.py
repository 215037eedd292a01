"""Puts one encoded window onto a MODEL, a CONDITIONING and a LATENT, for any of the host's samplers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrapperExecutor, WrappersMP
from torch.nn import functional

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError

from ..backbones.base import Backbone, architecture_of
from ..backbones.registry import backbone_for
from ..host.latents import KEY, Conditioning


@dataclass(frozen=True)
class _Preparation:
    """The PREPARE_SAMPLING wrapper: tells the host's memory estimate of the added tokens."""

    growth: float
    guided: bool

    def __call__(
        self, executor: WrapperExecutor, model: ModelPatcher, noise_shape: Sequence[int], *args: Any, **kwargs: Any
    ) -> object:
        if self.guided and "context_handler" in model.model_options:
            raise CanvasError(
                "A canvas cannot be sampled under ComfyUI's context windows. Remove that node: VideoCanvas Sampler "
                "cuts a long canvas into windows itself."
            )
        return executor(model, [*noise_shape[:-1], math.ceil(noise_shape[-1] * self.growth)], *args, **kwargs)


def check_model(model: ModelPatcher, backbone: Backbone) -> None:
    """It must be what Encode Conditions took it for. Style LoRAs, and the other expert of a pair, read alike."""
    other = backbone_for(model, backbone.method) if architecture_of(model) == backbone.architecture else None
    if other and other.family.file_mark == backbone.family.file_mark and other.adapter != backbone.adapter:
        raise CanvasError(
            "The model that is sampled and the one on Encode Conditions differ in their VideoCanvas adapter. Load it "
            "before both, and on each expert."
        )
    if other is None or other.family.name != backbone.family.name:
        raise CanvasError(
            f"The conditions were encoded for {backbone.family.name}, and this is "
            f"{other.family.name if other else 'another model'}. Connect the same one to both."
        )


def guided_model(model: ModelPatcher, backbone: Backbone, encoded: EncodedWindow) -> ModelPatcher:
    check_model(model, backbone)
    if model.get_wrappers(WrappersMP.PREPARE_SAMPLING, KEY):
        raise CanvasError("This model already carries a canvas. Connect the model from before Apply Canvas.")
    for patch in encoded.model_patches:
        model = patch(model)
    clone, wrapper = model.clone(), backbone.route.wrapper(encoded)
    if wrapper:
        clone.add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, KEY, wrapper)
    growth = 1 + encoded.tokens.token_count / encoded.tokens.in_place.numel()
    clone.add_wrapper_with_key(WrappersMP.PREPARE_SAMPLING, KEY, _Preparation(growth, encoded.has_content))
    return clone


def guided_conditioning(conditioning: Conditioning, backbone: Backbone, encoded: EncodedWindow) -> Conditioning:
    return [[embedding, backbone.route.condition(options, encoded)] for embedding, options in conditioning]


def guided_streams(start: Sequence[Stream], backbone: Backbone, encoded: EncodedWindow) -> list[Stream]:
    """The streams to sample from: `start` with known content in place over it, and masked so that it stays."""
    streams, video, to_vae = list(start), start[0], backbone.latent_format.process_out
    if (known := encoded.tokens.known()).any():
        # The host takes an all-zero latent as empty, and normalises any other.
        video = video if video.latents.any() else Stream(to_vae(video.latents), video.mask)
        guides = 0, 0, 0, 0, 0, video.latents.shape[2] - len(known)
        video = video.under(*(functional.pad(part, guides) for part in (to_vae(encoded.tokens.latents[None]), known)))
    streams[0] = (
        video.followed_by(replace(encoded.tail, latents=to_vae(encoded.tail.latents))) if encoded.tail else video
    )
    if encoded.lead:
        streams[0] = Stream.free(torch.zeros_like(video.latents[:, :, [0] * encoded.lead])).followed_by(streams[0])
    if encoded.sound:
        heard = encoded.sound.known.view([-1 if axis == start[1].axis else 1 for axis in range(4)])
        streams[1] = start[1].under(encoded.sound.latents, heard.float())
    return streams
