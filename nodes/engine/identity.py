"""A fingerprint of all that shapes a loaded model's output."""

import logging
import uuid
from collections.abc import Iterable
from pathlib import Path
from weakref import WeakKeyDictionary

import torch
from comfy.model_patcher import ModelPatcher
from comfy.samplers import CFGGuider
from comfy.sd import CLIP, VAE
from comfy.weight_adapter import WeightAdapterBase

from videocanvas_core.digest import Unidentifiable, digest, is_readable

from ..host.model_files import source_files
from .patch_code import code_parts

PATCHER_PARTS = (
    "patches",
    "object_patches",
    "weight_wrapper_patches",
    "model_options",
    "wrappers",
    "callbacks",
    "injections",
)
SAMPLED_VALUES = 64

_weights: WeakKeyDictionary[object, str] = WeakKeyDictionary()


def _stamp(path: Path) -> object:
    return path.is_file() and (path.stat().st_size, path.stat().st_mtime_ns)


def _own_layers(patcher: ModelPatcher) -> list[tuple[str, torch.nn.Module]]:
    """An object patch stays on the shared model after a run, but is no part of its weights; what it replaced is."""
    replaced = patcher.object_patches_backup
    patched = tuple(f"{name}." for name in replaced)
    layers = [(name, layer) for name, layer in patcher.model.named_modules() if not f"{name}.".startswith(patched)]
    for name, original in replaced.items():
        layers += original.named_modules(prefix=name) if isinstance(original, torch.nn.Module) else ()
    return layers


def _sampled_weights(patcher: ModelPatcher) -> list[object]:
    """The first values of each weight, from before any LoRA was added to it."""
    found = {}
    for prefix, layer in _own_layers(patcher):
        for name, own in layer.named_parameters(prefix, recurse=False):
            weight = patcher.backup[name].weight if name in patcher.backup else own
            if is_readable(weight):
                found[name] = weight.detach().reshape(-1)[:SAMPLED_VALUES].float()
    return [found[name] for name in sorted(found)]


def _loaded_weights(patcher: ModelPatcher) -> str:
    """Worked out once for each loaded model. Hashing a large one takes too long, so its files stand for it.

    They may have been replaced since it was loaded, which a sample of the weights tells apart.
    """
    if patcher.model not in _weights:
        try:
            if source_files(patcher):
                identity = _sampled_weights(patcher), patcher.cached_patcher_init[1][1:]
                _weights[patcher.model] = digest(identity, lambda item: code_parts(item, False))
            else:
                _weights[patcher.model] = digest(patcher.model.state_dict())
        except Unidentifiable as error:
            logging.warning("VideoCanvas: this model resumes only until it is loaded again, as it holds %s.", error)
            _weights[patcher.model] = uuid.uuid4().hex
    return _weights[patcher.model]


class Identifier:
    """Covers weights, LoRAs, and the settings that other nodes' patches hold. Raises Unidentifiable if it cannot."""

    def __init__(self, from_a_graph: bool = False) -> None:
        self.from_a_graph = from_a_graph
        self._files: dict[Path, object] = {}

    def changed_file(self) -> Path | None:
        """Of those that stood for a model. Its weights may be mapped from the file, and change with it."""
        return next((path for path, stamp in self._files.items() if _stamp(path) != stamp), None)

    def of(self, *values: object) -> str:
        inside_models: dict[int, str] = {}

        def describe(value: object) -> Iterable[object] | None:
            if isinstance(value, VAE):
                return value.patcher, value.vae_dtype
            if isinstance(value, CLIP):
                return value.patcher, value.layer_idx, value.use_clip_schedule, value.apply_hooks_to_conds
            if isinstance(value, CFGGuider):  # its prompts carry random ids, and are covered window by window
                return type(value), {name: part for name, part in vars(value).items() if name != "original_conds"}
            if isinstance(value, ModelPatcher):
                inside_models.update({id(layer): name for name, layer in _own_layers(value)})
                files = [(path, self._files.setdefault(path, _stamp(path))) for path in source_files(value)]
                patches = [getattr(value, part) for part in PATCHER_PARTS]
                return files, _loaded_weights(value), value.model_dtype(), patches
            if isinstance(value, WeightAdapterBase):
                if value not in _weights:
                    _weights[value] = digest(value.weights)
                return [_weights[value]]
            if not isinstance(value, torch.nn.Module):
                return code_parts(value, self.from_a_graph)
            if id(value) in inside_models:
                return [inside_models[id(value)]]  # patches often capture a layer of the model, which is covered
            if "_orig_mod" in value._modules:
                return "compiled", value._orig_mod
            settings = {name: part for name, part in vars(value).items() if not name.startswith("_")}
            return type(value), dict(value._parameters), dict(value._buffers), dict(value._modules), settings

        return digest(values, describe)
