"""Time grids, condition plans and window plans."""

import contextlib

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from videocanvas.nodes.backbones.ltx.facts import LTX_GRID
from videocanvas.nodes.backbones.minimax_h3.facts import H3, H3_TIME
from videocanvas.nodes.backbones.wan.facts import WAN_GRID
from videocanvas.tests.support.stock import patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.encode.family import Family
from videocanvas_core.encode.pieces import Footprint, plan_pieces
from videocanvas_core.encode.recipe import TOKEN_METHODS, Recipe
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.plan.request import Options, Request
from videocanvas_core.plan.windows import latent_total, plan_windows
from videocanvas_core.timegrid import WAN_TIME
from videocanvas_core.training.objective import flow_loss, noised, velocity
from videocanvas_core.units.time_grids import interpolated_time

TIMES = st.sampled_from([WAN_TIME, LTX_GRID.time, H3_TIME])


def test_frame_41_sits_at_10_25():
    assert interpolated_time(torch.tensor([0, 41, -3]), WAN_TIME).tolist() == [0, 10.25, -0.75]


def test_the_objective_is_the_papers_and_ignores_conditions():
    z, noise = torch.randn(2, 5), torch.randn(2, 5)
    torch.testing.assert_close(noised(z, noise, torch.tensor(0.3)), 0.7 * z + 0.3 * noise)
    is_target = torch.tensor([[True], [False]])
    prediction = velocity(z, noise) + torch.tensor([[2.0], [100.0]])
    assert flow_loss(prediction, z, noise, is_target).item() == pytest.approx(4)
    torch.testing.assert_close(velocity(z, noise), noise - z)


@pytest.mark.parametrize(
    ("time", "length", "latents", "padded"),
    [
        (WAN_TIME, 1, 1, 1),
        (WAN_TIME, 78, 21, 81),
        (LTX_GRID.time, 121, 16, 121),
        (H3_TIME, 1, 2, 5),
        (H3_TIME, 6, 7, 22),
        (H3_TIME, 124, 37, 124),
    ],
)
def test_lengths(time, length, latents, padded):
    assert (time.latent_count(length), time.length(latents)) == (latents, padded)


@given(TIMES, st.integers(-300, 100_000))
def test_slots_tile_time(time, frame):
    slot = time.frames_of(latent := time.latent_of(frame))
    assert frame in slot and time.frames_of(latent + 1).start == slot.stop


@settings(max_examples=150)
@given(
    TIMES,
    st.sampled_from(TOKEN_METHODS),
    st.lists(
        st.tuples(
            st.integers(-12, 45),
            st.integers(1, 24),
            st.integers(0, 3),
            st.sampled_from([0.3, 1.0]),
            st.sampled_from([0.5, 1.0]),
        ),
        max_size=5,
    ),
)
def test_every_known_token_is_given_exactly_once_on_its_own_frame(time, method, marks):
    footprints = {}
    for start, count, cell, cover, strength in marks:
        for t in range(start, start + count):
            footprint = footprints.setdefault(t, Footprint(torch.zeros(1, 4), torch.zeros(1, 4)))
            footprint.cover[0, cell], footprint.strength[0, cell] = cover, strength
    given_at = {t: torch.zeros(1, 4) for t in footprints}
    for piece in plan_pieces(footprints, time, time.latent_count(39), Recipe().limited_to(method)):
        for index, slot in enumerate(piece.slots, piece.skip):
            assert [piece.frames[t] for t in time.frames_of(index)] == list(slot.frames)
            for t in slot.frames:
                given_at[t] += slot.strength
    for t, footprint in footprints.items():
        known = footprint.cover > 0
        assert torch.equal(given_at[t][known], footprint.strength[known])
        assert method == "in_context" or not given_at[t][~known].any()


def test_each_saving_costs_fewer_tokens():
    cover = torch.zeros(4, 4)
    cover[1:3, 1:3] = 1
    clip = dict.fromkeys(range(77), Footprint(cover, torch.ones(4, 4)))
    costs = [
        sum(p.added_tokens for p in plan_pieces(clip, WAN_TIME, 20, Recipe().limited_to(m))) for m in TOKEN_METHODS
    ]
    assert costs == [77 * 16, 77 * 4, 20 * 4, 0]


@settings(max_examples=400)
@given(
    TIMES,
    st.integers(1, 900),
    st.integers(20, 130),
    st.integers(1, 26),
    st.booleans(),
    st.lists(st.integers(0, 200), max_size=3),
    st.none() | st.tuples(st.integers(0, 100), st.integers(1, 60)),
    st.integers(1, 130),
)
def test_every_latent_is_made_once(time, length, window, context, loop, breaks, redo, shortest):
    total = latent_total(time, length, context, loop)
    todo = range(min(redo[0], total - 1), min(sum(redo), total)) if redo else range(total)
    try:
        windows = plan_windows(time, length, window, context, shortest=shortest, loop=loop, breaks=breaks, redo=todo)
    except CanvasError:
        assert redo or (loop and length < 2 * context + 2 * time.stride) or window < 2 * context + 40
        assume(False)
    assert [k for w in windows for k in w.new] == list(todo)
    assert len({w.length for w in windows}) == 1 and windows[0].length >= min(shortest, window, length)
    for w in windows:
        assert set(w.new) <= set(w.latents) <= set(range(total))
        assert len(w.latents) == time.round_up(len(w.latents)) <= time.latent_count(window)
        assert all(time.frames_of(k).start - w.origin == time.frames_of(k - w.latents.start).start for k in w.new)
        assert w.new_frames.start - w.origin >= min(context, w.new_frames.start)
        assert not any(w.new.start < edge < w.new.stop for edge in breaks)
    assert not (loop and todo.stop == total) or windows[-1].closes_loop


@given(TIMES, st.integers(1, 900), st.integers(50, 250), st.integers(1, 26))
def test_windows_are_as_few_and_then_as_short_as_can_be(time, length, window, context):
    windows = plan_windows(time, length, window, context)
    assert len(windows) == len(plan_windows(time, length, window, context, shortest=window))
    if len(windows) > 1:
        shorter = time.length(len(windows[0].latents) - (time.chunk or 1))
        with contextlib.suppress(CanvasError):  # too short to leave any room
            assert len(plan_windows(time, length, shorter, context)) > len(windows)


@given(st.sampled_from([WAN_GRID, LTX_GRID, H3.grid]), st.integers(1, 400), st.lists(st.integers(0, 399), max_size=6))
def test_every_condition_reaches_its_window_and_is_announced_before(grid, length, frames):
    canvas, still = Canvas(64, 64, length), patch(1, 4, 4)
    frames = sorted({frame % length for frame in frames})
    for frame in frames:
        canvas = canvas.place(still, frame)
    family, met = Family("any", "any", (), grid, window=56, shortest=1, context=9, units_per_frame=1), []
    (shot,) = RenderPlan.of(Request(canvas, family, Recipe(), Options(focus="off"))).shots
    for window in shot.windows:
        met += [t for span in shot.open_frames(window) for t, _ in shot.placed(span) if t in window.new_frames]
        known = [each.at for each in shot.borrowed(window)]
        end = window.origin + window.length
        assert any(t >= window.length for t in known) == (bool(frames) and frames[-1] >= end and end - 1 not in frames)
    assert met == frames
