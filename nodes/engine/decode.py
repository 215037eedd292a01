"""Turns a finished LATENT into a video whose frames are decoded as they are asked for."""

from collections.abc import Iterator
from functools import partial
from typing import TypeVar

import comfy.utils
import torch
from comfy.sd import VAE

from videocanvas_core.errors import CanvasError
from videocanvas_core.finish.finished_frame import FinishedFrame
from videocanvas_core.finish.finishing import finished_frames, matte_frames, refuse_absent
from videocanvas_core.finish.sound import finished_sound
from videocanvas_core.media.patching import Patcher
from videocanvas_core.media.writer import Video, Written
from videocanvas_core.take.take import Take, Track
from videocanvas_core.waveform import Sound

from ..backbones.registry import check_audio_vae, check_vae, family_of
from ..host.codec import decode
from .decode_sound import decode_sound

T = TypeVar("T")


def _sound(take: Take, audio_vae: VAE | None, restore: bool) -> Sound | None:
    if not (audio_vae and (grid := take.sound)):
        return finished_sound(take, None, restore)
    check_audio_vae(audio_vae, family_of(take))

    def decoded(track: Track) -> Sound:
        seconds = (len(track.stream) + 1) / grid.rate
        return decode_sound(track.stream.latents, grid, audio_vae, seconds, track.used if restore else None)

    return finished_sound(take, decoded, restore)


@torch.inference_mode()
def _with_progress(frames: Iterator[T], count: int) -> Iterator[T]:
    progress = comfy.utils.ProgressBar(count)
    for frame in frames:
        progress.update(1)
        yield frame


def video_of(take: Take, vae: VAE, restore: bool, audio_vae: VAE | None, frames: range | None = None) -> Video:
    """By default, all its frames."""
    canvas, shown = take.canvas, frames or range(take.canvas.length)
    check_vae(vae, family_of(take))
    if take.batch > 1:
        raise CanvasError(f"The latent is a batch of {take.batch} videos. Pick one with Latent From Batch.")
    refuse_absent(take, restore)

    def finished() -> Iterator[FinishedFrame]:
        return finished_frames(take, partial(decode, vae), restore, shown)

    def stored() -> Iterator[Written]:
        patcher = Patcher(canvas.size)
        return (frame.for_writing(patcher) for frame in finished())

    if sound := _sound(take, audio_vae, restore):
        sound = sound.part(*(round(count / canvas.fps * sound.rate) for count in (shown.start, len(shown))))
    matte = Video(canvas.size, canvas.fps, len(shown), partial(matte_frames, take, restore, shown))
    return Video(
        canvas.size,
        canvas.fps,
        len(shown),
        lambda: _with_progress(map(FinishedFrame.whole, finished()), len(shown)),
        sound,
        matte,
        lambda: _with_progress(stored(), len(shown)),
    )
