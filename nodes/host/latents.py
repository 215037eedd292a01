"""ComfyUI's LATENT and CONDITIONING, as streams and options."""

from collections.abc import Mapping, Sequence
from typing import Any

import comfy.utils
from comfy.nested_tensor import NestedTensor
from torch import Tensor

from videocanvas_core.render.streams import Stream
from videocanvas_core.render.take import TakePlan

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


def finished_streams(latent: Latent) -> list[Tensor]:
    """The streams of a sampled LATENT, less any guides and references that a stock sampler has left on."""
    (video, *sound), plan = streams_of(latent["samples"]), plan_of(latent)
    return [plan.own(video) if plan else video, *sound]
