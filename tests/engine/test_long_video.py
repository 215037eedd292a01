"""Windows on every family, the store that lets a render resume, and redoing a range."""

import errno
import os

import comfy.model_management
import pytest
import torch
from comfy_extras import nodes_audio, nodes_model_advanced, nodes_slg

from videocanvas.nodes.engine.decode_sound import decode_sound
from videocanvas.nodes.host.latents import streams_of
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.nodes.take_nodes import VideoCanvasRedo
from videocanvas.tests.support.random_models import load_model, random_prompt
from videocanvas.tests.support.stock import distance, lora_on, patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.errors import CanvasError
from videocanvas_core.take.saved_windows import WindowStore
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference")
LONG = Canvas(64, 64, 100).place(patch(5))


@pytest.mark.parametrize("family", ["wan", "vace", "wan22_i2v", "wan_5b", "ltxv", "ltx2_3", "h3"])
@pytest.mark.parametrize("loop", [False, True])
def test_every_window_takes_up_from_the_one_before(tiny, family, loop):
    p, method = tiny(family), "in_place" if family == "wan" else "auto"
    a, b = (
        p.sample(
            p.encode(Canvas(32, 32, 70, loop=loop).place(patch(5, seed=seed)), method, window=39, context=9), steps=1
        )
        for seed in (0, 1)
    )
    assert not torch.equal(*(streams_of(x["samples"])[0][:, :, -1] for x in (a, b)))
    assert len(p.frames(a)) == 70


@pytest.mark.parametrize(("family", "audio", "rate"), [("ltx2_3", "ltx_audio", 25), ("h3", "h3_audio", 40)])
def test_sound_carries_across_joins_and_keeps_time_over_1000_frames(tiny, vaes, runs, family, audio, rate):
    p, fps = tiny(family), 23.976
    conditions = p.encode(Canvas(32, 32, 1003, fps), window=124)
    latent = p.sample(conditions, steps=1)
    axis, track = conditions.backbone.family.sound.axis, streams_of(latent["samples"])[1]
    for planned, (guide, _, result) in zip(conditions.plan.windows[1:], runs[1:], strict=True):
        window, start, carried = (
            planned.window,
            planned.conditions["sound"].slice.latents[0],
            int(guide.sound.known.sum()),
        )
        assert abs(start / rate - window.origin / fps) < 1 / fps and carried > 10
        torch.testing.assert_close(
            result[1].narrow(axis, 0, carried), track.narrow(axis, start, carried), atol=1e-4, rtol=0
        )
    assert track.movedim(axis, 0).flatten(1).any(1).all()
    sound = decode_sound(track, conditions.backbone.family.sound, vaes(audio), 1003 / fps)
    assert sound.seconds == pytest.approx(1003 / fps, abs=1e-3)
    at_once = vaes(audio).decode(track)[0].T
    if family == "h3":
        at_once = nodes_audio.vae_decode_audio(vaes(audio), {"samples": track})["waveform"][0]
    shared = min(at_once.shape[1], sound.samples)
    assert (sound.read(0, shared) - at_once[:, :shared]).abs().mean() < 0.02 * at_once.abs().mean()


def test_each_range_gets_its_own_prompt(tiny, runs):
    p, other = tiny("ltxv"), random_prompt("ltxv", 1)
    conditions = p.encode(LONG.prompted(41, 72, conditioning=other), window=41)
    p.sample(conditions)
    prompted = [
        t
        for window, (_, prompt, _) in zip(conditions.plan.shots[0].windows, runs, strict=True)
        if prompt[0][0] is other[0][0]
        for t in window.new_frames
    ]
    assert prompted == list(range(41, 73)) and "applies to frames 41 to 72" in conditions.report
    with pytest.raises(CanvasError, match="clip input"):
        p.sample(p.encode(LONG.prompted(41, 72, "words")))


def test_a_cancelled_render_resumes_to_the_same_video(sketch, runs, monkeypatch):
    conditions = sketch.encode(LONG)
    whole, save = sketch.sample(conditions, steps=2), WindowStore.save
    count = len(runs)

    def cancel_after_two(self, *args):
        save(self, *args)
        comfy.model_management.interrupt_current_processing(len(runs) == count + 2)

    with monkeypatch.context() as patcher, pytest.raises(comfy.model_management.InterruptProcessingException):
        patcher.setattr(WindowStore, "save", cancel_after_two)
        sketch.sample(conditions, steps=2, resume=True)
    assert distance(whole, sketch.sample(sketch.encode(LONG), steps=2, resume=True)) == 0
    assert len(runs) == 2 * count


def test_a_stale_window_is_never_reused(tiny, checkpoints, runs):
    p = tiny("wan")

    def sampled(canvas=LONG, method="in_place", **options):
        runs.clear()
        p.sample(p.encode(canvas, method, window=41), **{"resume": True, "cfg": 2.0} | options)
        return len(runs)

    def skipping(layer):
        return nodes_slg.SkipLayerGuidanceDiT.execute(p.model, 3.0, 0.0, 1.0, layer, "").args[0]

    assert (sampled(), sampled(), sampled(model=load_model(checkpoints("wan")))) == (3, 0, 0)
    models = [
        tiny("wan", seed=1).model,
        tiny("wan", torch.bfloat16).model,
        lora_on(p.model),
        lora_on(p.model, 1),
        skipping("0"),
        skipping("1"),
    ]
    models += [nodes_model_advanced.ModelSamplingSD3().patch(p.model, shift)[0] for shift in (2, 3)]
    changes = [
        {"seed": 1},
        {"steps": 3},
        {"cfg": 3.0},
        {"sampler_name": "heun"},
        {"method": "packed"},
        *({"model": m} for m in models),
    ]
    changes += [{name: random_prompt("wan", 1)} for name in ("positive", "negative")]
    changes += [
        {"canvas": Canvas(64, 64, 100).place(patch(5, seed=seed), strength=strength)}
        for seed, strength in ((1, 1), (0, 0.9))
    ]
    for change in changes:
        assert (sampled(**change), sampled(**change)) == (3, 0), change


def test_an_edit_leaves_earlier_windows_alone_unless_it_is_the_next_keyframe_that_they_see(sketch, tiny, runs):
    keyed = LONG.place(patch(), 80)
    for p, expected in ((sketch, [3, 3, 1]), (tiny("wan"), [3, 1, 1])):
        counts = []
        for canvas in (LONG, keyed, keyed.place(patch(), 95, Box(0, 0, 0.5, 0.5))):
            runs.clear()
            p.sample(p.encode(canvas, "in_place", window=41), resume=True, steps=1)
            counts.append(len(runs))
        assert counts == expected


@pytest.mark.parametrize("family", ["wan_5b", "ltxv", "ltx2_3", "h3"])
def test_a_later_window_starts_clean_on_the_frame_that_was_made_there(tiny, runs, family):
    p = tiny(family)
    conditions = p.encode(Canvas(64, 64, 49), window=39 if family == "h3" else 17, context=9)
    video, window = streams_of(p.sample(conditions, steps=1)["samples"])[0], conditions.plan.shots[0].windows[1]
    guide, _, (result, *_) = runs[1]
    clean = window.new.start - window.latents.start
    assert guide.tokens.in_place.flatten(1).all(1).tolist() == [k < clean for k in range(len(window.latents))]
    if family == "h3":  # its windows begin on a latent of one frame
        torch.testing.assert_close(result[:, :, 0], video[:, :, window.latents.start], atol=1e-4, rtol=0)
    else:
        frame = p.vae.decode(video[:, :, : window.new.start])[0, window.origin]
        torch.testing.assert_close(result[:, :, :1], p.vae.encode(frame[None]), atol=1e-4, rtol=0)


def test_frames_outside_a_window_go_only_where_they_were_taught(sketch, tiny, runs):
    canvas = Canvas(64, 64, 130).place(patch()).place(patch(seed=1), -1)
    for p, method, before, after in (
        (sketch, "auto", True, True),
        (tiny("ltx2_3"), "auto", True, False),
        (tiny("h3"), "auto", False, False),
        (tiny("wan"), "in_context", False, False),
    ):
        runs.clear()
        conditions = p.encode(canvas, method, window=56, context=9)
        p.sample(conditions, steps=1)
        frames = [t for part in runs[1][0].tokens.appended for t in part.frames.flatten().tolist()]
        length = conditions.plan.shots[0].windows[1].length
        assert (any(t < 0 for t in frames), any(t >= length for t in frames)) == (before, after)
        assert p is not tiny("ltx2_3") or set(frames) == {-8}


def test_h3s_windows_have_one_trained_length(tiny):
    for canvas, lengths in (
        (Canvas(32, 32, 480), [175] * 3),
        (Canvas(32, 32, 244), [141] * 2),
        (Canvas(32, 32, 243), [243]),
        (Canvas(32, 32, 260).prompted(240, -1, "the end"), [243] * 2),
    ):
        assert [window.length for window in tiny("h3").encode(canvas).plan.shots[0].windows] == lengths


def test_a_full_disk_is_explained_and_finished_windows_survive(sketch, runs, monkeypatch, tmp_path):
    def fill_up(_):
        if len(runs) > 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patcher, pytest.raises(CanvasError, match="No space left.*Earlier windows are safe"):
        patcher.setattr(os, "fsync", fill_up)
        sketch.sample(sketch.encode(LONG), steps=1, resume=True)
    assert len(list(tmp_path.iterdir())) == 2
    runs.clear()
    sketch.sample(conditions := sketch.encode(LONG), steps=1, resume=True)
    assert len(runs) == len(conditions.plan.shots[0].windows) - 2


def test_the_store_drops_what_was_used_longest_ago_and_ignores_damage(tmp_path):
    store = WindowStore(tmp_path, 10_000)
    for age, key in enumerate("abc"):
        store.save(key, [torch.full((1000,), float(age))])
        os.utime(tmp_path / f"{key}.safetensors", (age, age))
    store.load("a")
    store.trim()
    assert [store.load(key) is not None for key in "abc"] == [True, False, True]
    (tmp_path / "a.safetensors").write_bytes(b"cut")
    assert store.load("a") is None


@pytest.mark.parametrize("family", ["sketch", "vace", "ltx2_3", "h3"])
def test_redo_changes_its_range_and_keeps_both_neighbours(sketch, tiny, runs, family):
    p = sketch if family == "sketch" else tiny(family)
    conditions = p.encode(LONG, window=56, context=9)
    first = p.sample(conditions, steps=1)
    (again,), report = VideoCanvasRedo.execute(conditions, first, 41, 56).args
    runs.clear()
    old, new = (streams_of(x["samples"])[0] for x in (first, p.sample(again, 1, steps=1)))
    assert (old != new).any(1).flatten(2).any(2)[0].nonzero().flatten().tolist() == sorted(again.plan.shots[0].todo)
    guide = runs[-1][0]
    assert guide.tokens.in_place[-1].all() if family != "vace" else not guide.channels["vace_mask"][0][:, :, -1].any()
    assert report.startswith("Sampled: frames")


def test_refusals(sketch):
    with pytest.raises(CanvasError, match="loop of 8 frames is too short"):
        sketch.encode(Canvas(64, 64, 8, loop=True))
    with pytest.raises(CanvasError, match="Raise the window"):
        sketch.encode(LONG, window=9, context=9)
    with pytest.raises(CanvasError, match="Use VideoCanvas Sampler"):
        VideoCanvasApply.execute(sketch.model, sketch.encode(LONG), sketch.conditioning, sketch.conditioning)
