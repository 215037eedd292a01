"""Writes frames to a video file as they come."""

import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import av
import torch
from torch import Tensor

from ..frame_rates import exact_rate
from ..waveform import BLOCK, SAMPLE_RATE, Sound, limited
from .colour import as_bt709, tag_as_bt709

CRF = 18


def as_bytes(pixels: Tensor) -> Tensor:
    """[3, H, W] in 0..1 as [H, W, 3] bytes."""
    return pixels.mul(255).nan_to_num_(0).round_().clamp_(0, 255).to(torch.uint8).permute(1, 2, 0).contiguous()


def write_lossless(
    path: Path, frames: Iterable[Tensor], size: tuple[int, int], fps: float, sound: Sound | None = None
) -> None:
    """Frames are [3, H, W]. The MP4 holds PNGs, the one codec that ComfyUI reads back exactly."""
    with av.open(str(path), "w", format="mp4") as container:
        video = container.add_stream("png", exact_rate(fps), {"compression_level": "1", "pred": "up"})
        _write(container, video, "rgb24", frames, size, "flac", sound)


def write_playable(
    path: Path | str | BytesIO,
    frames: Iterable[Tensor],
    size: tuple[int, int],
    fps: float,
    sound: Sound | None = None,
    *,
    container_format: str = "mp4",
    h264: bool = False,
    crf: float = CRF,
    metadata: dict[str, Any] | None = None,
) -> None:
    """Tagged BT.709, at its exact size.

    It is H.264, unless that is not asked for and the size is odd or the file WebM. H.264 can have an odd side only in
    4:4:4, which Chromium alone plays; VP9 has no such limit.
    """
    odd, webm = bool(size[0] % 2 or size[1] % 2), container_format == "webm"
    # With AVX-512, x264 otherwise gives another file each time for the same frames.
    codec, options = "libx264", {"crf": f"{crf:g}", "x264-params": "cpu-independent=1"}
    if webm or (odd and not h264):
        codec, options = "libvpx-vp9", {"crf": str(round(crf)), "b": "0", "cpu-used": "4", "row-mt": "1"}
    # MP4 drops tags that it does not know unless told; moving its index to the front needs a file that can be reopened.
    file = path if isinstance(path, BytesIO) else str(path)
    flags = (
        {"movflags": "use_metadata_tags" + "+faststart" * isinstance(file, str)} if container_format == "mp4" else {}
    )
    with av.open(file, "w", format=container_format, container_options=flags) as container:
        for tag, value in (metadata or {}).items():
            container.metadata[tag] = value if isinstance(value, str) else json.dumps(value)
        video: Any = container.add_stream(codec, exact_rate(fps), options)
        tag_as_bt709(video.codec_context)
        pixel_format = "yuv444p" if odd and codec == "libx264" else "yuv420p"
        _write(container, video, pixel_format, frames, size, "libopus" if webm else "aac", sound)


def _write(
    container: av.container.OutputContainer,
    video: av.VideoStream,
    pixel_format: str,
    frames: Iterable[Tensor],
    size: tuple[int, int],
    sound_codec: str,
    sound: Sound | None,
) -> None:
    video.width, video.height, video.pix_fmt = *size, pixel_format
    waiting = _sound_packets(container, sound_codec, sound) if sound and sound.samples else iter(())
    packet = next(waiting, None)
    for index, pixels in enumerate(frames):
        while packet is not None and packet.pts * packet.time_base <= index / video.codec_context.framerate:
            container.mux(packet)
            packet = next(waiting, None)
        frame = av.VideoFrame.from_ndarray(as_bytes(pixels).numpy(), "rgb24")
        container.mux(video.encode(frame if pixel_format == "rgb24" else as_bt709(frame, pixel_format)))
    for rest in chain(video.encode(), [] if packet is None else [packet], waiting):
        container.mux(rest)


def _sound_packets(container: av.container.OutputContainer, codec: str, sound: Sound) -> Iterator[Any]:
    rates = av.Codec(codec, "w").audio_rates
    sound = limited(sound.at(SAMPLE_RATE) if rates and sound.rate not in rates else sound)
    audio = container.add_stream(codec, sound.rate, layout="stereo")
    assert isinstance(audio, av.AudioStream)
    if codec == "flac":
        audio.format = "s32"
    audio.bit_rate = 192_000
    for index, wave in enumerate(sound.blocks()):
        block = av.AudioFrame.from_ndarray(wave.contiguous().numpy(), "fltp", "stereo")
        block.sample_rate, block.pts = sound.rate, index * BLOCK
        yield from audio.encode(block)
    yield from audio.encode()
