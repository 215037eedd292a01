"""Between a video frame's own colours and RGB, without the drift of FFmpeg's fast defaults."""

from functools import partial

import av
import numpy
import torch
from av.video.reformatter import VideoReformatter
from torch import Tensor

from .hdr import HLG, PQ, tone_mapped

BT709, UNSPECIFIED, LIMITED_RANGE = 1, 2, 1  # as FFmpeg numbers them
# Bilinear chroma, exact rounding, and chroma at full width on both sides. The default loses over a level each time.
EXACT = 0x2 | 0x40000 | 0x2000 | 0x4000


def rgba_of(frame: av.VideoFrame, reformatter: VideoReformatter | None = None) -> Tensor:
    """Bytes [H, W, 4] as a player shows them. It takes an untagged frame as BT.709 if it is larger than SD.

    Frames that share a `reformatter` are spared setting it up.
    """
    convert = partial((reformatter or VideoReformatter()).reformat, frame, interpolation=EXACT)
    is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) > 576
    if frame.colorspace == UNSPECIFIED and is_hd:
        frame.colorspace = BT709
    if frame.color_trc not in (PQ, HLG):
        # Planes take half the time of packed pixels, and `to_ndarray` would pack them again.
        green, blue, red, alpha = (
            numpy.frombuffer(memoryview(plane), numpy.uint8).reshape(frame.height, -1)[:, : frame.width]
            for plane in convert(format="gbrap").planes
        )
        return torch.from_numpy(numpy.stack([red, green, blue, alpha])).permute(1, 2, 0)
    # Planar, as with these flags FFmpeg's packed 16-bit RGB comes out in the wrong colours.
    pixels = torch.from_numpy(convert(format="gbrap16le").to_ndarray()).float().div_(65535)
    pixels[..., :3] = tone_mapped(pixels[..., :3], frame.color_trc)
    return pixels.mul_(255).round_().byte()


def as_bt709(frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
    return frame.reformat(format=pixel_format, dst_colorspace="ITU709", dst_color_range="MPEG", interpolation=EXACT)


def tag_as_bt709(encoder: av.VideoCodecContext) -> None:
    encoder.colorspace = encoder.color_primaries = encoder.color_trc = BT709
    encoder.color_range = LIMITED_RANGE
