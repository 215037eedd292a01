"""Writes frames to an MP4 as they come."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Sound:
    wave: Tensor  # [2, samples]
    rate: int


def exact_rate(fps: float) -> Fraction:
    """29.97 and its kin mean multiples of 1000/1001."""
    ntsc = Fraction(round(fps * 1.001) * 1000, 1001)
    return ntsc if abs(ntsc - fps) < 0.005 and fps != round(fps) else Fraction(fps).limit_denominator(1000)


def as_bytes(pixels: Tensor) -> Tensor:
    """[3, H, W] in 0..1 as [H, W, 3] bytes."""
    return pixels.mul(255).round_().clamp_(0, 255).to(torch.uint8).permute(1, 2, 0).contiguous()


def write_video(
    path: Path,
    frames: Iterable[Tensor],
    size: tuple[int, int],
    fps: float,
    sound: Sound | None = None,
    lossless: bool = True,
) -> None:
    """Frames are [3, H, W]. A lossless file holds PNGs, the one codec that ComfyUI reads back exactly.

    Any other is H.264, which plays anywhere but rounds odd sides up.
    """
    with av.open(str(path), "w", format="mp4") as container:
        options = {"compression_level": "1", "pred": "up"} if lossless else {"crf": "17"}
        video = container.add_stream("png" if lossless else "libx264", exact_rate(fps), options)
        assert isinstance(video, av.VideoStream)
        video.width, video.height = size if lossless else (side + side % 2 for side in size)
        video.pix_fmt = "rgb24" if lossless else "yuv420p"
        if sound:
            audio = container.add_stream("flac", sound.rate, layout="stereo")
            block = av.AudioFrame.from_ndarray(sound.wave.clamp(-1, 1).contiguous().numpy(), "fltp", "stereo")
            block.sample_rate, block.pts = sound.rate, 0
            container.mux([*audio.encode(block), *audio.encode()])
        for pixels in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(as_bytes(pixels).numpy(), "rgb24")))
        container.mux(video.encode())
