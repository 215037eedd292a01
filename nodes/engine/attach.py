"""Puts one window's guide onto a MODEL, a CONDITIONING and a LATENT, for any of the host's samplers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.nested_tensor import NestedTensor
from comfy.patcher_extension import WrappersMP
from torch import Tensor
from torch.nn import functional

from videocanvas_core.errors import CanvasError
from videocanvas_core.render.streams import Stream

from ..backbones import backbone_for
from ..backbones.base import Backbone, EncodedWindow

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


def check_model(model: ModelPatcher, backbone: Backbone) -> None:
    """It must be what Encode Conditions took it for. Style LoRAs, and the other expert of a pair, read alike."""
    channels = getattr(model.model.diffusion_model, "in_dim", None)
    alike = type(model.model) is backbone.kind and channels == backbone.input_channels
    other = backbone_for(model, backbone.requested_method) if alike else None
    if other and other.sketch == backbone.sketch and other.adapter != backbone.adapter:
        raise CanvasError(
            "The model that is sampled and the one on Encode Conditions differ in their VideoCanvas adapter. Load it "
            "before both, and on each expert."
        )
    if other is None or other.name != backbone.name:
        raise CanvasError(
            f"The conditions were encoded for {backbone.name}, and this is {other.name if other else 'another model'}. "
            "Connect the same one to both."
        )


def guided_model(model: ModelPatcher, backbone: Backbone, guide: EncodedWindow) -> ModelPatcher:
    check_model(model, backbone)
    if model.get_wrappers(WrappersMP.PREPARE_SAMPLING, KEY):
        raise CanvasError("This model already carries a canvas. Connect the model from before Apply Canvas.")
    clone, wrapper = model.clone(), backbone.wrapper(guide)
    if wrapper:
        clone.add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, KEY, wrapper)
    growth = 1 + guide.tokens.token_count / guide.tokens.in_place.numel()
    clone.add_wrapper_with_key(WrappersMP.PREPARE_SAMPLING, KEY, _Preparation(growth, guide.has_content))
    return clone


def guided_conditioning(conditioning: Conditioning, backbone: Backbone, guide: EncodedWindow) -> Conditioning:
    return [[embedding, backbone.condition(options, guide)] for embedding, options in conditioning]


def guided_streams(start: Sequence[Stream], backbone: Backbone, guide: EncodedWindow) -> list[Stream]:
    """The streams to sample from: `start` with known content in place over it, and masked so that it stays."""
    streams, video, to_vae = list(start), start[0], backbone.latent_format.process_out
    if (known := guide.tokens.known()).any():
        # The host takes an all-zero latent as empty, and normalises any other.
        video = video if video.latents.any() else Stream(to_vae(video.latents), video.mask)
        guides = 0, 0, 0, 0, 0, video.latents.shape[2] - len(known)
        video = video.under(*(functional.pad(part, guides) for part in (to_vae(guide.tokens.latents[None]), known)))
    streams[0] = video.followed_by(Stream(to_vae(guide.tail.latents), guide.tail.mask), 2) if guide.tail else video
    if guide.sound and backbone.sound:
        heard = guide.sound.known.view([-1 if axis == backbone.sound.axis else 1 for axis in range(4)])
        streams[1] = start[1].under(guide.sound.latents, heard.float())
    return streams


def as_latent(streams: Sequence[Stream]) -> dict[str, Any]:
    latent = {"samples": joined([stream.latents for stream in streams])}
    if any(stream.mask.min() < 1 for stream in streams):
        latent["noise_mask"] = joined([stream.mask for stream in streams])
    return latent


def joined(streams: Sequence[Tensor]) -> Any:
    return NestedTensor(streams) if len(streams) > 1 else streams[0]


def streams_of(samples: Any) -> list[Tensor]:
    """The picture's latents, then the sound's if there are any."""
    return [stream.float().cpu() for stream in (samples.unbind() if samples.is_nested else [samples])]


def finished_streams(latent: dict[str, Any]) -> list[Tensor]:
    """The streams of a sampled LATENT, less any guides that a stock sampler has left after a canvas's picture."""
    video, *sound = streams_of(latent["samples"])
    return [video[:, :, : latent[KEY].latent_shape[1]] if KEY in latent else video, *sound]
