"""Condition tokens inside Wan's own blocks, and the sketch model's training-time twins."""

from random import Random

import comfy.model_management
import comfy.sd
import pytest
import torch
from comfy_extras import nodes_slg

from videocanvas.cli.main import main
from videocanvas.nodes.backbones.base import EncodedWindow
from videocanvas.nodes.backbones.sketch import export as sketch_export
from videocanvas.nodes.backbones.sketch import loading as sketch_model
from videocanvas.nodes.backbones.wan import tokens as wan_tokens
from videocanvas.tests.support.stock import distance, patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.training import sampler
from videocanvas_core.training.sketch.batches import Batch, SketchEncoder, as_tokens, random_clip
from videocanvas_core.training.sketch.scenes import prompt_vector
from videocanvas_core.training.sketch.transformer import Size, Transformer
from videocanvas_core.units.poses import Box

HALF = Box(0, 0, 1 / 3, 1)


def test_position_64_25_survives_a_bf16_model(tiny, inference):
    p, seen = tiny("wan", torch.bfloat16), []
    network = p.model.model.diffusion_model
    assert network.dtype == torch.bfloat16
    hook = network.rope_embedder.register_forward_pre_hook(lambda _, args: seen.append(args[0]))
    results = [
        p.sample(p.encode(Canvas(16, 16, 261).place(patch(), frame), "in_context", window=261)) for frame in (257, 256)
    ]
    hook.remove()
    assert any(ids.dtype == torch.float32 and ids[0, 0, 0] == 64.25 for ids in seen)
    assert distance(*results) > 0


def test_skip_layer_guidance_is_chained(tiny, inference):
    p = tiny("wan")
    conditions = p.encode(Canvas(96, 64, 9).place(patch(), 3, HALF), "pruned")
    skipping = nodes_slg.SkipLayerGuidanceDiT.execute(p.model, 3.0, 0.0, 1.0, "1", "").args[0]
    assert distance(p.sample(conditions, model=skipping, cfg=2.0), p.sample(conditions, cfg=2.0)) > 1e-3


@pytest.mark.parametrize("family", ["vace", "wan_5b"])
def test_tokens_in_context_also_reach_vace_and_5b(tiny, inference, family):
    p = tiny(family)
    a, b = (p.sample(p.encode(Canvas(96, 64, 9).place(patch(), frame, HALF), "pruned"), cfg=2.0) for frame in (2, 3))
    assert distance(a, b) > 1e-4


def test_a_patch_on_5b_equals_the_hosts_own_timestep_for_each_token(tiny, inference):
    p = tiny("wan_5b")
    comfy.model_management.unload_all_models()  # to the CPU, where these inputs are
    guide = p.encode(Canvas(96, 64, 9).place(patch(5), box=HALF)).opening
    network, known = p.model.model.diffusion_model, guide.tokens.known()[None, None]
    x, text = torch.randn(1, 48, 3, 4, 6).lerp(guide.tokens.latents[None], known), p.conditioning[0][0]
    exact = network(x, 700 * (1 - guide.tokens.in_place).view(1, -1), text, transformer_options={})
    options = {"sigmas": torch.tensor([0.7]), "wrappers": {"diffusion_model": {"ours": [wan_tokens.InContext(guide)]}}}
    ours = network(x, 700 * (1 - known).mean((1, 3, 4)), text, transformer_options=options, denoise_mask=1 - known)
    torch.testing.assert_close(ours * (1 - known), exact * (1 - known), atol=1e-5, rtol=0)


@pytest.fixture(scope="module")
def twin_vae():
    return sketch_export.load_autoencoder(sketch_model.WEIGHTS / sketch_model.AUTOENCODER)


def test_the_training_vae_equals_the_hosts(twin_vae, sketch, inference):
    clip, _ = random_clip(Random(0), 17, 48, 64)
    stock = comfy.sd.VAE(
        comfy.utils.load_torch_file(str(sketch_model.WEIGHTS / sketch_model.AUTOENCODER)), dtype=torch.float32
    )
    latents = stock.encode(clip.pixels.movedim(1, -1))
    torch.testing.assert_close(latents, sketch.vae.encode(clip.pixels.movedim(1, -1)), atol=1e-4, rtol=0)
    torch.testing.assert_close(stock.decode(latents), sketch.vae.decode(latents), atol=1e-5, rtol=0)
    normalised = sketch.model.model.process_latent_in(latents)
    torch.testing.assert_close(twin_vae.encode(clip.pixels[None]), normalised, atol=1e-2, rtol=0)
    torch.testing.assert_close(
        twin_vae.decode(normalised).clamp(0, 1), stock.decode(latents).movedim(-1, 2), atol=5e-3, rtol=0
    )


@pytest.mark.parametrize("form", sampler.MIXES["default"])
def test_the_training_transformer_equals_the_hosts_through_the_backbone(twin_vae, tmp_path, form, inference):
    twin = Transformer(Size(64, 96, 2))
    for parameter in twin.parameters():
        parameter.copy_((parameter + 0.05 * torch.randn_like(parameter)).half())
    sketch_export.save_transformer(twin, tmp_path / "twin.safetensors", None)
    network = comfy.sd.load_diffusion_model(
        str(tmp_path / "twin.safetensors"), {"dtype": torch.float32}
    ).model.diffusion_model
    rng = Random(3)
    clip, _ = random_clip(rng, 17, 48, 64)
    conditions = sampler.sample_conditions(rng, clip, {form: 1}, SketchEncoder(twin_vae))
    x, sigma = torch.randn_like(conditions.latents), torch.tensor([0.6])
    batch = Batch.of([(x, conditions, "left")])
    ours = batch.predict(twin, batch.clean, sigma)[0, : conditions.in_place.numel()]
    options = {"wrappers": {"diffusion_model": {"ours": [wan_tokens.InContext(EncodedWindow(conditions))]}}}
    theirs = as_tokens(network(x[None], sigma * 1000, prompt_vector("left"), transformer_options=options)[0])
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0)


def test_the_retraining_command_gives_a_model_that_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "compile", lambda *_, **__: None)  # a minute of compiling, for one step
    monkeypatch.setattr("videocanvas_core.training.sketch.train_transformer.SHELF", 1)
    assert main(["train-sketch", "--out", str(tmp_path), "--vae-minutes", "0.01", "--minutes", "0.01"]) == 0
    model, vae = sketch_model.load_sketch(tmp_path)
    assert model.model.diffusion_model.head.head.weight.any() and vae.latent_channels == 16
    assert sum(path.stat().st_size for path in sketch_model.WEIGHTS.iterdir()) <= 20e6
