"""Plays the range that several takes have redone, one after another, each under its number."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy
import torch
from comfy.sd import VAE
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from videocanvas_core.media.writer import Video
from videocanvas_core.take.take import Take
from videocanvas_core.waveform import Blocks, Sound

from .decode import video_of

LEAD_IN = 0.5  # seconds on each side, so that the joins show


def _label(text: str, size: tuple[int, int]) -> Tensor:
    font = ImageFont.load_default(max(10, size[1] // 16))
    *_, width, height = font.getbbox(f" {text} ")
    ImageDraw.Draw(image := Image.new("L", (int(width), int(height * 1.2)))).text((0, 0), f" {text} ", 255, font)
    return torch.from_numpy(numpy.array(image))[: size[1], : size[0]] / 255


def compared(takes: Sequence[Take], vae: VAE, audio_vae: VAE | None) -> Video:
    canvas, passes = takes[0].canvas, takes[0].passes
    spans, margin = (passes and passes[-1].frames) or ((0, canvas.length),), round(LEAD_IN * canvas.fps)
    frames = range(max(0, spans[0][0] - margin), min(canvas.length, spans[-1][1] + margin))
    videos = [video_of(take, vae, True, audio_vae, frames) for take in takes]

    def pictures() -> Iterator[Tensor]:
        for number, (take, video) in enumerate(zip(takes, videos, strict=True), 1):
            label = _label(f"{number}{''.join(f'   seed {last.seed}' for last in take.passes[-1:])}", canvas.size)
            for pixels in map(torch.clone, video.frames()):
                pixels[:, : label.shape[0], : label.shape[1]] = label
                yield pixels

    sounds = [video.sound for video in videos if video.sound]

    def blocks(start: int) -> Blocks:
        first, within = divmod(start, sounds[0].samples)
        return chain(sounds[first].blocks(within), *(sound.blocks() for sound in sounds[first + 1 :]))

    sound = Sound(sounds[0].rate, sum(sound.samples for sound in sounds), blocks) if sounds else None
    return Video(canvas.size, canvas.fps, len(frames) * len(takes), pictures, sound)
