"""Writes frames to a video file as they come."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy
import torch
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter
from torch import Tensor

from .. import cancelling
from ..units.frame_rates import exact_rate
from ..waveform import BLOCK, SAMPLE_RATE, Sound, limited
from .colour import DEEP_WHITE, converted, rows_of, tag
from .formats import Format, playable

Written = Tensor | av.VideoFrame  # [3, H, W], or a frame for which `is_as_written` holds
Sink = Callable[[Any], None]  # takes each frame in turn


@dataclass(frozen=True, eq=False)
class Video:
    """Nothing is read until `frames` is called, and it may be called again.

    A `matte`, if it has one, is white on what was generated. `stored` is like `frames`, but may give a frame that is
    ready for a playable file.
    """

    size: tuple[int, int]
    fps: float
    count: int
    frames: Callable[[], Iterable[Tensor]]
    sound: Sound | None = None
    matte: "Video | None" = field(default=None, repr=False)
    stored: Callable[[], Iterable[Written]] | None = None

    def frames_for(self, form: Format) -> Iterable[Written]:
        return self.stored() if self.stored and form.pixels == "yuv420p" else self.frames()


def levels(pixels: Tensor, most: int) -> Tensor:
    """From 0..1 to whole numbers, still as floats."""
    return pixels.mul(most).nan_to_num_(0).round_().clamp_(0, most)


def as_bytes(pixels: Tensor) -> Tensor:
    """[3, H, W] in 0..1 as [H, W, 3] bytes."""
    return levels(pixels, 255).to(torch.uint8).permute(1, 2, 0).contiguous()


def rgb_frame(pixels: Tensor, is_deep: bool, for_yuv: bool = False) -> av.VideoFrame:
    """From [3 or 4, H, W] in 0..1."""
    kind, most = (numpy.uint16, DEEP_WHITE if for_yuv else 65535) if is_deep else (numpy.uint8, 255)
    frame = av.VideoFrame(pixels.shape[2], pixels.shape[1], f"gbr{'a' * (len(pixels) - 3)}p{'16le' * is_deep}")
    for plane, channel in zip(frame.planes, (1, 2, 0, 3), strict=False):
        rows_of(plane, kind)[:] = levels(pixels[channel], most).numpy()
    return frame


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@contextmanager
def writing(
    path: Path | BytesIO, form: Format, video: Video, metadata: Mapping[str, Any] | None = None
) -> Iterator[Sink]:
    """The file is tagged BT.709. A frame of another size than the video's is scaled."""
    # MP4 drops tags that it does not know unless told; moving its index to the front needs a file that can be reopened.
    file = path if isinstance(path, BytesIO) else str(path)
    flags = "use_metadata_tags" + "+faststart" * (isinstance(file, str) and not form.is_deep)
    options = {"movflags": flags} if form.container in ("mp4", "mov") else {}
    with av.open(file, "w", format=form.container, container_options=options) as container:
        container.metadata.update({name: as_text(value) for name, value in (metadata or {}).items()})
        stream: Any = container.add_stream(form.codec, exact_rate(video.fps), dict(form.options))
        stream.width, stream.height, stream.pix_fmt, stream.thread_type = *video.size, form.pixels, "AUTO"
        tag(stream.codec_context, form.is_rgb)
        waiting, tick = sound_packets(container, form.sound_codec, video.sound), 1 / exact_rate(video.fps)
        packet, count, reformatter = next(waiting, None), 0, VideoReformatter()

        def write(picture: Written) -> None:
            nonlocal packet, count
            cancelling.check()
            while packet is not None and packet.pts * float(packet.time_base) <= count / video.fps:
                container.mux(packet)
                packet = next(waiting, None)
            frame = picture
            if isinstance(frame, Tensor):
                frame = converted(rgb_frame(frame, form.is_deep, not form.is_rgb), form.pixels, video.size, reformatter)
            frame.pts, frame.time_base = count, tick
            container.mux(stream.encode(frame))
            count += 1

        yield write
        for held in stream.codec_context.encode_lazy(None):  # seconds of work
            cancelling.check()
            held.stream = stream
            container.mux(held)
        for rest in chain([] if packet is None else [packet], waiting):
            container.mux(rest)


def write_video(path: Path | BytesIO, form: Format, video: Video, metadata: Mapping[str, Any] | None = None) -> None:
    with writing(path, form, video, metadata) as write:
        for picture in video.frames_for(form):
            write(picture)


def write_playable(path: Path, frames: Sequence[Tensor] | Tensor, size: tuple[int, int], fps: float) -> None:
    write_video(path, playable(size), Video(size, fps, len(frames), lambda: frames))


def sound_packets(container: OutputContainer, codec: str, sound: Sound | None) -> Iterator[Any]:
    """Its stream is added when the first is asked for."""
    if not (sound and sound.samples):
        return
    rates = av.Codec(codec, "w").audio_rates
    sound = limited(sound.at(SAMPLE_RATE) if rates and sound.rate not in rates else sound)
    audio = container.add_stream(codec, sound.rate, layout="stereo")
    assert isinstance(audio, av.AudioStream)
    audio.bit_rate = 192_000
    if codec == "flac":
        audio.format = "s32"
    for index, wave in enumerate(sound.blocks()):
        block = av.AudioFrame.from_ndarray(wave.contiguous().numpy(), "fltp", "stereo")
        block.sample_rate, block.pts = sound.rate, index * BLOCK
        yield from audio.encode(block)
    yield from audio.encode()


def write_sound(path: Path, container_format: str, codec: str, sound: Sound) -> None:
    with av.open(str(path), "w", format=container_format) as container:
        for packet in sound_packets(container, codec, sound):
            container.mux(packet)
