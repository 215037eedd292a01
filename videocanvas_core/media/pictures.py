"""Stills and animations that Pillow reads, as a viewer would show them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from weakref import WeakValueDictionary

import numpy
import torch
from PIL import ExifTags, Image, ImageCms, ImageOps
from torch import Tensor

from ..digest import file_digest
from ..errors import CanvasError
from ..limits import MAX_SIDE, check_clip, check_picture
from ..patch import Patch, Timing, premultiplied

FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "AVIF", "TIFF", "BMP", "TGA", "PPM", "JPEG2000")
ANIMATIONS = ("PNG", "WEBP", "GIF", "AVIF")  # the extra frames of a JPEG or TIFF are previews and pages

_in_use: WeakValueDictionary[str, Tensor] = WeakValueDictionary()


class PictureFile(Patch):
    """Raises Pillow's UnidentifiedImageError if the file is no picture."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        with self._open() as image:
            check_picture(name, *image.size)
            self.count = getattr(image, "n_frames", 1) if image.format in ANIMATIONS else 1
            check_clip(name, self.count)
            self.opaque = self.count == 1 and not image.has_transparency_data
            milliseconds, visible = [], self.opaque
            for index in range(self.count):
                image.seek(index)
                image.load()
                visible = visible or image.convert("RGBA").getchannel("A").getbbox() is not None
                # Browsers play a delay of 10 ms or less at 100 ms.
                milliseconds.append(delay if (delay := image.info.get("duration", 0)) > 10 else 100)
            turned = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            self.size = (image.height, image.width) if turned else image.size
        if not visible:
            raise CanvasError(f"{name} is wholly transparent, so there is nothing to place. Check its alpha channel.")
        *starts, end = (total / 1000 for total in accumulate(milliseconds, initial=0))
        self.timing, self.key = Timing(tuple(starts), end, 1e-3), file_digest(path)

    @contextmanager
    def _open(self) -> Iterator[Image.Image]:
        try:
            with Image.open(self.path, formats=FORMATS) as image:
                yield image
        except (Image.UnidentifiedImageError, CanvasError):
            raise
        except Image.DecompressionBombError as error:
            raise CanvasError(f"{self.name} is past the limit of {MAX_SIDE:,} px a side. Scale it down.") from error
        except (OSError, SyntaxError, EOFError, ValueError, IndexError) as error:
            raise CanvasError(f"{self.name} is damaged or cut short. Export or upload it again.") from error

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        if self.is_still:
            yield self._still()
            return
        with self._open() as image:
            for index in indices:
                image.seek(index)
                yield premultiplied(_pixels(ImageOps.exif_transpose(image)))

    def _still(self) -> Tensor:
        """However many placements show it at once, it is in memory once."""
        if (rgba := _in_use.get(self.key)) is None:
            with self._open() as image:
                rgba = _in_use[self.key] = premultiplied(_pixels(ImageOps.exif_transpose(image)))
        return rgba


def _pixels(image: Image.Image) -> Tensor:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips these instead of scaling
        grey = torch.from_numpy(numpy.array(image, numpy.float32))
        alpha = (grey != image.info.get("transparency", -1)).float()
        return torch.stack([*[grey if image.mode == "F" else grey / 65535] * 3, alpha], -1)
    rgba = image.convert("RGBA")
    if profile := image.info.get("icc_profile"):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        space = source.profile.xcolor_space.strip()
        if space == ("CMYK" if image.mode == "CMYK" else "RGB"):
            managed = ImageCms.profileToProfile(
                image.convert(space), source, ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            rgba = Image.merge("RGBA", (*(managed or rgba).split()[:3], rgba.getchannel("A")))
    return torch.from_numpy(numpy.array(rgba))
