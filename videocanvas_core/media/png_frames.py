"""Writes a video as a folder of 16-bit PNGs and a WAV."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import av
from PIL.PngImagePlugin import putchunk
from torch import Tensor

from ..units.frame_rates import exact_rate
from .colour import converted, tag
from .writer import Sink, Video, as_text, rgb_frame, write_sound

HEADER_BYTES = 33  # the signature, and the chunk that must come first
SRGB = 13  # viewers would take BT.709's curve literally, and show the frames unlike a player does


def png_of(frame: av.VideoFrame, pixel_format: str) -> bytes:
    encoder = av.CodecContext.create("png", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, pixel_format
    encoder.options = {"compression_level": "3", "pred": "up"}
    frame = converted(frame, pixel_format, (frame.width, frame.height))
    tag(encoder, is_rgb=True)
    encoder.color_trc = frame.color_trc = SRGB
    return b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode()]))


@contextmanager
def writing_pngs(folder: Path, video: Video, metadata: Mapping[str, Any] | None = None) -> Iterator[Sink]:
    """Each frame states the rate, and the first holds the metadata."""
    numbers, digits = count(), max(5, len(str(video.count)))

    def write(pixels: Tensor) -> None:
        data, number = png_of(rgb_frame(pixels, is_deep=True), "rgb48be"), next(numbers)
        texts = {"frame_rate": str(exact_rate(video.fps)), **({} if number else metadata or {})}
        with (folder / f"frame_{number:0{digits}}.png").open("xb") as file:
            file.write(data[:HEADER_BYTES])
            for name, value in texts.items():
                putchunk(file, b"iTXt", name.encode("latin-1", "replace"), bytes(5), as_text(value).encode())
            file.write(data[HEADER_BYTES:])

    yield write
    if video.sound:
        write_sound(folder / "sound.wav", "wav", "pcm_s24le", video.sound)
