"""Turns a finished LATENT into a VIDEO that streams from a lossless file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path

import comfy.utils
from comfy.sd import VAE
from torch import Tensor
from torch.nn import functional

from videocanvas_core.compose.mixing import restore_sound
from videocanvas_core.compose.overlays import overlaid
from videocanvas_core.compose.restore import restore_frames
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.writer import write_lossless
from videocanvas_core.render.decoding import closed, shot_frames
from videocanvas_core.render.shots import unknown_sound
from videocanvas_core.render.take import TakePlan
from videocanvas_core.waveform import Sound

from ..host.codec import check_audio_vae, decode
from ..host.finished_video import FinishedVideo
from ..host.latents import Latent, finished_streams, plan_of
from ..host.temporary_videos import TemporaryVideo
from .decode_sound import decode_sound


def _frames(plan: TakePlan, latents: Tensor, vae: VAE) -> Iterator[Tensor]:
    canvas, last = plan.canvas, plan.timelines[-1]
    progress, run = comfy.utils.ProgressBar(canvas.length), partial(decode, vae)
    past_the_end = range(
        canvas.length, canvas.length + min(last.context, len(plan.timelines[0].shot.shown)) * last.closes_loop
    )
    overrun = list(shot_frames(last, last.own(latents), past_the_end, run))
    shots = (f for each in plan.timelines for f in shot_frames(each, each.own(latents), each.shot.shown, run))
    for pixels in closed(shots, overrun):
        # In proportion, as the latent may have been upscaled since.
        width, height = (
            round(have * used / padded)
            for have, used, padded in zip(pixels.shape[:0:-1], last.size, last.padded_size, strict=True)
        )
        trimmed = pixels[:, :height, :width]
        if (width, height) != canvas.size:
            trimmed = functional.interpolate(trimmed[None], canvas.size[::-1], mode="bicubic", antialias=True)[0]
        progress.update(1)
        yield trimmed.clamp(0, 1)


def _sound(plan: TakePlan, latents: Tensor | None, audio_vae: VAE | None, restore: bool) -> Sound | None:
    canvas, last, generated = plan.canvas, plan.timelines[-1], None
    if audio_vae and latents is not None and plan.sound:
        gaps = [range(int(gap.start / canvas.fps), ceil(gap.stop / canvas.fps)) for gap in unknown_sound(canvas)]
        seconds, overrun = canvas.length / canvas.fps, last.context * last.closes_loop / canvas.fps
        generated = decode_sound(latents, plan.sound, audio_vae, seconds, overrun, gaps if restore else None)
    if not restore:  # a sound that the model never heard has no other way into the result
        unheard = () if generated and plan.heard else tuple(p for p in canvas.placements if p.role == "sound")
        canvas = replace(canvas, placements=unheard)
    return restore_sound(canvas, generated)


def decode_video(latent: Latent, vae: VAE, restore: bool, audio_vae: VAE | None) -> FinishedVideo:
    if (plan := plan_of(latent)) is None:
        raise CanvasError("This latent was not made from a canvas, so it has no size or frame rate. Use VAE Decode.")
    canvas, (video, *sound) = plan.canvas, finished_streams(latent)
    if vae.latent_channels != video.shape[1] or vae.latent_dim != 3:
        raise CanvasError("This VAE belongs to another model. Connect the video VAE that Encode Conditions has.")
    if len(video) > 1:
        raise CanvasError(f"The latent is a batch of {len(video)} videos. Pick one with Latent From Batch.")
    if video.shape[2] < plan.latent_count:
        raise CanvasError("The latent has been cut shorter than its canvas. Use VAE Decode for it.")
    if audio_vae and sound and plan.sound:
        check_audio_vae(audio_vae, plan.sound)

    def write(path: Path) -> None:
        frames = _frames(plan, video, vae)
        frames = overlaid(canvas, restore_frames(canvas, frames) if restore else frames, range(canvas.length))
        write_lossless(path, frames, canvas.size, canvas.fps, _sound(plan, next(iter(sound), None), audio_vae, restore))

    return FinishedVideo.of(TemporaryVideo(write))
