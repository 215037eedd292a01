"""ComfyUI's LATENT and CONDITIONING, as streams and options."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import comfy.utils
from comfy.nested_tensor import NestedTensor
from torch import Tensor

from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError
from videocanvas_core.take.take import Take, TakePlan

KEY = "videocanvas"
# The host has no types for these.
Latent = dict[str, Any]
Options = Mapping[str, Any]  # of one entry of a CONDITIONING
Conditioning = list[list[Any]]


def plan_of(latent: Latent) -> TakePlan | None:
    return latent.get(KEY)


def joined(streams: Sequence[Tensor]) -> Tensor | NestedTensor:
    return NestedTensor(streams) if len(streams) > 1 else streams[0]


def streams_of(samples: Tensor | NestedTensor) -> list[Tensor]:
    """The picture's latents, then the sound's if there are any."""
    return [stream.float().cpu() for stream in (samples.unbind() if samples.is_nested else [samples])]


def as_latent(streams: Sequence[Stream]) -> Latent:
    latent = {"samples": joined([stream.latents for stream in streams])}
    if any(stream.mask.min() < 1 for stream in streams):
        latent["noise_mask"] = joined([stream.mask for stream in streams])
    return latent


def masked_streams(latent: Latent) -> list[Stream]:
    """Each with its mask stretched over it as the host's samplers would. Only the first is sure of its axis."""
    streams = list(map(Stream.free, streams_of(latent["samples"])))
    masks = [] if latent.get("noise_mask") is None else streams_of(latent["noise_mask"])
    for index, (stream, mask) in enumerate(zip(streams, masks, strict=False)):
        one_channel = mask[:, :1] if mask.ndim == stream.latents.ndim else mask
        streams[index] = Stream(stream.latents, comfy.utils.reshape_mask(one_channel, stream.mask.shape))
    return streams


def take_of(latent: Latent, assumed: TakePlan | None = None) -> Take:
    """A sampled LATENT, less any guides and references that a stock sampler has left on it."""
    if (plan := plan_of(latent) or assumed) is None:
        raise CanvasError(
            "This latent was not made from a canvas, or has lost it in Save Latent. Keep a render with Save Take and "
            "Load Take; decode any other latent with VAE Decode."
        )
    video, *sound = masked_streams(latent)
    if video.latents.shape[2] < plan.latent_count:
        raise CanvasError("The latent is shorter than its canvas. Connect it as the sampler gave it.")
    streams = Stream(plan.own(video.latents), plan.own(video.mask)), *sound
    masks = tuple(stream.mask for stream in streams) if "noise_mask" in latent else ()
    return Take(replace(plan, lead=0), tuple(stream.latents for stream in streams), masks)


def latent_of(take: Take) -> Latent:
    masks = {"noise_mask": joined(take.masks)} if take.masks else {}
    return {"samples": joined(take.streams), KEY: take.plan, **masks}
