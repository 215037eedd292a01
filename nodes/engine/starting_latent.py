"""What a render starts from: nothing, or another node's LATENT with its noise mask and guides."""

from dataclasses import dataclass
from typing import Any

import comfy.utils
import torch
from torch import Tensor

from videocanvas_core.errors import CanvasError
from videocanvas_core.render.soundtrack import SoundGrid, SoundWindow
from videocanvas_core.render.streams import Stream
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.windows import Window

from .attach import KEY, streams_of
from .encode import Conditions


@dataclass(frozen=True, eq=False)
class Start:
    """`streams` are the whole picture and any sound. `guides` are the latents that other nodes appended to it."""

    conditions: Conditions
    options: dict[str, Any]  # the positive conditioning's, which describe the guides
    streams: list[Stream]
    guides: Stream
    batch_index: list[int] | None

    @staticmethod
    def of(conditions: Conditions, latent: dict[str, Any] | None, options: dict[str, Any]) -> "Start":
        timeline, backbone = conditions.timeline, conditions.backbone
        latent = latent or {"samples": torch.zeros(1, *timeline.latent_shape)}
        video, *sound = masked_streams(latent)
        count, guides = timeline.latent_shape[1], backbone.guide_latents(options, timeline)
        _check_length(video.latents, conditions, guides, latent.get(KEY))
        video = _without_padding(video, timeline, latent.get(KEY))
        if len(video.latents) > 1 and len(timeline.windows) > 1:
            raise CanvasError("A batch of latents must fit in one window. Queue long videos one seed at a time.")
        if sound and not backbone.sound:
            raise CanvasError(f"The latent holds sound, which {backbone.name} cannot hear. Connect only its picture.")
        streams = [video.select(2, range(count))]
        if backbone.sound:
            length = backbone.sound.count(timeline.grid.time.length(count), timeline.canvas.fps)
            streams.append(_fitted(sound, backbone.sound, len(video.latents), length))
        tail = video.select(2, range(count, count + guides))
        return Start(conditions, options, streams, tail, latent.get("batch_index"))

    def window(self, window: Window, heard: SoundWindow | None) -> list[Stream]:
        timeline, backbone = self.conditions.timeline, self.conditions.backbone
        guides = self.guides.select(2, backbone.guide_latents_in(self.options, timeline, window))
        streams = [self.streams[0].select(2, window.latents).followed_by(guides, 2)]
        if backbone.sound and heard:
            # Rounding may take a window's sound one latent past the end.
            origin, last = heard.at - heard.new.start, self.streams[1].latents.shape[backbone.sound.axis] - 1
            indices = [min(origin + index, last) for index in range(len(heard.known))]
            streams.append(self.streams[1].select(backbone.sound.axis, indices))
        return streams


def masked_streams(latent: dict[str, Any]) -> list[Stream]:
    """A LATENT's picture and any sound, each with its mask stretched over it as the host's samplers would."""
    streams = list(map(Stream.free, streams_of(latent["samples"])))
    masks = [] if latent.get("noise_mask") is None else streams_of(latent["noise_mask"])
    for index, (stream, mask) in enumerate(zip(streams, masks, strict=False)):
        one_channel = mask[:, :1] if mask.ndim == stream.latents.ndim else mask
        streams[index] = Stream(stream.latents, comfy.utils.reshape_mask(one_channel, stream.mask.shape))
    return streams


def _check_length(video: Tensor, conditions: Conditions, guides: int, source: Timeline | None) -> None:
    timeline, (channels, count, *_) = conditions.timeline, conditions.timeline.latent_shape
    if video.ndim != 5 or video.shape[1] != channels:
        raise CanvasError(
            f"The latent is not a video of {conditions.backbone.name}. To give sound, join it to a video latent with "
            "LTXVConcatAVLatent."
        )
    own_guides = not guides and source is not None and source.latent_shape[1] == count <= video.shape[2]
    if video.shape[2] == count + guides or own_guides:
        return
    time = timeline.grid.time
    if guides:
        raise CanvasError(
            "The conditioning holds LTXVAddGuide's guides, and the latent does not match them. Start that node from a "
            f"latent of {time.length(count)} frames, and connect its latent to the sampler."
        )
    raise CanvasError(
        f"The latent is {time.length(video.shape[2])} frames long, but the canvas needs {time.length(count)}. Change "
        "its length, or if LTXVAddGuide made it, connect that node's positive and negative too."
    )


def _without_padding(video: Stream, timeline: Timeline, draft: Timeline | None) -> Stream:
    """An upscaled draft brings its padding, enlarged. Nothing else is cropped."""
    pad, (width, height) = timeline.grid.pad, timeline.padded_size
    found = [side * timeline.grid.latent_pixels for side in video.latents.shape[:2:-1]]
    if found == [width, height]:
        return video
    # Save Latent drops the draft's canvas; it is then taken to be half the size.
    small = draft.size if draft else [max(1, round(side / 2)) for side in timeline.size]
    for have, need, before in zip(found, timeline.size, small, strict=True):
        factor = have / pad(before) if draft else 2
        if have != round(factor * pad(before)) or have < pad(need) or abs(before * factor - need) > factor:
            raise CanvasError(
                f"The latent is {found[0]}x{found[1]} px, but the canvas is sampled at {width}x{height}. Set scale on "
                "Encode Conditions to match it."
            )
    *_, rows, columns = timeline.latent_shape
    return Stream(video.latents[..., :rows, :columns], video.mask[..., :rows, :columns])


def _fitted(given: list[Stream], grid: SoundGrid, batch: int, length: int) -> Stream:
    """Sound ends with the canvas, as a clip does, and the model goes on where it ends early."""
    silence = Stream.free(grid.zeros(batch, length))
    if not given:
        return silence
    shape = given[0].latents.shape
    if len(shape) != silence.latents.ndim or shape != grid.zeros(batch, shape[grid.axis]).shape:
        raise CanvasError("The latent's sound belongs to another model. Encode it with this model's audio VAE.")
    return given[0].followed_by(silence, grid.axis).select(grid.axis, range(length))
