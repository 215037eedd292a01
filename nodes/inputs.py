"""Patches from what ComfyUI hands over: file names, IMAGE, VIDEO and MASK."""

import io
from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import Input, InputImpl
from torch import Tensor

from ..videocanvas_core.digest import file_digest
from ..videocanvas_core.errors import CanvasError
from ..videocanvas_core.media.clips import VideoFile
from ..videocanvas_core.media.files import inside, open_patch
from ..videocanvas_core.patch import MaskedPatch, Patch, TensorPatch


def input_path(name: str) -> Path:
    """A name as the host writes them: within the input folder, unless it ends in [output] or [temp]."""
    plain, folder = folder_paths.annotated_filepath(name)
    return inside(Path(folder or folder_paths.get_input_directory()), plain)


def input_files() -> list[str]:
    files, _ = folder_paths.recursive_search(folder_paths.get_input_directory())
    return sorted(Path(name).as_posix() for name in folder_paths.filter_files_content_types(files, ["image", "video"]))


def file_fingerprint(name: str) -> str:
    try:
        return file_digest(input_path(name))
    except (CanvasError, OSError):
        return "missing"


def load_patch(name: str) -> Patch:
    return open_patch(input_path(name), name)


def video_patch(video: Input.Video) -> Patch:
    if type(video) is InputImpl.VideoFromFile:
        source = video.get_stream_source()
        if isinstance(source, io.BytesIO):
            return VideoFile(source.getvalue(), "video", *video.get_active_trim_window())
        patch = VideoFile(Path(source), Path(source).name, *video.get_active_trim_window())
        patch.owner = source
        return patch
    parts = video.get_components()
    pixels = parts.images if parts.alpha is None else torch.cat([parts.images, parts.alpha], -1)
    sound = parts.audio and (parts.audio["waveform"][0], parts.audio["sample_rate"])
    return TensorPatch(pixels, "video", float(parts.frame_rate), sound)


def masked(patch: Patch, mask: Tensor | None, marks: str) -> Patch:
    return patch if mask is None else MaskedPatch(patch, mask, marks == "keep")
