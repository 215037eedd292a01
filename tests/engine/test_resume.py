"""A resumed render equals a fresh one, whatever has changed in between."""

import os
import shutil

import pytest
import torch
from comfy_extras import nodes_model_advanced
from PIL import Image
from safetensors.torch import load_file, save_file

from videocanvas.nodes.engine.denoise import Schedule
from videocanvas.nodes.sampling_nodes import VideoCanvasSampler
from videocanvas.tests.support import graphs
from videocanvas.tests.support.cards import encode
from videocanvas.tests.support.random_models import load_model
from videocanvas.tests.support.stock import distance, patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.take.saved_windows import WindowStore

pytestmark = pytest.mark.usefixtures("inference")
KEYFRAME = Canvas(64, 64, 9).place(patch(), 3)
GAIN = 1.0


@pytest.fixture(autouse=True)
def sampled(monkeypatch, tmp_path):
    """An entry for each window that is really sampled, with a store of this test's own."""
    windows, run = [], Schedule.run
    monkeypatch.setattr(Schedule, "run", lambda *arguments: windows.append(1) or run(*arguments))
    monkeypatch.setattr(
        "videocanvas.nodes.sampling_nodes.window_store", lambda: WindowStore(tmp_path / "windows", 1 << 30)
    )
    return windows


class Settings:
    gain = 1.0


def after_cfg(model, function):
    (patched := model.clone()).set_model_sampler_post_cfg_function(function)
    return patched


def by_global(model, gain, monkeypatch):
    monkeypatch.setitem(globals(), "GAIN", gain)
    return after_cfg(model, lambda args: args["denoised"] * GAIN)


def by_class_attribute(model, gain, monkeypatch):
    monkeypatch.setattr(Settings, "gain", gain)
    return after_cfg(model, lambda args: args["denoised"] * Settings.gain)


def by_local_class(model, gain, _):
    class Patch:
        def __call__(self, args):
            return args["denoised"] * gain

    return after_cfg(model, Patch())


def by_prediction(model, gain, _):
    return nodes_model_advanced.ModelSamplingDiscrete().patch(model, "eps" if gain == 1 else "v_prediction", False)[0]


@pytest.mark.parametrize("patched", [by_global, by_class_attribute, by_local_class, by_prediction])
def test_a_patchs_setting_counts_wherever_it_is_kept(tiny, sampled, monkeypatch, patched):
    p, results = tiny("wan"), []
    conditions = p.encode(KEYFRAME, "pruned")
    for gain, expected in ((1.0, 1), (1.0, 0), (0.5, 1)):
        sampled.clear()
        results.append(p.sample(conditions, model=patched(p.model, gain, monkeypatch), resume=True))
        assert len(sampled) == expected
    assert distance(results[0], results[1]) == 0 < distance(results[0], results[2])


def test_when_in_doubt_it_samples_again_and_says_why(tiny, sampled):
    p, opaque = tiny("ltxv"), iter([])
    model = after_cfg(p.model, lambda args: args["denoised"] * next(opaque, 1))
    for _ in range(2):
        output = VideoCanvasSampler.execute(
            p.encode(KEYFRAME),
            p.conditioning,
            p.conditioning,
            0,
            model=model,
            steps=1,
            cfg=1,
            sampler_name="euler",
            scheduler="simple",
        )
    (report,) = output.ui["text"]
    assert len(sampled) == 2 and "cannot be resumed" in report and "list_iterator" in report


def test_in_a_workflow_a_stock_patch_with_running_state_resumes(host_nodes, sampled):
    def run(prefix, momentum, executor, unused=0.5):
        model, vae, text = ([f"{prefix}1", slot] for slot in range(3))
        settings = {
            "switch_at": unused,
            "seed": 0,
            "steps": 2,
            "cfg": 2.0,
            "sampler_name": "euler",
            "scheduler": "simple",
        }
        nodes = {
            "VideoCanvasSketchModel": {},
            "VideoCanvasEmpty": {"width": 48, "height": 48, "length": 41, "fps": 24.0, "loop": False},
            "EncodeConditions": {"canvas": [f"{prefix}2", 0], "model": model, "vae": vae, "method": "auto"},
            "APG": {"model": model, "eta": 1.0, "norm_threshold": 5.0, "momentum": momentum},
            "VideoCanvasSampler": {
                "model": [f"{prefix}4", 0],
                "conditions": [f"{prefix}3", 0],
                "positive": text,
                "negative": text,
            }
            | settings,
        }
        workflow = {
            f"{prefix}{n}": {"class_type": kind, "inputs": inputs} for n, (kind, inputs) in enumerate(nodes.items(), 1)
        }
        sampled.clear()
        graphs.run(workflow, [[f"{prefix}5", 0]], host_nodes, {}, executor)
        return len(sampled)

    running = graphs.new_executor()
    # The second time only the sampler runs, on the model that the host has kept, whose patch has been used.
    assert [run("a", 0.5, running), run("a", 0.5, running, 0.6), run("b", 0.5, None), run("a", 0.4, None)] == [
        2,
        0,
        0,
        2,
    ]


def test_a_model_file_that_is_replaced_while_it_is_loaded(tiny, checkpoints, tmp_path):
    p, conditions = tiny("ltxv"), tiny("ltxv").encode(KEYFRAME)
    loaded = load_model(path := shutil.copy(checkpoints("ltxv"), tmp_path / "model.safetensors"))
    os.replace(shutil.copy(checkpoints("ltxv", 1), tmp_path / "download"), path)
    assert distance(p.sample(conditions, model=loaded, resume=True), p.sample(conditions)) == 0
    assert (
        distance(p.sample(conditions, model=load_model(path), resume=True), tiny("ltxv", seed=1).sample(conditions))
        == 0
    )


def test_a_model_file_that_changes_during_a_render_saves_nothing(tiny, checkpoints, tmp_path):
    p, model = tiny("ltxv"), load_model(path := shutil.copy(checkpoints("ltxv"), tmp_path / "model.safetensors"))
    with model.model.diffusion_model.register_forward_hook(lambda *_: os.utime(path, (1, 1))):
        p.sample(p.encode(KEYFRAME), model=model, resume=True)
    assert not list(tmp_path.glob("windows/*"))


@pytest.mark.parametrize("name", ["a.mp4", "a.png", "a_#.png"])
def test_a_file_that_is_replaced_is_never_read_as_the_old_one(tmp_path, name):
    def write(colour):
        encode(tmp_path / "a.mp4", f"-y -vf drawbox=color={colour}:t=fill -pix_fmt yuv420p", frames=3)
        for picture in ("a.png", "a_0.png", "a_1.png"):
            Image.new("RGB", (8, 8), colour).save(tmp_path / picture)

    write("red")
    opened = open_patch(tmp_path / name)
    write("red")
    assert next(opened.read([0]))[0].mean() > 0.9
    write("blue")
    with pytest.raises(CanvasError, match="was replaced"):
        next(opened.read([0]))


@pytest.mark.parametrize("damage", [lambda x: x * torch.nan, lambda x: x[:, :, 1:].contiguous()])
def test_a_damaged_window_is_sampled_again(tiny, tmp_path, damage):
    p = tiny("ltxv")
    first = p.sample(p.encode(KEYFRAME), resume=True)
    (path,) = tmp_path.glob("windows/*")
    save_file(
        {name: damage(stream.clone()) for name, stream in load_file(path).items()}, path, {"videocanvas_window": "1"}
    )
    assert distance(first, p.sample(p.encode(KEYFRAME), resume=True)) == 0


STOCK_PATCHES = {
    "ModelSamplingSD3": {"shift": 5.0},
    "CFGZeroStar": {},
    "CFGNorm": {"strength": 0.9},
    "TCFG": {},
    "RescaleCFG": {"multiplier": 0.7},
    "TemporalScoreRescaling": {"tsr_k": 0.9, "tsr_sigma": 1.0},
    "EasyCache": {"reuse_threshold": 0.2, "start_percent": 0.1, "end_percent": 0.9, "verbose": False},
    "LazyCache": {"reuse_threshold": 0.2, "start_percent": 0.1, "end_percent": 0.9, "verbose": False},
    "ModelComputeDtype": {"dtype": "fp32"},
}


@pytest.mark.parametrize("name", STOCK_PATCHES)
def test_stock_patches_resume(tiny, host_nodes, sampled, name):
    p, node = tiny("wan"), host_nodes[name]
    model = getattr(node(), node.FUNCTION)(model=p.model, **STOCK_PATCHES[name])[0]
    for _ in range(2):
        p.sample(p.encode(KEYFRAME, "pruned"), model=model, cfg=2.0, resume=True)
    assert len(sampled) == 1
