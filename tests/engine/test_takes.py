"""Keeping a take, and changing part of it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import folder_paths
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from videocanvas.nodes.backbones.ltx.nodes import VideoCanvasUpscale
from videocanvas.nodes.host.inputs import load_patch, video_patch
from videocanvas.nodes.host.latents import streams_of, take_of
from videocanvas.nodes.sampling_nodes import VideoCanvasSampler
from videocanvas.nodes.take_nodes import VideoCanvasPickTake, VideoCanvasRedo
from videocanvas.tests.support import ROOT
from videocanvas.tests.support.cards import disk_full_after, encode
from videocanvas.tests.support.footage import patch_of, unseen_scene
from videocanvas.tests.support.stock import chirp, distance, patch
from videocanvas.tests.support.takes import changed, loaded, path_of, redone, saved
from videocanvas_core import blocks, cancelling
from videocanvas_core.canvas import Canvas, features
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import TensorPatch, TensorSound
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.metrics import steps
from videocanvas_core.units.poses import Box, Key

pytestmark = pytest.mark.usefixtures("inference")
AUDIO = {"ltx2_3": "ltx_audio", "ltx2_5": "ltx_audio", "h3": "h3_audio"}
FAMILIES = ["sketch", "vace", "wan22_i2v", "wan_5b", "ltxv", "ltx2_3", "ltx2_5", "h3"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_take_comes_back_with_the_same_frames_and_sound(sketch, tiny, vaes, input_folder, family):
    p, audio = (
        sketch if family == "sketch" else tiny(family),
        {"audio_vae": vaes(AUDIO[family]) if family in AUDIO else None},
    )
    encode(input_folder / "take_clip.mp4", "-y", frames=9)
    hole = torch.zeros(1, 64, 96)
    hole[:, :32, :32] = 1
    canvas = inpaint(Canvas(96, 64, 30).place(load_patch("take_clip.mp4")), hole, feather=2)
    canvas = canvas.place(TensorSound(chirp(0.5), 48_000), 4, fade_in=2).prompted(17, -1, cut=True)
    logo = MaskedPatch(patch(1, 8, 8), torch.eye(8), True)
    canvas = canvas.place(logo, box=Box(0, 0, 0.2, 0.2), role="overlay", keys=(Key(-1, Box(0.5, 0.5, 0.2, 0.2, 30)),))
    latent = p.sample(p.encode(canvas, **audio), 11)
    again = loaded(saved(loaded(saved(latent))))
    before, after = (p.decode(each, "auto", **audio).get_components() for each in (latent, again))
    assert torch.equal(before.images, after.images) and torch.equal(before.audio["waveform"], after.audio["waveform"])
    assert [each.seed for each in again["videocanvas"].passes] == [11]
    assert distance(p.sample(p.encode(canvas, **audio), 12, take=again), latent) == 0


def test_a_take_of_release_0_4_opens(sketch, input_folder):
    for name in ("sketch.take.safetensors", "take_source.png"):
        shutil.copy(ROOT / "tests" / "stored" / name, input_folder)
    frames = sketch.frames(loaded("sketch.take.safetensors"), "auto")
    (expected,) = open_patch(ROOT / "tests" / "stored" / "take_last_frame.png").read([0])
    assert len(frames) == 40 and (frames[-1] - expected[:3]).abs().max() < 2 / 255


def test_a_loaded_take_is_upscaled_and_redone_without_sampling_it_again(tiny, upscaler, runs):
    p, canvas = tiny("ltx2_3"), Canvas(128, 128, 65).place(patch())
    conditions = p.encode(canvas, scale=0.5, window=41, context=9)
    draft = p.sample(conditions)
    kept, count = loaded(saved(draft)), len(runs)
    larger = [VideoCanvasUpscale.execute(each, upscaler, p.vae).args[0] for each in (draft, kept)]
    assert distance(*larger) == 0 and len(p.frames(loaded(saved(larger[1])))) == 65
    assert distance(*(p.sample(p.encode(canvas), latent=each, denoise=0.5) for each in larger)) == 0
    del runs[count:]
    assert changed(draft, redone(p, conditions, kept, 30, 32)[0]) == [4] and len(runs) == count + 1


def test_a_take_carries_a_source_that_has_no_lasting_file(sketch):
    earlier = sketch.decode(sketch.sample(sketch.encode(Canvas(48, 48, 9)), steps=1))
    latent = sketch.sample(sketch.encode(Canvas(48, 48, 17).place(video_patch(earlier))), steps=1)
    name, frames = saved(latent), sketch.frames(latent, "auto")
    earlier.temporary.path.unlink()
    assert torch.equal(sketch.frames(loaded(name), "auto"), frames)


def test_restore_says_which_source_is_missing_or_changed(sketch, input_folder):
    for name in ("gone.mp4", "other.mp4", "same.mp4", "keyframe.mp4"):
        encode(input_folder / name, frames=5 if name != "keyframe.mp4" else 1)
    canvas = Canvas(48, 48, 20).place(load_patch("keyframe.mp4"), 18)
    for frame, name in ((0, "gone.mp4"), (5, "other.mp4"), (10, "same.mp4")):
        canvas = canvas.place(load_patch(name), frame)
    name = saved(latent := sketch.sample(sketch.encode(canvas, focus="off"), steps=1))
    focused = saved(sketch.sample(sketch.encode(canvas), steps=1))
    (input_folder / "keyframe.mp4").unlink()
    assert len(sketch.frames(loaded(name), "auto")) == 20
    for file in ("gone.mp4", "other.mp4"):
        (input_folder / file).unlink()
    encode(input_folder / "other.mp4", frames=6)
    with pytest.raises(CanvasError, match=r"^gone.mp4, .* is missing. other.mp4 has changed since .*restore to off"):
        sketch.decode(loaded(saved(loaded(name))), "auto")
    assert torch.equal(sketch.frames(loaded(name)), sketch.frames(latent))
    with pytest.raises(CanvasError, match="gone.mp4, .* is missing.*input folder.$"):
        sketch.decode(loaded(focused), "off")


def test_a_bad_take_gets_a_clear_message_and_no_file_is_overwritten(sketch, tiny):
    latent = sketch.sample(sketch.encode(Canvas(48, 48, 9)), steps=1)
    first, second = saved(latent, "twice/a"), saved(latent, "twice/a")
    assert first != second and path_of(first).is_file()
    with pytest.raises(CanvasError, match="made by the sketch model, and this is LTX-Video"):
        tiny("ltxv").sample(tiny("ltxv").encode(Canvas(48, 48, 9)), take=loaded(first))
    with pytest.raises(CanvasError, match="another model.*the sketch model"):
        tiny("ltxv").decode(loaded(first))
    with pytest.raises(CanvasError, match="Save Take"):
        sketch.decode({"samples": latent["samples"]})
    with disk_full_after(1000), pytest.raises(CanvasError, match="could not be written.*disk space"):
        saved(latent, "twice/a")
    assert len(list(path_of(first).parent.iterdir())) == 2
    data, tensors = path_of(first).read_bytes(), load_file(path_of(first))
    with safe_open(path_of(first), "pt") as file:
        metadata = file.metadata()
    longer = json.dumps(json.loads(metadata["videocanvas_plan"]) | {"length": 5})
    for change, message in [
        ({"videocanvas_take": "3"}, "version 3, from a newer VideoCanvas"),
        ({"videocanvas_plan": "{}"}, "damaged"),
        ({"videocanvas_plan": longer}, "damaged"),
        (None, "not a take"),
    ]:
        save_file(tensors, path_of(second), change and metadata | change)
        with pytest.raises(CanvasError, match=message):
            loaded(second)
    for size in (0, 20, len(data) - 9):
        path_of(second).write_bytes(data[:size])
        with pytest.raises(CanvasError, match="damaged or cut short"):
            loaded(second)
    with pytest.raises(CanvasError, match="not a file inside"):
        saved(latent, "../outside")


def test_moving_a_keyframe_in_1200_frames_samples_little_and_joins_as_well(sketch, runs):
    clip = unseen_scene("update", 0).render(range(9))
    start, key = Canvas(64, 64, 1200).place(patch_of(clip)), patch_of(clip[-1:])
    first, count = sketch.sample(conditions := sketch.encode(start.place(key, 600)), steps=6), len(runs)
    output = VideoCanvasSampler.execute(
        conditions=sketch.encode(start.place(key, 640)), positive=sketch.conditioning, negative=sketch.conditioning,
        seed=1, resume=False, take=loaded(saved(first)), model=sketch.model, steps=6, cfg=1, sampler_name="euler",
        scheduler="simple",
    )  # fmt: skip
    second, report = output.args
    assert count > 40 and len(runs) - count == 2
    assert report.startswith("Sampled: frames 593 to 608, 633 to 648, in 2 windows.\nWindow 1: makes frames 593 to 608")
    assert changed(first, second) == [*range(149, 153), *range(159, 163)]
    before, after = sketch.frames(first), sketch.frames(second)
    old_joins = steps(before)[[planned.window.new_frames.start - 1 for planned in conditions.plan.windows[1:]]]
    assert steps(after)[[592, 608, 632, 648]].max() <= old_joins.max()
    likeness = [(video[590:650] - clip[-1]).abs().mean((1, 2, 3)).argmin() + 590 for video in (before, after)]
    assert likeness == [pytest.approx(600, abs=1), pytest.approx(640, abs=1)]
    # Spliced in with no regard for its neighbours, the same range jumps.
    assert (after[592] - before[700]).abs().mean() > old_joins.max()


@pytest.mark.parametrize("family", ["vace", "ltx2_3", "h3"])
def test_a_longer_canvas_extends_a_take_and_locks_hold(tiny, runs, family):
    p, options = tiny(family), {"window": 57, "context": 9}
    first = p.sample(p.encode(Canvas(32, 32, 90), **options))
    longer = p.sample(p.encode(Canvas(32, 32, 150), **options), take=first)
    assert changed(first, longer) == [] and len(p.frames(longer)) == 150
    assert all(
        stream.movedim(axis, 0).flatten(1).any(1).all()
        for stream, axis in zip(streams_of(longer["samples"]), (2, 3 if family == "h3" else 2), strict=False)
    )
    edited = p.encode(Canvas(32, 32, 150).place(patch(9, 32, 32), 73, restore=False), **options)
    locked = p.sample(edited, take=longer, locked="0 to 100")
    time = edited.plan.shots[0].grid.time
    assert all(k > time.latent_of(100) for k in changed(longer, locked))
    assert time.latent_of(75) in changed(locked, p.sample(edited, take=loaded(saved(locked))))
    with pytest.raises(CanvasError, match="given as '3 until 9'"):
        p.sample(edited, take=longer, locked="3 until 9")


def test_a_changed_prompt_or_song_touches_only_its_frames(tiny, vaes):
    p, wave = tiny("ltx2_3"), chirp(6)

    def conditions(wave, seed):
        canvas = Canvas(32, 32, 145).place(TensorSound(wave, 48_000))
        words = [[torch.full((1, 5, 32), seed), {}]]
        return p.encode(
            canvas.prompted(33, 48, conditioning=words, origin=str(seed)), window=49, audio_vae=vaes("ltx_audio")
        )

    first = loaded(saved(p.sample(conditions(wave, 1.0))))
    assert changed(first, p.sample(conditions(wave, 2.0), take=first)) == [5, 6]
    other = torch.cat([wave[:, :-20_000], chirp(1, seed=2)[:, :20_000]], 1)
    assert changed(first, p.sample(conditions(other, 1.0), take=first)) == [17, 18]


@pytest.mark.parametrize("family", ["ltx2_3", "h3"])
def test_only_the_sound_or_only_the_picture_is_redone(tiny, family):
    p = tiny(family)
    first = p.sample(conditions := p.encode(Canvas(32, 32, 73)))
    for what, differs in (("sound", [False, True]), ("picture", [True, False]), ("both", [True, True])):
        second, report = redone(p, conditions, first, 35, 47, what)
        pairs = zip(streams_of(first["samples"]), streams_of(second["samples"]), strict=True)
        assert [not torch.equal(*pair) for pair in pairs] == differs
        assert report.startswith("Sampled: frames" if what == "both" else f"Sampled: the {what} of frames")


@pytest.mark.parametrize("family", ["sketch", "vace", "wan", "ltx2_3", "h3"])
def test_only_a_masked_region_is_redone(sketch, tiny, runs, family):
    p, mask = sketch if family == "sketch" else tiny(family), torch.zeros(1, 64, 64)
    mask[:, 32:, :32] = 1
    first = p.sample(conditions := p.encode(Canvas(64, 64, 33), "pruned" if family == "wan" else "auto"))
    old, new = (streams_of(each["samples"]) for each in (first, redone(p, conditions, first, 9, 24, mask=mask)[0]))
    differs, half = (old[0] != new[0]).any(1).any(1)[0], old[0].shape[-1] // 2
    assert differs[half:, :half].all() and differs.sum() == half * half and runs[-1][0].has_content
    assert all(torch.equal(*pair) for pair in zip(old[1:], new[1:], strict=True))


@pytest.mark.parametrize(("first", "last"), [(0, 6), (5, 20), (30, 40), (55, -1), (58, 3)])
def test_any_range_of_a_loop_is_redone_and_it_still_closes(sketch, first, last):
    conditions = sketch.encode(
        Canvas(64, 64, 64, loop=True).place(patch_of(unseen_scene("loop", 1).render(range(1))), 48)
    )
    before = sketch.sample(conditions)
    after, _ = redone(sketch, conditions, before, first, last)
    latents, frames = changed(before, after), sketch.frames(after)
    assert {(first + 3) // 4, (last % 64 + 3) // 4} <= set(latents) and len(latents) < 12
    assert (frames[0] - frames[-1]).abs().mean() <= steps(frames).max()


def test_tries_are_compared_and_one_is_kept(sketch):
    first = sketch.sample(conditions := sketch.encode(Canvas(64, 64, 48)), steps=2)
    tries = [
        sketch.sample(each, 7, steps=2) for each in VideoCanvasRedo.execute(conditions, first, 21, 28, tries=3).args[0]
    ]
    assert [latent["videocanvas"].passes[-1].seed for latent in tries] == [7, 8, 9] and distance(*tries[:2]) > 0.1
    output = VideoCanvasPickTake.execute(tries, [sketch.vae], [2])
    shown = open_patch(Path(folder_paths.get_temp_directory(), output.ui["images"][0]["filename"]))
    assert output.args[0] is tries[1] and shown.count == 3 * (8 + 24)
    (middle,) = shown.read([32 + 16])
    errors = [(middle[:3, 16:] - sketch.frames(latent)[25, :, 16:]).abs().mean() for latent in tries]
    assert min(errors) == errors[1]


def test_an_edit_outside_a_redo_is_reported_and_left_for_a_later_update(sketch):
    canvas = features.camera(Canvas(64, 64, 70).place(patch()), hold_stills=False)
    first, edited = sketch.sample(sketch.encode(canvas), steps=1), sketch.encode(canvas.place(patch(seed=1), 60))
    second, report = redone(replace(sketch, steps=1), edited, first, 21, 24)
    assert changed(first, second) == [6] and "NOT UPDATED: the canvas has changed on frame 60" in report
    assert 15 in changed(second, sketch.sample(edited, steps=1, take=second))


def test_a_take_carries_only_what_it_uses_of_a_socket(sketch, monkeypatch):
    images, mask = torch.rand(300, 96, 96, 3).transpose(1, 2), torch.rand(300, 96, 96).round()
    canvas = Canvas(48, 48, 12).place(whole := MaskedPatch(TensorPatch(images), mask, False), trim=200, duration=5)
    latent = sketch.sample(sketch.encode(canvas.place(TensorSound(chirp(120), 48_000), trim=1200)), steps=1)
    again = loaded(name := saved(latent))
    assert path_of(name).stat().st_size < 2.5e6 < images.nbytes / 10
    before, after = (sketch.decode(each, "auto").get_components() for each in (latent, again))
    assert torch.equal(before.images, after.images) and torch.equal(before.audio["waveform"], after.audio["waveform"])
    assert take_of(again).canvas.placements[0].patch.key == whole.key
    looks = []
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 1000)
    monkeypatch.setattr(cancelling, "checks", [lambda: looks.append(1)])
    saved(latent)
    assert len(looks) >= images[:5].numel() / 1000


def test_a_take_carries_only_what_it_uses_of_an_earlier_render(sketch):
    earlier = sketch.decode(sketch.sample(sketch.encode(Canvas(64, 64, 200)), steps=1))
    latent = sketch.sample(sketch.encode(Canvas(64, 64, 17).place(video_patch(earlier), trim=197)), steps=1)
    name, frames = saved(latent), sketch.frames(latent, "auto")
    assert path_of(name).stat().st_size < earlier.temporary.path.stat().st_size / 4
    assert torch.equal(sketch.frames(loaded(name), "auto"), frames)
