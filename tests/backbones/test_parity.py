"""On tiny random instances of each real architecture, a canvas gives what ComfyUI's own nodes give."""

from types import SimpleNamespace

import comfy.sample
import pytest
import torch
from comfy_extras import nodes_lt, nodes_lt_audio, nodes_minimax_h3, nodes_wan

from videocanvas.nodes.host.latents import joined, streams_of
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.tests.support.random_models import random_prompt
from videocanvas.tests.support.stock import distance, ksampler, picture, with_noise
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import TensorPatch

pytestmark = pytest.mark.usefixtures("inference")
TOLERANCE = 1e-4


def placed(length, guides, fps=24):
    canvas = Canvas(96, 64, length, fps)
    for frame, pixels in guides:
        canvas = canvas.place(TensorPatch(pixels), frame)
    return canvas


def assert_same(pipeline, canvas, stock, method="auto", compression=0, **options):
    ours = pipeline.sample(pipeline.encode(canvas, method, compression=compression), **options)
    assert distance(ours, stock) < TOLERANCE
    empty = pipeline.sample(pipeline.encode(Canvas(96, 64, canvas.length, canvas.fps)), **options)
    assert distance(empty, stock) > 20 * TOLERANCE, "the conditions make no difference, so parity shows nothing"


@pytest.mark.parametrize("family", ["ltxv", "ltx2", "ltx2_3", "ltx2_5"])
@pytest.mark.parametrize(
    ("spans", "method"),
    [([(0, 1), (13, 1), (-1, 1)], "pruned"), ([(13, 1), (-1, 1)], "auto"), ([(0, 9)], "packed"), ([(9, 17)], "packed")],
)
def test_ltx_add_guide(tiny, vaes, family, spans, method):
    p, fps = tiny(family), 30
    negative = random_prompt(family, 1)
    guided = nodes_lt.LTXVConditioning.execute(p.conditioning, negative, fps).args
    latent = nodes_lt.EmptyLTXVLatentVideo.execute(96, 64, 33, 1).args[0]
    empty, guides = [latent["samples"]], []
    for frame, count in spans:
        pixels = picture(count, seed=frame + 1)
        *guided, latent = nodes_lt.LTXVAddGuide.execute(*guided, p.vae, latent, pixels, frame, 1.0).args
        # After frame 0 the stock node leaves out a clip's last frame.
        guides.append((frame, pixels[:-1] if count > 1 and frame else pixels))
    if family != "ltxv":
        sound = nodes_lt_audio.LTXVEmptyLatentAudio.execute(33, fps, 1, vaes("ltx_audio")).args[0]
        empty.append(sound["samples"])
        latent = nodes_lt.LTXVConcatAVLatent.execute(latent, sound).args[0]
    noise = streams_of(comfy.sample.prepare_noise(joined(empty), 0))
    noise[0] = torch.cat([noise[0], torch.zeros_like(streams_of(latent["samples"])[0][:, :, 5:])], 2)
    video, *sound = streams_of(with_noise(p.model, *guided, latent, joined(noise), cfg=2.0)["samples"])
    cropped = nodes_lt.LTXVCropGuides.execute(*guided, {"samples": video}).args[2]["samples"]
    assert_same(p, placed(33, guides, fps), {"samples": joined([cropped, *sound])}, method, cfg=2.0, negative=negative)


@pytest.mark.parametrize("family", ["ltxv", "ltx2_3", "ltx2_5"])
@pytest.mark.parametrize(("first", "later"), [(1.0, 0.4), (0.6, 0.9)])
def test_ltx_strength_and_compression_mean_what_they_do_in_the_stock_nodes(tiny, vaes, family, first, later):
    p, (a, b) = tiny(family), ((picture(seed=seed) * 255).round() / 255 for seed in (1, 2))
    seen = [nodes_lt.LTXVPreprocess.execute(pixels, 30)[0] for pixels in (a, b)]
    guided = nodes_lt.LTXVConditioning.execute(p.conditioning, p.conditioning, 24).args
    (latent,) = nodes_lt.EmptyLTXVLatentVideo.execute(96, 64, 17, 1).args
    (latent,) = nodes_lt.LTXVImgToVideoInplace.execute(p.vae, seen[0], latent, first).args
    *guided, latent = nodes_lt.LTXVAddGuide.execute(*guided, p.vae, latent, seen[1], 11, later).args
    if family != "ltxv":
        (sound,) = nodes_lt_audio.LTXVEmptyLatentAudio.execute(17, 24, 1, vaes("ltx_audio")).args
        (latent,) = nodes_lt.LTXVConcatAVLatent.execute(latent, sound).args
    video, *sound = streams_of(ksampler(p.model, *guided, latent, cfg=2.0)["samples"])
    canvas = Canvas(96, 64, 17).place(TensorPatch(a), strength=first).place(TensorPatch(b), 11, strength=later)
    stock = {"samples": joined([video[:, :, :3], *sound])}
    assert_same(p, canvas, stock, compression=30, cfg=2.0)
    assert distance(p.sample(p.encode(canvas, compression=0), cfg=2.0), stock) > 20 * TOLERANCE


def test_ltx_keeps_stock_guides_added_after_apply(tiny):
    p, results = tiny("ltxv"), []
    model, positive, negative, latent = VideoCanvasApply.execute(
        p.model, p.encode(placed(17, [(5, picture())]), compression=0), p.conditioning, p.conditioning
    ).args
    *stock, longer = nodes_lt.LTXVAddGuide.execute(positive, negative, p.vae, latent, picture(), 5, 1.0).args
    noise = torch.randn(1, 128, 5, 2, 3)
    for network, prompts, start in ((model, (positive, negative), latent), (p.model, stock, longer)):
        *guided, both = nodes_lt.LTXVAddGuide.execute(*prompts, p.vae, start, picture(seed=1), 11, 1.0).args
        results.append(
            {
                "samples": with_noise(network, *guided, both, noise[:, :, : both["samples"].shape[2]])["samples"][
                    :, :, :3
                ]
            }
        )
    assert distance(*results) < TOLERANCE


def h3_first_last(p, first=None, last=None, length=22):
    encoder = SimpleNamespace(tokenize=lambda *_, **__: None, encode_from_tokens_scheduled=lambda _: p.conditioning)
    return nodes_minimax_h3.MiniMaxH3ImageToVideo.execute(encoder, p.vae, "", 96, 64, length, first, last).args


def h3_picture(frames=1, seed=0):
    """As the stock nodes see it: their Lanczos resize goes through bytes."""
    return nodes_minimax_h3._resize(picture(frames, seed=seed), 96, 64, "center"), picture(frames, seed=seed)


@pytest.mark.parametrize("family", ["h3", "h3_curves"])
def test_h3_first_and_last_frame(tiny, family):
    p, (first, given_first), (last, given_last) = tiny(family), h3_picture(seed=1), h3_picture(seed=2)
    positive, latent = h3_first_last(p, given_first, given_last)
    assert_same(p, placed(22, [(0, first), (-1, last)]), ksampler(p.model, positive, positive, latent))


def test_h3_keeps_the_keyframes_already_in_the_conditioning(tiny):
    p, (_, given_first), (last, given_last) = tiny("h3"), h3_picture(seed=1), h3_picture(seed=2)
    both, latent = h3_first_last(p, given_first, given_last)
    only_first, _ = h3_first_last(p, given_first)
    assert_same(p, placed(22, [(-1, last)]), ksampler(p.model, both, both, latent), positive=only_first)


def test_h3_keeps_references(tiny):
    p = tiny("h3")

    def referring(seed):
        reference = {"kind": "image", "latent_h": 4, "latent_w": 6, "latent": p.vae.encode(picture(seed=seed))}
        return [[p.conditioning[0][0], {"minimax_refs": [reference]}]]

    conditions = p.encode(placed(22, [(7, picture())]))
    ours = p.sample(conditions, positive=referring(1))
    assert distance(ours, p.sample(conditions, positive=referring(2))) > 1e-3
    if hasattr(nodes_minimax_h3, "MiniMaxH3AddGuide"):
        (seen, given), latent = h3_picture(), h3_first_last(p)[1]
        (positive,) = nodes_minimax_h3.MiniMaxH3AddGuide.execute(referring(1), latent, 7, p.vae, image=given).args
        assert_same(p, placed(22, [(7, seen)]), ksampler(p.model, positive, positive, latent), positive=referring(1))


@pytest.mark.skipif(not hasattr(nodes_minimax_h3, "MiniMaxH3AddGuide"), reason="this ComfyUI has no MiniMaxH3AddGuide")
@pytest.mark.parametrize(("frame", "count", "method"), [(7, 1, "auto"), (3, 5, "packed"), (7, 22, "packed")])
def test_h3_add_guide(tiny, frame, count, method):
    p, (seen, given) = tiny("h3"), h3_picture(count)
    positive, latent = h3_first_last(p, length=39)
    (positive,) = nodes_minimax_h3.MiniMaxH3AddGuide.execute(positive, latent, frame, p.vae, image=given).args
    assert_same(p, placed(39, [(frame, seen)]), ksampler(p.model, positive, positive, latent), method)


def test_vace(tiny):
    p, clip, mask = tiny("vace"), picture(13), torch.zeros(13, 64, 96)
    mask[:, 10:40, 20:70], mask[9:] = 1, 1
    control = clip.lerp(torch.tensor(0.5), mask[..., None])
    *guided, latent, _ = nodes_wan.WanVaceToVideo.execute(
        p.conditioning, p.conditioning, p.vae, 96, 64, 13, 1, 1.0, control, mask
    ).args
    canvas = Canvas(96, 64, 13).place(MaskedPatch(TensorPatch(clip), mask, marks_kept=False))
    assert_same(p, canvas, ksampler(p.model, *guided, latent))


@pytest.mark.parametrize("family", ["wan_i2v", "wan22_i2v"])
@pytest.mark.parametrize("count", [1, 5])
def test_image_to_video(tiny, family, count):
    p, start = tiny(family), picture(count)
    stock = nodes_wan.WanImageToVideo.execute(p.conditioning, p.conditioning, p.vae, 96, 64, 13, 1, start).args
    assert_same(p, placed(13, [(0, start)]), ksampler(p.model, *stock))


@pytest.mark.parametrize("family", ["wan_i2v", "wan22_i2v"])
def test_first_last_frame(tiny, family):
    p, start, end = tiny(family), picture(seed=1), picture(seed=2)
    stock = nodes_wan.WanFirstLastFrameToVideo.execute(
        p.conditioning, p.conditioning, p.vae, 96, 64, 13, 1, start, end
    ).args
    assert_same(p, placed(13, [(0, start), (-1, end)]), ksampler(p.model, *stock))


@pytest.mark.parametrize("count", [1, 5])
def test_wan_5b(tiny, count):
    p, start = tiny("wan_5b"), picture(count)
    latent = nodes_wan.Wan22ImageToVideoLatent.execute(p.vae, 96, 64, 13, 1, start).args[0]
    assert_same(p, placed(13, [(0, start)]), ksampler(p.model, p.conditioning, p.conditioning, latent))


def test_both_experts_equal_two_advanced_samplers(tiny):
    import nodes

    high, low, start = tiny("wan22_i2v"), tiny("wan22_i2v", seed=1), picture()
    *guided, latent = nodes_wan.WanImageToVideo.execute(
        high.conditioning, high.conditioning, high.vae, 96, 64, 13, 1, start
    ).args
    for model, noise, first, last, leftover in (
        (high.model, "enable", 0, 2, "enable"),
        (low.model, "disable", 2, 4, "disable"),
    ):
        (latent,) = nodes.KSamplerAdvanced().sample(
            model, noise, 0, 4, 1.0, "euler", "simple", *guided, latent, first, last, leftover
        )
    assert_same(high, placed(13, [(0, start)]), latent, steps=4, low_noise_model=low.model)
