"""Gives a still the artefacts of a video frame."""

from fractions import Fraction

import av
import torch
from torch import Tensor


def through_h264(pixels: Tensor, crf: int) -> Tensor:
    """[3, H, W] in 0..1 after one frame of H.264, which drops an odd last row or column.

    A model trained on such frames tends to hold a clean picture still. The settings equal those of ComfyUI's node.
    """
    height, width = (side - side % 2 for side in pixels.shape[1:])
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext) and isinstance(decoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.framerate = encoder.time_base = Fraction(1)
    encoder.options = {"crf": str(crf), "preset": "veryfast"}
    levels = (pixels[:, :height, :width] * 255).byte().permute(1, 2, 0).contiguous()
    packets = encoder.encode(av.VideoFrame.from_ndarray(levels.numpy(), "rgb24")) + encoder.encode()
    (frame,) = (frame for packet in (*packets, None) for frame in decoder.decode(packet))
    return torch.from_numpy(frame.to_ndarray(format="rgb24")).permute(2, 0, 1) / 255
