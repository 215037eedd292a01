"""A model with its architecture and no weights, from its file's header. It can be planned for, and never run."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import comfy.model_detection
import comfy.utils
import folder_paths
import torch
from comfy.model_patcher import ModelPatcher

from videocanvas_core.errors import CanvasError

from .model_files import read_header

FOLDERS = ("diffusion_models", "checkpoints")


def weightless_model(names: tuple[str, ...]) -> ModelPatcher | None:
    """From the first of these files that is a model."""
    paths = (folder_paths.get_full_path(folder, name) for name in names for folder in FOLDERS)
    path = next((Path(path) for path in paths if path and path.endswith((".safetensors", ".sft"))), None)
    return path and from_header(path, path.stat().st_mtime_ns)


def lora_metadata(names: tuple[str, ...]) -> list[dict[str, str]]:
    paths = (folder_paths.get_full_path("loras", name) for name in names if name.endswith((".safetensors", ".sft")))
    found = []
    for path in filter(None, paths):
        with suppress(CanvasError):  # it may lie behind a switch that is off; if not, its loader says what is wrong
            found.append(read_header(Path(path))[1])
    return found


@lru_cache(4)
def from_header(path: Path, modified: int) -> ModelPatcher | None:
    names, metadata = read_header(path)
    header, cpu = json.loads(comfy.utils.safetensors_header(path)), torch.device("cpu")
    with torch.device("meta") as nowhere:
        weights = {name: torch.empty(header[name]["shape"]) for name in names}
        prefix = comfy.model_detection.unet_prefix_from_state_dict(weights)
        weights = comfy.utils.state_dict_prefix_replace(weights, {prefix: ""}, filter_keys=True) or weights
        if (config := comfy.model_detection.model_config_from_unet(weights, "", metadata=metadata)) is None:
            return None
        config.quant_config = None
        config.set_inference_dtype(torch.float32, None)
        patcher = ModelPatcher(config.get_model(weights, "", device=nowhere), cpu, cpu)
    patcher.cached_patcher_init = None, (str(path),)
    return patcher
