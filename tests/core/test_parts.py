"""A frame that is worked on in parts is the frame that would have been worked on whole."""

from random import Random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from videocanvas.tests.support.cards import ffmpeg
from videocanvas.tests.support.restoring import finished_over
from videocanvas_core.canvas import Canvas, features
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.compose import compose
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.finish import finished_frame
from videocanvas_core.finish.resampling import cubic, linear, resampled
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.colour import planes_of, rgba_of
from videocanvas_core.media.patching import Patcher
from videocanvas_core.units.bounds import Bounds
from videocanvas_core.units.poses import Box

BT709 = "-vf scale=640:368:out_color_matrix=bt709{},setsar=1 -colorspace bt709"
FORMS = {
    "plain": BT709.format(""),
    "full range": BT709.format(":out_range=pc") + " -color_range pc",
    "10 bits": BT709.format("") + " -pix_fmt yuv422p10le",
    "bt601": "-vf scale=640:368:out_color_matrix=bt601,setsar=1 -colorspace smpte170m",
    "hlg": "-vf scale=640:368,setsar=1 -pix_fmt yuv420p10le -colorspace bt2020nc -color_trc arib-std-b67",
    "odd": "-vf scale=641:367,setsar=1 -pix_fmt yuv444p -colorspace bt709",
}
TURNS = 90, 180, 270
WHITE = TensorPatch(torch.ones(1, 8, 8, 3))


@pytest.fixture(scope="module")
def clips(footage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for number, options in enumerate(FORMS.values()):
        ffmpeg(f"-ss 2 -i {footage[0]} -frames:v 2 -an {options} {number}.mp4", folder)
    found = {name: VideoFile(folder / f"{number}.mp4", name) for number, name in enumerate(FORMS)}
    for turn in TURNS:
        ffmpeg(f"-i 0.mp4 -c copy -metadata:s:v rotate={turn} turned_{turn}.mp4", folder)
        found[turn] = VideoFile(folder / f"turned_{turn}.mp4", "turned")
        assert found[turn].orientation.flips
    return found | {"cropped": VideoFile(folder / "turned_90.mp4", "cropped", crop=(20, 30, 300, 500))}


KINDS = [*FORMS, *TURNS, "cropped"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_part_of_a_clips_frame_is_that_part_of_the_whole(clips, kind):
    rng, whole = Random(0), next(clips[kind].read([0]))
    for _ in range(8):
        x, y = (rng.choice([0, side - 37, rng.randrange(side - 37)]) for side in clips[kind].size)
        bounds, picture = Bounds(x, y, x + 37, y + 37), next(clips[kind].pictures([0]))
        torch.testing.assert_close(picture.part(bounds), bounds.cut(whole), atol=1e-5, rtol=0)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(4, 60)] * 4), st.sampled_from([(cubic, "bicubic"), (linear, "bilinear")]), st.randoms())
def test_a_resampled_part_is_that_part_of_torchs_whole(sides, method, rng):
    width, height, across, down = sides
    planes, (x, y) = torch.randn(3, height, width), (rng.randrange(across), rng.randrange(down))
    part = Bounds(x, y, rng.randint(x + 1, across), rng.randint(y + 1, down))
    whole = functional.interpolate(planes[None], (down, across), mode=method[1], antialias=True)[0]
    ours = resampled(planes, (width / across, height / down), part, method[0])
    torch.testing.assert_close(ours, part.cut(whole), atol=1e-4, rtol=0)


def jobs(clip):
    (width, height), hole = clip.size, torch.zeros(1, *clip.size[::-1])
    hole[:, 41:90, 63:120], hole[:, -20:, -31:] = 1, 0.5
    empty = Canvas(width, height, 2, 25)
    placed = empty.place(clip)
    yield inpaint(placed, hole, feather=6)
    yield empty.place(MaskedPatch(clip, hole, False))
    yield empty.place(WHITE, duration=2).place(MaskedPatch(clip, hole, False))
    yield placed.place(WHITE, box=Box(0.31, 0.4, 0.2, 0.2, 20), duration=2)
    yield placed.place(WHITE, box=Box(0.31, 0.4, 0.2, 0.2))  # a lone keyframe
    yield placed.place(WHITE, box=Box(0.6, 0.1, 0.1, 0.1), role="overlay", strength=0.5)
    yield from (features.outpaint(placed, width + more, height) for more in (120, 122))


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_that_is_patched_for_the_writer_is_the_whole_one(clips, kind, monkeypatch):
    monkeypatch.setattr(finished_frame, "TILE", 200)
    magenta = torch.tensor([1.0, 0, 1])[:, None, None].expand(3, 48, 80)
    for canvas in jobs(clips[kind]):
        frame, patcher = next(finished_over(canvas, [magenta] * 2)), Patcher(canvas.size)
        patcher.draw(plain := patcher.blank(), frame.bounds, frame.whole())
        patched, plain = (rgba_of(each).float() for each in (frame.for_writing(patcher), plain))
        error = (patched - plain).permute(2, 0, 1)[:3]
        # Only the colours at a sharp edge may differ, where a whole frame's are blurred twice.
        assert error.abs().mean() < 1 and error.mean().abs() < 0.3 and error.mean(0).abs().max() < 40


@pytest.mark.parametrize("kind", ["plain", 90])
def test_outside_a_hole_the_writer_gets_the_decoders_own_bytes(clips, kind, tmp_path):
    clip = clips[kind]
    canvas = Canvas(*clip.size, 2, 25).place(clip).place(WHITE, box=Box(0.5, 0.5, 0.1, 0.1), erases=True)
    frame = next(finished_over(canvas, [torch.ones(3, 48, 80)] * 2))
    ours = torch.cat([plane.flatten() for plane in planes_of(frame.for_writing(Patcher(canvas.size)))])
    theirs = torch.tensor(list(ffmpeg(f"-i {clip.source} -frames:v 1 -f rawvideo -", tmp_path)))
    assert 0.008 < (ours != theirs).float().mean() < 0.013


def test_a_clips_seam_is_hidden_as_a_pictures_is_and_its_hole_has_no_effect(clips, tmp_path):
    clip, hole = clips["plain"], torch.zeros(1, 368, 640)
    hole[:, 101:203, 155:341] = 1
    pixels = next(clip.read([0]))[:3]
    generated = functional.avg_pool2d(pixels, 2) * 0.9 + 0.09

    def restored(patch):
        canvas = inpaint(Canvas(640, 368, 2, 25).place(patch, duration=2), hole)
        return next(finished_over(canvas, [generated] * 2)).whole()

    ours, plain = restored(clip), restored(TensorPatch(pixels.permute(1, 2, 0)[None]))
    unmatched = functional.interpolate(generated[None], scale_factor=2, mode="bicubic", antialias=True)[0]
    inside = hole[0] > 0
    assert (ours - plain)[:, inside].abs().mean() < 0.5 / 255 < 5 / 255 < (ours - unmatched)[:, inside].abs().mean()
    paint = "drawbox=158:104:180:96:red:fill"
    ffmpeg(f"-i {clip.source} -vf {paint} -qp 0 -colorspace bt709 painted.mp4", tmp_path)
    assert torch.equal(restored(VideoFile(tmp_path / "painted.mp4", "painted")), ours)


def test_a_crop_does_not_keep_its_whole_picture():
    clip = TensorPatch(torch.rand(2, 64, 64, 3))
    (frame,) = compose(Canvas(16, 16, 2).place(clip, box=Box(-1, -1, 4, 4)), range(1))
    assert frame.rgba.untyped_storage().nbytes() == 4 * 4 * 16 * 16
