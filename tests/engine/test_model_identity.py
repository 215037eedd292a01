"""What the pack reads of a loaded model: its file, its weights and its adapter."""

import dataclasses
import json
import resource
import struct

import comfy.sd
import psutil
import pytest
import torch
from comfy_api.torch_helpers import set_torch_compile_wrapper
from safetensors import safe_open

from videocanvas.nodes.engine.identity import Identifier
from videocanvas.nodes.host.adapters import find_adapter
from videocanvas.tests.support.random_models import load_model
from videocanvas.tests.support.stock import distance, lora_on, patch
from videocanvas_core import digest
from videocanvas_core.canvas import Canvas
from videocanvas_core.encode.adapter import EVERY_FORM
from videocanvas_core.errors import CanvasError

pytestmark = pytest.mark.usefixtures("inference")
fingerprint = Identifier().of
KEYFRAME = Canvas(64, 64, 9).place(patch(), 3)


def test_a_checkpoint_larger_than_memory_is_encoded(tiny, checkpoints, tmp_path):
    size, path, model = 27 << 30, tmp_path / "large.safetensors", load_model(checkpoints("wan"))
    entry = {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": EVERY_FORM.metadata, "weight": entry}).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(8 + len(header) + size)
    model.cached_patcher_init = comfy.sd.load_diffusion_model, (str(path), {})
    p, before = dataclasses.replace(tiny("wan"), model=model), resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (2 << 30), before[1]))
    try:
        with pytest.raises((MemoryError, OSError, RuntimeError)):
            safe_open(path, "pt")
        assert p.encode(KEYFRAME).backbone.adapter == EVERY_FORM
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def as_gguf(path):
    """ComfyUI-GGUF names no file, and its state dict holds meta tensors."""
    model = load_model(path)
    model.cached_patcher_init = None
    model.model.register_state_dict_post_hook(
        lambda _, weights, *__: weights.update({name: w.to("meta") for name, w in weights.items() if w.ndim == 2})
    )
    return model


class Sealed:
    def __getattribute__(self, name):
        if name == "__dict__":
            raise RuntimeError("sealed")
        return super().__getattribute__(name)


def test_a_model_that_cannot_be_identified_samples_and_is_taken_for_no_other(tiny, checkpoints):
    p = tiny("ltxv")
    conditions, sealed = p.encode(KEYFRAME), p.model.clone()
    sealed.model_options["sealed"] = Sealed()
    for model, seed in ((as_gguf(checkpoints("ltxv")), 0), (as_gguf(checkpoints("ltxv", 1)), 1), (sealed, 0)):
        assert distance(p.sample(conditions, model=model, resume=True), tiny("ltxv", seed=seed).sample(conditions)) == 0
    one, other = (as_gguf(checkpoints("ltxv")) for _ in range(2))
    assert fingerprint(one) == fingerprint(one.clone()) != fingerprint(other)


@pytest.mark.parametrize("how", ["wrapper", "object patch", "applied object patch"])
def test_a_compiled_model_is_identified_without_reading_its_weights(checkpoints, how, monkeypatch):
    def compiled(seed):
        model, name = load_model(checkpoints("ltxv", seed)), "diffusion_model.transformer_blocks.0"
        if how == "wrapper":
            set_torch_compile_wrapper(model, "eager")
        else:
            model.add_object_patch(name, torch.compile(model.get_model_object(name), backend="eager"))
        if how == "applied object patch":
            model.patch_model(load_weights=False)
        return model

    models, read, content = [compiled(0), compiled(0), compiled(1)], [], digest.tensor_bytes
    monkeypatch.setattr(digest, "tensor_bytes", lambda tensor: read.append(tensor) or content(tensor))
    first, again, other = map(fingerprint, models)
    assert first == again != other and max(tensor.numel() for tensor in read) <= 64
    assert fingerprint(lora_on(models[0])) != first


def adapted(model, strength=1.0, width=24, prefix="diffusion_model", note=EVERY_FORM.metadata):
    """As `videocanvas train` writes one, with the mark that stands in for the note."""
    weights = {
        "blocks.0.self_attn.q.lora_up.weight": torch.ones(width, 1) / 9,
        "blocks.0.self_attn.q.lora_down.weight": torch.ones(1, width) / 9,
        "head.head.lora_up.weight": torch.zeros(64, 1),
        "head.head.lora_down.weight": torch.zeros(1, width),
        "head.head.alpha": torch.tensor(EVERY_FORM.mark),
    }
    named = {f"{prefix}.{name}": weight for name, weight in weights.items()}
    return comfy.sd.load_lora_for_models(model, None, named, strength, 0, note)[0]


@pytest.mark.parametrize("note", [EVERY_FORM.metadata, None])
def test_an_adapter_counts_only_if_it_applied(tiny, note):
    model = lora_on(tiny("wan").model)
    assert find_adapter(lora_on(adapted(model, note=note))) == EVERY_FORM
    for fault in ({"strength": 0.0}, {"width": 48}, {"prefix": "another_model"}):
        assert find_adapter(lora_on(adapted(model, note=note, **fault))) is None, fault
    assert find_adapter(adapted(tiny("ltxv").model, note=note)) is None


def test_the_samplers_model_must_read_what_was_encoded(tiny, sketch):
    stock = tiny("wan")
    taught = dataclasses.replace(stock, model=adapted(stock.model))
    conditions = taught.encode(KEYFRAME)
    assert distance(taught.sample(conditions), taught.sample(conditions, model=lora_on(taught.model))) > 0
    for encoded, options, message in (
        (conditions, {"model": stock.model}, "adapter"),
        (conditions, {"model": taught.model, "low_noise_model": stock.model}, "adapter"),
        (stock.encode(KEYFRAME, "in_context"), {"model": taught.model}, "adapter"),
        (sketch.encode(KEYFRAME), {"model": taught.model}, "encoded for the sketch model"),
        (tiny("ltx2").encode(KEYFRAME), {"model": tiny("ltx2_3").model}, "encoded for LTX-2, and this is LTX-2.3"),
    ):
        with pytest.raises(CanvasError, match=message):
            stock.sample(encoded, **options)
