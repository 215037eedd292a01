"""Turns a finished LATENT into a VIDEO that streams from a lossless file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import comfy.utils
import torch
from comfy.sd import VAE
from torch import Tensor
from torch.nn import functional

from videocanvas_core.compose.mixing import restore_sound
from videocanvas_core.compose.restore import restore_frames
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.writer import write_lossless
from videocanvas_core.render.decoding import closed, decode_frames
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.timegrid import SoundGrid
from videocanvas_core.waveform import Sound, finite, looped

from ..host.codec import decode
from ..host.finished_video import FinishedVideo
from ..host.latents import Latent, finished_streams, plan_of
from ..host.temporary_videos import TemporaryVideo

SOUND_CHUNK, SOUND_MARGIN = 1000, 50  # latents


def _frames(timeline: Timeline, latents: Tensor, vae: VAE) -> Iterator[Tensor]:
    canvas, time = timeline.canvas, timeline.grid.time
    progress = comfy.utils.ProgressBar(canvas.length)
    read = partial(
        decode_frames, latents, time=time, chunk=time.latent_count(timeline.window), decode=partial(decode, vae)
    )
    overrun = list(read(range(canvas.length, canvas.length + timeline.context * canvas.loop)))
    for pixels in closed(read(range(canvas.length)), overrun):
        # In proportion, as the latent may have been upscaled since.
        width, height = (
            round(have * used / padded)
            for have, used, padded in zip(pixels.shape[:0:-1], timeline.size, timeline.padded_size, strict=True)
        )
        trimmed = pixels[:, :height, :width]
        if (width, height) != canvas.size:
            trimmed = functional.interpolate(trimmed[None], canvas.size[::-1], mode="bicubic", antialias=True)[
                0
            ].clamp_(0, 1)
        progress.update(1)
        yield trimmed


def decode_sound(latents: Tensor, grid: SoundGrid, vae: VAE, seconds: float, overrun: float = 0) -> Sound:
    """A loop's start fades in from the `overrun` seconds that follow its end."""
    if vae.latent_dim != 2 or vae.latent_channels != latents.shape[1] or vae.output_channels != 2:
        raise CanvasError("The audio VAE belongs to another model. Connect the one that comes with this model.")
    rate = int(getattr(vae, "audio_sample_rate_output", None) or vae.audio_sample_rate)
    axis, count, parts = grid.axis, latents.shape[grid.axis], []

    def wave(start: int, stop: int) -> Tensor:
        return vae.decode(latents.narrow(axis, start, stop - start))[0].T.float().cpu()

    # A decoder may trim a fixed amount from the start, so chunks are lined up by their ends.
    hop = wave(0, 3).shape[1] - wave(0, 2).shape[1] if count > SOUND_CHUNK else 0
    for start in range(0, count, SOUND_CHUNK):
        stop, end = min(count, start + SOUND_CHUNK), min(count, start + SOUND_CHUNK + SOUND_MARGIN)
        part = wave(max(0, start - SOUND_MARGIN), end)
        part = part[:, : part.shape[1] - (end - stop) * hop]
        parts.append(part[:, -(stop - start) * hop :] if start else part)
    whole = finite(torch.cat(parts, 1)).expand(2, -1)
    whole = whole / (whole.std() * grid.headroom).clamp(min=1)
    samples = round(seconds * rate)
    whole = functional.pad(whole, (0, max(0, samples - whole.shape[1])))
    return Sound(looped(whole[:, : samples + round(overrun * rate)], samples), rate)


def decode_video(latent: Latent, vae: VAE, restore: bool, audio_vae: VAE | None) -> FinishedVideo:
    if (plan := plan_of(latent)) is None:
        raise CanvasError("This latent was not made from a canvas, so it has no size or frame rate. Use VAE Decode.")
    canvas, timeline, grid = plan.canvas, plan.timeline, plan.setting.family.sound
    video, *sound_latents = finished_streams(latent)
    if vae.latent_channels != video.shape[1] or vae.latent_dim != 3:
        raise CanvasError("This VAE belongs to another model. Connect the video VAE that Encode Conditions has.")
    if len(video) > 1:
        raise CanvasError(f"The latent is a batch of {len(video)} videos. Pick one with Latent From Batch.")
    if video.shape[2] < timeline.latent_shape.latents:
        raise CanvasError("The latent has been cut shorter than its canvas. Use VAE Decode for it.")

    def write(path: Path) -> None:
        seconds, overrun = canvas.length / canvas.fps, timeline.context * canvas.loop / canvas.fps
        frames, sound = _frames(timeline, video, vae), None
        if audio_vae and sound_latents and grid:
            sound = decode_sound(sound_latents[0], grid, audio_vae, seconds, overrun)
        if restore:
            frames, sound = restore_frames(canvas, frames), restore_sound(canvas, sound)
        write_lossless(path, frames, canvas.size, canvas.fps, sound)

    return FinishedVideo.of(TemporaryVideo(write))
