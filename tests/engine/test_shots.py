"""The shot is the unit of work: an edit samples the shot or the hole that it changes, and nothing else."""

import json
from dataclasses import replace
from functools import cache, reduce

import pytest
import torch

from videocanvas.cli.sharing.shots import without_removed
from videocanvas.nodes.backbones.registry import backbone_for
from videocanvas.nodes.editor_node import VideoCanvasEditor
from videocanvas.nodes.engine.encode import request_for
from videocanvas.nodes.host.latents import take_of
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.tests.support.films import Clip, canvas_of, changed, source, spans
from videocanvas.tests.support.footage import patch_of, unseen_scene
from videocanvas.tests.support.random_models import random_prompt
from videocanvas.tests.support.takes import loaded, redone, saved
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.canvas import Retake
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.take.changes import tokens_under
from videocanvas_core.take.redo import Redo
from videocanvas_core.units.bounds import Bounds
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference")
SIX = [Clip(name, 25 + 3 * name, keyframe=bool(name % 2)) for name in range(6)]
EDITS = {
    "shortened": changed(SIX, 0, length=21),
    "swapped": [SIX[0], SIX[4], *SIX[2:4], SIX[1], SIX[5]],
    "reversed": SIX[::-1],
    "first deleted": SIX[1:],
}
LEFT = {"points": [0.2, 0.3], "radius": 0.04, "first": 10, "last": 18}
RIGHT = {"points": [0.8, 0.7], "radius": 0.04, "first": 10, "last": 18}


def shots_of(p, film, latent):
    frames = p.frames(latent, "auto")
    return {clip.name: frames[span.start : span.stop] for clip, span in zip(film, spans(film), strict=True)}


def film_canvas(p, family, film):
    return canvas_of(film, lambda n: p.conditioning if family == "sketch" else random_prompt(family, n), size=(64, 64))


@cache
def footage():
    return patch_of(unseen_scene("shots", 0, 160).render(range(90)).repeat(1, 1, 1, 2))


def painted(*shapes, length=90):
    layout = {"version": 3, "width": 320, "height": 160, "length": length}
    placement = {"file": "clip", "paint": {"shapes": list(shapes)}}
    return Layout.read(json.dumps({**layout, "placements": [placement]})).canvas(lambda _: footage())


@pytest.mark.parametrize("family", ["sketch", "ltx2_3", "h3"])
def test_moving_shortening_or_deleting_shots_samples_nothing(sketch, tiny, runs, family):
    p = replace(sketch if family == "sketch" else tiny(family), steps=1)
    take = loaded(saved(p.sample(p.encode(film_canvas(p, family, SIX), window=41, context=9))))
    before, count = shots_of(p, SIX, take), len(runs)
    for name, film in EDITS.items():
        after = shots_of(p, film, p.sample(p.encode(film_canvas(p, family, film), window=41, context=9), 7, take=take))
        assert len(runs) == count and all(torch.equal(own, before[n][: len(own)]) for n, own in after.items()), name
    film = changed(SIX, 2, words=1)
    after = shots_of(p, film, p.sample(p.encode(film_canvas(p, family, film), window=41, context=9), 7, take=take))
    assert len(runs) == count + 1 and [n for n in after if not torch.equal(after[n], before[n])] == [2]


def test_a_moved_shot_finds_its_saved_windows_without_a_take(sketch, runs):
    def render(film, seed=0):
        return shots_of(sketch, film, sketch.sample(sketch.encode(film_canvas(sketch, "sketch", film)), seed, **saving))

    saving, film = {"steps": 1, "resume": True}, SIX[:3]
    before, after = render(film), render(film[::-1])
    assert len(runs) == 3 and all(torch.equal(after[name], before[name]) for name in before)
    assert not torch.equal(render(film[:1], 1)[0], before[0]) and len(runs) == 4


@pytest.mark.parametrize("apart", ["in space", "in time"])
def test_widening_one_shape_leaves_an_accepted_redo_of_another(sketch, apart):
    outline = {"points": [0.18, 0.26, 0.22, 0.26, 0.2, 0.34], "first": 10, "last": 18}
    other = RIGHT if apart == "in space" else RIGHT | {"first": 70, "last": 78}
    first = sketch.sample(conditions := sketch.encode(painted(outline, other)), steps=2)
    accepted = loaded(saved(redone(sketch, conditions, first, 10, 18)[0]))
    updated = sketch.sample(sketch.encode(painted(outline, other | {"radius": 0.07})), take=accepted, steps=2)
    rejected, before, after = (sketch.frames(latent, "auto") for latent in (first, accepted, updated))
    assert torch.equal(before[..., :160], after[..., :160]) and not torch.equal(before, after)
    assert not torch.equal(rejected[..., :160], before[..., :160])


def test_widening_one_shape_leaves_another_in_the_same_shot(sketch):
    def conditions(radius):
        return sketch.encode(painted(LEFT | {"radius": 0.15}, RIGHT | {"radius": radius}), focus="off")

    take = sketch.sample(conditions(0.15), steps=2)
    before = sketch.frames(take, "auto")
    wider, afresh = (sketch.frames(sketch.sample(conditions(0.2), 3, take=t, steps=2), "auto") for t in (take, None))
    assert (wider - before)[..., :160].abs().max() < 0.5 / 255 < (afresh - before)[..., :160].abs().max()
    assert (wider - before)[..., 160:].abs().max() > 0.05


@pytest.mark.parametrize("locked", ["", "0-40"])
@pytest.mark.parametrize("addition", ["a keyframe", "a large hole"])
def test_an_addition_far_away_leaves_a_removal(sketch, addition, locked):
    canvas = painted(LEFT)
    take = sketch.sample(sketch.encode(canvas), steps=1)
    if addition == "a keyframe":
        edited = replace(canvas, length=130).place(source("still 1"), 120)
    else:
        edited = canvas.place(source("still 1"), 80, Box(0.1, 0.1, 0.8, 0.8), duration=5, erases=True)
    updated = sketch.sample(sketch.encode(edited), 3, take=take, locked=locked, steps=1)
    assert torch.equal(sketch.frames(updated, "auto")[:60], sketch.frames(take, "auto")[:60])
    assert [bool(shot.region) for shot in take_of(updated).shots] == [True, False]


def test_a_redo_under_a_mask_that_misses_the_region_is_refused(sketch):
    take, mask = sketch.sample(conditions := sketch.encode(painted(LEFT)), steps=1), torch.zeros(1, 160, 320)
    mask[:, 120:, 280:] = 1
    with pytest.raises(CanvasError, match="nothing to redo on frames 10 to 18: all under the mask"):
        redone(sketch, conditions, take, 10, 18, mask=mask)
    again = redone(sketch, conditions, take, 10, 18, mask=1 - mask)[0]
    assert not torch.equal(sketch.frames(again, "auto"), sketch.frames(take, "auto"))


def test_each_stage_finds_its_own_take_when_a_hole_shrinks(sketch):
    def stages(radius, **take):
        canvas = painted(LEFT, RIGHT | {"radius": radius, "first": 70, "last": 78})
        canvas = replace(canvas, retake=Retake(**take)) if take else canvas
        draft = sketch.sample(sketch.encode(canvas), steps=1)
        return draft, sketch.sample(sketch.encode(canvas), 1, latent=draft, denoise=0.5, steps=1)

    first = stages(0.12)
    for order in (first, first[::-1]):
        for old, new in zip(first, stages(0.01, files=tuple(map(saved, order))), strict=True):
            assert torch.equal(*(take_of(each).shots[0].picture.latents for each in (old, new)))
    assert not torch.equal(*(take_of(each).shots[0].picture.latents for each in first))


@pytest.mark.parametrize("family", ["ltx2_3", "h3"])
def test_a_cut_starts_new_sound_but_in_a_stored_layout(tiny, family):
    def windows(version, **fields):
        prompts = [{"first": 240 * n, "last": 240 * n + 239, "cut": True, **fields} for n in range(1, 12)]
        layout = {"version": version, "width": 64, "height": 64, "length": 2880, "prompts": prompts}
        canvas = VideoCanvasEditor.execute(json.dumps(layout)).args[0]
        return len(RenderPlan.of(request_for(canvas, backbone_for(tiny(family).model, "auto"))).windows)

    assert (windows(3), windows(3, carry_sound=True), windows(2)) == (12, 23, 23)


def test_other_nodes_get_the_trained_size_unless_focus_is_off(tiny):
    p, canvas = tiny("ltxv"), Canvas(3840, 2160, 9)

    def pixels(**options):
        latent = VideoCanvasApply.execute(p.model, p.encode(canvas, **options), p.conditioning, p.conditioning).args[3]
        return latent["samples"][0, 0, 0].numel() * 32 * 32

    assert pixels() <= 1.05 * 1280 * 720 and pixels(focus="off") >= 3840 * 2160


def test_a_prompt_outside_every_shot_is_in_the_report(sketch):
    near, far = (painted(LEFT).prompted(*frames, conditioning=sketch.conditioning) for frames in ((8, 20), (70, 80)))
    assert "NOT USED" in sketch.encode(far).report and "NOT USED" not in sketch.encode(near).report


def test_a_request_is_planned_once(sketch, monkeypatch):
    planned, plan = [], RenderPlan.of
    monkeypatch.setattr(RenderPlan, "of", lambda request: planned.append(request) or plan(request))
    take = sketch.sample(sketch.encode(painted(LEFT)), steps=1)
    assert len(planned) == 1
    layout = {"version": 3, "width": 64, "height": 64, "length": 17}
    take = sketch.sample(sketch.encode(VideoCanvasEditor.execute(json.dumps(layout)).args[0]), steps=1)
    layout |= {"length": 25, "take": {"files": [saved(take)]}}
    sketch.sample(sketch.encode(VideoCanvasEditor.execute(json.dumps(layout)).args[0]), steps=1)
    assert len(planned) == 3


def update_of(p, canvas, take, **options):
    conditions = p.encode(canvas, window=41, context=9)
    return conditions.for_request(replace(conditions.request(take_of(take)), **options))


@pytest.mark.parametrize("duration", [1, 30])
def test_one_placement_that_moves_does_not_take_its_shot_along(sketch, duration):
    def canvas(frame):
        return Canvas(64, 64, 200).place(source("still 2"), frame, Box(0.1, 0.1, 0.4, 0.4), duration=duration)

    plan = update_of(sketch, canvas(140), sketch.sample(sketch.encode(canvas(150), window=41, context=9), steps=1)).plan
    assert plan.shots[0].start == 0 and 140 in plan.sampled_frames and min(plan.sampled_frames) > 100


def test_shots_that_look_alike_keep_their_order_and_differ(sketch):
    def canvas(length, *cuts):
        return reduce(lambda canvas, t: canvas.prompted(t, t + 8, cut=True), cuts, Canvas(64, 64, length))

    take = sketch.sample(sketch.encode(canvas(54, 25)), steps=1)
    assert [
        shot.change.earlier.start - shot.change.shift for shot in update_of(sketch, canvas(54, 29), take).plan.shots
    ] == [0, 25]
    second = sketch.sample(update_of(sketch, canvas(29), take), steps=1)
    kept, new = take_of(sketch.sample(update_of(sketch, canvas(58, 29), second), steps=1)).shots
    assert torch.equal(kept.picture.latents, take_of(take).shots[1].picture.latents)
    assert not torch.equal(kept.picture.latents, new.picture.latents)


def test_a_hole_that_outgrows_its_shots_context_gets_a_new_shot(sketch):
    long = LEFT | {"first": 20, "last": 89}
    take = sketch.sample(sketch.encode(painted(long), window=41, context=9), steps=1)
    (old,) = take_of(take).shots
    (earlier,), (shorter,) = (update_of(sketch, painted(long | {"first": t}), take).plan.shots for t in (old.start, 24))
    assert earlier.start <= old.start - 9 and shorter.change


def test_a_later_node_changes_frames_that_were_locked(sketch):
    take = sketch.sample(sketch.encode(canvas := Canvas(64, 64, 60)), steps=1)
    updated = sketch.sample(sketch.encode(canvas.place(source("still 1"), 50)), take=take, locked="0-20", steps=1)
    assert torch.equal(sketch.frames(updated)[:21], sketch.frames(take)[:21])
    assert not torch.equal(sketch.frames(updated | {"samples": updated["samples"] / 2})[0], sketch.frames(take)[0])


@pytest.mark.parametrize("focus", ["auto", "off"])
def test_a_shared_shot_holds_nothing_that_was_painted_out_since(sketch, focus):
    first, edited = LEFT | {"radius": 0.1}, painted(LEFT | {"radius": 0.1}, {"points": [0.31, 0.52], "radius": 0.025})
    take = sketch.sample(sketch.encode(painted(first), focus=focus), steps=1)
    updated, original = take_of(sketch.sample(sketch.encode(edited, focus=focus), take=take, steps=1)), take_of(take)
    (old,), unchanged = original.shots, without_removed(original, [(painted(first), Redo())])
    hidden = tokens_under(old, edited, [{14: (Bounds(98, 82, 101, 85),)}], k := old.latent_of(14))
    hidden = hidden.repeat_interleave(2, 0).repeat_interleave(2, 1)
    assert hidden.any() and torch.equal(unchanged[0].picture.latents, old.picture.latents)
    for shot in (*without_removed(original, [(edited, Redo())]), *without_removed(updated, None)):
        if shot.begins_like(old):
            assert (shot.picture.latents[0, :, k, hidden] != old.picture.latents[0, :, k, hidden]).all()


def test_a_shared_shot_holds_nothing_that_was_trimmed_before_a_redo(sketch):
    def canvas(trim):
        return Canvas(320, 160, 90 - trim).place(footage(), box=Box(0.2, 0.2, 0.6, 0.6), trim=trim)

    take = sketch.sample(sketch.encode(canvas(0), window=41, context=9), steps=1)
    updated = sketch.sample(update_of(sketch, canvas(30), take, redo=Redo((range(50, 58),))), steps=1)
    ((shared,), (old,)) = without_removed(take_of(updated), None), take_of(take).shots
    is_sent = (shared.picture.latents == old.picture.latents).all(1)[0].flatten(1).all(1)
    assert not is_sent[:8].any() and is_sent[8:16].all()
