"""The model runs only around what is unknown, and the rest is the sources' own."""

import gc
import weakref
from dataclasses import replace
from random import Random

import comfy.model_management
import numpy
import psutil
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from videocanvas.nodes.backbones.ltx.nodes import VideoCanvasUpscale
from videocanvas.nodes.backbones.registry import FAMILIES, backbone_for
from videocanvas.nodes.canvas_nodes import VideoCanvasPreview
from videocanvas.nodes.editor_node import VideoCanvasEditor
from videocanvas.nodes.engine import decode as decoding
from videocanvas.nodes.engine.encode import request_for
from videocanvas.nodes.host import codec
from videocanvas.nodes.host.jobs import stop_if_cancelled
from videocanvas.nodes.host.latents import streams_of, take_of
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.nodes.take_nodes import VideoCanvasLoadTake, VideoCanvasRedo, VideoCanvasSaveTake
from videocanvas.tests.support import feature_figures
from videocanvas.tests.support.cards import encode
from videocanvas.tests.support.footage import patch_of, unseen_scene
from videocanvas.tests.support.stock import chirp
from videocanvas_core import cancelling
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch, TensorSound
from videocanvas_core.canvas.placement import Audio
from videocanvas_core.encode.recipe import STOCK_RECIPE
from videocanvas_core.errors import CanvasError
from videocanvas_core.media import clip_reader
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.patching import Patcher
from videocanvas_core.plan.arranging import arranged, survey_of
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.plan.report import cost_share
from videocanvas_core.plan.request import Request
from videocanvas_core.take.shots import Shot
from videocanvas_core.units.poses import Box, Key

pytestmark = pytest.mark.usefixtures("inference")
GREY, WHITE = TensorPatch(torch.full((1, 8, 8, 3), 0.3)), TensorPatch(torch.ones(1, 8, 8, 3))
MUTED = Audio("mute")
FAMILY = {family.short_name: family for family in FAMILIES if not family.sides}


def held(width, height, length, loop=False):
    return Canvas(width, height, length, loop=loop).place(GREY, duration=length, audio=MUTED)


def holed(canvas, x, y, side, frames, to=None):
    def box(left, top):
        return Box(left / canvas.width, top / canvas.height, side / canvas.width, side / canvas.height)

    keys = (Key(frames[-1], box(*to)),) if to else ()
    return canvas.place(WHITE, frames.start, box(x, y), duration=len(frames), erases=True, keys=keys)


def planned(p, canvas, **options):
    return RenderPlan.of(request_for(canvas, backbone_for(p.model, "auto"), **options))


@pytest.fixture(scope="module")
def scene():
    clip = unseen_scene("focus", 0, 160).render(range(90)).mul(255).round().div(255)
    return clip, Canvas(160, 160, 90).place(patch_of(clip))


@pytest.mark.parametrize("family", ["ltx2_3", "h3", "vace"])
def test_a_gap_between_two_long_clips_costs_one_window(tiny, family):
    canvas = Canvas(64, 64, 980).place(GREY, duration=480, audio=MUTED).place(WHITE, 500, duration=480, audio=MUTED)
    plan = planned(tiny(family), canvas, window=97)
    (seen,) = (range(w.window.origin, w.window.origin + w.window.length) for w in plan.windows)
    assert seen.start <= 480 - plan.shots[0].context and seen.stop >= 500 + plan.shots[0].context
    assert cost_share(plan) <= 0.15 < 1 <= cost_share(planned(tiny(family), canvas, window=97, focus="off"))


def test_a_window_whose_sound_is_unknown_is_not_known(tiny):
    canvas = holed(Canvas(2560, 1440, 400).place(GREY, duration=400), 900, 600, 160, range(200, 210))
    assert planned(tiny("ltx2_3"), canvas).is_whole and not planned(tiny("ltxv"), canvas).is_whole


@pytest.mark.parametrize("family", ["ltx2_3", "h3", "vace"])
def test_a_small_hole_is_a_steady_region_and_a_large_canvas_has_a_trained_size(tiny, family):
    plan = planned(tiny(family), holed(held(2560, 1440, 49), 900, 600, 160, range(49)))
    (shot,), (least, most) = plan.shots, plan.family.areas
    assert len(shot.region.corners) == 1 and plan.shots[0].size == shot.region.size
    assert least <= numpy.prod(shot.region.size) <= 0.3 * 2560 * 1440
    empty, off = (planned(tiny(family), Canvas(2560, 1440, 9), focus=mode).shots[0].size for mode in ("auto", "off"))
    assert 0.9 * most <= numpy.prod(empty) <= 1.05 * most and off == (2560, 1440)


def test_a_region_follows_a_moving_hole_smoothly_and_far_holes_have_their_own(tiny):
    canvas = holed(held(3840, 2160, 120), 200, 200, 120, range(120), to=(3300, 400))
    moving, still = planned(tiny("ltxv"), holed(canvas, 1800, 1900, 100, range(120))).shots
    path = numpy.array(moving.region.corners)
    assert len(still.region.corners) == 1 and path[-1, 0] - path[0, 0] > 2500
    assert numpy.abs(numpy.diff(path[20:-20], 2, 0)).max() <= 2
    assert len(planned(tiny("ltxv"), holed(canvas, 1800, 400, 100, range(120))).shots) == 1


HOLES = st.tuples(*(st.integers(0, most) for most in (2400, 1300, 300, 299, 40, 2400)))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(FAMILY)), st.lists(HOLES, min_size=1, max_size=4), st.booleans(), st.integers(0, 299))
def test_every_hole_lies_in_exactly_one_shot(name, holes, loop, cut):
    canvas, family = held(2560, 1440, 300, loop).prompted(cut, -1, cut=cut > 0), FAMILY[name]
    for x, y, side, start, count, to in holes:
        frames = range(start, min(300, start + count + 1))
        canvas = holed(canvas, x, y, side + 4, frames, (to, y) if len(frames) > 1 and to % 2 else None)
    request = Request(canvas, family, STOCK_RECIPE)
    shots = [each.shot for each in arranged(request, survey_of(request))]
    assert all(cut not in shot.shown[1:] for shot in shots)
    for p, t in ((each, at) for each in canvas.placements[1:] for at in each.frames(range(300))):
        box = p.path.at(t)
        near, far = (box.x * 2560, box.y * 1440), (min(1, box.x + box.width) * 2560, min(1, box.y + box.height) * 1440)
        seen = [(b, shot.bounds(t, canvas)) for shot in shots if t in shot.shown for b in shot.holes_on(t)]
        # Erasers are found on a small copy, which may miss a sliver of a pixel. The region must hold that too.
        (view,) = (view for hole, view in seen if min(numpy.subtract([*near, *hole[2:]], [*hole[:2], *far])) > -0.5)
        assert min(numpy.subtract([*near, *view[2:]], [*view[:2], *far])) > -1e-6


@pytest.mark.parametrize("restore", ["auto", "off"])
def test_all_outside_the_region_is_the_source_exactly(sketch, scene, restore, monkeypatch):
    (clip, canvas), decoded = scene, []
    conditions = sketch.encode(holed(canvas, 30, 40, 16, range(40, 50), to=(40, 44)))
    decode = decoding.decode
    monkeypatch.setattr(decoding, "decode", lambda vae, x: decoded.append(x.shape[2]) or decode(vae, x))
    differs = (sketch.frames(sketch.sample(conditions), restore) - clip).abs().amax(1) > 1e-4
    (shot,) = conditions.plan.shots
    left, top, right, bottom = shot.region.at(0)
    assert differs.flatten(1).any(1).nonzero().flatten().tolist() == list(
        shot.shown if restore == "off" else range(40, 50)
    )
    assert differs[:, top:bottom, left:right].sum() == differs.sum() and sum(decoded) <= 9
    assert f"Region 1: 64x64 at {left}, {top}, on frames {shot.start} to" in conditions.report


def test_the_region_lies_where_it_was_cut_from(sketch, scene):
    clip, canvas = scene
    conditions = sketch.encode(holed(canvas, 8, 60, 8, range(5, 85), to=(140, 70)))
    (shot,), result = conditions.plan.shots, sketch.frames(sketch.sample(conditions))

    def error(shift):
        crops = ((t, shot.bounds(t, canvas)) for t in shot.shown)
        return sum((result[t] - clip[t].roll(shift, 2))[:, y:b, x:r].abs().median() for t, (x, y, r, b) in crops)

    assert len(shot.region.corners) > 1 and error(0) < min(error(-4), error(4))


def focus_losses(sketch):
    found = {name: each.mean() for name, each in feature_figures.over_seeds(feature_figures.focus, sketch, 8).items()}
    return [found[name] - found[name.replace("auto", "off")] for name in found if name.startswith("auto")]


def test_focus_loses_nothing(sketch):
    assert max(focus_losses(sketch)) <= 0


def test_a_region_that_is_not_shown_its_surroundings_does(sketch, monkeypatch):
    seen = Shot.seen
    monkeypatch.setattr(
        Shot,
        "seen",
        lambda shot, canvas: seen(shot, replace(canvas, placements=canvas.placements[1:]) if shot.region else canvas),
    )
    assert min(focus_losses(sketch)) > 0


def test_a_canvas_with_nothing_unknown_samples_nothing(sketch, scene, runs):
    clip, canvas = scene
    assert torch.allclose(sketch.render(canvas, restore="auto"), clip, atol=1e-4) and not runs


def test_a_photo_on_one_frame_of_a_clip_shows_and_is_not_sampled(sketch, runs):
    conditions = sketch.encode(held(64, 64, 9).place(WHITE, 5, Box(0.25, 0.25, 0.5, 0.5)))
    frames = sketch.frames(sketch.sample(conditions), "auto")
    assert frames[5, :, 16:48, 16:48].min() > 0.999 and frames[4].max() < 0.31 and not runs
    assert "Placement 2 (image): outside what is sampled, and restored as it is" in conditions.report


def test_a_keyframe_is_not_pasted_on_a_locked_frame(sketch):
    canvas = holed(held(64, 64, 40), 16, 16, 32, range(10, 14))
    take, edited = sketch.sample(sketch.encode(canvas), steps=1), sketch.encode(canvas.place(WHITE, 30))
    assert sketch.frames(sketch.sample(edited, take=take, locked="0-29"), "auto")[30].min() > 0.999
    with pytest.raises(CanvasError, match="changes frame 30, under a lock.*Unlock"):
        sketch.sample(edited, take=take, locked="25-39")
    corner = Canvas(64, 64, 40).place(GREY, box=Box(0, 0, 0.5, 0.5), duration=40)
    take, beside = sketch.sample(sketch.encode(corner), steps=1), corner.place(WHITE, 30, Box(0.5, 0.5, 0.5, 0.5))
    with pytest.raises(CanvasError, match="changes frame 30, under a lock"):
        sketch.sample(sketch.encode(beside), take=take, locked="0 to -1")


def test_the_report_says_that_footage_hides_the_path_between_keys(sketch):
    moving = {"box": Box(0, 0, 0.3, 0.3), "pin": "keys", "keys": (Key(16, Box(0.7, 0.7, 0.3, 0.3)),)}
    for restore in (True, False):
        canvas = Canvas(64, 64, 17).place(GREY, duration=17, restore=restore).place(WHITE, **moving)
        assert ("SEEN ONLY AT ITS KEYS" in sketch.encode(canvas).report) == restore


def test_a_speck_of_a_keyframe_is_refused_only_where_it_is_not_pasted(tiny):
    canvas, speck = holed(held(192, 192, 300), 32, 32, 128, range(40, 50)), Box(0.5, 0.5, 1 / 96, 1 / 96)
    assert tiny("ltxv").encode(canvas.place(GREY, 40, speck, duration=10).place(WHITE, 45, speck)).plan.windows
    with pytest.raises(CanvasError, match="too small or thin"):
        tiny("ltxv").encode(canvas.place(WHITE, 45, speck))


def test_a_focused_take_is_saved_redone_and_updated(sketch, scene, runs):
    canvas = holed(holed(scene[1], 20, 20, 12, range(5, 12)), 120, 110, 12, range(70, 77))
    conditions = sketch.encode(canvas)
    (file,) = VideoCanvasSaveTake.execute(first := sketch.sample(conditions), "takes/focus").ui["takes"]
    take, before = VideoCanvasLoadTake.execute(f"takes/{file['filename']}").args[0], sketch.frames(first, "auto")
    assert torch.equal(sketch.frames(take, "auto"), before) and len(runs) == 2
    (again,), _ = VideoCanvasRedo.execute(conditions, take, 68, 80).args
    wider = sketch.encode(holed(canvas, 126, 114, 12, range(70, 77)))
    for latent in (sketch.sample(again, 5), sketch.sample(wider, take=take)):
        changed = (sketch.frames(latent, "auto") != before).flatten(1).any(1).nonzero().flatten().tolist()
        assert changed == list(range(70, 77))
    assert len(runs) == 4


@pytest.mark.parametrize("size", [(96, 288), (320, 320)])
def test_a_take_with_regions_is_refused_on_a_canvas_of_another_size(sketch, runs, size):
    canvas = holed(held(240, 160, 9), 210, 100, 12, range(2, 6))
    take = sketch.sample(sketch.encode(canvas))
    assert take_of(take).shots[0].region and len(runs) == 1
    other = replace(canvas, width=size[0], height=size[1])
    with pytest.raises(CanvasError, match=r"canvas of 240x160.*switch Keep off"):
        sketch.sample(sketch.encode(other), take=take)
    assert len(runs) == 1


def test_a_longer_canvas_extends_a_focused_take(sketch):
    canvas = Canvas(64, 64, 70).place(patch_of(unseen_scene("focus", 1).render(range(64))))
    take = sketch.sample(sketch.encode(canvas))
    longer = sketch.sample(sketch.encode(replace(canvas, length=110)), 1, take=take)
    count = take["samples"].shape[2]
    assert take_of(take).shots[0].start > 40 and torch.equal(longer["samples"][:, :, :count], take["samples"])


def test_two_stages_share_a_region_and_the_sound_stays_the_source(tiny, vaes, upscaler):
    p, song = tiny("ltx2_3"), TensorSound(chirp(60 / 24), 48_000)
    canvas = holed(Canvas(1536, 768, 60).place(GREY, duration=60).place(song), 900, 300, 60, range(30, 33))
    options = {"audio_vae": vaes("ltx_audio"), "window": 25, "context": 9}
    draft = p.sample(p.encode(canvas, scale=0.5, **options))
    larger = VideoCanvasUpscale.execute(draft, upscaler, p.vae).args[0]
    final = p.sample(p.encode(canvas, **options), latent=larger, denoise=0.5)
    (shot,) = take_of(final).shots
    assert shot.begins_like(*take_of(draft).shots) and shot.start > 0
    assert streams_of(final["samples"])[0].shape[:2:-1] == tuple(side // 32 for side in shot.region.size)
    for restore, same in (("auto", True), ("off", False)):
        heard = p.decode(final, restore, audio_vae=options["audio_vae"]).video.sound
        own, wave = song.sound.at(heard.rate).read(0, heard.samples), heard.read()
        edge = round((shot.start - 1) / 24 * heard.rate)
        assert torch.allclose(wave[:, :edge], own[:, :edge], atol=2e-3)
        assert torch.allclose(wave[:, :-999], own[:, :-999], atol=2e-3) == same


def test_other_nodes_get_and_give_whole_latents(sketch, scene):
    conditions = sketch.encode(holed(replace(scene[1], length=33), 30, 40, 16, range(10, 14)))
    whole = (1, 16, 9, 8, 8)
    guided = VideoCanvasApply.execute(sketch.model, conditions, sketch.conditioning, sketch.conditioning).args[3]
    given = sketch.sample(conditions, latent={"samples": torch.randn(whole)}, denoise=0.5)
    assert guided["samples"].shape == given["samples"].shape == whole != sketch.sample(conditions)["samples"].shape


def test_only_what_differs_from_a_clip_is_converted_for_the_writer(sketch, tmp_path, monkeypatch):
    encode(tmp_path / "a.mp4", "-pix_fmt yuv420p -vf scale=out_color_matrix=bt709 -colorspace bt709", frames=60)
    clip, drawn, draw = open_patch(tmp_path / "a.mp4"), [], Patcher.draw
    canvas = holed(Canvas(*clip.size, 60).place(clip), 10, 10, 12, range(30, 35))
    canvas = canvas.place(WHITE, 50, Box(0, 0, 0.25, 0.25), role="overlay", duration=2)
    video = sketch.decode(sketch.sample(sketch.encode(canvas)), "auto")
    monkeypatch.setattr(Patcher, "draw", lambda *given: drawn.append(given[2]) or draw(*given))
    video.save_to(str(tmp_path / "b.mp4"))
    saved = torch.stack([rgba[:3] for rgba in open_patch(tmp_path / "b.mp4").read(range(60))])
    assert drawn == [(10, 10, 22, 22)] * 5 + [(0, 0, 24, 16)] * 2
    assert (saved - torch.stack(list(video.video.frames()))).abs().mean((1, 2, 3)).max() < 3 / 255


def test_cancel_stops_composing(sketch, scene, monkeypatch):
    monkeypatch.setattr(cancelling, "checks", [stop_if_cancelled])
    for work in (lambda: VideoCanvasPreview.execute(scene[1]), lambda: planned(sketch, scene[1])):
        comfy.model_management.interrupt_current_processing()
        with pytest.raises(comfy.model_management.InterruptProcessingException):
            work()


def test_the_editor_does_not_keep_an_upstream_canvas():
    canvas = Canvas(64, 64, 9).place(TensorPatch(torch.rand(1, 8, 8, 3)))
    VideoCanvasEditor.execute('{"version": 1}', canvas)
    kept = weakref.ref(canvas.placements[0].patch)
    del canvas
    gc.collect()
    assert kept() is None


@pytest.mark.parametrize("seed", range(12))
def test_any_gaps_holes_cuts_and_loops_render_and_update(sketch, tiny, vaes, seed):
    rng, has_sound = Random(seed), seed % 4 == 0
    p, length = tiny("ltx2_3") if has_sound else sketch, rng.randint(50, 130)
    options = {"window": 33, "context": 9, "audio_vae": vaes("ltx_audio")} if has_sound else {}
    canvas, gap = Canvas(128, 96, length, loop=rng.random() < 0.5), rng.choice([0, 0, 7, 30])
    start = rng.choice([0, length - gap, rng.randint(0, length - gap)]) if gap else length
    for span in filter(None, (range(start), range(start + gap, length))):
        canvas = canvas.place(GREY, span.start, duration=len(span), audio=MUTED)
    if rng.random() < 0.4:
        canvas = canvas.prompted(rng.randint(20, length - 20), -1, cut=True)
    take = None
    for _ in range(2):
        first = rng.choice([0, length - 4, rng.randint(0, length - 4)])
        canvas = holed(canvas, rng.randint(0, 110), rng.randint(0, 80), 12, range(first, first + 4))
        take = p.sample(p.encode(canvas, **options), steps=1, take=take)
        restored, own = (p.frames(take, restore) for restore in ("auto", "off"))
        known = VideoCanvasPreview.execute(canvas).args[1] == 0
        assert (restored - 0.3).abs().amax(1)[known].max() < 1e-4 and len(own) == length
        assert (restored.amax(1)[~known] > 0).float().mean() > 0.9, "a hole was left black"


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_windows_read_a_clip_on_from_where_the_last_stopped(sketch, tmp_path, monkeypatch, name):
    clip, counted, decoded = open_patch(encode(tmp_path / name, "-g 999", frames=150)), [], clip_reader.decoded
    conditions = sketch.encode(Canvas(128, 64, 150).place(clip, fit="contain"))
    monkeypatch.setattr(clip_reader, "decoded", lambda *given: (counted.append(1) or each for each in decoded(*given)))

    def sampled():
        counted.clear()
        latent = sketch.sample(conditions, steps=1)["samples"]
        codec._encoded.clear()
        assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]
        return latent, len(counted)

    ours, few = sampled()
    monkeypatch.setattr(clip_reader, "MOST_WAITING", 0)
    plain, many = sampled()
    assert torch.equal(ours, plain) and few <= 160 < many / 2
