"""The parts of each official recipe on jobs that no template covers. test_templates.py has the templates' own jobs."""

import comfy.model_management
import pytest
import torch
from comfy_extras import nodes_lt, nodes_lt_upsampler

from videocanvas.nodes.backbones.ltx.nodes import VideoCanvasUpscale
from videocanvas.nodes.backbones.minimax_h3.text import aligned
from videocanvas.nodes.host import codec
from videocanvas.nodes.host.latents import streams_of
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.tests.support.stock import ToyText, distance, patch, picture
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.compression import through_h264
from videocanvas_core.media.files import open_patch
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference")
EMPTY, LEFT = Canvas(96, 64, 17), Box(0, 0, 2 / 3, 1)
I2V = "For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully referenced."


@pytest.mark.parametrize("crf", [18, 33])
@pytest.mark.parametrize(("width", "height"), [(1280, 720), (301, 95)])
def test_compression_equals_ltxv_preprocess(footage, crf, width, height):
    frame = next(open_patch(footage[0]).read([40]))[:3, :height, :width]
    ours = through_h264(frame, crf)
    assert torch.equal(ours, nodes_lt.preprocess(frame.permute(1, 2, 0), crf).permute(2, 0, 1))
    assert (ours - frame[:, : ours.shape[1], : ours.shape[2]]).abs().mean() > 1e-3


@pytest.mark.parametrize(("family", "crf"), [("ltxv", 33), ("ltx2", 33), ("ltx2_3", 18), ("h3", 0), ("wan22_i2v", 0)])
def test_stills_get_the_models_own_compression_and_clips_none(tiny, family, crf):
    p = tiny(family)

    def change(canvas, compression):
        return distance(p.sample(p.encode(canvas)), p.sample(p.encode(canvas, compression=compression)))

    for stills in (EMPTY.place(patch(), 9), EMPTY.place(patch(), 3, LEFT), EMPTY.place(patch(), duration=9)):
        assert change(stills, crf) == 0 < change(stills, 25)
    assert change(EMPTY.place(patch(9)), 25) == 0


def test_restore_uses_the_original_of_a_compressed_still(tiny):
    p, still = tiny("ltx2_3"), (picture() * 255).round() / 255
    frames = p.render(EMPTY.place(TensorPatch(still), duration=9), restore="auto", compression=45, scale=0.7)
    torch.testing.assert_close(frames[:9], still.movedim(-1, 1).expand(9, -1, -1, -1), atol=1e-6, rtol=0)


def test_compression_spreads_nothing_that_a_mask_hides(tiny):
    p, hole, results = tiny("ltx2_3"), torch.zeros(64, 96), []
    hole[10:50, 35:69] = 1
    for hidden in (0.0, 1.0):
        canvas = EMPTY.place(TensorPatch(picture().where(hole[..., None] == 0, hidden)))
        results.append(p.sample(p.encode(inpaint(canvas, hole))))
    assert distance(*results) == 0


def test_an_alpha_channel_that_hides_nothing_changes_nothing(tiny):
    p, rgba = tiny("ltx2_3"), torch.cat([picture(1, 90, 200), torch.ones(1, 90, 200, 1)], -1)
    plain, with_alpha = (p.sample(p.encode(EMPTY.place(TensorPatch(pixels)))) for pixels in (rgba[..., :3], rgba))
    assert distance(plain, with_alpha) == 0


def test_which_first_frames_go_in_place_on_ltx(tiny):
    weak, firm = EMPTY.place(patch(), strength=0.7), EMPTY.place(patch())
    for canvas, strength in (
        (firm, 1),
        (weak, 0.7),
        (firm.place(patch(), -1), 1),
        (weak.place(patch(), -1), 0.7),
        (weak.place(patch(), -1, strength=0.7), 0),
        (EMPTY.place(patch(), box=LEFT), 0),
        (EMPTY.place(patch(9), strength=0.7), 0),
    ):
        in_place = tiny("ltxv").encode(canvas).opening.tokens.in_place
        assert in_place[0].unique().tolist() == [pytest.approx(strength)] and not in_place[1:].any()


@pytest.mark.parametrize("loop", [False, True])
def test_two_stages_on_a_long_video_upsample_a_window_at_a_time(tiny, upscaler, loop):
    p, canvas, sizes = tiny("ltx2_3"), Canvas(130, 100, 400, loop=loop).place(patch()), []
    draft = p.sample(p.encode(canvas, scale=0.5, first_strength=0.7, window=97), steps=1)
    small, sound = streams_of(draft["samples"])
    with upscaler.model.register_forward_pre_hook(lambda _, args: sizes.append(args[0].shape[2])):
        (upscaled,) = VideoCanvasUpscale.execute(draft, upscaler, p.vae).args
    large, carried = streams_of(upscaled["samples"])
    whole = nodes_lt_upsampler.LTXVLatentUpsampler.execute({"samples": small}, upscaler, p.vae)[0]["samples"]
    assert max(sizes) <= 13 + 16 < small.shape[2] and torch.equal(carried, sound)
    # The upsampler normalises over all that it is given, so chunks differ a little. A latent out of place would not.
    assert ((large - whole).std((0, 1, 3, 4)) < 0.2 * (whole.roll(1, 2) - whole).std()).all()
    final = p.sample(p.encode(canvas, window=97), latent=upscaled, sigmas=torch.tensor([0.02, 0]))
    video, track = streams_of(final["samples"])
    for made, start in ((video[:, :, 1:-4], large[:, :, 1:-4, :4, :5]), (track[:, :, :400], sound[:, :, :400])):
        assert 0 < (made - start).std() < 0.2 * start.std()
    assert p.frames(final).shape == (400, 3, 100, 130)


def test_upscale_keeps_a_songs_mask_and_refuses_other_models(tiny, upscaler):
    p = tiny("ltx2_3")
    conditions = p.encode(EMPTY)
    video, song = streams_of(p.sample(conditions)["samples"])
    masked = {"samples": song, "noise_mask": torch.zeros(1, 1, 4, 4)}
    draft = p.sample(conditions, latent=nodes_lt.LTXVConcatAVLatent.execute({"samples": video}, masked)[0])
    masks = streams_of(VideoCanvasUpscale.execute(draft, upscaler, p.vae)[0]["noise_mask"])
    assert masks[0].all() and not masks[1].any()
    h3 = tiny("h3")
    for arguments, message in (
        ((h3.sample(h3.encode(EMPTY)), upscaler, p.vae), "not sampled from a canvas on LTX"),
        ((draft, p.model, p.vae), "not LTX's spatial upscaler"),
        ((draft, upscaler, h3.vae), "VAE belongs to another model"),
    ):
        with pytest.raises(CanvasError, match=message):
            VideoCanvasUpscale.execute(*arguments)


@pytest.mark.parametrize(("family", "size"), [("ltxv", (384, 256, 129)), ("wan", (352, 256, 5)), ("h3", (64, 32, 5))])
def test_decoding_is_tiled_only_where_the_estimate_does_not_fit(tiny, family, size, monkeypatch):
    vae, tiles = tiny(family).vae, []
    latents = torch.randn(1, *tiny(family).encode(Canvas(*size), "in_place").plan.shots[0].latent_shape)
    whole, tiled = vae.decode(latents)[0].movedim(-1, 1), vae.decode_tiled
    monkeypatch.setattr(vae, "decode_tiled", lambda *args: tiles.append(args[1:]) or tiled(*args))
    assert torch.equal(codec.decode(vae, latents), whole) and not tiles
    free = vae.memory_used_decode(latents.shape, vae.vae_dtype) * (0.4 if family == "ltxv" else 0.9)
    monkeypatch.setattr(comfy.model_management, "get_free_memory", lambda *_, **__: free)
    monkeypatch.setattr(comfy.model_management, "load_models_gpu", lambda *_, **__: None)
    pixels, ((side, _, _, count, _),) = codec.decode(vae, latents), tiles
    tile = (*latents.shape[:2], count, *(min(side, length) for length in latents.shape[3:]))
    assert vae.memory_used_decode(tile, vae.vae_dtype) <= free or vae.handles_tiling
    assert (
        pixels.shape == whole.shape and (pixels - whole).abs().mean() < 0.5 * (whole.roll(16, 3) - whole).abs().mean()
    )


def test_h3_encodes_each_windows_text_with_its_own_first_and_last_frames(tiny):
    p, clip, (first, last) = tiny("h3"), ToyText("h3"), ((picture(seed=s) * 255).round() / 255 for s in (1, 2))
    canvas = Canvas(96, 64, 107).place(TensorPatch(first)).place(patch(), 20, LEFT).place(TensorPatch(last), -1)
    conditions = p.encode(canvas.prompted(39, 72, "[Shot 1] A. [Shot 2] B."), window=39, context=5)
    latent = p.sample(conditions, clip=clip, prompt="A cat.")
    (opening, middle, closing), frames = clip.seen, p.frames(latent).movedim(1, -1)
    assert opening[0] == f"{I2V}\n\nA cat." and torch.equal(torch.cat(opening[1]), first)
    assert middle[0] == f"{I2V}\n\n[Shot 1] A. [Shot 2] B." and len(middle[1]) == 1
    assert (frames - middle[1][0]).abs().mean((1, 2, 3)).argmin() == conditions.plan.shots[0].windows[1].origin == 34
    assert "Picture 2 (from Shot 1) aligns with the 1.62-second mark" in closing[0] and torch.equal(closing[1][1], last)
    assert distance(latent, p.sample(conditions, clip=clip)) > 1e-3


@pytest.mark.parametrize(
    ("text", "shown", "line"),
    [
        ("A cat.", [], None),
        ("The cat in <Picture 1> runs.", [0], None),
        ("From picture 1 to picture 2.", [0, 123], None),
        ("A picture of a cat.", [0], I2V),
        ("[Shot 1] A. [Shot 3] B.", [123], "— <Picture 1> (from [Shot 3]) aligns with the 5.17-second mark of the"),
        (
            "A cat.",
            [0, 60],
            "0.00-second mark of the target video; Picture 2 (from Shot 1) aligns with the 2.50-second",
        ),
    ],
)
def test_h3s_aligning_line(text, shown, line):
    result = aligned(text, shown, 124, 24)
    assert result == text if line is None else line in result.removesuffix(f"\n\n{text}") != result


def test_h3_shows_one_frame_of_a_lone_clip_and_none_of_a_patch(tiny):
    p, clip, empty = tiny("h3"), ToyText("h3"), Canvas(96, 64, 39)
    for canvas, count in ((empty.place(patch(9)), 1), (empty.place(patch(39)), 2), (empty.place(patch(), box=LEFT), 0)):
        VideoCanvasApply.execute(p.model, p.encode(canvas), p.conditioning, p.conditioning, clip=clip, prompt="A cat.")
        assert len(clip.seen[-1][1]) == count


def test_a_resumed_h3_render_encodes_no_text_and_misses_when_text_or_guider_change(tiny):
    from comfy_extras.nodes_custom_sampler import CFGGuider

    p, clip = tiny("h3"), ToyText("h3")
    conditions = p.encode(Canvas(32, 32, 60).place(patch(seed=7)), window=39, context=5)

    def encodings(prompt="A cat.", cfg=2.0, encoder=clip):
        encoder.seen.clear()
        guider = CFGGuider.execute(p.model, p.conditioning, p.conditioning, cfg)[0]
        p.sample(conditions, clip=encoder, prompt=prompt, guider=guider, resume=True, steps=1)
        return len(encoder.seen)

    other = ToyText("h3_curves")
    assert [encodings(), encodings(), encodings("A dog."), encodings(cfg=3.0), encodings(encoder=other)] == [
        2,
        0,
        2,
        2,
        2,
    ]


def test_a_prompt_needs_its_encoder_and_leaves_references_alone(tiny):
    p = tiny("h3")
    referring = [[p.conditioning[0][0], {"minimax_refs": [{"kind": "audio", "ref_audio_t": 0}]}]]
    for options, message in (({}, "clip input"), ({"clip": ToyText("h3"), "positive": referring}, "H3 references")):
        with pytest.raises(CanvasError, match=message):
            p.sample(p.encode(EMPTY), prompt="A cat.", **options)
