"""Writes a clip or an animation again, losslessly, with all that is not needed black. Each frame keeps its time."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy
import torch
from torch import Tensor

from videocanvas_core.canvas.mask_filters import grown
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.colour import BLACK, FULL_RANGE, converted, rows_of
from videocanvas_core.media.orientation import Orientation
from videocanvas_core.media.pictures import PictureFile
from videocanvas_core.media.writer import rgb_frame, sound_packets

from .needs import Need, stretched
from .sounds import silenced

CHROMA_REACH = 2  # samples that a pixel's colour is interpolated from
TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
OPTIONS = {"ffv1": {"level": "3"}, "png": {"pred": "up"}}
LOSSLESS_H264 = {"qp": "0", "preset": "veryfast"}


def blank_level(need: Need) -> float:
    """A matte that is all black or all white would be refused as empty."""
    return 0.5 * need.is_matte


def blanked(rgba: Tensor, need: Need, index: int) -> Tensor:
    """A frame that is read, as straight [3 or 4, H, W]. It keeps its alpha."""
    return torch.cat([rgba[:3] * need.colours(index, rgba.shape[1:]), rgba[3:]])


def write_blanked(clip: VideoFile | PictureFile, need: Need, copy: Path) -> None:
    """A clip keeps its own planes if it can, as scaling and saving start from those, and so give the same."""
    if isinstance(clip, VideoFile) and (form := _own_form(own := next(clip.pictures([0])).frame, clip.rings)):
        _write(clip, need, copy, *form, _in_own_planes(clip, need, own, form[1]), clip.orientation)
        if _shows_alike(clip, VideoFile(copy, copy.name), need):
            return
    is_deep = isinstance(clip, VideoFile) and clip.is_deep
    pixels = (("rgba", "rgba64be"), ("rgb24", "rgb48be"))[clip.opaque][is_deep]
    codec = "libx264rgb" if clip.rings and pixels == "rgb24" else "png"
    _write(clip, need, copy, codec, pixels, _in_rgb(clip, need, pixels, is_deep), Orientation())


def _shows_alike(clip: VideoFile, copy: VideoFile, need: Need) -> bool:
    """An MP4 cannot state the colours of every clip."""
    index = min(need.frames, default=0)
    (own,), (other,) = clip.read([index]), copy.read([index])
    kept = need.colours(index, own.shape[1:])
    return own.shape == other.shape and torch.equal(own[:, kept], other[:, kept])


def _own_form(frame: av.VideoFrame, rings: bool) -> tuple[str, str] | None:
    """A matte is cleaned of ringing if its codec is one that rings, so the new one should be of the same kind."""
    name = frame.format.name
    forms = [("libx264", name), ("ffv1", name.replace("yuvj", "yuv"))][:: 1 if rings else -1]
    is_even = not (frame.width % 2 or frame.height % 2)
    for codec, pixels in forms if name.startswith(("yuv", "gray")) else ():
        if pixels in (f.name for f in av.Codec(codec, "w").video_formats or ()) and (is_even or codec == "ffv1"):
            return codec, pixels
    return None


def _in_own_planes(clip: VideoFile, need: Need, first: av.VideoFrame, pixels: str) -> Iterator[av.VideoFrame]:
    pictures = clip.pictures([index for index in range(clip.count) if need.reads(index)])
    bits, turn = first.format.components[0].bits, clip.orientation
    kind, middle = numpy.uint8 if bits == 8 else numpy.uint16, 1 << bits - 1
    is_full = first.color_range == FULL_RANGE or not first.format.name.startswith(("yuv4", "yuva"))
    black = 0 if is_full else BLACK << bits - 8
    for index in range(clip.count):
        frame = av.VideoFrame(first.width, first.height, pixels)
        for name in TAGS:
            setattr(frame, name, getattr(first, name))
        planes = [rows_of(plane, kind) for plane in frame.planes]
        luma = middle if need.is_matte and not need.reads(index) else black
        for plane, level in zip(planes, (luma, middle, middle, 2 * middle - 1), strict=False):
            plane[:] = level
        if need.reads(index):
            own = next(pictures).frame
            own = own.reformat(first.width, first.height, first.format.name)
            kept = need.colours(index, turn.size(first.width, first.height)[::-1]).flip(turn.flips)
            kept = kept.T if turn.turned else kept
            if len(planes) > 1 and planes[1].shape != kept.shape:
                chroma = grown(stretched(kept, planes[1].shape), CHROMA_REACH)
            else:
                chroma = kept
            for plane, source, where in zip(planes, own.planes, (kept, chroma, chroma, None), strict=False):
                numpy.copyto(plane, rows_of(source, kind), where=True if where is None else where.numpy())
        yield frame


def _in_rgb(clip: VideoFile | PictureFile, need: Need, pixels: str, is_deep: bool) -> Iterator[av.VideoFrame]:
    frames = clip.read([index for index in range(clip.count) if need.reads(index)])
    blank = torch.ones_like(next(clip.read([0]))).index_fill_(0, torch.arange(3), blank_level(need))
    for index in range(clip.count):
        rgba = blank
        if need.reads(index):
            rgba = next(frames)
            rgba = blanked(torch.cat([rgba[:3] / rgba[3:].clamp(min=1e-6), rgba[3:]]), need, index)
        yield converted(rgb_frame(rgba, is_deep), pixels, (rgba.shape[2], rgba.shape[1]))


def _times(clip: VideoFile | PictureFile) -> tuple[Fraction, list[int]]:
    """A tick's seconds, and in ticks each frame's start and the last one's end."""
    if isinstance(clip, VideoFile):
        index = clip.index
        stamps = [round(stamp - index.stamps[0]) for stamp in (*index.stamps, index.end)]
        return Fraction(index.tick).limit_denominator(10**9), stamps
    assert clip.timing
    return Fraction(1, 1000), [round(1000 * seconds) for seconds in (*clip.timing.starts, clip.timing.end)]


def _write(
    clip: VideoFile | PictureFile,
    need: Need,
    copy: Path,
    codec: str,
    pixels: str,
    frames: Iterator[av.VideoFrame],
    turn: Orientation,
) -> None:
    (tick, stamps), frame = _times(clip), next(frames)
    lasts = {start: stop - start for start, stop in pairwise(stamps)}
    rate = Fraction((clip.stated_fps if isinstance(clip, VideoFile) else clip.fps) or 24).limit_denominator(1001)
    options = {"video_track_timescale": str(tick.denominator), "movflags": "write_colr"}
    with av.open(str(copy), "w", "mp4", container_options=options) as container:
        stream: Any = container.add_stream(codec, rate, OPTIONS.get(codec, LOSSLESS_H264))
        stream.width, stream.height, stream.pix_fmt, stream.thread_type = frame.width, frame.height, pixels, "AUTO"
        stream.codec_context.time_base = tick
        stream.codec_context.sample_aspect_ratio = Fraction(turn.size(*clip.size)[0], frame.width)
        for name in TAGS:
            setattr(stream.codec_context, name, getattr(frame, name))
        waiting = list(sound_packets(container, "flac", clip.sound and silenced(clip.sound, need)))

        def mux(packets: list[av.Packet]) -> None:
            for packet in packets:
                packet.duration = lasts[packet.pts or 0]
                container.mux(packet)

        for start in lasts:
            frame.pts, frame.time_base = start, tick
            mux(stream.encode(frame))
            frame = next(frames, frame)
        mux(stream.encode())
        container.mux(waiting)
    if turn != Orientation():
        _turn(copy, turn)


def _turn(path: Path, turn: Orientation) -> None:
    """Sets the matrix in the header of an MP4's first track. Not every PyAV that the pack runs on can."""
    down, across = (-(1 << 16) if axis in turn.flips else 1 << 16 for axis in (0, 1))
    matrix = (0, down, 0, across, 0) if turn.turned else (across, 0, 0, 0, down)
    with path.open("r+b") as file:
        for wanted in (b"moov", b"trak", b"tkhd"):
            while (header := file.read(8))[4:] != wanted:
                size = int.from_bytes(header[:4], "big")
                file.seek(int.from_bytes(file.read(8), "big") - 16 if size == 1 else size - 8, 1)
        file.seek(51 if file.read(1) == b"\1" else 39, 1)
        file.write(b"".join(value.to_bytes(4, "big", signed=True) for value in matrix))
