"""Masks and mattes hide all that they mark, on the pixels and frames that they were drawn on."""

import numpy
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from videocanvas.nodes.feature_nodes import VideoCanvasInpaint
from videocanvas.tests.support.cards import ffmpeg
from videocanvas.tests.support.stock import distance, patch, picture
from videocanvas_core.canvas import Canvas, features
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.canvas.masks import MaskedPatch, Matte
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.compose import compose
from videocanvas_core.compose.frames import edge_extended
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.units.poses import Box, Key

MAGENTA = torch.tensor([1.0, 0, 1])


def moving_bar(frames, height=48, width=64, step=1):
    mask = torch.zeros(frames, height, width)
    for t in range(frames):
        mask[t, 10:38, 20 + t * step : 32 + t * step] = 1
    return mask


def with_object(mask, fps=None):
    """A grey clip that is magenta where the mask marks."""
    return TensorPatch(torch.full((*mask.shape, 3), 0.5).lerp(MAGENTA, mask[..., None]), "clip", fps)


def magenta_left(canvas):
    """The most of it in any pixel, also after the known colours are spread into the hole."""
    frames = (frame.rgba for frame in compose(canvas, range(canvas.length)) if frame)
    return max(float((pixels[0] - pixels[1]).max()) for rgba in frames for pixels in edge_extended(rgba[None]))


def known(canvas):
    return [frame and frame.coverage for frame in compose(canvas, range(canvas.length))]


@pytest.mark.parametrize("white", [0.996, 0.972])
@pytest.mark.parametrize("how", ["inpaint", "patch"])
def test_hidden_pixels_have_no_effect_and_no_cost(sketch, inference, white, how):
    hole = torch.zeros(1, 64, 64)
    hole[:, 16:48, 16:48] = 1

    def render(hidden, mask):
        source, empty = TensorPatch(picture(1, 64, 64).lerp(hidden, hole[..., None])), Canvas(64, 64, 5)
        if how == "patch":
            canvas = empty.place(MaskedPatch(source, mask, False), duration=5)
        else:
            canvas = inpaint(empty.place(source, duration=5), mask)
        conditions = sketch.encode(canvas)
        return conditions.report, sketch.sample(conditions, steps=2)

    (report, clean), (noisy_report, noisy) = render(torch.zeros(3), hole), render(MAGENTA, hole.clamp(1 - white, white))
    assert noisy_report == report and distance(clean, noisy) == 0
    assert distance(clean, render(MAGENTA, hole * 0.7)[1]) > 0


def test_soft_edges_stay_soft():
    ramp = torch.linspace(0, 1, 64).expand(1, 48, 64)
    (coverage,) = known(inpaint(Canvas(64, 48, 1).place(patch(1, 48, 64)), ramp))
    torch.testing.assert_close(coverage[:, 3:-3], 1 - ramp[0, :, 3:-3])


@settings(max_examples=30)
@given(
    size=st.sampled_from([(96, 54), (40, 72), (64, 48), (128, 96)]),
    fit=st.sampled_from(["cover", "contain", "stretch"]),
    frame=st.integers(0, 3),
    trim=st.integers(0, 4),
    fps=st.sampled_from([12, 24, 30]),
    moves=st.booleans(),
    camera=st.sampled_from(["none", "before", "after"]),
)
def test_a_mask_follows_the_clip_that_it_was_drawn_on(size, fit, frame, trim, fps, moves, camera):
    mask = moving_bar(20)
    keys = (Key(-1, Box(0.1, 0.2, 0.7, 0.6, 25)),) * moves
    placed = Canvas(*size, 11, 24).place(
        with_object(mask, fps), frame, fit=fit, trim=trim, keys=keys, crop=(0.1, 0, 0.8, 0.9)
    )

    def filmed(canvas, when):
        return features.camera(canvas, pan=0.1, zoom=1.3) if camera == when else canvas

    painted = filmed(inpaint(filmed(placed, "before"), mask), "after")
    assert magenta_left(placed) > 0.9 and magenta_left(painted) < 0.01
    assert all(
        after.sum() > 0.25 * before.sum()
        for before, after in zip(known(placed), known(painted), strict=True)
        if before is not None
    )


def test_a_key_added_later_moves_the_mask_too():
    mask = moving_bar(9)
    canvas = inpaint(Canvas(96, 54, 9).place(with_object(mask)), mask).move_last(
        Key(-1, Box(0.3, 0.2, 0.5, 0.5)), "every_frame"
    )
    assert magenta_left(canvas) < 0.01


def test_a_mask_made_for_the_canvas_keeps_the_canvass_time():
    mask, canvas = moving_bar(9, 54, 96), Canvas(96, 54, 9, 24).place(TensorPatch(picture(9, 48, 64), "clip", 12))
    assert torch.equal(torch.stack(known(inpaint(canvas, mask))), 1 - mask)


def test_an_ambiguous_mask_is_refused_until_it_is_given_an_owner():
    mask = moving_bar(6)
    canvas = Canvas(64, 48, 14).place(with_object(mask)).place(patch(6, 48, 64), 8)
    with pytest.raises(CanvasError, match="Placement 1 .* or on Placement 2 .*belongs_to"):
        inpaint(canvas, mask)
    (painted,) = VideoCanvasInpaint.execute(canvas, mask, belongs_to="placement", placement=1).args
    assert torch.equal(torch.stack(known(painted)[:6]), 1 - mask) and known(painted)[8].all()
    with pytest.raises(CanvasError, match="placement 3"):
        VideoCanvasInpaint.execute(canvas, mask, belongs_to="placement", placement=3)


@pytest.mark.parametrize("matte", ["12.mp4", "48.mp4", "m_##.png"])
def test_a_matte_file_is_matched_by_time(tmp_path, matte):
    mask = moving_bar(6, step=3)
    for t, frame in enumerate(mask.repeat_interleave(2, 0)):
        Image.fromarray(frame.mul(255).byte().numpy()).save(tmp_path / f"m_{t:02}.png")
    for rate in (12, 48):
        ffmpeg(f"-framerate 24 -i m_%02d.png -vf fps={rate} -pix_fmt yuv420p -qp 1 {rate}.mp4", tmp_path)
    clip = with_object(mask.repeat_interleave(2, 0), 24)
    layout = Layout.read(
        '{"version": 2, "width": 96, "height": 54, "length": 12, "placements": '
        f'[{{"socket": "patch_1", "matte": "{matte}", "matte_marks": "generate"}}]}}'
    )
    cut = layout.canvas(lambda name: open_patch(tmp_path / name), {"patch_1": clip})
    painted = inpaint(Canvas(96, 54, 12).place(clip), open_patch(tmp_path / matte))
    for canvas in (cut, painted):
        assert magenta_left(canvas) < 0.01 and min(coverage.mean() for coverage in known(canvas)) > 0.75


def test_a_matte_picture_marks_by_alpha_or_else_by_brightness(tmp_path):
    level = moving_bar(1)[0].mul(255).byte().numpy()
    Image.fromarray(level).save(tmp_path / "grey.png")
    Image.fromarray(numpy.dstack([level * 0] * 3 + [level])).save(tmp_path / "alpha.png")
    for path in tmp_path.iterdir():
        (rgba,) = MaskedPatch(patch(1, 48, 64), open_patch(path), True).read([0])
        assert torch.equal(rgba[3], moving_bar(1)[0])


def test_an_inpaint_that_leaves_nothing_to_generate_is_an_error(sketch, inference):
    still, mask = patch(1, 48, 64), moving_bar(1)
    placed = Canvas(64, 48, 5).place(still, duration=5)
    for attempt in (
        lambda: inpaint(placed, mask * 0.02),
        lambda: inpaint(placed, mask, grow=-20),
        lambda: inpaint(Canvas(64, 48, 5).place(still, crop=(0.5, 0, 0.5, 1)), mask, owner=0),
        lambda: sketch.encode(inpaint(placed, mask).place(still, duration=5)),
    ):
        with pytest.raises(CanvasError, match="is empty|nothing to generate"):
            attempt()


def saved_matte(folder, levels, options):
    size = "{2}x{1}".format(*levels.shape)
    ffmpeg(
        f"-f rawvideo -pix_fmt gray -s {size} -i - {options}", folder, levels.mul(255).round().byte().numpy().tobytes()
    )
    patch = open_patch(folder / options.split()[-1].replace("%d", "#"))
    plain = torch.stack([rgba[1] for rgba in patch.read(range(patch.count))])
    return torch.stack(list(Matte(patch).levels(range(patch.count)))), plain


def distances(count):
    """From the middle of a disc that moves."""
    rows, columns = torch.meshgrid(torch.arange(180), torch.arange(320), indexing="ij")
    return torch.stack([torch.hypot(columns - 90.0 - 7 * t, rows - 80.0 - t) for t in range(count)])


@pytest.mark.parametrize("options", ["-pix_fmt yuv420p a.mp4", "-q:v 6 a_%d.jpg"])
def test_a_hard_matte_that_rings_is_as_hard_as_a_clean_one(tmp_path, options):
    clean = (distances(16) < 50).float()
    levels, plain = saved_matte(tmp_path, clean, options)
    assert ((plain - clean).abs() > 0.03).sum() > 500
    assert (levels != clean).sum() <= 16, "more than a pixel a frame"


def test_a_compressed_matte_keeps_what_is_soft_and_a_lossless_one_keeps_all(tmp_path):
    feathered, veil = ((70 - distances(4)) / 30).clamp(0, 1), 0.85 * (distances(4) < 50)
    for number, soft in enumerate((feathered, veil)):
        levels, plain = saved_matte(tmp_path, soft, f"-pix_fmt yuv420p -crf 15 {number}.mp4")
        assert (levels - plain)[soft > 0.1].abs().max() <= 0.031
    smooth = (50.5 - distances(4)).clamp(0, 1)
    assert (saved_matte(tmp_path, smooth, "a_%d.png")[0] - smooth).abs().max() <= 0.033
