"""ComfyUI's LATENT and CONDITIONING, as takes, streams and options.

A take's shots lie end to end in its LATENT, and so do its tracks. Smaller shots are padded at the right and bottom.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import comfy.utils
import torch
from comfy.nested_tensor import NestedTensor
from torch import Tensor
from torch.nn import functional

from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError
from videocanvas_core.take.take import Take

KEY = "videocanvas"
LEAD = "videocanvas_lead"  # latents of references, which a stock sampler may leave before the rest
# The host has no types for these.
Latent = dict[str, Any]
Options = Mapping[str, Any]  # of one entry of a CONDITIONING
Conditioning = list[list[Any]]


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


def _end_to_end(streams: Sequence[Stream]) -> Stream:
    if len(streams) == 1:
        return streams[0]
    axis, largest = streams[0].axis, [max(each.latents.shape[side] for each in streams) for side in (-1, -2)]

    def padded(part: Tensor, value: float) -> Tensor:
        right, bottom = (largest[n] - part.shape[-1 - n] if part.ndim == 5 else 0 for n in (0, 1))
        return functional.pad(part, (0, right, 0, bottom), value=value)

    latents = torch.cat([padded(each.latents, 0) for each in streams], axis)
    if all(each.mask.min() >= 1 for each in streams):
        return Stream.free(latents, axis)
    return Stream(latents, torch.cat([padded(each.mask, 1) for each in streams], axis), axis)


def latent_of(take: Take) -> Latent:
    nothing = Stream.free(torch.zeros(1, take.grid.channels, 1, 2, 2))
    parts = [shot.picture for shot in take.shots] or [nothing], [track.stream for track in take.tracks]
    latent = as_latent([_end_to_end(each) for each in parts if each])
    return latent | {KEY: take_of(latent, take)}  # whose shots are views of the samples


def take_of(latent: Latent, assumed: Take | None = None) -> Take:
    """With its samples as they are now, as other nodes may have changed them, but for any guides and references."""
    if (take := latent.get(KEY) or assumed) is None:
        raise CanvasError(
            "This latent was not made from a canvas, or has lost it in Save Latent. Keep a render with Save Take and "
            "Load Take; decode any other latent with VAE Decode."
        )
    if not take.shots:
        return take
    (video, *sound), counts = masked_streams(latent), [shot.count for shot in take.shots]
    if video.latents.ndim != 5 or video.latents.shape[2] < sum(counts):
        raise CanvasError("The latent is shorter than its canvas. Connect it as the sampler gave it.")
    lead, tracks, shots = latent.get(LEAD, 0) * (video.latents.shape[2] > sum(counts)), {}, []
    if sound and take.sound:
        whole, lengths = replace(sound[0], axis=take.sound.axis), [len(track.stream) for track in take.tracks]
        starts = list(accumulate(lengths, initial=0))[:-1]
        for track, start, stop in zip(take.tracks, starts, [*starts[1:], len(whole)], strict=False):
            tracks[track] = replace(track, stream=whole.part(range(start, stop)))
    largest = [max(shot.picture.latents.shape[axis] for shot in take.shots) for axis in (3, 4)]
    for shot, start in zip(take.shots, accumulate(counts, initial=lead), strict=False):
        own = video.part(range(start, start + shot.count))
        sides = zip(shot.picture.latents.shape[3:], own.latents.shape[3:], largest, strict=True)
        rows, columns = (round(side * now / most) for side, now, most in sides)
        picture = Stream(own.latents[..., :rows, :columns], own.mask[..., :rows, :columns])
        frozen = shot.frozen if tracks else tuple(replace(each, track=None) for each in shot.frozen)
        if frozen and not torch.equal(picture.latents, shot.picture.latents):  # another node's work is to show
            frozen = ()
        shots.append(replace(shot, picture=picture, track=tracks.get(shot.track), frozen=frozen))
    return replace(take, shots=tuple(shots), sound=take.sound if tracks else None)
