"""The plan that the editor shows before a run is the one that the run follows, and the layout's take reaches it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import folder_paths
import pytest
import torch
from PIL import Image

from videocanvas.nodes.backbones.ltx.nodes import VideoCanvasUpscale
from videocanvas.nodes.editor_node import VideoCanvasEditor
from videocanvas.nodes.engine.denoise import Schedule
from videocanvas.nodes.engine.encode import Conditions
from videocanvas.nodes.engine.forecast import Forecast
from videocanvas.nodes.extension import node_classes
from videocanvas.nodes.host.latents import streams_of, take_of
from videocanvas.nodes.take_nodes import VideoCanvasSaveTake
from videocanvas.tests.support.api import call, editor, until
from videocanvas.tests.support.cards import card, ffmpeg

pytestmark = pytest.mark.usefixtures("inference")
HOLE = {"shapes": [{"points": [0.3, 0.3], "radius": 0.03, "first": 200, "last": 220}]}


@pytest.fixture
def layout(input_folder):
    Image.fromarray(card()).save(input_folder / "forecast.png")
    placement = {"file": "forecast.png", "duration": 400, "sound": "mute", "paint": HOLE}
    return {"version": 2, "width": 1920, "height": 1080, "length": 400, "placements": [placement]}


def forecast(layout, model, editor_inputs=None):
    graph = {
        "e": {"class_type": "VideoCanvasEditor", "inputs": {"layout": json.dumps(layout), **(editor_inputs or {})}},
        "m": {"class_type": "UNETLoader", "inputs": {"unet_name": model}},
        "c": {"class_type": "EncodeConditions", "inputs": {"canvas": ["e", 0], "model": ["m", 0], "method": "auto"}},
        "other": {"class_type": "SomePack", "inputs": {}},
    }
    return Forecast(node_classes(), graph, "e", {}).answer("c")


@pytest.mark.parametrize("family", ["vace", "wan_5b", "ltxv", "ltx2_3", "ltx2_5", "h3"])
def test_a_files_header_gives_the_plan_that_the_sampler_follows(tiny, checkpoints, layout, family, monkeypatch):
    folder = Path(folder_paths.get_folder_paths("diffusion_models")[0])
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(checkpoints(family, 0), folder / f"forecast_{family}.safetensors")
    found = forecast(layout, f"forecast_{family}.safetensors")
    p, canvas = tiny(family), VideoCanvasEditor.execute(json.dumps(layout)).args[0]
    sampled = []

    def run(self, backbone, encoded, prompts, start, *_):
        sampled.append(start[0].latents.shape[:2:-1])
        return [stream.latents + 1 for stream in start]

    monkeypatch.setattr(Schedule, "run", run)
    monkeypatch.setattr(Conditions, "encode", lambda *_: None)  # a region of real size is slow even on a tiny VAE
    (shot,) = take_of(p.sample(p.encode(canvas))).shots
    ((region,), windows) = found["plan"]["regions"], found["plan"]["windows"]
    assert (region["size"], *region["corners"]) == (shot.region.size, *shot.region.corners)
    assert sampled == [tuple(side // shot.grid.latent_pixels for side in region["size"])] * len(windows)
    assert [t for span in windows for t in range(*span)] == list(shot.shown) and {*range(200, 221)} < {*shot.shown}
    assert len(found["plan"]["regions"]) == 1 and found["plan"]["cost"] < 0.5


def test_what_it_cannot_know_it_does_not_state(layout):
    assert forecast(layout, "absent.gguf") == {"inputs": {}, "model": None}
    assert forecast(layout | {"length": 0}, "absent.gguf")["refusal"].startswith("The layout has a mistake at length")
    assert "refusal" not in forecast(layout | {"length": 9}, "absent.gguf", {"canvas": ["other", 0]})


def test_each_of_two_stages_redoes_its_own_take(tiny, upscaler):
    p, files = tiny("ltx2_3"), []

    def stages(**take):
        layout = {"version": 2, "width": 128, "height": 128, "length": 81, "take": take}
        canvas = VideoCanvasEditor.execute(json.dumps(layout)).args[0]
        draft = p.sample(p.encode(canvas, scale=0.5, window=41, context=9))
        larger = VideoCanvasUpscale.execute(draft, upscaler, p.vae).args[0]
        return draft, p.sample(p.encode(canvas, window=41, context=9), latent=larger, denoise=0.5)

    for latent in reversed(first := stages()):
        files += [f"{file['filename']} [output]" for file in VideoCanvasSaveTake.execute(latent, "stage").ui["takes"]]
    again, other = (stages(files=files, redo=[{"first": 34, "last": 39}], attempt=n) for n in (1, 2))
    for latents in zip(first, again, other, strict=True):
        a, b, c = (streams_of(latent["samples"])[0] for latent in latents)
        assert (a != b).flatten(3).any(3).any(1)[0].nonzero().flatten().tolist() == [5] and not torch.equal(b, c)


def test_a_newer_question_from_an_editor_cancels_its_older_one(server):
    """The older has 24,000 frames to read, so it is still under way when the newer comes."""

    def ask(file, asker):
        graph = {"e": editor(320, 180, 24_000, {"file": file})}
        return call(server, "/videocanvas/cuts", {"graph": graph, "editor": "e", "lastRun": {}, "asker": asker})

    ffmpeg("-f lavfi -i color=s=320x180:r=24:d=1000 -preset ultrafast long.mp4", server.folder / "input")
    with ThreadPoolExecutor() as pool:
        older, others = (pool.submit(ask, "long.mp4", asker) for asker in ("one", "another"))
        until(lambda: ask("videocanvas/clip.mp4", "one") is not None and older.done())
        assert (older.result(), others.result()) == ({"outdated": True}, {"cuts": []})
