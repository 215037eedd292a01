"""Placing, layering and warping."""

import json

import numpy
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from videocanvas.nodes.backbones.registry import FAMILIES
from videocanvas.nodes.canvas_nodes import VideoCanvasPreview
from videocanvas.tests.support import ROOT
from videocanvas.tests.support.restoring import restore_frames
from videocanvas.tests.support.stock import patch, picture
from videocanvas_core.canvas import Canvas, features
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.compose import compose
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.errors import CanvasError
from videocanvas_core.units.poses import Box, Key, corners

TABLE = json.loads((ROOT / "tests" / "support" / "geometry_cases.json").read_bytes())
EMPTY = Canvas(96, 64, 12)


def flat(*colour, frames=1):
    return TensorPatch(torch.tensor(colour, dtype=torch.float32).expand(frames, 8, 8, -1))


def shown(canvas):
    return VideoCanvasPreview.execute(canvas).args


def known_frames(canvas):
    return (shown(canvas)[1].amin((1, 2)) < 1).nonzero().flatten().tolist()


def centre(mask):
    return ((1 - mask).sum(0) @ (torch.arange(mask.shape[1]) + 0.5) / (1 - mask).sum()).item()


@pytest.mark.parametrize("case", TABLE["poses"])
def test_the_table_shared_with_the_editor(case):
    layout = {
        "version": 3,
        "width": case["canvas"][0],
        "height": case["canvas"][1],
        "placements": [{"file": "a", **case["placement"]}],
    }
    canvas = Layout.read(json.dumps(layout)).canvas(lambda _: patch(1, *case["source"][::-1]))
    part, matrix = canvas.placements[0].pose(case["frame"], canvas.aspect)
    numpy.testing.assert_allclose(part, case["shown"], atol=1e-9)
    numpy.testing.assert_allclose(corners(matrix).T, case["corners"], atol=1e-9)


def test_the_slots_shared_with_the_editor():
    times = {family.short_name: family.grid.time for family in FAMILIES}
    for name, time in ((name, times[name]) for name in TABLE["slot_starts"]):
        assert sorted({time.frames_of(time.latent_of(t)).start for t in range(23)}) == TABLE["slot_starts"][name]


def test_a_frame_at_its_own_size_is_untouched_and_the_rest_is_grey():
    images, mask = shown(EMPTY.place(patch(), -1))
    assert torch.equal(images[11], picture()[0]) and not mask[11].any()
    assert (images[:11] == 0.5).all() and mask[:11].all()


def test_later_layers_lie_on_top_with_soft_alpha():
    images, mask = shown(EMPTY.place(flat(1, 0, 0), box=Box(0, 0, 0.5, 1)).place(flat(0, 0, 1, 0.25)))
    torch.testing.assert_close(images[0, 30, 10], torch.tensor([0.75, 0, 0.25]))
    torch.testing.assert_close(images[0, 30, 80], torch.tensor([0.375, 0.375, 0.625]))
    assert (mask[0, 30, 10], mask[0, 30, 80]) == (0, 0.75)


@pytest.mark.parametrize("box", [Box(), Box(0.013, 0.02, 0.9, 0.9, 7)])
def test_shrinking_is_antialiased(box):
    stripes = (torch.arange(1000) % 2).float().expand(1, 700, 1000)[..., None]
    images, _ = shown(EMPTY.place(TensorPatch(stripes), box=box))
    assert (images[0] - 0.5).abs().max() < 0.03


@given(st.floats(0.3, 0.5), st.floats(0.3, 0.5), st.floats(0.05, 0.25), st.floats(0.05, 0.25), st.floats(-360, 360))
def test_coverage_has_the_boxs_area_and_centre(x, y, width, height, rotation):
    mask = shown(Canvas(96, 64, 1).place(flat(1, 1, 1), box=Box(x, y, width, height, rotation)))[1][0]
    assert (1 - mask).mean().item() == pytest.approx(width * height, rel=0.04)
    assert centre(mask) == pytest.approx(96 * (x + width / 2), abs=0.1)


@given(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5), st.floats(0, 180))
def test_a_box_is_refused_exactly_when_nothing_of_it_shows(x, y, rotation):
    box, wide = Box(x, y, 0.6, 0.4, rotation), Canvas(96, 64, 2)
    seen = 1 - shown(wide.place(flat(1, 1, 1), keys=(Key(1, box),)))[1][1]
    assume(not 0 < seen.sum() < 2)
    if seen.any():
        wide.place(flat(1, 1, 1), box=box)
    else:
        with pytest.raises(CanvasError, match="wholly off"):
            wide.place(flat(1, 1, 1), box=Box(x * 1.02, y * 1.02, 0.6, 0.4, rotation))


def test_a_box_over_the_edge_shows_the_part_inside():
    images, mask = shown(EMPTY.place(patch(), box=Box(-0.5, 0, 1, 1)))
    torch.testing.assert_close(images[0, :, :48], picture()[0, :, 48:], atol=1e-4, rtol=0)
    assert mask[0, :, 48:].all()


def test_holds_clips_trims_and_rates():
    ramp = torch.arange(6.0).view(6, 1, 1, 1).expand(6, 4, 4, 3) / 10

    def levels(canvas):
        return (shown(canvas)[0][known_frames(canvas), 0, 0, 0] * 10).round().tolist()

    assert known_frames(EMPTY.place(patch(), 3, duration=4)) == [3, 4, 5, 6]
    assert levels(EMPTY.place(TensorPatch(ramp), 8)) == [0, 1, 2, 3]
    assert levels(EMPTY.place(TensorPatch(ramp), trim=4, duration=4)) == [4, 5, 5, 5]
    assert levels(EMPTY.place(TensorPatch(ramp, fps=12))) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert levels(EMPTY.place(TensorPatch(ramp, fps=48))) == [0, 2, 4]


def test_a_moving_patch_is_pinned_everywhere_or_at_its_keys():
    start = EMPTY.place(flat(1, 1, 1), 2, Box(0, 0, 0.25, 0.25))
    key = Key(10, Box(0.5, 0, 0.25, 0.25))
    assert known_frames(start.move_last(key, "keys")) == [2, 10]
    assert [centre(mask) for mask in shown(start.move_last(key, "every_frame"))[1][2:11]] == pytest.approx(
        range(12, 61, 6)
    )


def test_the_camera_moves_by_fractions_of_a_pixel():
    spot = EMPTY.place(flat(1, 1, 1), box=Box(0.5, 0.5, 0.125, 0.25))
    assert [centre(mask) for mask in shown(features.camera(spot, pan=3.3 / 96))[1]] == pytest.approx(
        [54 - 0.3 * t for t in range(12)], abs=0.01
    )
    assert centre(shown(features.camera(spot, tilt=0.125))[1][-1].T) == pytest.approx(40 + 8)
    assert (1 - shown(features.camera(spot, zoom=2))[1][-1]).sum().item() == pytest.approx(4 * 12 * 16)
    # As the camera rolls clockwise, what lay below and to the right swings up.
    assert centre(shown(features.camera(spot, roll=90))[1][-1].T) == pytest.approx(32 - 6, abs=0.01)


def test_inpainting_grows_feathers_and_follows_a_mask_for_each_frame():
    clip, hole = EMPTY.place(patch(4), 2), torch.zeros(4, 64, 96)
    hole[1:, 20:30, 40:50] = 1
    assert shown(inpaint(clip, hole, grow=3))[1][2:6].sum((1, 2)).tolist() == [0, 256, 256, 256]
    row = shown(inpaint(clip, hole[1], feather=6))[1][3, 25]
    assert row[40:50].all() and 0 < row[36] < row[38] < 1 and not row[:33].any()


def test_outpainting_keeps_the_source_pixel_for_pixel():
    images, mask = shown(features.outpaint(EMPTY.place(patch()), 151, 64, anchor=(1, 0.5)))
    assert torch.equal(images[0, :, 55:], picture()[0]) and mask[0, :, :55].all()


def test_a_transition_uses_the_frames_next_to_its_gap():
    joined = features.transition(EMPTY, patch(8), patch(6, seed=1), gap=5, context=3)
    assert joined.length == 11 and known_frames(joined) == [0, 1, 2, 8, 9, 10]
    assert torch.equal(shown(joined)[0][[2, 8]], torch.stack([picture(8)[7], picture(6, seed=1)[0]]))


def test_restore_is_exact_with_no_seam_and_spares_lone_keyframes():
    canvas = EMPTY.place(flat(0.6, 0.6, 0.6, frames=3), box=Box(0, 0, 0.5, 1)).place(patch(), 8)
    generated = torch.full((12, 3, 64, 96), 0.4)
    restored = torch.stack(list(restore_frames(canvas, generated)))
    torch.testing.assert_close(restored[:3, ..., :48], torch.full((3, 3, 64, 48), 0.6))
    assert restored[0].diff().abs().max() < 0.03 and (restored[0, ..., 70:] == 0.4).all()
    assert torch.equal(restored[3:], generated[3:])


@pytest.mark.parametrize(
    ("beneath", "own", "is_pasted"),
    [
        ({}, {}, True),
        ({}, {"pin": "keys", "keys": (Key(9, Box()),)}, True),
        ({}, {"restore": False}, False),
        ({}, {"strength": 0.9}, False),
        ({"restore": False}, {}, False),
        ({"strength": 0.9}, {}, False),
        ({"duration": 5}, {}, False),
    ],
)
def test_a_lone_keyframe_is_pasted_just_where_the_clip_under_it_would_be(beneath, own, is_pasted):
    clip = EMPTY.place(flat(0.1, 0.1, 0.1, frames=12), box=Box(0, 0, 0.75, 1), **beneath)
    holed = clip.place(flat(1, 1, 1), box=Box(0, 0, 0.25, 1), duration=12, erases=True)
    canvas = holed.place(flat(0.9, 0.9, 0.9), 5, Box(0, 0, 1, 0.5), **own)
    frame = list(restore_frames(canvas, torch.full((12, 3, 64, 96), 0.5)))[5]
    hole, over_clip, beside = frame[:, :30, :22], frame[:, :30, 26:70], frame[:, :30, 74:]
    torch.testing.assert_close(over_clip, torch.full_like(over_clip, 0.9 if is_pasted else 0.5))
    assert (hole == 0.5).all() and (beside == 0.5).all()


def test_a_keyframe_shows_no_outline_of_the_cut_out_that_it_hides():
    rows, columns = torch.meshgrid(torch.arange(32.0), torch.arange(32.0), indexing="ij")
    disc = MaskedPatch(flat(1, 1, 1), ((rows - 16).hypot(columns - 16) < 14).float()[None], marks_kept=True)
    canvas = EMPTY.place(disc, box=Box(0.25, 0.25, 1 / 3, 0.5), duration=12).place(flat(0.6, 0.6, 0.6), -1)
    last = list(restore_frames(canvas, torch.full((12, 3, 64, 96), 0.5)))[-1]
    assert last[:, 32, 40].min() > 0.599 and last.diff().abs().max() < 0.03


def test_a_held_frame_is_composed_once():
    assert len({id(frame) for frame in list(compose(EMPTY.place(patch(), duration=12), range(12)))}) == 1


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            lambda: EMPTY.place(patch()).place(patch(), 130),
            r"Placement 2 \(image\) starts at frame 130, but the canvas ends at frame 11",
        ),
        (lambda: EMPTY.place(patch(), -13), "only 12 frames long"),
        (lambda: EMPTY.place(patch(), box=Box(1, 0, 0.5, 0.5)), r"Placement 1 \(image\) lies wholly off"),
        (lambda: EMPTY.place(patch(), strength=float("nan")), "strength of Placement 1"),
        (lambda: EMPTY.place(patch(), 5, keys=(Key(5, Box()),)), r"Placement 1 \(image\): A key at frame 5"),
        (lambda: MaskedPatch(patch(), torch.zeros(1, 8, 8), True).checked(), "mask for image is empty"),
        (lambda: MaskedPatch(patch(), torch.ones(1, 8, 8), False).checked(), "mask for image is empty"),
        (lambda: MaskedPatch(patch(5), torch.ones(3, 8, 8), True), "3 frames, but image has 5"),
        (lambda: flat(1, 1, 1, 0), "wholly transparent"),
        (lambda: inpaint(EMPTY.place(patch(5)), torch.zeros(1, 8, 8)), "mask is empty"),
        (lambda: inpaint(EMPTY.place(patch(5)), torch.ones(3, 8, 8)), "3 frames, which fits neither"),
        (lambda: features.transition(EMPTY, patch(8), patch(3), 5, context=6), "lasts 3 frames.*context"),
        (lambda: EMPTY.prompted(0, 6).prompted(6, -1), "frames 0 to 6 and frames 6 to 11 overlap"),
        (lambda: Canvas(8193, 8, 8), "8,192"),
        (lambda: Canvas(8, 8, 10**9), "100,000"),
        (lambda: Canvas(8, 8, 8, float("inf")), "frame rate"),
        (lambda: Box(x=float("nan")), "box's x"),
        (lambda: Canvas(8, 8, 8, placements=EMPTY.place(patch()).placements * 2000).place(patch()), "2,000"),
        (lambda: shown(Canvas(4096, 4096, 100_000)), "set first and last"),
    ],
)
def test_bad_input(action, message):
    with pytest.raises(CanvasError, match=message):
        action()


def test_what_was_counted_from_the_end_follows_a_transition():
    first, second = (TensorPatch(torch.rand(9, 8, 8, 3)) for _ in range(2))
    still, short = TensorPatch(torch.rand(1, 8, 8, 3)), Canvas(8, 8, 17)
    canvas = short.place(still, -1).place(still, 16).place(still, 2, keys=(Key(-1, Box(0.5)),)).prompted(3, -1, "rain")
    joined = features.transition(canvas, first, second, 24)
    assert sorted((p.frame, p.stop) for p in joined.placements if p.patch is still) == [(2, 42), (16, 17), (41, 42)]
    assert joined.prompts[0].frames == range(3, 42)
    with pytest.raises(CanvasError, match="A prompt ends at frame 70"):
        features.transition(Canvas(8, 8, 81).prompted(30, 70, "rain"), first, second, 24)


@pytest.mark.parametrize(("typed", "meant"), [(23.98, 24), (23.976, 24), (29.97, 30), (59.94, 60)])
def test_a_rounded_ntsc_rate_means_the_exact_one(typed, meant):
    assert Canvas(8, 8, 1, typed).fps == meant * 1000 / 1001 and Canvas(8, 8, 1, meant).fps == meant
