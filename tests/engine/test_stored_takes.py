"""Takes that 0.4.1 wrote. Each has its layout beside it, and a sample of the frames and sound that it decoded to."""

import json
import shutil

import numpy
import pytest
import torch

from videocanvas.nodes.editor_node import VideoCanvasEditor
from videocanvas.tests.support import STORED
from videocanvas.tests.support.cards import card
from videocanvas.tests.support.takes import loaded, saved
from videocanvas_core.canvas.patch import TensorPatch

pytestmark = pytest.mark.usefixtures("inference")
FOLDER = STORED / "0.4.1"
CARDS = TensorPatch(torch.from_numpy(numpy.stack([card(t) for t in range(9)]))[:, ::2, ::2] / 255)


class Stored:
    def __init__(self, name, pipeline, audio):
        self.p, self.audio, self.layout = pipeline, audio, json.loads((FOLDER / f"{name}.json").read_bytes())
        self.sockets, self.expected = {"patch_1": CARDS} if name == "loop" else {}, numpy.load(FOLDER / f"{name}.npz")
        self.file = f"{name}.take.safetensors"
        self.take = loaded(self.file)

    def updated(self, **asked):
        layout = self.layout | {"take": {"files": [self.file], **asked}}
        canvas = VideoCanvasEditor.execute(json.dumps(layout), **self.sockets).args[0]
        return self.p.sample(self.p.encode(canvas, **self.audio), 9)

    def errors(self, latent, restore="auto"):
        """In levels of 255, for every fifth frame."""
        frames = self.p.decode(latent, restore).get_components().images[::5, ::3, ::3]
        return (frames.mul(255).round() - torch.from_numpy(self.expected[restore])).abs().amax((1, 2, 3))


@pytest.fixture(params=["regions", "loop", "sound"])
def stored(request, sketch, tiny, vaes, input_folder):
    shutil.copytree(FOLDER, input_folder, dirs_exist_ok=True)
    if request.param == "sound":
        return Stored("sound", tiny("ltx2_3"), {"audio_vae": vaes("ltx_audio")})
    return Stored(request.param, sketch, {})


@pytest.mark.parametrize("restore", ["auto", "off"])
def test_it_decodes_as_it_did(stored, restore):
    assert stored.errors(stored.take, restore).max() <= 1
    again = loaded(saved(stored.take))
    assert stored.errors(again, restore).max() <= 1
    for latent in (stored.take, again) if stored.audio else ():
        wave = stored.p.decode(latent, restore, **stored.audio).get_components().audio["waveform"][0, :, ::37]
        expected = torch.from_numpy(stored.expected[f"{restore}_sound"]).float()
        assert (wave - expected).abs().max() < 0.01 * expected.abs().max()


def test_its_own_layout_samples_nothing(stored, runs):
    assert stored.errors(stored.updated()).max() <= 1 and not runs


def test_a_range_of_it_is_redone(stored):
    errors = stored.errors(stored.updated(redo=[{"first": 47, "last": 50}]))
    assert errors[2:5].max() <= 1 < errors[10]
