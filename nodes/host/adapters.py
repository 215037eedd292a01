"""Finds the LoRAs that are in force on a loaded model, and the VideoCanvas adapter among them."""

from collections.abc import Iterator, Mapping
from typing import Any

import comfy.utils
from comfy.model_patcher import ModelPatcher
from comfy.weight_adapter import LoRAAdapter

from videocanvas_core.encode.adapter import Adapter

from .model_files import file_metadata

NOTE = "lora_metadata"


def find_adapter(model: ModelPatcher) -> Adapter | None:
    """The stock loader attaches a LoRA's metadata even if none of it applied, so its weights are checked too."""
    return next(filter(None, _candidates(model)), None)


def lora_notes(model: ModelPatcher) -> Iterator[Mapping[str, str]]:
    """The metadata of each LoRA in force. A later one replaces it on its own clone only, so earlier ones are asked."""
    clone = model
    while (parent := clone.parent) is not None:
        note = clone.get_attachment(NOTE)
        if note and note is not parent.get_attachment(NOTE):
            added = [(name, p) for name, ps in clone.patches.items() for p in ps[len(parent.patches.get(name, ())) :]]
            if added and all(_applies(model, name, patch) for name, patch in added):
                yield note
        clone = parent


def _candidates(model: ModelPatcher) -> Iterator[Adapter | None]:
    yield from map(Adapter.of, lora_notes(model))
    for name, patches in model.patches.items():
        for patch in patches:
            alpha = _weights(patch)[2:3]
            if alpha and isinstance(alpha[0], float) and (adapter := Adapter.of_mark(alpha[0])):
                yield adapter if _applies(model, name, patch) else None
    yield Adapter.of(file_metadata(model))


def _weights(patch: tuple[Any, ...]) -> list[Any]:
    """A patch is (strength, adapter, ...), and a LoRA's weights are (up, down, alpha, ...). Other kinds give none."""
    return list(patch[1].weights) if isinstance(patch[1], LoRAAdapter) else []


def _applies(model: ModelPatcher, name: str, patch: tuple[Any, ...]) -> bool:
    """A LoRA for another size of a model matches its names. The host then only logs that the shapes do not."""
    layer = comfy.utils.get_attr(model.model, name.rpartition(".")[0])
    sides = [weight.shape[axis] for axis, weight in enumerate(_weights(patch)[:2])]
    return patch[0] > 0 and sides in ([], [getattr(layer, f"{side}_features", None) for side in ("out", "in")])
