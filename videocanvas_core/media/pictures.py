"""Stills and animations, as a viewer would show them."""

import io
import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from weakref import WeakValueDictionary

import numpy
import torch
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from torch import Tensor

from .. import cancelling
from ..canvas.patch import Patch, Timing, premultiplied
from ..errors import CanvasError
from ..limits import MAX_SIDE, check_clip, check_still, too_many_pixels
from . import heif
from .containers import damaged
from .ffmpeg_stills import ORIENTATION, decode_still, deep_png
from .orientation import Orientation
from .unchanged import Unchanged

FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "AVIF", "TIFF", "BMP", "TGA", "PPM", "JPEG2000", "ICO")
ANIMATIONS = ("PNG", "WEBP", "GIF", "AVIF")  # the extra frames of a JPEG or TIFF are previews and pages
PILLOW_REFUSALS = (OSError, SyntaxError, EOFError, ValueError, IndexError, RuntimeError, Image.DecompressionBombError)

_in_use: WeakValueDictionary[str, Tensor] = WeakValueDictionary()


class PictureFile(Patch):
    """Raises Pillow's UnidentifiedImageError if the file is no picture.

    Pillow reads most. FFmpeg reads more formats, and files whose metadata Pillow refuses.
    """

    may_move = False

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name, self.by_pillow = path, name, not heif.is_heic(path)
        self.verify = Unchanged(path, name)
        try:
            self._survey()
        except CanvasError:
            raise
        except PILLOW_REFUSALS as refusal:
            if self.may_move:
                raise damaged(name) from refusal
            self.by_pillow = False
            try:
                self._survey()
            except (CanvasError, UnidentifiedImageError):
                if isinstance(refusal, Image.DecompressionBombError):
                    raise too_many_pixels(name) from None
                raise
        self.key = self.verify.digest

    def _survey(self) -> None:
        with self._open() as image:
            check_still(self.name, *image.size)
            self.may_move = image.format == "GIF" or (
                image.format in ANIMATIONS and getattr(image, "is_animated", False)
            )
            # An APNG may begin with a picture for viewers that do not animate.
            self.first = int(bool(image.info.get("default_image")))
            self.count = getattr(image, "n_frames", 1) - self.first if image.format in ANIMATIONS else 1
            check_clip(self.name, self.count)
            self.opaque = self.count == 1 and not image.has_transparency_data
            self.rings = image.format in ("JPEG", "MPO", "AVIF")
            milliseconds, self.visible, size = [], self.opaque, image.size
            image.draft(None, (1, 1))  # a JPEG shows any damage at an eighth of its size too
            for index in range(self.count):
                cancelling.check()
                image.seek(self.first + index)
                image.load()
                self.visible = self.visible or bool(_pixels(image)[..., 3].any())
                # Browsers play a delay of 10 ms or less at 100 ms.
                milliseconds.append(delay if (delay := image.info.get("duration", 0)) > 10 else 100)
            self.orientation = _orientation(image)
            left, top, right, bottom = self.box = heif.clean_aperture(self.path, size)
        self.size = self.orientation.size(right - left, bottom - top)
        *starts, end = (total / 1000 for total in accumulate(milliseconds, initial=0))
        self.timing = Timing(tuple(starts), end, 1e-3)

    @contextmanager
    def _open(self) -> Iterator[Image.Image]:
        if self.by_pillow:
            with Image.open(self.path, formats=FORMATS) as image:
                yield image
        else:
            yield (heif.decode_heic if heif.is_heic(self.path) else decode_still)(self.path, self.name)

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        if not self.is_still:
            yield from self._frames(indices)
            return
        # However many placements show a still at once, it is in memory once.
        if (rgba := _in_use.get(self.key)) is None:
            (rgba,) = self._frames([0])
            _in_use[self.key] = rgba
        yield rgba

    def read_smaller(self, indices: Sequence[int], shrink: int) -> Iterator[Tensor]:
        if shrink == 1 or not self.opaque:
            return self.read(indices)
        return map(premultiplied, self.pixels(indices, shrink))

    def _frames(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return map(premultiplied, self.pixels(indices))

    def pixels(self, indices: Sequence[int], shrink: int = 1) -> Iterator[Tensor]:
        """Upright [H, W, 4] of bytes or floats, with the colour under any transparency."""
        self.verify()
        with self._open() as image:
            if self.is_still and _is_deep(image):
                yield self.orientation.upright(deep_png(self.path, self.name))
                return
            for index in indices:
                image.seek(self.first + index)
                shown = image if self.box == (0, 0, *image.size) else image.crop(self.box)
                # No canvas has more pixels than this, and a phone's 200 million would take gigabytes.
                if (factor := max(shrink, math.ceil(math.sqrt(shown.width * shown.height) / MAX_SIDE))) > 1:
                    shown = _shrunk(shown, factor)
                pixels = _pixels(shown)
                self.verify()
                yield self.orientation.upright(pixels)


def _shrunk(image: Image.Image, factor: int) -> Image.Image:
    """A JPEG is decoded small. Pillow scales a palette or one bit only by dropping pixels."""
    size = max(1, image.width // factor), max(1, image.height // factor)
    _, box = image.draft(None, size) or (None, None)
    plain = image.convert("RGBA") if image.mode in ("P", "1") else image
    return plain.resize(size, Image.Resampling.BILINEAR, box)


def _is_deep(image: Image.Image) -> bool:
    """A 16-bit colour PNG with no profile to apply, such as a frame of a master."""
    is_plain = image.format == "PNG" and "icc_profile" not in image.info and max(image.size) <= MAX_SIDE
    return is_plain and any(tile[3] in ("RGB;16B", "RGBA;16B") for tile in getattr(image, "tile", ()))


def _orientation(image: Image.Image) -> Orientation:
    try:
        return image.info.get(ORIENTATION) or Orientation.of_exif(image.getexif().get(ExifTags.Base.Orientation))
    except (*PILLOW_REFUSALS, struct.error):
        return Orientation()


def _pixels(image: Image.Image) -> Tensor:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips these instead of scaling
        grey = torch.from_numpy(numpy.array(image, numpy.float32))
        alpha = (grey != image.info.get("transparency", -1)).float()
        return torch.stack([*[grey if image.mode == "F" else grey / 65535] * 3, alpha], -1)
    rgba = image.convert("RGBA")
    if profile := image.info.get("icc_profile"):
        with suppress(OSError, ImageCms.PyCMSError):  # a viewer ignores a broken profile
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            space = source.profile.xcolor_space.strip()
            if space == ("CMYK" if image.mode == "CMYK" else "RGB"):
                managed = ImageCms.profileToProfile(
                    image.convert(space), source, ImageCms.createProfile("sRGB"), outputMode="RGB"
                )
                rgba = Image.merge("RGBA", (*(managed or rgba).split()[:3], rgba.getchannel("A")))
    return torch.from_numpy(numpy.array(rgba))
