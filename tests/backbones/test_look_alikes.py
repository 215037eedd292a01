"""Files that load into the same sockets as the right ones: other kinds of LoRA, and other models' VAEs."""

import copy
from dataclasses import replace

import comfy.sd
import pytest
import torch
from comfy.ldm.ace.vae.music_dcae_pipeline import MusicDCAE

from videocanvas.nodes.backbones.ltx.nodes import VideoCanvasUpscale
from videocanvas.nodes.take_nodes import VideoCanvasPickTake
from videocanvas.nodes.training_node import VideoCanvasTrainLoRA
from videocanvas.tests.support.stock import distance, patch, random_lora
from videocanvas_core.canvas import Canvas
from videocanvas_core.errors import CanvasError

pytestmark = pytest.mark.usefixtures("inference")
KEYFRAME = Canvas(64, 64, 9).place(patch())


def shapes(rows, columns):
    second = rows // 2, columns // 2
    return {
        "LoKr": {"lokr_w1": (2, 2), "lokr_w2": second},
        "factorised LoKr": {"lokr_w1": (2, 2), "lokr_w2_a": (second[0], 2), "lokr_w2_b": (2, second[1])},
        "LoHa": {f"hada_w{n}_{side}": shape for n in "12" for side, shape in (("a", (rows, 2)), ("b", (2, columns)))},
        "OFT": {"oft_blocks": (rows // 4, 4, 4)},
        "BOFT": {"oft_blocks": (1, rows // 4, 4, 4)},
    }


@pytest.mark.parametrize("kind", shapes(4, 4))
@pytest.mark.parametrize("family", ["sketch", "ltxv", "h3"])
def test_every_kind_of_lora_is_sampled_with(sketch, tiny, family, kind):
    p = sketch if family == "sketch" else tiny(family)
    (name, up), (_, down) = random_lora(p.model, 0).items()
    stem, parts = name.removesuffix("lora_up.weight"), shapes(len(up), down.shape[1])[kind]
    weights = {stem + part: torch.randn(shape) for part, shape in parts.items()} | {f"{stem}alpha": torch.tensor(2.0)}
    styled = replace(p, model=comfy.sd.load_lora_for_models(p.model, None, weights, 1, 0, {"style": "any"})[0])
    assert distance(*(each.sample(each.encode(KEYFRAME), steps=1, resume=True) for each in (styled, p))) > 1e-4


def test_an_ic_lora_that_also_changes_a_bias_is_known_by_its_metadata(tiny):
    p, weights = tiny("ltxv"), random_lora(tiny("ltxv").model, 0)
    name, up = next(iter(weights.items()))
    weights[name.replace("lora_up.weight", "diff_b")] = torch.ones(len(up))
    model = comfy.sd.load_lora_for_models(p.model, None, weights, 1, 0, {"reference_downscale_factor": "2"})[0]
    assert "2 tokens added" in replace(p, model=model).encode(Canvas(64, 64, 9).place(patch(9), role="control")).report


def disguised(vae, network):
    """The real one is too large to build, and only its shape and its class could tell it apart."""
    other = copy.copy(vae)
    other.first_stage_model = network.__new__(network)
    return other


@pytest.mark.parametrize(("family", "other"), [("sketch", "vace"), ("vace", "sketch"), ("vace", "Hunyuan Video")])
def test_a_vae_that_encode_conditions_refuses_is_refused_everywhere(sketch, tiny, family, other):
    from comfy.ldm.models.autoencoder import AutoencoderKL

    known = {"sketch": sketch, "vace": tiny("vace")}
    p = known[family]
    vae = known[other].vae if other in known else disguised(p.vae, AutoencoderKL)
    latent = p.sample(p.encode(KEYFRAME), steps=1)
    for use in (
        lambda: replace(p, vae=vae).encode(KEYFRAME),
        lambda: replace(p, vae=vae).decode(latent),
        lambda: VideoCanvasPickTake.execute([latent], [vae], [1]),
        lambda: VideoCanvasTrainLoRA.execute(p.model, vae, "none", steps=1),
    ):
        with pytest.raises(CanvasError, match="VAE belongs to another model"):
            use()


def test_upscale_draft_refuses_a_picture_vae_with_as_many_channels(tiny, upscaler):
    p, flat = tiny("ltxv"), copy.copy(tiny("ltxv").vae)
    flat.latent_dim = 2
    with pytest.raises(CanvasError, match="VAE belongs to another model"):
        VideoCanvasUpscale.execute(p.sample(p.encode(KEYFRAME)), upscaler, flat)


def test_ace_steps_audio_vae_is_refused_though_it_has_the_shape_of_ltxs(tiny, vaes):
    p, other = tiny("ltx2_3"), disguised(vaes("ltx_audio"), MusicDCAE)
    latent = p.sample(p.encode(KEYFRAME))
    for use in (lambda: p.encode(KEYFRAME, audio_vae=other), lambda: p.decode(latent, audio_vae=other)):
        with pytest.raises(CanvasError, match="audio VAE belongs to another model"):
            use()
