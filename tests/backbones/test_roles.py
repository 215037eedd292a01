"""References and control videos: against ComfyUI's own nodes, in the report, and refused where they cannot work."""

import re
from dataclasses import replace

import pytest
import torch

from videocanvas.nodes.engine.encode import encode_conditions
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.tests.support.stock import ToyText, chirp, distance, ksampler, lora_on, patch, picture
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch, TensorSound
from videocanvas_core.errors import CanvasError
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference", "host_nodes")
VOICE = TensorSound(chirp(0.5), 48_000, "voice.wav")


def with_ic_lora(p, shrink=1):
    return replace(p, model=lora_on(p.model, reference_downscale_factor=str(shrink)))


def audio(wave, rate):
    return {"waveform": wave[None], "sample_rate": rate}


def test_h3_takes_pictures_clips_and_voices_as_its_own_node_gives_them(tiny, vaes, host_nodes):
    p, audio_vae, text = tiny("h3"), vaes("h3_audio"), ToyText("h3")
    still, clip = picture(1, 90, 70), picture(25, 64, 32, seed=1)
    track, voice = chirp(1, 32_000), chirp(0.5, 32_000, 1)
    positive, latent = host_nodes["MiniMaxH3ReferenceToVideo"].execute(
        clip=text, vae=p.vae, audio_vae=audio_vae, prompt="words", width=64, height=32, length=22,
        ref_images={"ref_image_0": still}, ref_videos={"ref_video_0": clip},
        ref_video_audios={"ref_video_audio_0": audio(track, 32_000)}, ref_audios={"ref_audio_0": audio(voice, 32_000)},
    ).args  # fmt: skip
    theirs, canvas = ksampler(p.model, positive, positive, latent), Canvas(64, 32, 22)
    patches = TensorSound(voice, 32_000), TensorPatch(clip, "clip", 24, (track, 32_000)), TensorPatch(still)

    def conditions(patches):
        placed = canvas
        for each in patches:
            placed = placed.place(each, role="reference")
        return p.encode(placed, audio_vae=audio_vae)

    assert distance(p.sample(conditions(patches), clip=text, prompt="words"), theirs) < 1e-4
    assert distance(p.sample(conditions(patches[1:]), clip=text, prompt="words"), theirs) > 1e-3
    names = re.findall("the prompt calls (.*)[.]", conditions(patches).report)
    assert names == ["<Audio 2>", "<Video 1> with its sound <Audio 1>", "<Picture 1>"]
    with pytest.raises(CanvasError, match="must see the references.*clip and prompt"):
        p.sample(conditions(patches))


def test_ltx_takes_a_voice_as_its_own_node_gives_it(tiny, vaes, host_nodes):
    p, audio_vae, wave = tiny("ltx2_3"), vaes("ltx_audio"), chirp(10 * 4096 / 44_100, 44_100)
    canvas, plain = Canvas(64, 64, 25, 25), p.encode(Canvas(64, 64, 25, 25))
    model, *prompts = host_nodes["LTXVReferenceAudio"].execute(
        p.model, p.conditioning, p.conditioning, audio(wave, 44_100), audio_vae, 3, 0, 1
    )
    theirs = p.sample(plain, model=model, positive=prompts[0], negative=prompts[1])
    canvas = canvas.place(TensorSound(wave, 44_100), role="reference")
    voiced = encode_conditions(canvas, p.model, p.vae, "auto", ("ltx-2.3-id-lora-talkvid-3k.safetensors",), audio_vae)
    assert distance(p.sample(voiced), theirs) < 1e-4 < 1e-3 < distance(p.sample(plain), theirs)


@pytest.mark.parametrize("strength", [1, 0.6])
def test_ltx_holds_a_reference_sheet_as_the_ingredients_template_does(tiny, host_nodes, strength):
    p, stills = with_ic_lora(tiny("ltxv")), [picture(1, 64, 64, seed) for seed in (0, 1)]
    (latent,) = host_nodes["EmptyLTXVLatentVideo"].execute(128, 64, 17)
    prompts = host_nodes["LTXVConditioning"].execute(p.conditioning, p.conditioning, 24).args
    held = torch.cat(stills, 2).expand(17, -1, -1, -1)
    guided = ksampler(p.model, *host_nodes["LTXVAddGuide"].execute(*prompts, p.vae, latent, held, 0, strength).args)
    canvas = Canvas(128, 64, 17)
    for still in stills:
        canvas = canvas.place(TensorPatch(still), role="reference", strength=strength)
    conditions, theirs = p.encode(canvas), {"samples": guided["samples"][:, :, :3]}
    assert (
        distance(p.sample(conditions), theirs) < 1e-4 < 1e-3 < distance(p.sample(p.encode(Canvas(128, 64, 17))), theirs)
    )
    assert "in row 1, column 2 of the reference sheet" in conditions.report


def test_a_control_in_a_box_and_a_time_costs_only_its_tokens_at_any_size(tiny):
    """Five columns of tokens cannot be halved, which ComfyUI's own node refuses."""
    p = with_ic_lora(tiny("ltxv"), 2)
    canvas = Canvas(160, 64, 33).place(patch(16), 9, Box(0, 0, 0.4, 1), role="control", strength=0.5)
    conditions = p.encode(canvas)
    mask, coordinates = conditions.opening.tail.mask.flatten(), conditions.opening.channels["keyframe_idxs"][0]
    assert mask[mask >= 0].tolist() == [0.5, 0.5] and "Cost: 2 tokens added" in conditions.report
    assert coordinates[:, mask >= 0].tolist() == [[[9, 17], [17, 25]], [[0, 64]] * 2, [[0, 64]] * 2]
    assert "controls frames 9 to 24; strength 0.5" in conditions.report
    assert p.frames(p.sample(conditions)).shape == (33, 3, 64, 160)
    with pytest.raises(CanvasError, match="IC-LoRA that the sampler's lacks"):
        p.sample(conditions, model=tiny("ltxv").model)


def test_a_weak_control_on_vace_is_the_stock_nodes_strength(tiny, host_nodes):
    p, frames = tiny("vace"), picture(9, 32, 48)
    *given, _ = host_nodes["WanVaceToVideo"].execute(p.conditioning, p.conditioning, p.vae, 48, 32, 9, 1, 0.5, frames)
    theirs, (weak, full) = (
        ksampler(p.model, *given),
        (
            p.sample(p.encode(Canvas(48, 32, 9).place(TensorPatch(frames), role="control", strength=s)))
            for s in (0.5, 1)
        ),
    )
    assert distance(weak, theirs) < 1e-4 < 1e-3 < distance(full, theirs)


def test_a_control_never_paints_over_the_picture(tiny):
    p, clip = tiny("vace"), picture(9, 32, 48)
    plain = Canvas(48, 32, 9).place(TensorPatch(clip[:, :, :16]), box=Box(0, 0, 1 / 3, 1))
    controlled = p.encode(plain.place(patch(9, 32, 48, seed=3), role="control"))
    ours, without = (conditions.opening.channels["vace_frames"][0] for conditions in (controlled, p.encode(plain)))
    assert torch.equal(ours[:, :16], without[:, :16]) and not torch.allclose(ours[:, 16:], without[:, 16:], atol=1e-2)
    restored = p.frames(p.sample(controlled), "auto")
    assert (restored[..., :16] - clip.movedim(-1, 1)[..., :16]).abs().max() < 1 / 255


def test_vaces_references_come_off_again_after_a_stock_sampler(tiny):
    p = tiny("vace")
    conditions = p.encode(Canvas(48, 32, 9).place(patch(), role="reference").place(patch(seed=1), role="reference"))
    stock = ksampler(*VideoCanvasApply.execute(p.model, conditions, p.conditioning, p.conditioning).args)
    assert stock["samples"].shape[2] == 3 + 2
    torch.testing.assert_close(p.frames(stock), p.frames(p.sample(conditions)), atol=1 / 255, rtol=0)


def test_a_reference_is_seen_only_in_its_range_under_the_name_reported(tiny):
    p, text = tiny("h3"), ToyText("h3")
    canvas = Canvas(32, 32, 90).place(patch(1, 32, 32), role="reference", duration=34)
    conditions = p.encode(canvas.place(patch(1, 32, 32, seed=1), role="reference"), window=39, context=5)
    assert [[r.index for r in planned.references] for planned in conditions.plan.windows] == [[0, 1], [1], [1]]
    assert (
        "0 to 33, which the prompt calls <Picture 2>; a reference picture on frames 34 to 89, which"
        in conditions.report
    )
    p.sample(conditions, clip=text, prompt="words", steps=1)
    assert [len(pictures) for _, pictures in text.seen] == [2, 1]


@pytest.mark.parametrize(
    ("family", "placed", "role", "message"),
    [
        ("wan_5b", patch(), "reference", "reference picture, which Wan 2.2 5B cannot take.*Wan VACE; LTX-Video.*H3"),
        ("ltx2_3", patch(9), "reference", "reference clip, which LTX-2.3 cannot take.*these: MiniMax H3[.]"),
        ("vace", VOICE, "reference", "reference voice.*these: LTX-2; LTX-2.3; LTX-2.5; MiniMax H3"),
        ("wan22_i2v", patch(9), "control", "control video, which Wan image-to-video cannot take.*Wan VACE"),
        ("ltx2_3", patch(9), "control", "only with an IC-LoRA"),
        ("ltx2_3", patch(), "reference", "only with an IC-LoRA"),
        ("ltx2_3", VOICE, "reference", "only with an ID-LoRA"),
        ("h3", patch(9), "control", "ControlNet"),
        ("h3", VOICE, "reference", "Connect audio_vae"),
    ],
)
def test_what_a_model_cannot_honour_is_refused_with_the_way_out(tiny, family, placed, role, message):
    p = replace(tiny(family), model=lora_on(tiny(family).model))
    with pytest.raises(CanvasError, match=f"Placement 1 .*{message}"):
        p.encode(Canvas(64, 64, 9).place(placed, role=role))
    assert "switched off" in p.encode(Canvas(64, 64, 9).place(placed, role=role, strength=0)).report
