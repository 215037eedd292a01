"""What every family must do with a canvas, and with the rest of ComfyUI."""

import dataclasses

import comfy.context_windows
import comfy.sampler_helpers
import comfy.sd
import pytest
import torch
from comfy_extras import nodes_easycache

from videocanvas.nodes.backbones.registry import backbone_for
from videocanvas.nodes.host.latents import joined, streams_of
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.tests.support.random_models import load_model, save_quantised
from videocanvas.tests.support.stock import distance, ksampler, lora_on, patch, picture
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.encode.tokens import Tokens
from videocanvas_core.errors import CanvasError
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference")
FAMILIES = ["wan", "vace", "wan22_i2v", "wan_5b", "ltxv", "ltx2_3", "ltx2_5", "h3"]
IN_CONTEXT = ["wan", "ltxv", "ltx2_3", "h3"]
EMPTY = Canvas(96, 64, 17)
LEFT = Box(0, 0, 2 / 3, 1)


def method(family):
    return {"wan": "in_place", "vace": "channels"}.get(family, "auto")


def mixed(family):
    """A clip on the grid, and a keyframe off it where the family allows one."""
    canvas = EMPTY.place(patch(9), box=LEFT)
    return canvas if family == "wan_5b" else canvas.place(patch(seed=1), 14, LEFT)


def run(p, family, canvas, **options):
    return p.sample(p.encode(canvas, method(family)), **options)


@pytest.mark.parametrize("family", [f for f in FAMILIES if f != "wan_5b"])
def test_one_frame_later_is_another_video(tiny, family):
    a, b = (run(tiny(family), family, EMPTY.place(patch(), frame, LEFT)) for frame in (6, 7))
    assert distance(a, b) > 1e-4


@pytest.mark.parametrize("family", FAMILIES)
def test_colour_under_zero_alpha_has_no_effect(tiny, family):
    results = []
    for hidden in (0.0, 1.0):
        rgba = torch.cat([picture(5), torch.ones(5, 64, 96, 1)], -1)
        rgba[:, :, 50:] = torch.tensor([hidden] * 3 + [0.0])
        results.append(run(tiny(family), family, EMPTY.place(TensorPatch(rgba))))
    assert distance(*results) == 0


@pytest.mark.parametrize("family", IN_CONTEXT)
def test_tokens_grow_with_area(tiny, family):
    p = tiny(family)
    counts = [
        p.encode(EMPTY.place(patch(), 5, Box(0, 0, width, 1)), method(family)).opening.tokens.token_count
        for width in (1 / 3, 2 / 3, 1)
    ]
    assert counts == [counts[0], 2 * counts[0], 3 * counts[0]]


@pytest.mark.parametrize("family", ["ltxv", "h3"])
def test_auto_never_packs_off_the_grid(tiny, family):
    def off_grid(method):
        conditions = tiny(family).encode(Canvas(96, 64, 39).place(patch(22), 2, strength=0.8), method)
        time, guide = conditions.plan.shots[0].grid.time, conditions.opening
        if guide.tail:
            spans = [(first, stop - 1) for first, stop in guide.channels["keyframe_idxs"][0, 0].tolist()]
        else:
            spans = Tokens.join(guide.tokens.appended).frames.tolist()
        assert {t for first, last in spans for t in range(first, last + 1)} == set(range(2, 24))
        return [(a, b) for a, b in spans if a < b and range(a, b + 1) != time.frames_of(time.latent_of(a))]

    assert off_grid("packed") and not off_grid("auto")


@pytest.mark.parametrize("family", FAMILIES)
def test_strength_lies_between_nothing_and_everything(tiny, family):
    p = tiny(family)
    none, off, weak, full = (
        run(p, family, EMPTY.place(patch(5), box=LEFT, strength=s) if s is not None else EMPTY)
        for s in (None, 0, 0.5, 1)
    )
    assert distance(none, off) == 0
    assert min(distance(weak, none), distance(weak, full)) > 1e-3


@pytest.mark.parametrize("family", FAMILIES)
def test_apply_with_ksampler_equals_the_sampler_and_leaves_the_model_alone(tiny, family):
    p = tiny(family)
    empty = VideoCanvasApply.execute(p.model, p.encode(EMPTY), p.conditioning, p.conditioning).args
    before = ksampler(p.model, *empty[1:], cfg=2.0)
    assert distance(before, p.sample(p.encode(EMPTY), cfg=2.0)) == 0
    conditions = p.encode(mixed(family), method(family))
    applied = VideoCanvasApply.execute(p.model, conditions, p.conditioning, p.conditioning).args
    assert distance(ksampler(*applied, cfg=2.0), p.sample(conditions, cfg=2.0)) == 0
    assert distance(before, ksampler(p.model, *empty[1:], cfg=2.0)) == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_lora_fp8_easycache_and_attention_override(tiny, checkpoints, family, monkeypatch):
    monkeypatch.setattr("comfy.model_management.supports_fp8_compute", lambda *_: False)  # too narrow for its kernels
    p = tiny(family)
    conditions = p.encode(mixed(family), method(family))
    plain = p.sample(conditions)
    assert distance(plain, p.sample(conditions, model=lora_on(p.model))) > 1e-3

    quantised = dataclasses.replace(p, model=load_model(save_quantised(checkpoints(family))))
    ours, unguided = quantised.sample(conditions), quantised.sample(quantised.encode(EMPTY))
    error = [(streams_of(x["samples"])[0] - streams_of(plain["samples"])[0]).abs().mean() for x in (ours, unguided)]
    assert 0 < error[0] < error[1]

    lengths, overridden = [], p.model.clone()

    def attention(function, q, *args, **kwargs):
        lengths.append(q.shape[-2])
        return function(q, *args, **kwargs)

    overridden.model_options["transformer_options"]["optimized_attention_override"] = attention
    assert distance(plain, p.sample(conditions, model=overridden)) == 0
    assert max(lengths) >= conditions.opening.tokens.in_place.numel() + conditions.opening.tokens.token_count

    calls = []
    for model in (overridden, nodes_easycache.EasyCacheNode.execute(overridden, 3.0, 0.0, 1.0, False).args[0]):
        lengths.clear()
        assert streams_of(p.sample(conditions, model=model, steps=8)["samples"])[0].isfinite().all()
        calls.append(len(lengths))
    assert calls[1] < calls[0], "EasyCache skipped no step"


@pytest.mark.parametrize("family", [f for f in FAMILIES if f != "h3"])
def test_a_batch_of_two(tiny, family):
    p = tiny(family)
    conditions = p.encode(mixed(family), method(family))
    single = streams_of(p.sample(conditions, cfg=2.0)["samples"])
    empty = {"samples": joined([torch.zeros(2, *stream.shape[1:]) for stream in single])}
    video = streams_of(p.sample(conditions, cfg=2.0, latent=empty)["samples"])[0]
    assert video.isfinite().all() and not torch.allclose(video[0], video[1])
    if len(single) == 1:  # with sound, a batch draws its noise in another order
        torch.testing.assert_close(video[:1], single[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["wan", "vace", "ltxv", "h3"])
def test_the_hosts_context_windows_are_refused(tiny, family):
    p = tiny(family)
    windowed = p.model.clone()
    windowed.model_options["context_handler"] = comfy.context_windows.IndexListContextHandler(
        comfy.context_windows.get_matching_context_schedule("standard_static"),
        comfy.context_windows.get_matching_fuse_method("pyramid"),
        3,
        1,
        dim=2,
    )
    with pytest.raises(CanvasError, match="context windows"):
        run(p, family, mixed(family), model=windowed)


@pytest.mark.parametrize("family", ["wan", "ltx2_3", "h3"])
def test_second_stage_over_an_upscaled_latent_with_outside_sigmas(tiny, family):
    p, canvas = tiny(family), Canvas(130, 70, 9).place(patch(), 4)
    draft = streams_of(p.sample(p.encode(canvas, method(family), scale=0.5))["samples"])
    draft[0] = torch.nn.functional.interpolate(draft[0], scale_factor=(1, 2, 2))
    conditions = p.encode(canvas, method(family))
    final = p.sample(conditions, latent={"samples": joined(draft)}, sigmas=torch.tensor([0.02, 0.01, 0]))
    video = streams_of(final["samples"])[0]
    assert 0 < (video - draft[0][..., : video.shape[3], : video.shape[4]]).std() < 0.2 * video.std()
    assert p.frames(final).shape == (9, 3, 70, 130)
    with pytest.raises(CanvasError, match="Set scale"):
        p.sample(p.encode(canvas, method(family), scale=2), latent=final)


@pytest.mark.parametrize(("family", "audio"), [("ltx2_3", "ltx_audio"), ("h3", "h3_audio")])
@pytest.mark.parametrize("fps", [24, 30])
def test_sound_has_the_videos_length(tiny, vaes, family, audio, fps):
    p = tiny(family)
    parts = p.decode(
        p.sample(p.encode(Canvas(64, 32, 20, fps).place(patch(), 3))), audio_vae=vaes(audio)
    ).get_components()
    assert (len(parts.images), parts.frame_rate) == (20, fps)
    assert parts.audio["waveform"].shape[-1] == pytest.approx(20 / fps * parts.audio["sample_rate"], abs=1)
    assert parts.audio["waveform"].std() > 0


@pytest.mark.parametrize("family", ["ltxv", "ltx2_3", "h3"])
def test_the_frame_rate_reaches_the_model(tiny, family):
    p = tiny(family)
    slow, fast = (streams_of(p.sample(p.encode(Canvas(64, 32, 22, fps)))["samples"]) for fps in (24, 24.02))
    assert [s.shape for s in slow] == [s.shape for s in fast] and not torch.equal(slow[0], fast[0])


@pytest.mark.parametrize("family", ["h3", "h3_curves"])
def test_h3s_own_timesteps_agree_with_the_hosts(tiny, family):
    """A condition a hair under full strength takes our timestep rows; at full strength, the host's."""
    p = tiny(family)
    full, nearly = (p.sample(p.encode(EMPTY.place(patch(), 6, strength=s))) for s in (1, 1 - 1e-6))
    assert 0 < distance(full, nearly) < 1e-4


@pytest.mark.parametrize("family", ["wan", "ltxv", "h3"])
def test_the_memory_estimate_counts_our_tokens(tiny, family, monkeypatch):
    p, estimates, estimate = tiny(family), [], comfy.sampler_helpers.estimate_memory
    monkeypatch.setattr(
        comfy.sampler_helpers, "estimate_memory", lambda *args: estimates.append(estimate(*args)) or estimates[-1]
    )
    for canvas in (EMPTY, EMPTY.place(patch(), 3).place(patch(), 6)):
        conditions = p.encode(canvas, method(family))
        p.sample(conditions)
    latents = conditions.plan.shots[0].latent_shape.latents
    assert estimates[1][0] / estimates[0][0] == pytest.approx(1 + 2 / latents, rel=0.06)


def test_a_changed_host_names_its_version_and_spares_other_families(tiny, monkeypatch):
    from comfyui_version import __version__

    monkeypatch.setattr("videocanvas.nodes.backbones.minimax_h3.backbone.FRAME_PER_TOKEN", (1, 8))
    with pytest.raises(CanvasError, match=f"ComfyUI {__version__} has changed"):
        backbone_for(tiny("h3").model)
    assert backbone_for(tiny("ltxv").model).family.name == "LTX-Video"


def test_the_host_is_blamed_only_for_its_own_changes(tiny, monkeypatch):
    p = tiny("h3")
    conditions, meddled = p.encode(EMPTY.place(patch(), 6)), p.model.clone()

    def meddler(executor, *args, minimax_payload, **kwargs):
        return executor(*args, minimax_payload={**minimax_payload, "layout": None}, **kwargs)

    meddled.add_wrapper_with_key("diffusion_model", "meddler", meddler)

    def message(call):
        with pytest.raises(CanvasError) as error:
            call()
        return str(error.value)

    monkeypatch.delattr(p.model.model.diffusion_model, "hidden_size")
    assert "ComfyUI" not in message(lambda: p.encode(EMPTY)), "a host that is tested was blamed"
    monkeypatch.setattr("comfyui_version.__version__", "0.99.0")
    assert "ComfyUI 0.99.0 has changed" in message(lambda: p.encode(EMPTY))
    monkeypatch.undo()
    monkeypatch.setattr("comfyui_version.__version__", "0.99.0")
    assert "ComfyUI" not in (text := message(lambda: p.sample(conditions, model=meddled))) and __name__ in text
    assert "ComfyUI" not in message(lambda: p.encode(EMPTY, "no_such_method"))


def test_refusals_name_the_way_out(tiny, sketch):
    keyframe = EMPTY.place(patch(), 6)
    cases = [
        (tiny("wan"), keyframe, "Stock Wan text-to-video.*adapter"),
        (tiny("wan_5b"), keyframe, r"Placement 1 \(image\).*frames 5 to 8"),
        (tiny("vace"), keyframe, r"Placement 1 \(image\).*mask skips.*Move it to frame 5"),
        (tiny("ltxv"), EMPTY.place(patch(), 6, Box(0, 0, 0.1, 0.1)), r"too small.*at least \d+x\d+ px"),
        (dataclasses.replace(tiny("ltxv"), vae=tiny("wan").vae), keyframe, "VAE belongs to another model"),
        (dataclasses.replace(sketch, vae=tiny("wan").vae), keyframe, "VAE belongs to another model"),
        (dataclasses.replace(tiny("vace"), vae=sketch.vae), EMPTY, "VAE belongs to another model"),
    ]
    for p, canvas, message in cases:
        with pytest.raises(CanvasError, match=message):
            p.encode(canvas)
    pasted = EMPTY.place(patch(), box=Box(0, 0, 1, 0.5), duration=EMPTY.length).place(patch(), 6, Box(0, 0, 0.5, 0.5))
    assert "mask skips frame 6" in tiny("vace").encode(pasted).report
    assert "mask skips frame 0" in tiny("vace").encode(EMPTY.place(patch())).report
    with pytest.raises(CanvasError, match="encoded for LTX-Video"):
        tiny("wan").sample(tiny("ltxv").encode(keyframe))


def test_an_unsupported_model_is_named():
    import comfy.model_patcher

    with pytest.raises(CanvasError, match="does not support Linear models"):
        backbone_for(comfy.model_patcher.ModelPatcher(torch.nn.Linear(1, 1), "cpu", "cpu"))
