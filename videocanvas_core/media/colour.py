"""Between a video frame's own colours and RGB, without the drift of FFmpeg's fast defaults."""

from functools import partial
from typing import Any

import av
import numpy
import torch
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray
from torch import Tensor

from .hdr import HLG, PQ, tone_mapped

DEEP_WHITE = 255 << 8  # to FFmpeg, between 16-bit RGB and limited-range YUV. 65,535 would be a level too bright.
BLACK, WHITE = 16, 235  # in limited range
RGB, BT709, UNSPECIFIED, LIMITED_RANGE, FULL_RANGE = 0, 1, 2, 1, 2  # as FFmpeg numbers them
# Bilinear chroma, exact rounding, and chroma at full width on both sides. The default loses over a level each time.
EXACT = 0x2 | 0x40000 | 0x2000 | 0x4000
# For Y, U and V. FFmpeg's own change of range takes 127.5 for grey, which tints a picture by a level.
TO_LIMITED = [
    numpy.rint((numpy.arange(256) - zero) * span / 255 + base).astype(numpy.uint8)
    for zero, span, base in ((0, WHITE - BLACK, BLACK), (128, 224, 128), (128, 224, 128))
]


def is_deep(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (PQ, HLG) or max(part.bits for part in frame.format.components) > 8


def name_matrix(frame: av.VideoFrame) -> None:
    """An untagged frame is BT.709 if it is larger than SD."""
    is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) > 576
    if frame.colorspace == UNSPECIFIED and is_hd:
        frame.colorspace = BT709


def is_as_written(frame: av.VideoFrame) -> bool:
    """Whether it is in the form that a playable file of ours has."""
    name_matrix(frame)
    is_plain = frame.format.name == "yuv420p" and frame.color_range != FULL_RANGE
    return is_plain and frame.colorspace == BT709 and not is_deep(frame)


def rows_of(plane: av.video.plane.VideoPlane, kind: type = numpy.uint8) -> NDArray[Any]:
    return numpy.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)[:, : plane.width]


def planes_of(frame: av.VideoFrame) -> list[Tensor]:
    """Views of its bytes."""
    return [torch.from_numpy(rows_of(plane)) for plane in frame.planes]


def as_written(frame: av.VideoFrame, reformatter: VideoReformatter) -> list[Tensor] | None:
    """Its planes in the form of a playable file of ours, if that takes no other matrix and no tone mapping."""
    if is_as_written(frame):
        return planes_of(frame)
    if frame.colorspace != BT709 or frame.color_trc in (PQ, HLG) or not frame.format.name.startswith("yuv"):
        return None
    if frame.color_range != FULL_RANGE:
        return planes_of(converted(frame, "yuv420p", (frame.width, frame.height), reformatter))
    if frame.format.name not in ("yuv420p", "yuvj420p"):
        return None
    return [torch.from_numpy(table[rows_of(plane)]) for table, plane in zip(TO_LIMITED, frame.planes, strict=True)]


def rgba_of(frame: av.VideoFrame, reformatter: VideoReformatter | None = None, shrink: int = 1) -> Tensor:
    """[H, W, 4] as a player shows it: bytes, or floats in 0..1 if it has more than 8 bits.

    Frames that share a `reformatter` are spared setting it up.
    """
    name_matrix(frame)
    deep, has_alpha = is_deep(frame), frame.format.name == "pal8" or any(c.is_alpha for c in frame.format.components)
    # Planes take half the time of packed pixels, and with these flags FFmpeg's packed 16-bit RGB has wrong colours.
    # It does not always fill an alpha plane that it adds.
    planar = (reformatter or VideoReformatter()).reformat(
        frame,
        -(-frame.width // shrink),
        -(-frame.height // shrink),
        f"gbr{'a' * has_alpha}p{'16le' * deep}",
        interpolation=EXACT,
    )
    green, blue, red, *alpha = (rows_of(plane, numpy.uint16 if deep else numpy.uint8) for plane in planar.planes)
    alpha = alpha or [numpy.broadcast_to(red.dtype.type(65535 if deep else 255), red.shape)]
    planes = numpy.stack([red, green, blue, *alpha], dtype=numpy.float32 if deep else None)
    pixels = torch.from_numpy(planes).permute(1, 2, 0)
    if deep:
        pixels /= 65535
    if deep and frame.format.name.startswith(("yuv", "p01")) and frame.color_range != FULL_RANGE:
        pixels[..., :3].mul_(65535 / DEEP_WHITE).clamp_(max=1)
    if frame.color_trc in (PQ, HLG):
        colours = pixels.permute(2, 0, 1)[:3]
        colours.copy_(tone_mapped(colours, frame.color_trc))
    return pixels


def converted(
    frame: av.VideoFrame, pixel_format: str, size: tuple[int, int], reformatter: VideoReformatter | None = None
) -> av.VideoFrame:
    """A frame in another format and size. YUV is BT.709."""
    convert = partial((reformatter or VideoReformatter()).reformat, frame, *size, pixel_format)
    is_rgb = av.VideoFormat(pixel_format).is_rgb
    made = (
        convert()
        if is_rgb
        else convert(dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG, interpolation=EXACT)
    )
    tag(made, is_rgb)
    return made


def tag(target: av.VideoCodecContext | av.VideoFrame, is_rgb: bool) -> None:
    target.color_primaries = target.color_trc = BT709
    target.colorspace, target.color_range = (RGB, FULL_RANGE) if is_rgb else (BT709, LIMITED_RANGE)
