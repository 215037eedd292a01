"""From ComfyUI 0.35, a forward pass on CUDA runs in an allocation graph with a scope for each block.

A tensor must be freed in the scope that made it, and a block may load no weights but its own. No host that starts here
has the graph, so these tests trace the lifetimes that it would see.
"""

import contextlib
import gc

import comfy.memory_management
import comfy.model_management
import comfy.model_prefetch
import comfy.patcher_extension
import comfy_aimdo.model_vbar
import pytest
import torch
from comfy.patcher_extension import WrappersMP
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from videocanvas.nodes.backbones.wrappers import with_block_patches
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.tests.support.stock import ksampler, patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference")
LEFT = Box(0, 0, 2 / 3, 1)


def storages(values):
    return {StorageWeakRef(v.untyped_storage()) for v in tree_leaves(values) if isinstance(v, torch.Tensor)}


def alive(references):
    return {reference for reference in references if not reference.expired()}


class Lifetimes(TorchDispatchMode):
    """`outermost` and `innermost` are DIFFUSION_MODEL wrappers for either side of the one under test."""

    def __init__(self, network):
        super().__init__()
        self.faults, self.blocks, self.paused, self.block = set(), 0, False, None
        self.made = {"pass": set(), "block": set()}
        self.count = len(getattr(network, "blocks", None) or network.transformer_blocks)
        self.hooks = [
            layer.register_forward_pre_hook(lambda *_, name=name: self.ran(name))
            for name, layer in network.named_modules()
        ]

    def ran(self, name):
        if self.block is not None and f"blocks.{self.block}." not in f"{name}.":
            self.faults.add("other weights run inside a block")

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if not self.paused:
            self.made["pass" if self.block is None else "block"] |= storages(result) - storages((args, kwargs))
        return result

    @contextlib.contextmanager
    def pause(self):
        self.paused = True
        yield
        self.paused = False

    def outermost(self, executor, *args, **kwargs):
        self.made["pass"].clear()
        with self:
            result = executor(*args, **kwargs)
        if alive(self.made["pass"]) - storages(result):
            self.faults.add("a tensor outlives the pass")
        return result

    def innermost(self, executor, *args, **kwargs):
        def scope(block, given):
            self.block, self.blocks, before = self.blocks % self.count, self.blocks + 1, alive(self.made["pass"])
            self.made["block"].clear()
            result = block(given)
            self.block = None
            if alive(self.made["block"]) - storages(result):
                self.faults.add("a tensor outlives its block")
            if alive(before) != before:
                self.faults.add("a block frees a tensor from outside")
            return result

        args = [with_block_patches(a, self.count, scope) if isinstance(a, dict) else a for a in args]
        return executor(*args, **kwargs)


@pytest.fixture
def traced(monkeypatch):
    """Samples, with the tracer's wrappers around whatever the model carries, and gives the faults."""

    def run(network, sample):
        tracer, wrappers = Lifetimes(network), comfy.patcher_extension.get_all_wrappers

        def around(kind, *args, **kwargs):
            found = wrappers(kind, *args, **kwargs)
            return [tracer.outermost, *found, tracer.innermost] if kind == WrappersMP.DIFFUSION_MODEL else found

        monkeypatch.setattr(comfy.model_prefetch, "pause_malloc_graph", tracer.pause, raising=False)
        monkeypatch.setattr(comfy.patcher_extension, "get_all_wrappers", around)
        gc.disable()  # a tensor that only the collector frees is freed in no particular scope
        try:
            sample()
        finally:
            gc.enable()
            monkeypatch.undo()
            for hook in tracer.hooks:
                hook.remove()
        assert tracer.blocks
        return tracer.faults

    return run


@pytest.mark.parametrize(
    "family", ["wan", "vace", "wan22_i2v", "wan_5b", "ltxv", "ltx2_3", "ltx2_5", "h3", "h3_curves"]
)
def test_every_tensor_is_freed_in_the_scope_that_made_it(tiny, traced, family):
    p, canvas = tiny(family), Canvas(96, 64, 56).place(patch(9), box=LEFT)
    if family != "wan_5b":
        canvas = canvas.place(patch(seed=1), 14, LEFT, strength=0.7).place(patch(seed=2), 19)
    conditions = p.encode(canvas, {"wan": "in_place", "vace": "channels"}.get(family, "auto"), window=39, context=9)
    assert len(conditions.plan.shots[0].windows) == 2
    assert traced(p.model.model.diffusion_model, lambda: p.sample(conditions)) == set()


def test_the_tracer_sees_each_fault(tiny, traced):
    p, kept = tiny("h3"), []
    network, careless = p.model.model.diffusion_model, p.model.clone()

    def wrapper(executor, x, timestep, context, options, **kwargs):
        kept.append(timestep + 1)
        doomed = [timestep + 2]

        def run(block, args):
            kept.append(network.time_embedder(timestep))
            doomed.clear()
            return block(args)

        return executor(x, timestep, context, with_block_patches(options, 2, run), **kwargs)

    careless.add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, "careless", wrapper)
    assert len(traced(network, lambda: p.sample(p.encode(Canvas(32, 32, 5)), model=careless))) == 4


def test_h3_leaves_content_in_place_to_a_host_that_has_masks(tiny):
    p, seen = tiny("h3"), []

    def spy(executor, x, timestep, context, options, **kwargs):
        seen.append(("denoise_mask" in kwargs, "patches_replace" in options))
        return executor(x, timestep, context, options, **kwargs)

    conditions = p.encode(Canvas(32, 32, 22).place(patch(5)))
    model, positive, _, latent = VideoCanvasApply.execute(p.model, conditions, p.conditioning, p.conditioning).args
    model.add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, "spy", spy)
    ksampler(model, positive, positive, latent)
    assert seen and all(native != patched for native, patched in seen)


def test_the_hosts_buffers_are_released_between_windows(sketch, monkeypatch):
    conditions, events = sketch.encode(Canvas(64, 64, 57).place(patch())), []
    sketch.sample(conditions, steps=1)  # loads the models while dynamic VRAM is still off
    monkeypatch.setattr(comfy.memory_management, "aimdo_enabled", True)
    monkeypatch.setattr(comfy_aimdo.model_vbar, "vbars_analyze", lambda *_: 0)
    for owner, name in (
        (comfy.model_prefetch, "cleanup_prefetch_queues"),
        (comfy.model_management, "reset_cast_buffers"),
        (comfy_aimdo.model_vbar, "vbars_reset_watermark_limits"),
    ):
        monkeypatch.setattr(owner, name, lambda name=name: events.append(name[0]))
    with sketch.model.model.diffusion_model.register_forward_hook(lambda *_: events.append(" pass ")):
        sketch.sample(conditions, steps=1)
    # Once after the VAE's work for a window, and once after its sampling.
    assert "".join(events) == "crv pass crv" * 2
