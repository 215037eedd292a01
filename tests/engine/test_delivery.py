"""From a latent to a VIDEO, and the encoder's memory."""

from pathlib import Path

import av
import nodes
import pytest
import torch
from comfy_extras import nodes_video

from videocanvas.nodes.host import temporary_videos
from videocanvas.nodes.host.inputs import video_patch
from videocanvas.tests.support.cards import listened
from videocanvas.tests.support.stock import distance, ksampler, patch
from videocanvas_core.canvas import Canvas, features
from videocanvas_core.compose import compose
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.media.files import open_patch
from videocanvas_core.units.poses import Box, Key

pytestmark = pytest.mark.usefixtures("inference")


def test_with_no_conditions_it_is_the_stock_ksampler(sketch):
    stock = ksampler(
        sketch.model,
        sketch.conditioning,
        sketch.conditioning,
        {"samples": torch.zeros(1, 16, 5, 8, 8)},
        seed=7,
        steps=12,
    )
    assert distance(stock, sketch.sample(sketch.encode(Canvas(64, 64, 17)), 7)) == 0


@pytest.mark.parametrize(
    ("width", "height", "length"),
    [*((48, 48, n) for n in range(1, 34)), (70, 50, 6), (63, 65, 7), (1, 1, 2), (333, 77, 3)],
)
def test_any_size_and_length_comes_back_exactly(sketch, width, height, length):
    latent = sketch.sample(sketch.encode(Canvas(width, height, length).place(patch(), -1)), steps=1)
    assert sketch.frames(latent).shape == (length, 3, height, width)


@pytest.mark.parametrize(("width", "height", "fps", "codec"), [(70, 50, 29.97, "h264"), (63, 65, 16, "vp9")])
def test_frames_reach_get_video_components_without_loss_and_save(sketch, tmp_path, width, height, fps, codec):
    latent = sketch.sample(sketch.encode(Canvas(width, height, 14, fps)), steps=2)
    video = sketch.decode(latent)
    images, _, rate, *_ = nodes_video.GetVideoComponents.execute(video).args
    (decoded,) = nodes.VAEDecode().decode(sketch.vae, latent)
    assert torch.equal(images, (decoded[:14, :height, :width] * 65535).round() / 65535)
    assert rate == pytest.approx(fps, abs=1e-3) and video.get_frame_count() == 14
    video.save_to(str(path := tmp_path / "saved.mp4"))
    with av.open(path) as container:
        assert container.streams.video[0].codec.name == codec
    saved = open_patch(path)
    assert (saved.size, saved.count, saved.length(fps)) == ((width, height), 14, 14)


@pytest.fixture
def decoded(sketch):
    latent = sketch.sample(sketch.encode(Canvas(48, 48, 9)), steps=1)
    return lambda: sketch.decode(latent)


def test_the_file_lives_as_long_as_any_video_or_patch_made_from_it(decoded):
    video = decoded()
    path, holders = Path(video.get_stream_source()), [video.as_trimmed(0.1, 0.2), video_patch(video)]
    del video
    while holders:
        assert path.exists()
        holders.pop()
    assert not path.exists()


def test_a_file_that_has_vanished_is_made_again(decoded, tmp_path):
    video = decoded()
    path, frames, clip = Path(video.get_stream_source()), video.get_components().images, video_patch(video)
    trimmed = video.as_trimmed(0, 0.25)
    for use in (
        # ComfyUI reads the trimmed video, and takes white in 16 bits to be a little off ours.
        lambda: torch.allclose(trimmed.get_components().images, frames[:6], atol=0.1 / 255),
        lambda: trimmed.save_to(str(tmp_path / "a.mp4")) or open_patch(tmp_path / "a.mp4").count == 6,
        lambda: torch.equal(next(clip.read([3]))[:3], frames[3].permute(2, 0, 1)),
    ):
        path.unlink()
        assert use()


def test_cached_videos_cannot_fill_the_disk(decoded, monkeypatch):
    first = decoded()
    path = Path(first.get_stream_source())
    second = Path((kept := decoded()).get_stream_source())
    assert path.exists()
    monkeypatch.setattr(temporary_videos, "CAPACITY", path.stat().st_size)
    decoded().get_stream_source()
    assert not path.exists() and second.exists() and video_patch(first).count == kept.get_frame_count() == 9


@pytest.mark.parametrize("family", ["sketch", "h3"])
def test_a_long_latent_decodes_in_chunks_as_it_would_at_once(sketch, tiny, family):
    p = sketch if family == "sketch" else tiny(family)
    latent = p.sample(p.encode(Canvas(64, 64, 90), window=39, context=5), steps=1)
    (whole,) = nodes.VAEDecode().decode(p.vae, latent)
    assert (p.frames(latent).movedim(1, -1) - whole[:90]).abs().max() < 1 / 255


def test_the_report_says_what_became_of_each_placement(sketch):
    canvas = Canvas(320, 256, 17).place(patch(seed=1), 6).place(patch(), 6).place(patch(20), 9, Box(0, 0, 0.4, 0.5))
    report = sketch.encode(canvas).report
    for expected in (
        "working size of 80x64",
        "Placement 1 (image): NOT USED",
        "frame 6; 20 tokens as stills",
        "8 tokens in place",
        "cut at frame 16",
        "20 tokens added to 100",
        "Evidence: measured",
    ):
        assert expected in report


def test_a_held_still_is_encoded_once_and_a_move_encodes_nothing_else(sketch, monkeypatch):
    calls, encode = [], sketch.vae.encode
    monkeypatch.setattr(sketch.vae, "encode", lambda pixels: calls.append(len(pixels)) or encode(pixels))
    held = Canvas(64, 64, 17).place(patch(seed=11), 1, duration=6)
    other = patch(seed=12)
    for frame, x, expected in ((10, 0.1, [1, 1]), (13, 0.1, []), (13, 0.3, [1])):
        calls.clear()
        sketch.encode(held.place(other, frame, Box(x, 0, 0.5, 0.5)), "pruned")
        assert calls == expected


def real_canvases(footage, size=(128, 96)):
    bunny, bikes, phone = map(open_patch, footage)
    empty, hole = Canvas(*size, 22, 25), torch.zeros(8, 8)
    hole[2:6, 2:5] = 1
    return {
        "inpaint": inpaint(empty.place(bunny, trim=30), hole, grow=2, feather=4),
        "outpaint": features.outpaint(empty.place(phone), size[0] * 3 // 2, size[1]),
        "transition": features.transition(empty, phone, bikes, 12, context=9),
        "moving patch": empty.place(bikes, box=Box(0, 0, 0.5, 0.6), keys=(Key(-1, Box(0.5, 0.3, 0.5, 0.6, 20)),)),
        "camera": features.camera(empty.place(bikes), pan=0.3, zoom=1.1),
        "long loop": Canvas(*size, 70, 25, loop=True).place(bunny, duration=17, trim=30),
    }


@pytest.mark.parametrize("family", ["sketch", "ltx2_3", "h3"])
@pytest.mark.parametrize("feature", ["inpaint", "outpaint", "transition", "moving patch", "camera", "long loop"])
def test_on_real_footage_restore_gives_back_the_sources_own_pixels(sketch, tiny, footage, family, feature):
    canvas = real_canvases(footage, (96, 64))[feature]
    video = (sketch if family == "sketch" else tiny(family)).render(
        canvas, restore="auto", **({} if family == "sketch" else {"window": 56})
    )
    assert video.shape == (canvas.length, 3, canvas.height, canvas.width)
    for pixels, frame in zip(video, compose(canvas, range(canvas.length)), strict=True):
        assert frame is None or (pixels - frame.rgba[:3])[:, frame.coverage >= 1].abs().max() <= 0.51 / 255


def test_restore_gives_back_the_sources_own_sound(sketch, footage):
    bunny = open_patch(footage[0])
    canvas = Canvas(64, 48, 30, 25).place(bunny, 5, trim=50, duration=20)
    latent = sketch.sample(sketch.encode(canvas), steps=1)
    wave, source = sketch.decode(latent, "auto").get_components().audio["waveform"][0], listened(bunny, 2, 0.8)
    assert source.abs().max() > 0.01 and not wave[:, :9600].any()
    torch.testing.assert_close(wave[:, 9840:47760], source[:, 240:-240], atol=1e-4, rtol=0)
    assert sketch.decode(latent, "off").get_components().audio is None
