"""The files that a loaded model came from, and their headers."""

import json
import struct
from pathlib import Path
from typing import Any

import comfy.utils
from comfy.model_patcher import ModelPatcher

from videocanvas_core.errors import CanvasError


def source_files(patcher: ModelPatcher) -> list[Path]:
    """The stock loaders leave the arguments that would load the model again. A text encoder may have several."""
    loader = patcher.cached_patcher_init
    named = loader[1][0] if loader and loader[1] else []
    names = named if isinstance(named, list) else [named]
    return list(map(Path, names)) if all(isinstance(name, str) and Path(name).is_file() for name in names) else []


def source_file(patcher: ModelPatcher) -> Path | None:
    return next(iter(source_files(patcher)), None)


def read_header(path: Path) -> tuple[list[str], dict[str, str]]:
    """The tensors' names and the metadata. `safe_open` would map the whole file, which may be larger than memory."""
    try:
        header: dict[str, Any] = json.loads(comfy.utils.safetensors_header(path) or b"")
    except (ValueError, struct.error):
        raise CanvasError(f"{path.name} is not a safetensors file, or is damaged. Download it again.") from None
    metadata = header.pop("__metadata__", None) or {}
    return list(header), metadata


def file_metadata(patcher: ModelPatcher) -> dict[str, str]:
    path = source_file(patcher)
    return read_header(path)[1] if path and path.suffix in (".safetensors", ".sft") else {}
