"""Focus, where it depends on how a running ComfyUI caches and interrupts."""

import json

import pytest
from PIL import Image

from videocanvas.tests.support.api import MODEL, VAE, node, post, sampler
from videocanvas.tests.support.cards import encode


def stock_decode(source):
    return {
        "stock": node("VAEDecode", samples=[source, 0], vae=VAE),
        "frames": node("PreviewImage", images=["stock", 0]),
    }


@pytest.fixture
def extension(server):
    """Five frames after a clip of 56."""
    if not (clip := server.folder / "input" / "focus.mp4").exists():
        encode(clip, frames=56)
    layout = {"version": 2, "width": 72, "height": 48, "length": 61, "placements": [{"file": clip.name}]}
    return {
        "editor": node("VideoCanvasEditor", layout=json.dumps(layout)),
        "model": node("VideoCanvasSketchModel", prompt="any"),
        "encode": node("EncodeConditions", canvas=["editor", 0], model=MODEL, vae=VAE, method="auto"),
    }


@pytest.mark.parametrize("stages", [1, 2])
def test_a_stock_decoder_that_is_connected_after_a_focused_run_gets_the_whole_video(server, extension, stages):
    samplers = {"1": sampler(stages), "2": sampler(stages, latent=["1", 0], denoise=0.5)}
    last = str(stages)
    workflow = extension | dict(list(samplers.items())[:stages])
    workflow["keep"] = node("VideoCanvasSaveTake", latent=[last, 0], filename_prefix="focus/take")
    assert "Sampled: frames 0 to 60" not in post(server, workflow)["outputs"][last]["text"][0]
    outputs = post(server, workflow | stock_decode(last))["outputs"]
    assert len(frames := outputs["frames"]["images"]) == 61 and "Focus is off" in outputs["1"]["text"][0]
    assert Image.open(server.folder / "temp" / frames[0]["filename"]).size == (80, 48)


def test_a_stock_decoder_is_refused_a_focused_take(server, extension):
    keep = node("VideoCanvasSaveTake", latent=["1", 0], filename_prefix="focus/take")
    (file,) = post(server, extension | {"1": sampler(3), "keep": keep})["outputs"]["keep"]["takes"]
    extension["take"] = node("VideoCanvasLoadTake", file=f"focus/{file['filename']}")
    again = {"keep": node("VideoCanvasSaveTake", latent=["take", 0], filename_prefix="focus/again")}
    assert post(server, extension | again)["status"]["completed"]
    redo = node("VideoCanvasRedo", conditions=["encode", 0], latent=["take", 0], first=57, last=60, what="both")
    redone = {"redo": redo, "1": sampler(4)}
    redone["1"]["inputs"]["conditions"] = ["redo", 0]
    split = {"split": node("LTXVSeparateAVLatent", av_latent=["take", 0]), **stock_decode("split")}
    for more, reader in (
        (stock_decode("take"), "VAEDecode"),
        (redone | stock_decode("1"), "VAEDecode"),
        (split, "LTXVSeparateAVLatent"),
    ):
        message = post(server, extension | more)["status"]["messages"][-1][1].get("exception_message", "")
        assert reader in message and "Decode Video" in message
