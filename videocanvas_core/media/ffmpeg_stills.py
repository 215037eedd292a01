"""Stills that FFmpeg reads and Pillow does not."""

import contextlib
import zlib
from pathlib import Path

import av
import torch
from PIL import Image, UnidentifiedImageError

from ..errors import CanvasError
from ..limits import check_still
from . import heif
from .colour import rgba_of
from .containers import damaged, opened
from .orientation import Orientation

# Told by content. FFmpeg's reader of numbered pictures is left out, as it would open other files.
FORMATS = ",".join(sorted(name for name in av.formats_available if name.endswith("_pipe") and name != "svg_pipe"))
MAX_PROFILE_BYTES = 1 << 24
ORIENTATION = "videocanvas_orientation"


def decode_still(path: Path, name: str) -> Image.Image:
    """With its colour profile and its Orientation in `info`. Raises UnidentifiedImageError if it is no still."""
    is_avif = heif.is_avif(path)
    with path.open("rb") as file, contextlib.ExitStack() as stack:
        file.raw.name = ""  # type: ignore[attr-defined]  # or FFmpeg would go by the suffix
        # FFmpeg may take the raw pixels of a PAM for MP3.
        formats = "mov" if is_avif else "pam_pipe" if file.peek().startswith(b"P7\n") else FORMATS
        try:
            container = stack.enter_context(opened(file, name, formats))
        except CanvasError:
            raise UnidentifiedImageError(name) from None
        streams = container.streams.video
        if not streams or streams[0].codec_context is None:
            raise CanvasError(f"{name} is a kind of picture that cannot be read here. Export it as PNG or JPEG.")
        check_still(name, streams[0].width, streams[0].height)
        frame, is_png = _first(container, streams[0], name), streams[0].codec_context.name in ("png", "apng")
        pixels = _from_linear(frame) if container.format.name == "exr_pipe" else _in_bytes(frame)
        # An AVIF keeps its alpha as a second, grey picture.
        for stream in streams[1:2] if is_avif else ():
            container.seek(0)
            alpha = _first(container, stream, name)
            if alpha.format.name.startswith("gray") and (alpha.height, alpha.width) == pixels.shape[:2]:
                pixels[..., 3] = _in_bytes(alpha)[..., 0]
    image = Image.fromarray(pixels.numpy())
    profile = _png_profile(path) if is_png else bytes(frame.side_data.get("ICC_PROFILE") or b"")
    image.info = {"icc_profile": profile, ORIENTATION: Orientation.of_frame(frame)}
    return image


def _in_bytes(frame: av.VideoFrame) -> torch.Tensor:
    pixels = rgba_of(frame)
    return pixels.mul_(255).round_().byte() if pixels.is_floating_point() else pixels


def deep_png(path: Path, name: str) -> torch.Tensor:
    """[H, W, 4] in 0..1. Pillow keeps only 8 of a colour PNG's 16 bits."""
    with path.open("rb") as file, opened(file, name, "png_pipe") as container:
        return rgba_of(_first(container, container.streams.video[0], name))


def _png_profile(path: Path) -> bytes:
    """From its chunk: a name, two zeros, and a deflated profile. A PNG's `side_data` is not safe to read."""
    with path.open("rb") as file:
        chunk = file.read(MAX_PROFILE_BYTES).partition(b"iCCP")[2].partition(b"\0\0")[2]
    try:
        return zlib.decompressobj().decompress(chunk, MAX_PROFILE_BYTES)
    except zlib.error:
        return b""


def _first(container: av.container.InputContainer, stream: av.VideoStream, name: str) -> av.VideoFrame:
    stream.codec_context.options = {"err_detect": "explode"}  # or it would make up the rest of a file cut short
    if (frame := next(container.decode(stream), None)) is None:
        raise damaged(name)
    return frame


def _from_linear(frame: av.VideoFrame) -> torch.Tensor:
    """OpenEXR holds linear light, multiplied by its alpha. Light above white is clipped."""
    rgba = torch.from_numpy(frame.to_ndarray(format="rgba64le")).float() / 65535
    light = (rgba[..., :3] / rgba[..., 3:].clamp(min=1e-4)).clamp(max=1)
    rgba[..., :3] = torch.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return rgba.mul_(255).round_().byte()
