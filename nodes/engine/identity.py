"""A fingerprint of all that shapes a loaded model's output."""

import logging
import uuid
from weakref import WeakKeyDictionary

import torch
from comfy.model_patcher import ModelPatcher
from comfy.samplers import CFGGuider
from comfy.sd import CLIP, VAE
from comfy.weight_adapter import WeightAdapterBase

from videocanvas_core.digest import digest

from ..host.model_files import source_files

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


def _base_weights(patcher: ModelPatcher) -> str:
    """Worked out once for each loaded model. Hashing a large one takes too long, so its files stand for it.

    One whose weights cannot be read, such as a GGUF, is itself until it is loaded again.
    """
    if patcher.model not in _weights:
        files = [
            part for path in source_files(patcher) for part in (path, path.stat().st_size, path.stat().st_mtime_ns)
        ]
        identity = (*files, patcher.cached_patcher_init[1][1:]) if files else patcher.model.state_dict()
        _weights[patcher.model] = digest(identity)
    return _weights[patcher.model]


def _own_layers(patcher: ModelPatcher) -> dict[int, str]:
    """An object patch stays on the shared model after a run, but is no part of its weights; what it replaced is."""
    replaced = patcher.object_patches_backup
    patched = tuple(f"{name}." for name in replaced)
    layers = [(name, layer) for name, layer in patcher.model.named_modules() if not f"{name}.".startswith(patched)]
    for name, original in replaced.items():
        layers += original.named_modules(prefix=name) if isinstance(original, torch.nn.Module) else ()
    return {id(layer): name for name, layer in layers}


def fingerprint(*values: object) -> str:
    """Covers weights, LoRAs, and the settings that other nodes' patches have captured.

    What cannot be read equals nothing, so its windows are sampled again.
    """
    inside_models: dict[int, str] = {}

    def summary(value: object) -> object:
        if isinstance(value, VAE):
            return value.patcher, value.vae_dtype
        if isinstance(value, CLIP):
            return value.patcher, value.layer_idx, value.use_clip_schedule, value.apply_hooks_to_conds
        if isinstance(value, CFGGuider):  # its prompts carry random ids, and are covered window by window
            return type(value), {name: part for name, part in vars(value).items() if name != "original_conds"}
        if isinstance(value, ModelPatcher):
            inside_models.update(_own_layers(value))
            return _base_weights(value), value.model_dtype(), [getattr(value, part) for part in PATCHER_PARTS]
        if isinstance(value, WeightAdapterBase):
            if value not in _weights:
                _weights[value] = digest(value.weights)
            return _weights[value]
        if not isinstance(value, torch.nn.Module):
            return value
        if id(value) in inside_models:
            return inside_models[id(value)]  # patches often capture a layer of the model, which is covered already
        if "_orig_mod" in value._modules:
            return "compiled", value._orig_mod
        return type(value), value.state_dict(), {k: v for k, v in vars(value).items() if not k.startswith("_")}

    try:
        return digest(values, summary)
    except Exception as error:  # other nodes may attach anything to a model, and none of it may stop a render
        logging.warning("VideoCanvas cannot identify this model or its patches (%r), so it cannot resume.", error)
        return uuid.uuid4().hex
