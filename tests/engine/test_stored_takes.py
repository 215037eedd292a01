"""Takes that 0.4.1 wrote. Each has its layout beside it, and a sample of the frames and sound that it decoded to."""

import json
import shutil

import numpy
import pytest
import torch

from videocanvas.nodes.editor_node import VideoCanvasEditor
from videocanvas.nodes.take_nodes import VideoCanvasLoadTake
from videocanvas.tests.support import STORED
from videocanvas.tests.support.cards import card
from videocanvas_core.canvas.patch import TensorPatch

pytestmark = pytest.mark.usefixtures("inference")
FOLDER = STORED / "0.4.1"
CARDS = TensorPatch(torch.from_numpy(numpy.stack([card(t) for t in range(9)]))[:, ::2, ::2] / 255)


class Stored:
    def __init__(self, name, pipeline, audio):
        self.p, self.audio, self.layout = pipeline, audio, json.loads((FOLDER / f"{name}.json").read_bytes())
        self.sockets, self.expected = {"patch_1": CARDS} if name == "loop" else {}, numpy.load(FOLDER / f"{name}.npz")
        self.take = VideoCanvasLoadTake.execute(f"{name}.take.safetensors").args[0]

    def updated(self, layout, **options):
        canvas = VideoCanvasEditor.execute(json.dumps(layout), **self.sockets).args[0]
        return self.p.sample(self.p.encode(canvas, **self.audio), 9, take=self.take, **options)

    def errors(self, latent, restore):
        """In levels of 255 for every fifth frame, and as a share of the sound's level."""
        parts = self.p.decode(latent, restore, **self.audio).get_components()
        found = parts.images[::5, ::3, ::3].mul(255).round() - torch.from_numpy(self.expected[restore])
        if not parts.audio:
            return found.abs().amax((1, 2, 3)), 0
        wave = torch.from_numpy(self.expected[f"{restore}_sound"]).float()
        return found.abs().amax((1, 2, 3)), (parts.audio["waveform"][0, :, ::37] - wave).abs().max() / wave.abs().max()


@pytest.fixture(params=["regions", "loop", "sound"])
def stored(request, sketch, tiny, vaes, input_folder):
    shutil.copytree(FOLDER, input_folder, dirs_exist_ok=True)
    if request.param == "sound":
        return Stored("sound", tiny("ltx2_3"), {"audio_vae": vaes("ltx_audio")})
    return Stored(request.param, sketch, {})


@pytest.mark.parametrize("restore", ["auto", "off"])
def test_it_decodes_as_it_did(stored, restore):
    picture, sound = stored.errors(stored.take, restore)
    assert picture.max() <= 1 and sound < 0.01


def test_its_own_layout_samples_nothing(stored, runs):
    picture, _ = stored.errors(stored.updated(stored.layout), "auto")
    assert picture.max() <= 1 and not runs


def test_a_range_of_it_is_redone(stored):
    asked = {"files": [], "redo": [{"first": 47, "last": 50}]}
    (name,) = (path.stem for path in FOLDER.glob("*.json") if json.loads(path.read_bytes()) == stored.layout)
    layout = stored.layout | {"take": asked | {"files": [f"{name}.take.safetensors"]}}
    canvas = VideoCanvasEditor.execute(json.dumps(layout), **stored.sockets).args[0]
    picture, _ = stored.errors(stored.p.sample(stored.p.encode(canvas, **stored.audio), 9), "auto")
    assert picture[2:5].max() <= 1 < picture[10]
