"""Patches from what ComfyUI hands over: file names, IMAGE, VIDEO, AUDIO and MASK."""

from functools import lru_cache
from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import Input, InputImpl
from torch import Tensor

from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import Patch, TensorPatch, TensorSound
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import inside, open_patch
from videocanvas_core.media.sequences import media_digest, sequence_names
from videocanvas_core.media.sounds import SUFFIXES

from .finished_video import FileBackedVideo, as_clip
from .listing import files_under

UNLISTED_KINDS = (".heic", ".heif", ".avif", ".exr", ".webp", ".ts", ".mts", ".m2ts", ".mxf", ".mkv", ".wmv", ".vob")


def input_path(name: str) -> Path:
    """A name as the host writes them: within the input folder, unless it ends in [output] or [temp]."""
    plain, folder = folder_paths.annotated_filepath(name)
    return inside(Path(folder or folder_paths.get_input_directory()), plain)


def input_files() -> list[str]:
    files = [name for name, _ in files_under(folder_paths.get_input_directory(), follows_links=True)]
    # The host asks the system what a suffix means, and systems differ.
    listed = {*folder_paths.filter_files_content_types(files, ["image", "video", "audio"])}
    names = [name for name in files if name in listed or name.lower().endswith(UNLISTED_KINDS + SUFFIXES)]
    pictures = set(folder_paths.filter_files_content_types(names, ["image"]))
    return sorted(names) + sorted(sequence_names(n for n in names if n in pictures or n.lower().endswith(".exr")))


def file_fingerprint(name: str) -> str:
    try:
        return media_digest(input_path(name))
    except (CanvasError, OSError):
        return "missing"


def load_patch(name: str) -> Patch:
    return _opened(input_path(name), name, file_fingerprint(name))


@lru_cache(64)
def _opened(path: Path, name: str, fingerprint: str) -> Patch:
    """A patch holds no pixels, but finding a clip's frames takes a while."""
    return open_patch(path, name)


def video_patch(video: Input.Video) -> Patch:
    if type(video) is InputImpl.VideoFromFile or isinstance(video, FileBackedVideo):
        return as_clip(video)
    parts = video.get_components()
    pixels = parts.images if parts.alpha is None else torch.cat([parts.images, parts.alpha], -1)
    sound = parts.audio and (parts.audio["waveform"][0], parts.audio["sample_rate"])
    return TensorPatch(pixels, "video", float(parts.frame_rate), sound)


def sound_patch(audio: Input.Audio) -> Patch:
    if len(audio["waveform"]) != 1:
        raise CanvasError(f"The audio is a batch of {len(audio['waveform'])} sounds. Connect one at a time.")
    return TensorSound(audio["waveform"][0], audio["sample_rate"])


def masked(patch: Patch, mask: Tensor | Patch | None, marks: str) -> Patch:
    return patch if mask is None else MaskedPatch(patch, mask, marks == "keep").checked()
