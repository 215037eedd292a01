"""What other nodes put on the conditioning or the latent is honoured in each window at its own time, or refused."""

import comfy.samplers
import node_helpers
import nodes
import pytest
import torch
from comfy_extras import nodes_custom_sampler, nodes_lt, nodes_minimax_h3, nodes_wan

from videocanvas.nodes.engine import denoise as denoising
from videocanvas.nodes.host.latents import joined, latent_of, streams_of, take_of
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.tests.support.random_models import random_prompt
from videocanvas.tests.support.stock import ToyText, distance, ksampler, patch, picture
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.errors import CanvasError

pytestmark = pytest.mark.usefixtures("inference")
WINDOWS = {"window": 41, "context": 9}


@pytest.fixture
def nothing_sampled(monkeypatch):
    monkeypatch.setattr(denoising.Schedule, "run", lambda *_: pytest.fail("a window was sampled before the refusal"))


def video(latent):
    return streams_of(latent["samples"])[0]


def first_change(a, b):
    """The first latent in which two videos differ."""
    return int((video(a) != video(b)).any(1).flatten(2).any(2)[0].nonzero()[0])


def vace(p, control, **more):
    positive, negative, *_ = nodes_wan.WanVaceToVideo.execute(
        p.conditioning, p.conditioning, p.vae, 32, 32, len(control), 1, 1.0, control, **more
    ).args
    return {"positive": positive, "negative": negative}


def test_a_vace_control_video_in_one_window_equals_the_stock_sampler(tiny):
    p = tiny("vace")
    given = vace(p, picture(13, 32, 32))
    stock = ksampler(p.model, *given.values(), {"samples": torch.zeros(1, 16, 4, 4, 4)})
    assert distance(p.sample(p.encode(Canvas(32, 32, 13)), **given), stock) == 0


@pytest.mark.parametrize("loop", [False, True])
def test_each_window_gets_its_own_part_of_a_vace_control_video(tiny, loop):
    p, seen = tiny("vace"), []
    conditions, given = p.encode(Canvas(32, 32, 85, loop=loop), **WINDOWS), vace(p, picture(85, 32, 32))
    network, control = p.model.model.diffusion_model, given["positive"][0][1]["vace_frames"][0]
    with network.register_forward_pre_hook(lambda _, args, named: seen.append(named["vace_context"]), with_kwargs=True):
        p.sample(conditions, steps=1, **given)
    redrawn = p.model.model.process_latent_in(control[:, 16:])
    # Past a loop's end, frames 85 to 88 are its frames 0 to 3, and most of those are in latent 1.
    timed = torch.cat([redrawn, redrawn[:, :, 1:]], 2)
    assert len(seen) > 2
    for window, context in zip(conditions.plan.shots[0].windows, seen, strict=True):
        torch.testing.assert_close(context[:, 0, 16:32].cpu(), timed[:, :, window.latents])


def h3_keyframes(p, length, **frames):
    (positive, _) = nodes_minimax_h3.MiniMaxH3ImageToVideo.execute(
        ToyText("h3"), p.vae, "", 32, 32, length, **frames
    ).args
    return positive, [[positive[0][0], {"minimax_token_tags": positive[0][1]["minimax_token_tags"]}]]


@pytest.mark.parametrize(("length", "fps"), [(107, 24), (56, 24), (56, 30)])
def test_h3_keyframes_equal_the_same_pictures_on_the_canvas(tiny, length, fps):
    p, empty = tiny("h3"), Canvas(32, 32, 107, fps)
    first, last = ((picture(1, 32, 32, seed) * 255).round() / 255 for seed in (0, 1))
    keyed, text = h3_keyframes(p, length, first_frame=first, last_frame=last)
    placed = empty.place(TensorPatch(first)).place(TensorPatch(last), length - 1)
    theirs = p.sample(p.encode(empty, window=39, context=5), positive=keyed)
    assert distance(theirs, p.sample(p.encode(placed, window=39, context=5), positive=text)) < 1e-4
    assert distance(theirs, p.sample(p.encode(empty, window=39, context=5), positive=text)) > 1e-2


@pytest.mark.skipif(not hasattr(nodes_minimax_h3, "MiniMaxH3AddGuide"), reason="this ComfyUI has no MiniMaxH3AddGuide")
def test_an_h3_clip_and_its_sound_keep_their_times_across_windows(tiny, vaes):
    p, seen = tiny("h3"), []
    (latent,) = nodes_minimax_h3.EmptyMiniMaxH3LatentAV.execute(32, 32, 90).args
    audio = {"waveform": torch.rand(1, 2, 64_000) - 0.5, "sample_rate": 32_000}
    (positive,) = nodes_minimax_h3.MiniMaxH3AddGuide.execute(
        p.conditioning, latent, 30, p.vae, vaes("h3_audio"), picture(39, 32, 32), audio
    ).args
    (given,), network = positive[0][1]["minimax_keyframes"], p.model.model.diffusion_model
    conditions, forward = p.encode(Canvas(32, 32, 90), window=56, context=22), network._forward
    with pytest.MonkeyPatch.context() as patcher:
        patcher.setattr(network, "_forward", lambda *a, **k: seen.append(k["minimax_payload"]) or forward(*a, **k))
        p.sample(conditions, steps=1, positive=positive)
    assert [window.origin for window in conditions.plan.shots[0].windows] == [0, 34]
    # The second window takes the clip up at its next chunk, on frame 47, and the sound at its next latent.
    expected = (30, slice(0, 8), 50, slice(0, 44)), (47, slice(5, 12), 57, slice(7, 80))
    for payload, origin, (frame, latents, tick, ticks) in zip(seen, (0, 34), expected, strict=True):
        layout = payload["layout"]
        starts = {kind: layout.position_ids[first, 0].item() for first, _, kind in layout.segments}
        assert starts["cond"] - starts["video"] == pytest.approx((frame - origin) * 40 / 24)
        assert starts["cond_audio"] - starts["video"] == pytest.approx(tick - origin * 40 / 24)
        assert torch.equal(payload["cond_video_latents"][0], given["latent"][:, :, latents])
        assert torch.equal(payload["cond_audio_latents"][0], given["audio_latent"][..., ticks])


def ltx_guides(p, length, guides, size=(96, 64), **more):
    (latent,) = nodes_lt.EmptyLTXVLatentVideo.execute(*size, length, 1).args
    given = nodes_lt.LTXVConditioning.execute(p.conditioning, p.conditioning, 24).args
    for pixels, frame, strength in guides:
        *given, latent = nodes_lt.LTXVAddGuide.execute(*given, p.vae, latent, pixels, frame, strength, **more).args
    return dict(zip(("positive", "negative", "latent"), (*given, latent), strict=True))


@pytest.mark.parametrize(
    "more", [{}, {"attention_mask": torch.rand(1, 64, 128)}, {"iclora_parameters": {"reference_downscale_factor": 2}}]
)
def test_ltx_guides_in_one_window_equal_the_stock_sampler(tiny, more):
    p = tiny("ltxv")
    given = ltx_guides(p, 33, [(picture(), 5, 0.7), (picture(9), 17, 1.0)], (128, 64), **more)
    stock = video(ksampler(p.model, *given.values(), cfg=2.0))[:, :, :5]
    conditions = p.encode(Canvas(128, 64, 33))
    assert distance(p.sample(conditions, cfg=2.0, **given), {"samples": stock}) == 0
    applied = ksampler(*VideoCanvasApply.execute(p.model, conditions, **given).args, cfg=2.0)
    assert torch.equal(take_of(applied).shots[0].picture.latents, stock)


@pytest.mark.parametrize("family", ["ltxv", "ltx2_3"])
def test_ltx_guides_equal_the_same_pictures_on_the_canvas_in_every_window(tiny, family):
    p, empty, options = tiny(family), Canvas(96, 64, 105), WINDOWS | {"anchor": False, "compression": 0}
    guides = [(picture(seed=frame), frame, 0.8) for frame in (13, 60, 85)]
    placed = empty
    for pixels, frame, strength in guides:
        placed = placed.place(TensorPatch(pixels), frame, strength=strength)
    ours = p.sample(p.encode(placed, **options))
    assert distance(p.sample(p.encode(empty, **options), **ltx_guides(p, 105, guides)), ours) < 1e-4
    # Theirs first, then the canvas's own.
    shared = p.encode(empty.place(TensorPatch(guides[2][0]), 85, strength=0.8), **options)
    assert distance(p.sample(shared, **ltx_guides(p, 105, guides[:2])), ours) < 1e-4
    assert distance(p.sample(shared), ours) > 1e-2


def test_an_ltx_clip_is_cut_where_a_window_ends(tiny):
    p, clip = tiny("ltxv"), picture(89)
    conditions, later = p.encode(Canvas(96, 64, 89), **WINDOWS), torch.cat([clip[:81], picture(8, seed=1)])
    a, b = (p.sample(conditions, **ltx_guides(p, 89, [(pixels, 0, 0.9)])) for pixels in (clip, later))
    assert first_change(a, b) == conditions.plan.shots[0].windows[-1].new.start


def test_a_weak_placement_through_apply_canvas_decodes_to_the_samplers_video(tiny):
    p = tiny("ltx2_3")
    conditions = p.encode(Canvas(96, 64, 17).place(patch(), 11, strength=0.5))
    applied = ksampler(*VideoCanvasApply.execute(p.model, conditions, p.conditioning, p.conditioning).args)
    assert video(applied).shape[2] == 4 and torch.equal(p.frames(applied), p.frames(p.sample(conditions)))
    assert video(p.sample(conditions, latent=applied)).shape[2] == 3


@pytest.mark.parametrize("family", ["ltx2_3", "h3"])
@pytest.mark.parametrize("share", [1, 0.5, 3])
def test_a_song_with_a_noise_mask_of_0_is_kept_and_the_picture_follows_it(tiny, family, share):
    p = tiny(family)
    conditions = p.encode(Canvas(32, 32, 90), window=56, context=9)
    (empty, track), axis = streams_of(p.sample(conditions, steps=1)["samples"]), conditions.backbone.family.sound.axis
    count = round(track.shape[axis] * share)
    kept, results = min(count, track.shape[axis]), []
    for song in torch.randn_like(conditions.backbone.family.sound.zeros(2, count)).split(1):
        (masked,) = nodes.SetLatentNoiseMask().set_mask({"samples": song}, torch.zeros(1, 8, 8))
        (latent,) = nodes_lt.LTXVConcatAVLatent.execute({"samples": torch.zeros_like(empty)}, masked).args
        results.append(p.sample(conditions, latent=latent))
        # A second stage holds it too.
        for result in (results[-1], p.sample(conditions, latent=results[-1], denoise=0.5)):
            made = streams_of(result["samples"])[1]
            torch.testing.assert_close(made.narrow(axis, 0, kept), song.narrow(axis, 0, kept), atol=1e-4, rtol=0)
            assert made.shape == track.shape and made.movedim(axis, 0).flatten(1).any(1).all()
    assert first_change(*results) == 0


@pytest.mark.parametrize("family", ["wan", "wan22_i2v", "wan_5b", "ltxv", "h3"])
def test_a_noise_mask_on_the_picture_holds_in_every_window(tiny, family):
    p = tiny(family)
    conditions = p.encode(Canvas(64, 64, 73), "in_place" if family == "wan" else "auto", window=39, context=9)
    given = torch.randn(1, *conditions.plan.shots[0].latent_shape)
    mask = torch.ones_like(given[:, :1])
    mask[:, :, 1::3, :, : given.shape[-1] // 2] = 0
    experts = {"low_noise_model": tiny(family, seed=1).model} if family == "wan22_i2v" else {}
    made = video(p.sample(conditions, latent={"samples": given, "noise_mask": mask}, **experts))
    assert torch.equal((made - given).abs().amax(1, keepdim=True) < 1e-4, mask == 0)


def test_refusals_come_first_and_name_the_cause(tiny, nothing_sampled):
    ltx, h3, wan, i2v = map(tiny, ("ltxv", "h3", "vace", "wan22_i2v"))
    short, long, small = Canvas(96, 64, 17), Canvas(32, 32, 85), picture(1, 32, 32)
    guides, song = ltx_guides(ltx, 17, [(picture(), 5, 1.0)]), torch.zeros(1, 8, 18, 16)
    moving = ltx_guides(ltx, 89, [(picture(89), 0, 1.0)], attention_mask=torch.rand(89, 8, 8))
    images = nodes_wan.WanImageToVideo.execute(i2v.conditioning, i2v.conditioning, i2v.vae, 32, 32, 85, 1, small)[0]

    def with_options(p, **options):
        return {"negative": node_helpers.conditioning_set_values(p.conditioning, options)}

    for p, canvas, given, message in [
        (wan, long, vace(wan, picture(85, 32, 32), reference_image=small), "reference image"),
        (wan, Canvas(32, 32, 13), vace(wan, picture(13, 32, 32), reference_image=small), "reference image"),
        (wan, long, vace(wan, picture(81, 32, 32)), "control video.*32x32 and 85 frames"),
        (i2v, long, {"positive": images}, "start or end images"),
        (i2v, long, vace(wan, picture(85, 32, 32)), "control video, which Wan image-to-video cannot read"),
        (h3, short, {"positive": h3_keyframes(h3, 22, first_frame=small)[0]}, "keyframe of another size.*96x64"),
        (h3, long, {"positive": h3_keyframes(h3, 124, last_frame=small)[0]}, "frame 123, but the canvas ends"),
        (ltx, short, {"positive": guides["positive"]}, "LTXVAddGuide's guides.*connect its latent"),
        (ltx, short, {"latent": guides["latent"]}, "25 frames long.*LTXVAddGuide"),
        (ltx, Canvas(64, 96, 17), guides, "LTXVAddGuide guides of another size"),
        (ltx, Canvas(96, 64, 89), moving, "moving attention mask"),
        (ltx, short, {"latent": {"samples": torch.zeros(1, 128, 3, 4, 6)}}, "192x128 px.*96x64"),
        (ltx, short, {"latent": {"samples": song}}, "not a video of LTX-Video"),
        (ltx, short, {"latent": {"samples": joined([torch.zeros(1, 128, 3, 2, 3), song])}}, "cannot hear"),
        (h3, short, {"latent": {"samples": joined([torch.zeros(1, 24, 7, 4, 6), song])}}, "sound belongs to another"),
        (ltx, long, with_options(ltx, mask=torch.rand(11, 8, 8)), "mask that changes over time"),
        (ltx, long, with_options(ltx, area=(1, 1, 0, 0)), "limited to an area"),
        (wan, long, with_options(wan, context_latents=[]), "context latents"),
    ]:
        with pytest.raises(CanvasError, match=message):
            p.sample(p.encode(canvas, **WINDOWS), **given)


def test_a_finished_latent_of_a_larger_canvas_is_not_cropped(tiny):
    p = tiny("ltxv")
    larger = p.sample(p.encode(Canvas(128, 96, 9)))
    with pytest.raises(CanvasError, match="128x96 px"):
        p.sample(p.encode(Canvas(96, 64, 9)), latent=larger)


@pytest.mark.parametrize(("denoise", "high_steps"), [(1, 4), (0.8, 3), (0.5, 0), (0.3, 0)])
def test_the_experts_change_over_at_one_noise_level(tiny, denoise, high_steps):
    high, low, sigmas = tiny("wan22_i2v"), tiny("wan22_i2v", seed=1), ([], [])
    first, second = (
        p.model.model.diffusion_model.register_forward_pre_hook(lambda _, args, seen=seen: seen.append(args[1].item()))
        for p, seen in zip((high, low), sigmas, strict=True)
    )
    with first, second:
        high.sample(high.encode(Canvas(32, 32, 5)), steps=8, denoise=denoise, low_noise_model=low.model)
    boundary = 1000 * high.model.get_model_object("model_sampling").percent_to_sigma(0.5)
    assert list(map(len, sigmas)) == [high_steps, 8 - high_steps]
    assert all(t > boundary for t in sigmas[0]) and all(t <= boundary + 1e-3 for t in sigmas[1])


@pytest.mark.parametrize("kind", ["basic", "three prompts", "picture and sound"])
def test_a_guider_gives_what_it_gives_in_the_stock_sampler(tiny, kind):
    if kind == "picture and sound" and not hasattr(nodes_lt, "LTXVDualCFGGuider"):
        pytest.skip("this ComfyUI has no LTXVDualCFGGuider")
    p, (positive, negative) = tiny("ltx2_3"), (random_prompt("ltx2_3", seed) for seed in (1, 2))
    build = {
        "basic": lambda model, a, b: nodes_custom_sampler.BasicGuider.execute(model, a),
        "three prompts": lambda model, a, b: nodes_custom_sampler.DualCFGGuider.execute(
            model, a, b, a, 3, 2, "regular"
        ),
        "picture and sound": lambda model, a, b: nodes_lt.LTXVDualCFGGuider.execute(model, a, b, 3.0, 7.0),
    }[kind]
    conditions = p.encode(Canvas(96, 64, 17).place(patch(), 3).place(patch(), 11, strength=0.6))
    *applied, latent = VideoCanvasApply.execute(p.model, conditions, positive, negative).args
    sigmas, euler = torch.tensor([1, 0.6, 0]), comfy.samplers.sampler_object("euler")
    noise = nodes_custom_sampler.Noise_RandomNoise(0)
    stock = nodes_custom_sampler.SamplerCustomAdvanced.execute(noise, build(*applied)[0], euler, sigmas, latent)[0]
    guider = build(p.model, positive, negative)[0]
    before = dict(vars(guider))
    ours = p.sample(conditions, sigmas=sigmas, guider=guider)
    assert distance(ours, latent_of(take_of(stock))) == 0 and vars(guider) == before
    assert distance(ours, p.sample(conditions, sigmas=sigmas, positive=positive, negative=negative, cfg=3.0)) > 1e-2
