"""Copies of media with no metadata, in which all that is not needed is black and silent."""

from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from videocanvas_core.canvas.patch import Patch
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.files import NUMBER, open_patch
from videocanvas_core.media.pictures import PictureFile
from videocanvas_core.media.png_frames import png_of
from videocanvas_core.media.sequences import PictureSequence
from videocanvas_core.media.writer import rgb_frame, write_sound

from ..jobs import numbered
from .clips import blank_level, blanked, write_blanked
from .metadata import without_metadata
from .needs import ALL, Need
from .sounds import is_all_heard, silenced


def stripped(path: Path, need: Need, folder: Path, as_loaded: Tensor | None = None) -> Path:
    """The copy, in an empty `folder`. A stock loader reads a picture in its own way, which is `as_loaded`."""
    patch = open_patch(path)
    if isinstance(patch, PictureSequence):
        for index, file in enumerate(patch.files):
            copy = folder / numbered(f"frame_{NUMBER}.png", index)
            _still(PictureFile(file, file.name), need, index, copy).rename(copy)
        return folder / f"frame_{NUMBER}.png"
    if isinstance(patch, PictureFile) and patch.is_still:
        return _still(patch, need, 0, folder / path.name, as_loaded)
    is_whole = all(_is_all_shown(patch, need, index) for index in range(patch.count))
    if is_whole and is_all_heard(patch.sound, need) and without_metadata(patch, path, folder / path.name):
        return folder / path.name
    if isinstance(patch, VideoFile | PictureFile):
        write_blanked(patch, need, copy := folder / f"{path.stem}.mp4")
    elif patch.sound:
        write_sound(copy := folder / f"{path.stem}.flac", "flac", "flac", silenced(patch.sound, need))
    return copy


def _is_all_shown(patch: Patch, need: Need, index: int) -> bool:
    return ALL in need.frames.get(index, ()) or bool(need.colours(index, patch.size[::-1]).all())


def _still(picture: PictureFile, need: Need, index: int, copy: Path, as_loaded: Tensor | None = None) -> Path:
    if _is_all_shown(picture, need, index) and without_metadata(picture, picture.path, copy):
        return copy
    copy = copy.with_suffix(".png")
    if not need.reads(index):
        # Whether a matte is cleaned of ringing goes by its first picture's format.
        kind = "JPEG" if picture.rings and need.is_matte else "PNG"
        Image.new("L", picture.size, round(255 * blank_level(need))).save(copy, kind)
        return copy
    pixels = next(picture.pixels([0]))[..., : 4 - picture.opaque] if as_loaded is None else as_loaded[0]
    is_deep = pixels.is_floating_point() and not torch.allclose(pixels * 255, (pixels * 255).round(), 0, 1e-3)
    rgba = blanked((pixels if pixels.is_floating_point() else pixels / 255).permute(2, 0, 1), need, index)
    formats = ("rgb48be", "rgba64be") if is_deep else ("rgb24", "rgba")
    copy.write_bytes(png_of(rgb_frame(rgba, is_deep), formats[len(rgba) == 4]))
    return copy
