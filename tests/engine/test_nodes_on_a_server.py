"""Every node through a running ComfyUI, which validates, caches and inspects what a call in process does not.

Its input and output folders hold what real ones come to hold: links that lead nowhere, or in a circle.
"""

import os
import shutil

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from videocanvas.cli.server import LocalServer
from videocanvas.tests.support import ROOT, random_models
from videocanvas.tests.support.api import (
    MODEL,
    TEXT,
    VAE,
    call,
    editor,
    events_of,
    node,
    outputs_of,
    path_of,
    refusal_of,
    rendering,
    sampler,
)
from videocanvas.tests.support.cards import encode
from videocanvas.tests.support.stock import random_lora
from videocanvas_core.media.files import open_patch

CARD, IC_LORA = "clips/card.mp4", "union-ic-lora-ref0.5.safetensors"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    kinds = ("diffusion_models", "vae", "loras", "latent_upscale_models")
    for name in ("custom_nodes", "input/clips", "output", *(f"models/{kind}" for kind in kinds)):
        (folder / name).mkdir(parents=True)
    shutil.copy(ROOT / "tests" / "support" / "other_pack.py", folder / "custom_nodes")
    model = random_models.load_model(random_models.save_model("ltxv", folder / "models/diffusion_models"))
    save_file(random_lora(model, 0), folder / "models/loras" / IC_LORA, {"reference_downscale_factor": "2"})
    random_models.save_ltx_vae(folder / "models/vae")
    random_models.save_upscaler(folder / "models/latent_upscale_models")
    encode(folder / "input" / CARD)
    for name in ("sketch.take.safetensors", "take_source.png"):
        shutil.copy(ROOT / "tests" / "stored" / name, folder / "input")
    for place in ("input/clips", "output"):
        for name in ("gone.take.safetensors", "gone.mp4"):
            (folder / place / name).symlink_to("nowhere")
        (folder / place / "self.take.safetensors").symlink_to("self.take.safetensors")
        (folder / place / "folder.take.safetensors").mkdir()
        (folder / place / "here").symlink_to(".")
        os.mkfifo(folder / place / "pipe.png")
    with LocalServer(folder, cpu=True, arguments=("--models-directory", str(folder / "models"))) as server:
        yield server


def saved(latent="sample", vae=VAE):
    return {
        "decode": node("DecodeVideo", latent=[latent, 0], vae=vae, restore="auto"),
        "save": node("VideoCanvasSave", video=["decode", 0], filename_prefix="every", format="mp4"),
    }


def stock_decoded(latent):
    return {
        "stock": node("VAEDecode", samples=[latent, 0], vae=VAE),
        "frames": node("PreviewImage", images=["stock", 0]),
    }


def on(kind, before, **inputs):
    return node(kind, canvas=[before, 0], **inputs)


def stock_sampled(canvas):
    given = dict(zip(("model", "positive", "negative", "latent_image"), (["apply", n] for n in range(4)), strict=True))
    settings = {"seed": 0, "steps": 1, "cfg": 1, "sampler_name": "euler", "scheduler": "simple", "denoise": 1}
    return rendering(canvas) | {
        "apply": node("VideoCanvasApply", model=MODEL, conditions=["encode", 0], positive=TEXT, negative=TEXT),
        "sample": node("KSampler", **given, **settings),
    }


def on_ltx(canvas, model="unet", sampled=None, **options):
    text = ["text", 0]
    return {
        "unet": node("UNETLoader", unet_name="ltxv_0.safetensors", weight_dtype="default"),
        "vae": node("VAELoader", vae_name="ltx_vae.safetensors"),
        "text": node("RandomPrompt", width=random_models.TEXT_WIDTH),
        "canvas": canvas,
        "encode": on("EncodeConditions", "canvas", model=[model, 0], vae=["vae", 0], method="auto", **options),
        "sample": sampler(0, model=[sampled or model, 0], positive=text, negative=text),
    }


BOX = {"x": 0, "y": 0, "width": 1, "height": 1}
EMPTY = node("VideoCanvasEmpty", width=96, height=64, length=12, fps=24, loop=False)
PATCHES = {
    "empty": EMPTY,
    "clip": node("LoadCanvasPatch", file=CARD),
    "image": node("EmptyImage", width=96, height=64, batch_size=1, color=0x3060C0),
    "still": node("VideoCanvasPatch", source=["image", 0]),
}
CAMERA = {"pan": 0.1, "tilt": 0, "zoom": 1, "roll": 0, "first": 0, "last": -1, "easing": "linear", "hold_stills": True}
WIDER = {"width": 120, "height": 64, "scale": 1, "anchor_x": 0.5, "anchor_y": 0.5}
TRAINING = {"steps": 2, "batch_size": 1, "rank": 2, "learning_rate": 1e-4, "size": 0, "frames": 5, "seed": 0}
REDO = {"conditions": ["encode", 0], "latent": ["sample", 0], "first": 5, "last": 8, "what": "both", "tries": 2}

# Each ends in a master of this size and length.
WORKFLOWS = {
    "features": (
        PATCHES
        | {
            "mask": node("SolidMask", value=0.5, width=96, height=64),
            "place": on("PlaceOnTimeline", "empty", patch=["clip", 0], frame=0, **BOX, fit="cover", strength=1),
            "move": on(
                "VideoCanvasMove", "place", frame=-1, **BOX | {"x": 0.2}, rotation=0, easing="linear", pin="every_frame"
            ),
            "inpaint": on(
                "VideoCanvasInpaint",
                "move",
                mask=["mask", 0],
                mask_marks="generate",
                grow=0,
                feather=0,
                belongs_to="canvas",
            ),
            "camera": on("VideoCanvasCamera", "inpaint", **CAMERA),
            "prompt": on("VideoCanvasPrompt", "camera", first=0, last=-1, cut=False, text="left"),
            "preview": on("VideoCanvasPreview", "prompt"),
            "shown": node("PreviewImage", images=["preview", 0]),
        }
        | rendering(on("VideoCanvasOutpaint", "prompt", **WIDER))
        | saved(),
        (120, 64, 12),
    ),
    "a transition": (
        PATCHES
        | rendering(on("VideoCanvasTransition", "empty", first=["clip", 0], second=["still", 0], gap=6, context=0))
        | saved(),
        (96, 64, 31),
    ),
    "a stock sampler": (stock_sampled(editor(50, 48, 6, {"file": CARD, "width": 0.5})) | saved(), (50, 48, 6)),
    "a redo": (
        rendering(EMPTY)
        | {
            "redo": node("VideoCanvasRedo", **REDO),
            "again": sampler(1, conditions=["redo", 0]),
            "pick": node("VideoCanvasPickTake", latent=["again", 0], vae=VAE, keep=2),
            "keep": node("VideoCanvasSaveTake", latent=["pick", 0], filename_prefix="every"),
        }
        | saved("pick"),
        (96, 64, 12),
    ),
    "a stored take": (
        rendering(EMPTY) | {"take": node("VideoCanvasLoadTake", file="sketch.take.safetensors")} | saved("take"),
        (*Image.open(ROOT / "tests" / "stored" / "take_last_frame.png").size, 40),
    ),
    "two stages": (
        on_ltx(editor(128, 128, 9), scale=0.5)
        | {
            "upscaler": node("LatentUpscaleModelLoader", model_name="upscaler.safetensors"),
            "up": node("VideoCanvasUpscale", latent=["sample", 0], upscale_model=["upscaler", 0], vae=["vae", 0]),
        }
        | saved("up", ["vae", 0]),
        (128, 128, 9),
    ),
    "training": (
        rendering(EMPTY)
        | {
            "train": node("VideoCanvasTrainLoRA", model=MODEL, vae=VAE, folder="clips", **TRAINING),
            "encode": on("EncodeConditions", "canvas", model=["train", 1], vae=VAE, method="auto"),
            "sample": sampler(0, model=["train", 1]),
        }
        | saved(),
        (96, 64, 12),
    ),
}


def needed(workflow, name="save"):
    """The nodes that a master depends on."""
    links = (value[0] for value in workflow[name]["inputs"].values() if isinstance(value, list))
    return {name}.union(*(needed(workflow, each) for each in links))


def run_nodes(workflow):
    return needed(workflow).union(*(needed(workflow, name) for name in ("keep", "shown") if name in workflow))


def test_no_node_of_the_pack_is_left_out_here(own):
    pack = {kind for kind, info in call(own, "/object_info").items() if info["python_module"].endswith(".videocanvas")}
    run = {workflow[name]["class_type"] for workflow, _ in WORKFLOWS.values() for name in run_nodes(workflow)}
    assert "DecodeVideo" in pack and not pack - run, "add a workflow with each of these"


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_workflow_runs_and_then_comes_from_the_cache(own, name):
    workflow, expected = WORKFLOWS[name]
    (shown,) = (
        data["output"] for kind, data in events_of(own, workflow) if (kind, data.get("node")) == ("executed", "save")
    )
    video = open_patch(path_of(own, shown["masters"][0]))
    assert (*video.size, video.count) == expected and next(video.read([video.count - 1]))[:3].std() > 0.01
    assert run_nodes(workflow) <= set(dict(events_of(own, workflow))["execution_cached"]["nodes"])


def test_only_files_that_can_be_opened_are_listed(own):
    def listed(kind):
        options = call(own, f"/object_info/{kind}")[kind]["input"]["required"]["file"][1]["options"]
        return [name for name in options if not name.startswith(("every", "videocanvas"))]

    assert listed("VideoCanvasLoadTake") == ["sketch.take.safetensors"]
    assert listed("LoadCanvasPatch") == [CARD, "take_source.png"]


def test_an_ic_lora_shrinks_its_control_whichever_node_loads_it(own):
    def workflow(loader, name, **options):
        lora = node(loader, model=["unet", 0], lora_name=IC_LORA, strength_model=1)
        keep = node("VideoCanvasSaveTake", latent=["sample", 0], filename_prefix=f"every_{name}")
        return on_ltx(editor(128, 128, 9, {"file": CARD, "role": "control"}), "lora", **options) | {
            "lora": lora,
            "keep": keep,
        }

    stock, bare = (outputs_of(own, workflow(loader, loader)) for loader in ("LoraLoaderModelOnly", "BareLoraLoader"))
    assert torch.equal(*(load_file(path_of(own, each["keep"]["takes"][0]))["picture.0"] for each in (stock, bare)))
    assert "8 tokens added" in (report := bare["encode"]["text"][0]) and "guides at 1/2 of the size" in report
    assert "IC-LoRA that the sampler's lacks" in refusal_of(own, workflow("BareLoraLoader", "", sampled="unet"))


ADVICE = "Use Decode Video: VAE Decode gives {}, where the canvas has {}."


@pytest.mark.parametrize(("adviser", "make"), [("sample", rendering), ("apply", stock_sampled)])
def test_a_stock_decoder_that_would_not_give_the_canvas_is_remarked_on(own, adviser, make):
    def run(*size):
        outputs = outputs_of(own, make(editor(*size)) | stock_decoded("sample"))
        frames = outputs["frames"]["images"]
        width, height = Image.open(path_of(own, frames[0])).size
        return f"{len(frames)} frames at {width}x{height}", "".join(outputs.get(adviser, {}).get("text", ()))

    found, text = run(70, 50, 6)
    assert text.startswith(ADVICE.format(found, "6 frames at 70x50"))
    assert "Decode Video" not in run(64, 48, 9)[1]
    assert "Decode Video" not in str(outputs_of(own, make(editor(70, 50, 7)) | saved()).get(adviser))


def test_a_loaded_take_is_remarked_on_only_before_a_stock_decoder(own):
    keep = node("VideoCanvasSaveTake", latent=["sample", 0], filename_prefix="every_whole")
    (file,) = outputs_of(own, (workflow := rendering(EMPTY)) | {"keep": keep})["keep"]["takes"]
    workflow["take"] = node("VideoCanvasLoadTake", file=file["filename"])
    assert "take" not in outputs_of(own, workflow | saved("take"))
    assert "Use Decode Video" in outputs_of(own, workflow | stock_decoded("take"))["take"]["text"][0]
