"""Sound, control videos, cuts and overlays over many windows."""

from dataclasses import replace

import pytest
import torch

from videocanvas.nodes.host.latents import streams_of
from videocanvas.nodes.take_nodes import VideoCanvasRedo
from videocanvas.tests.support.footage import patch_of
from videocanvas.tests.support.stock import ToyText, chirp, distance, lora_on, patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch, TensorSound
from videocanvas_core.canvas.placement import Audio
from videocanvas_core.errors import CanvasError
from videocanvas_core.units.poses import Box, Key

pytestmark = pytest.mark.usefixtures("inference")
AUDIO = {"ltx2_3": "ltx_audio", "h3": "h3_audio"}


def song(seconds, seed=0):
    return TensorSound(chirp(seconds, seed=seed), 48_000, "song.wav")


def encoded_windows(conditions):
    plan = conditions.plan
    for planned in plan.windows:
        yield planned.window, planned.encoded(planned.inputs(plan.blank(), conditions.codec))


def heard(p, latent, **options):
    return p.decode(latent, "auto", **options).get_components().audio["waveform"][0]


@pytest.mark.parametrize("fps", [24, 25, 29.97])
@pytest.mark.parametrize("family", AUDIO)
def test_each_window_gets_the_sound_of_its_own_time(tiny, vaes, family, fps):
    """A window's latents are likest those of the whole song at one offset only."""
    canvas, vae = Canvas(32, 32, 1003, fps).place(song(43)), vaes(AUDIO[family])
    conditions = tiny(family).encode(canvas, window=241, audio_vae=vae)
    grid, codec = conditions.backbone.family.sound, conditions.codec
    whole = codec.sound(canvas.placements[0].patch.sound.at(codec.sound_rate), 43).movedim(grid.axis, 0).flatten(1)
    assert len(conditions.plan.windows) > 3
    for window, encoded in encoded_windows(conditions):
        own = encoded.sound.latents.movedim(grid.axis, 0).flatten(1)[20:-20]
        errors = (whole.diff(dim=0).unfold(0, len(own) - 1, 1) - own.diff(dim=0).T).square().mean((1, 2))
        assert encoded.sound.known.all() and abs(errors.argmin() - 20 - window.origin / canvas.fps * grid.rate) <= 0.5


@pytest.mark.parametrize("fps", [24, 25, 29.97])
@pytest.mark.parametrize("family", ["vace", "ltxv"])
def test_each_window_gets_the_control_of_its_own_time(tiny, family, fps):
    """The control is a clock at 50 frames a second."""
    p = replace(tiny(family), model=lora_on(tiny(family).model, reference_downscale_factor="1"))
    clock = TensorPatch((torch.arange(2200) / 2200).view(-1, 1, 1, 1).expand(-1, 2, 2, 3), fps=50)
    conditions = p.encode((canvas := Canvas(64, 64, 1003, fps)).place(clock, role="control"), window=161)
    assert len(conditions.plan.windows) > 6
    for planned in conditions.plan.windows:
        empty = conditions.opening and replace(conditions.opening, controls=())
        (control,) = planned.conditions["control"].apply_to(empty, planned.inputs({}, None)).controls
        shown = torch.tensor([frame.rgba[0, 0, 0] for frame in control.frames()]) * 2200 / 50 * canvas.fps
        expected = (planned.window.origin + torch.arange(planned.window.length)).clamp(max=1002)
        assert (shown - expected).abs().max() < 0.7


@pytest.mark.parametrize("family", ["ltx2_3", "h3", "vace"])
def test_another_ending_leaves_the_earlier_windows_as_they_were(tiny, vaes, runs, family):
    p, canvas = tiny(family), Canvas(32, 32, 160)
    wave, frames = chirp(160 / 24), torch.rand(160, 8, 8, 3)
    other_wave, other_frames = torch.cat([wave[:, :-24_000], chirp(0.5, seed=1)], 1), frames.clone()
    other_frames[-12:] = 0

    def render(wave, frames):
        if family == "vace":
            return p.sample(p.encode(canvas.place(TensorPatch(frames), role="control"), window=57), steps=1)
        conditions = p.encode(canvas.place(TensorSound(wave, 48_000)), window=57, audio_vae=vaes(AUDIO[family]))
        return p.sample(conditions, steps=1, resume=True)

    before, count = render(wave, frames), len(runs)
    a, b = (streams_of(latent["samples"])[0] for latent in (before, render(other_wave, other_frames)))
    earlier = [w for w in p.encode(canvas, window=57).plan.shots[0].windows if w.origin + w.length < 145]
    same = earlier[-1].new.stop
    assert len(earlier) > 1 and torch.equal(a[:, :, :same], b[:, :, :same]) and not torch.equal(a, b)
    assert family == "vace" or len(runs) == 2 * count - len(earlier)


@pytest.mark.parametrize("family", AUDIO)
def test_a_clips_sound_guides_unless_it_is_left_to_the_model(tiny, vaes, family):
    p, vae, frames = tiny(family), vaes(AUDIO[family]), torch.rand(17, 32, 32, 3)

    def conditions(seed, use="play", **options):
        clip = TensorPatch(frames, "clip", 24, (chirp(17 / 24, seed=seed), 48_000))
        return p.encode(Canvas(32, 32, 56).place(clip, audio=Audio(use)), **options)

    def picture_differs(*pair):
        return distance(*({"samples": streams_of(p.sample(each)["samples"])[0]} for each in pair)) > 1e-4

    speech, music = (conditions(seed, audio_vae=vae) for seed in (0, 1))
    known, rate = speech.opening.sound.known, speech.backbone.family.sound.rate
    assert picture_differs(speech, music) and abs(known.sum() - 17 / 24 * rate) <= 1 and known[0] and not known[-1]
    assert not picture_differs(*(conditions(seed, "generate", audio_vae=vae) for seed in (0, 1)))
    assert not picture_differs(conditions(0), conditions(1))
    assert "the model hears it" in speech.report and "NOT HEARD by the model, until audio_vae" in conditions(0).report
    muted = heard(p, p.sample(conditions(0, "mute", audio_vae=vae)), audio_vae=vae)
    assert not muted[:, : 17 * 2000 - 240].any() and muted[:, 17 * 2000 :].std() > 1e-3


@pytest.mark.parametrize("restore", ["auto", "off"])
def test_a_silent_model_gets_the_sound_laid_under(sketch, restore):
    conditions = sketch.encode(Canvas(48, 48, 24).place(song(2)))
    assert "laid under the result, but NOT HEARD by the model, which makes none" in conditions.report
    wave = sketch.decode(sketch.sample(conditions, steps=1), restore).get_components().audio["waveform"][0]
    torch.testing.assert_close(wave, chirp(2)[:, :48_000], atol=1e-6, rtol=0)


@pytest.mark.parametrize("cut", [19, 30])
def test_a_cut_falls_on_its_frame_and_takes_no_picture_across(sketch, cut):
    red, blue = (
        patch_of(torch.tensor(colour).view(1, 3, 1, 1).expand(1, 3, 64, 64))
        for colour in ([0.8, 0.2, 0.2], [0.2, 0.2, 0.8])
    )
    canvas = Canvas(64, 64, 60).place(red, duration=cut).place(blue, 58)
    hard, soft = (sketch.render(c) for c in (canvas.prompted(cut, -1, cut=True), canvas))
    redness = (hard[:, 0] - hard[:, 2]).flatten(1).median(1).values
    assert redness[:cut].min() > 0.4 and redness[cut:].max() < -0.2
    assert (soft[cut, 0] - soft[cut, 2]).median() > 0.2
    other = Canvas(64, 64, 60).place(blue, duration=cut).place(blue, 58).prompted(cut, -1, cut=True)
    assert torch.equal(sketch.render(other)[cut:], hard[cut:])


@pytest.mark.parametrize("family", AUDIO)
def test_sound_carries_on_across_a_cut(tiny, runs, family):
    p = tiny(family)
    conditions = p.encode(
        Canvas(32, 32, 80).place(patch(30, 32, 32)).prompted(37, -1, cut=True, carries_sound=True), window=73
    )
    track, grid = streams_of(p.sample(conditions, steps=1)["samples"])[1], conditions.backbone.family.sound
    (encoded, _, _), start = runs[1], conditions.plan.windows[1].conditions["sound"].slice.latents[0]
    carried = int(encoded.sound.known.sum())
    assert not encoded.has_content and carried > 10 and start + carried == round(37 / 24 * grid.rate)
    assert torch.equal(encoded.sound.latents.narrow(grid.axis, 0, carried), track.narrow(grid.axis, start, carried))
    assert track.movedim(grid.axis, 0).flatten(1).any(1).all()


def test_a_keyframe_on_a_cut_is_a_first_frame(tiny):
    """This model takes only whole slots, and frame 6 is in the middle of one."""
    canvas = Canvas(64, 64, 15).place(patch(), 6)
    assert len(tiny("wan_5b").render(canvas.prompted(6, -1, cut=True))) == 15
    with pytest.raises(CanvasError, match="cannot be honoured on frame 6"):
        tiny("wan_5b").encode(canvas)


@pytest.mark.parametrize("restore", ["auto", "off"])
def test_a_thin_overlay_lasts_one_frame_and_is_never_shown_to_the_model(tiny, restore):
    p, canvas, line = tiny("ltxv"), Canvas(64, 64, 9), TensorPatch(torch.ones(1, 2, 32, 3))
    with pytest.raises(CanvasError, match="too small or thin.*overlay"):
        p.encode(canvas.place(line, 4, box := Box(0.25, 0.5, 0.5, 2 / 64)))
    plain, titled = (
        p.render(c, restore=restore) for c in (canvas, canvas.place(line, 4, box, role="overlay", duration=1))
    )
    plain[4, :, 32:34, 16:48] = 1
    assert torch.equal(plain, titled)


def test_a_picture_may_choose_not_to_be_restored(sketch):
    clip = patch(9, 48, 48)
    kept, loose = (
        sketch.sample(sketch.encode(Canvas(48, 48, 17).place(clip, restore=r)), steps=1) for r in (True, False)
    )
    assert torch.equal(sketch.frames(loose, "auto"), sketch.frames(loose)) and distance(kept, loose) == 0
    assert not torch.equal(sketch.frames(kept, "auto"), sketch.frames(kept))


def test_roles_combine_on_a_loop_that_resumes_and_is_redone(tiny, vaes, runs):
    p, vae, text = tiny("h3"), vaes("h3_audio"), ToyText("h3")
    disc = (torch.arange(-32, 32)[:, None] ** 2 + torch.arange(-32, 32) ** 2 < 30**2).float()
    cutout, logo = patch_of(torch.rand(1, 3, 64, 64), disc), TensorPatch(torch.ones(1, 4, 8, 3))
    canvas = (
        Canvas(64, 64, 120, loop=True)
        .place(song(6))
        .place(patch(1, 32, 32, 1), role="reference")
        .place(patch(1, 32, 32, 2), role="reference")
        .place(patch(seed=3))
        .place(patch(seed=4), 61)
        .place(cutout, 20, Box(0, 0, 0.75, 0.75), keys=(Key(36, Box(0.25, 0.25, 0.75, 0.75)),))
        .place(logo, box=Box(0, 0, 1 / 8, 1 / 16), role="overlay")
    )
    conditions, options = p.encode(canvas, window=56, audio_vae=vae), {"clip": text, "prompt": "words", "steps": 1}
    latent, count = p.sample(conditions, 7, resume=True, **options), len(runs)
    assert count > 2 and all(len(e.channels["minimax_refs"]) == 2 and e.sound.known.all() for e, _, _ in runs)
    assert distance(p.sample(conditions, 7, resume=True, **options), latent) == 0 and len(runs) == count
    (again,) = VideoCanvasRedo.execute(conditions, latent, 70, 80).args[0]
    redone = p.sample(again, 8, **options)
    old, new = (streams_of(each["samples"])[0] for each in (latent, redone))
    assert (old != new).any(1).flatten(2).any(2)[0].nonzero().flatten().tolist() == [21, 22, 23]
    video = p.decode(redone, "auto", audio_vae=vae).get_components()
    assert len(video.images) == 120 and video.images[:, :4, :8].min() == 1
    torch.testing.assert_close(video.audio["waveform"][0, :, 1920:], chirp(6)[:, 1920:240_000], atol=1e-6, rtol=0)
