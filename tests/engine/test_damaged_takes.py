"""Whatever value of a take's header is damaged, the take either plays or is refused in the artist's words."""

import copy
import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from videocanvas.nodes.host.inputs import load_patch
from videocanvas.nodes.take_nodes import VideoCanvasLoadTake, VideoCanvasSaveTake
from videocanvas.tests.support.cards import encode
from videocanvas.tests.support.stock import chirp
from videocanvas_core.canvas import features
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.canvas.patch import TensorSound
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.errors import CanvasError

pytestmark = pytest.mark.usefixtures("inference")


def places(value, path=()):
    """Every number and list, but only the first two entries of a long list."""
    if isinstance(value, dict | list):
        names = value if isinstance(value, dict) else range(len(value) if len(value) <= 4 else 2)
        yield from (found for name in names for found in places(value[name], (*path, name)))
    if isinstance(value, int | float | list) and not isinstance(value, bool):
        yield path, ([],) if isinstance(value, list) else (0, -1, 10**9)


@pytest.fixture
def damaged(sketch, input_folder):
    """A take's header, and a function that loads the take with one value of it changed."""
    encode(input_folder / "damaged_source.mp4", "-y", frames=2)
    placement = {"file": "damaged_source.mp4", "paint": {"shapes": [{"points": [0.5, 0.5], "radius": 0.1}]}}
    layout = {"version": 2, "width": 48, "height": 48, "length": 2, "placements": [placement]}
    canvas = features.camera(Layout.read(json.dumps(layout)).canvas(load_patch), 0.1).prompted(0, 1, cut=True)
    canvas = inpaint(canvas, torch.eye(48), feather=2, owner="canvas").place(TensorSound(chirp(0.1), 48_000))
    (saved,) = VideoCanvasSaveTake.execute(sketch.sample(sketch.encode(canvas), steps=1), "damaged/a").ui["takes"]
    path = input_folder.with_name("output") / saved["subfolder"] / saved["filename"]
    with safe_open(path, "pt") as file:
        metadata, tensors = file.metadata(), load_file(path)
    header = json.loads(metadata["videocanvas_plan"])

    def load(place, value):
        part = changed = copy.deepcopy(header)
        for name in place[:-1]:
            part = part[name]
        part[place[-1]] = value
        save_file(tensors, input_folder / "bad.take.safetensors", metadata | {"videocanvas_plan": json.dumps(changed)})
        return VideoCanvasLoadTake.execute("bad.take.safetensors").args[0]

    return header, load


def test_a_zero_in_the_grid_or_the_size_is_damage(damaged):
    header, load = damaged
    assert load(("shots", 0, "size", 0), header["shots"][0]["size"][0])["samples"].any()
    grid = [("grid", "time", "stride"), *(("grid", name) for name in ("latent_pixels", "token_latents", "channels"))]
    for place in (*grid, ("shots", 0, "size", 0), ("shots", 0, "size", 1)):
        with pytest.raises(CanvasError, match="bad.take.safetensors is damaged"):
            load(place, 0)


def test_no_damaged_value_raises_a_raw_error(sketch, damaged):
    (header, load), raw, played = damaged, [], 0
    for place, value in ((place, value) for place, values in places(header) for value in values):
        try:
            sketch.decode(load(place, value), "auto").get_components()
            played += 1
        except CanvasError:
            pass
        except Exception as error:
            raw.append((place, value, repr(error)))
    assert not raw and played
