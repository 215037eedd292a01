"""Where a loaded model came from: its file, its adapter, and a fingerprint of all that shapes its output."""

from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

import torch
from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from comfy.weight_adapter import WeightAdapterBase
from safetensors import safe_open

from ..videocanvas_core.conditions.adapter import Adapter
from ..videocanvas_core.digest import digest

SKETCH_KEY = "videocanvas_sketch"
PATCHER_PARTS = (
    "patches",
    "object_patches",
    "weight_wrapper_patches",
    "model_options",
    "wrappers",
    "callbacks",
    "injections",
)

_weights: WeakKeyDictionary[object, str] = WeakKeyDictionary()


def source_file(patcher: ModelPatcher) -> Path | None:
    """The stock loaders leave the arguments that would load the model again."""
    loader = patcher.cached_patcher_init
    named = loader[1][0] if loader and loader[1] else None
    return Path(named) if isinstance(named, str) and Path(named).is_file() else None


def file_metadata(patcher: ModelPatcher) -> dict[str, str]:
    path = source_file(patcher)
    if path is None or path.suffix not in (".safetensors", ".sft"):
        return {}
    with safe_open(path, "pt") as file:
        return file.metadata() or {}


def is_sketch(patcher: ModelPatcher) -> bool:
    return SKETCH_KEY in file_metadata(patcher)


def _lineage(model: ModelPatcher) -> Iterator[ModelPatcher]:
    while model is not None:
        yield model
        model = model.parent


def find_adapter(model: ModelPatcher) -> Adapter | None:
    """A later LoRA replaces the metadata on its own clone only, so the earlier clones are asked too."""
    notes = [clone.get_attachment("lora_metadata") or {} for clone in _lineage(model)] + [file_metadata(model)]
    # A patch is (strength, adapter, ...), and a LoRA's weights are (up, down, alpha, ...).
    loras = [list(getattr(patch[1], "weights", ())) for patches in model.patches.values() for patch in patches]
    marked = [Adapter.of_mark(weights[2]) for weights in loras if len(weights) > 2 and isinstance(weights[2], float)]
    return next(filter(None, [*map(Adapter.of, notes[:-1]), *marked, Adapter.of(notes[-1])]), None)


def _base_weights(patcher: ModelPatcher) -> str:
    """Worked out once for each loaded model. Hashing a large one takes too long, so its file stands for it."""
    if patcher.model not in _weights:
        if path := source_file(patcher):
            identity: object = path, path.stat().st_size, path.stat().st_mtime_ns, patcher.cached_patcher_init[1][1:]
        else:
            identity = patcher.model.state_dict()
        _weights[patcher.model] = digest(identity)
    return _weights[patcher.model]


def fingerprint(*values: object) -> str:
    """Covers weights, LoRAs, and the settings that other nodes' patches have captured."""
    inside_models: dict[int, str] = {}

    def summary(value: object) -> object:
        if isinstance(value, VAE):
            return value.patcher, value.vae_dtype
        if isinstance(value, ModelPatcher):
            # An object patch stays on the shared model after a run, but is no part of its weights.
            patched = tuple(f"{name}." for name in (*value.object_patches, *value.object_patches_backup))
            layers = value.model.named_modules()
            inside_models.update({id(layer): name for name, layer in layers if not f"{name}.".startswith(patched)})
            return _base_weights(value), value.model_dtype(), [getattr(value, part) for part in PATCHER_PARTS]
        if isinstance(value, WeightAdapterBase):
            if value not in _weights:
                _weights[value] = digest(value.weights)
            return _weights[value]
        if isinstance(value, torch.nn.Module) and id(value) in inside_models:
            return inside_models[id(value)]  # patches often capture a layer of the model, which is covered already
        if isinstance(value, torch.nn.Module):
            return type(value), value.state_dict(), {k: v for k, v in vars(value).items() if not k.startswith("_")}
        return value

    return digest(values, summary)
