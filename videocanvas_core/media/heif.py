"""HEIC, as iPhones save photos, and what Pillow leaves out of its sibling AVIF."""

import struct
import sys
from pathlib import Path

from PIL import Image

from ..errors import CanvasError
from ..limits import check_still
from .containers import damaged

HEIC_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"}
APERTURE = b"\0\0\0\x28clap"
HEADER_BYTES = 1 << 16


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEADER_BYTES)


def _brands(path: Path) -> set[bytes]:
    header = _header(path)
    size = int.from_bytes(header[:4], "big") if header[4:8] == b"ftyp" else 0
    return {header[at : at + 4] for at in range(8, min(size, len(header)), 4)}


def is_heic(path: Path) -> bool:
    return bool(_brands(path) & HEIC_BRANDS)


def is_avif(path: Path) -> bool:
    return b"avif" in _brands(path)


def decode_heic(path: Path, name: str) -> Image.Image:
    """Upright. FFmpeg would hand over one tile of the photo."""
    try:
        import pillow_heif
    except ImportError:
        raise CanvasError(
            f"{name} is a HEIC photo, which needs one more library. Run this, and restart ComfyUI: "
            f'"{sys.executable}" -m pip install pillow-heif'
        ) from None
    try:
        photo = pillow_heif.open_heif(path)
        check_still(name, *photo.size)
        return photo.to_pillow()
    except CanvasError:
        raise
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        raise damaged(name) from error


def clean_aperture(path: Path, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of what an AVIF shows: a size, and an offset from the centre, as fractions."""
    properties = _header(path).partition(b"mdat")[0] if is_avif(path) else b""
    if len(numbers := properties.partition(APERTURE)[2][:32]) == 32:
        terms = struct.unpack(">8i", numbers)
        width, height, across, down = (
            above / max(1, below) for above, below in zip(terms[::2], terms[1::2], strict=True)
        )
        left, top = round(across + (size[0] - width) / 2), round(down + (size[1] - height) / 2)
        right, bottom = left + round(width), top + round(height)
        if 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]:
            return left, top, right, bottom
    return 0, 0, *size
