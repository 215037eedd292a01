"""Turns a finished LATENT into a video whose frames are decoded as they are asked for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import ceil
from typing import TypeVar

import comfy.utils
import torch
from comfy.sd import VAE

from videocanvas_core.compose.mixing import restore_sound, spliced
from videocanvas_core.errors import CanvasError
from videocanvas_core.finish.finished_frame import FinishedFrame
from videocanvas_core.finish.finishing import finished_frames, matte_frames, refuse_absent
from videocanvas_core.media.patching import Patcher
from videocanvas_core.media.writer import Video, Written
from videocanvas_core.take.shots import unknown_sound
from videocanvas_core.take.take import Take
from videocanvas_core.units.spans import runs
from videocanvas_core.waveform import Sound

from ..backbones.registry import check_audio_vae, check_vae, family_of
from ..host.codec import decode
from .decode_sound import decode_sound

T = TypeVar("T")


def _sound(take: Take, audio_vae: VAE | None, restore: bool) -> Sound | None:
    plan, generated = take.plan, None
    canvas, last = plan.canvas, plan.timelines[-1]
    if audio_vae and plan.sound and len(take.streams) > 1:
        check_audio_vae(audio_vae, family_of(plan))
        gaps = [range(int(gap.start / canvas.fps), ceil(gap.stop / canvas.fps)) for gap in unknown_sound(canvas)]
        seconds, overrun = canvas.length / canvas.fps, last.context * last.closes_loop / canvas.fps
        generated = decode_sound(take.streams[1], plan.sound, audio_vae, seconds, overrun, gaps if restore else None)
    if generated and not restore and not plan.is_whole:
        spans = runs({t for shot in plan.shots for t in shot.shown})
        times = [(span.start / canvas.fps, span.stop / canvas.fps) for span in spans]
        return spliced(generated, restore_sound(canvas, None), times)
    if not restore and plan.is_whole:  # a sound that the model never heard has no other way into the result
        unheard = () if generated and plan.heard else tuple(p for p in canvas.placements if p.role == "sound")
        canvas = replace(canvas, placements=unheard)
    return restore_sound(canvas, generated)


@torch.inference_mode()
def _with_progress(frames: Iterator[T], count: int) -> Iterator[T]:
    progress = comfy.utils.ProgressBar(count)
    for frame in frames:
        progress.update(1)
        yield frame


def video_of(take: Take, vae: VAE, restore: bool, audio_vae: VAE | None, frames: range | None = None) -> Video:
    """By default, all its frames."""
    plan, latents, canvas = take.plan, take.streams[0], take.plan.canvas
    shown = frames or range(canvas.length)
    check_vae(vae, family_of(plan))
    if len(latents) > 1:
        raise CanvasError(f"The latent is a batch of {len(latents)} videos. Pick one with Latent From Batch.")
    refuse_absent(plan, restore)

    def finished() -> Iterator[FinishedFrame]:
        return finished_frames(plan, latents, partial(decode, vae), restore, shown)

    def stored() -> Iterator[Written]:
        patcher = Patcher(canvas.size)
        return (frame.for_writing(patcher) for frame in finished())

    if sound := _sound(take, audio_vae, restore):
        sound = sound.part(*(round(count / canvas.fps * sound.rate) for count in (shown.start, len(shown))))
    matte = Video(canvas.size, canvas.fps, len(shown), partial(matte_frames, plan, restore, shown))
    return Video(
        canvas.size,
        canvas.fps,
        len(shown),
        lambda: _with_progress(map(FinishedFrame.whole, finished()), len(shown)),
        sound,
        matte,
        lambda: _with_progress(stored(), len(shown)),
    )
