"""Half precision, offloading and compiling, on each family. Offloading and fp8 need VIDEOCANVAS_GPU."""

import dataclasses

import pytest
import torch
from comfy import model_management
from comfy_api.torch_helpers import set_torch_compile_wrapper

from videocanvas.nodes.host.latents import streams_of
from videocanvas.tests.support.random_models import load_model, save_model, save_quantised
from videocanvas.tests.support.stock import distance, lora_on, patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference")
FAMILIES = ["wan", "vace", "wan22_i2v", "wan_5b", "ltxv", "ltx2_3", "h3"]
FP8_WIDTHS = {  # its kernels take multiples of 16
    "wan": {"dim": 48, "ffn_dim": 96},
    "ltxv": {"attention_head_dim": 24, "cross_attention_dim": 48},
}
EMPTY = Canvas(96, 64, 17)
LEFT = Box(0, 0, 2 / 3, 1)
needs_a_gpu = pytest.mark.skipif(model_management.get_torch_device().type == "cpu", reason="needs a GPU")


def encoded(p, family):
    """A clip on the grid, and a weak keyframe off it where the family allows one."""
    canvas = EMPTY.place(patch(9), box=LEFT)
    canvas = canvas if family == "wan_5b" else canvas.place(patch(seed=1), 14, LEFT, strength=0.7)
    return p.encode(canvas, {"wan": "in_place", "vace": "channels"}.get(family, "auto"))


def assert_near(exact, coarse, family):
    conditions = encoded(exact, family)
    # The last latent is never in place, so it shows what the model made of the conditions.
    truth, rounded, unguided = (
        streams_of(p.sample(given, cfg=2.0)["samples"])[0][:, :, -1]
        for p, given in ((exact, conditions), (coarse, conditions), (exact, exact.encode(EMPTY)))
    )
    assert 0 < (rounded - truth).abs().mean() < 0.5 * (unguided - truth).abs().mean()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("family", FAMILIES)
def test_half_precision_stays_near_float32(tiny, family, dtype):
    assert tiny(family, dtype).model.model_dtype() == dtype
    assert_near(tiny(family), tiny(family, dtype), family)


@needs_a_gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_offloaded_weights_give_the_same_video(tiny, checkpoints, family, monkeypatch):
    p = tiny(family)
    conditions = encoded(p, family)
    resident = p.sample(conditions, model=lora_on(p.model), cfg=2.0)
    monkeypatch.setattr(model_management, "vram_state", model_management.VRAMState.NO_VRAM)
    offloaded = dataclasses.replace(p, model=lora_on(load_model(checkpoints(family))))
    assert distance(resident, offloaded.sample(conditions, cfg=2.0)) < 1e-3
    assert offloaded.model.model.model_lowvram


@pytest.mark.skipif(not model_management.supports_fp8_compute(), reason="needs a GPU that multiplies in fp8")
@pytest.mark.parametrize("family", FP8_WIDTHS)
def test_multiplying_in_fp8_stays_near_bf16(tiny, tmp_path, family):
    path = save_model(family, tmp_path, **FP8_WIDTHS[family])
    exact, quantised = (
        dataclasses.replace(tiny(family), model=load_model(file, torch.bfloat16))
        for file in (path, save_quantised(path))
    )
    assert_near(exact, quantised, family)


@pytest.mark.parametrize("family", ["wan", "ltxv"])
def test_under_torch_compile(tiny, checkpoints, family):
    p, graphs = tiny(family), []
    conditions, compiled = encoded(p, family), load_model(checkpoints(family))
    set_torch_compile_wrapper(compiled, lambda graph, _: graphs.append(graph) or graph.forward)
    assert distance(p.sample(conditions), p.sample(conditions, model=compiled)) < 1e-4
    assert graphs
