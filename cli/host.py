"""Finds ComfyUI through COMFYUI_PATH, and makes it importable in this process."""

import os
import sys
from importlib import import_module
from pathlib import Path

from videocanvas_core.errors import CanvasError


def host_path() -> Path:
    path = Path(os.environ.get("COMFYUI_PATH", "")).resolve()
    if not (path / "comfyui_version.py").is_file():
        raise CanvasError("Set COMFYUI_PATH to your ComfyUI folder, the one that holds main.py, and use its Python.")
    return path


def has_accelerator() -> bool:
    import torch

    return torch.accelerator.is_available()


def import_host(base_directory: Path | None = None, cpu: bool = False) -> None:
    """Call before anything under `nodes` is imported: ComfyUI reads its arguments once, on import."""
    if "comfy.model_management" in sys.modules:
        return
    sys.path.insert(0, str(host_path()))
    args = import_module("comfy.cli_args").args
    args.cpu = cpu or not has_accelerator()
    args.use_pytorch_cross_attention = True
    if base_directory:
        args.base_directory = str(base_directory)
    import_module("comfy.utils").set_progress_bar_enabled(False)
    import_module("comfy.model_management")
