"""The file that the stock Save Video writes from Decode Video's output."""

import base64
import io
import json
import shutil

import av
import numpy
import pytest
import torch
from comfy_api.latest import Types

from videocanvas.nodes.canvas_nodes import VideoCanvasPatch
from videocanvas.nodes.host.finished_video import FinishedVideo
from videocanvas.tests.support.cards import ffmpeg, listened, onset
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.writer import Video
from videocanvas_core.waveform import SAMPLE_RATE, Sound

COLOURS = [(32, 191, 64), (224, 172, 140), (200, 30, 30), (20, 40, 220), (128, 128, 128), (250, 240, 10)]
SHOW = """async (source) => {
    const video = Object.assign(document.createElement('video'), { src: source, muted: true });
    await new Promise((shown, failed) => { video.requestVideoFrameCallback(shown); video.onerror = failed; video.play(); });
    const context = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext('2d');
    context.drawImage(video, 0, 0);
    return [video.videoWidth, video.videoHeight, ...context.getImageData(40, 40, 1, 1).data.slice(0, 3)];
}"""


def finished(folder, frames, sound=None):
    size = tuple(frames[0].shape[:0:-1])
    video = FinishedVideo(Video(size, 25, len(frames), lambda: frames, sound))
    shutil.copy(video.get_stream_source(), folder / "lossless.mp4")
    return video


def stripes(width, height, count=3):
    row = torch.tensor(COLOURS)[torch.arange(width) * len(COLOURS) // width].T / 255
    return row[None, :, None].expand(count, 3, height, width)


def error(pixels):
    """In levels, at the middle of each stripe of [3, H, W]."""
    middles = (torch.arange(len(COLOURS)) * 2 + 1) * pixels.shape[2] // (2 * len(COLOURS))
    return float((pixels[:3, pixels.shape[1] // 2, middles].T * 255 - torch.tensor(COLOURS)).abs().max().round())


@pytest.mark.parametrize("size", [(1280, 720), (320, 240), (853, 480)])
@pytest.mark.parametrize("codec", list(Types.VideoCodec))
@pytest.mark.parametrize("container", list(Types.VideoContainer))
def test_it_is_tagged_bt709_and_true_in_colour(tmp_path, size, codec, container):
    if (container, codec) == ("webm", "h264") or (codec == "av1" and size[0] % 2):
        pytest.skip("the host refuses this pair")
    name, video = f"a.{Types.VideoContainer.get_extension(container)}", finished(tmp_path, stripes(*size))
    video.save_to(str(tmp_path / name), container, codec, {"prompt": {"1": "é"}})
    with av.open(tmp_path / name) as saved:
        tags, stream = saved.streams.video[0].codec_context, saved.streams.video[0]
        assert (tags.colorspace, tags.color_primaries, tags.color_trc, stream.width, stream.height) == (1, 1, 1, *size)
        assert json.loads({key.lower(): value for key, value in saved.metadata.items()}["prompt"]) == {"1": "é"}
    shown = ffmpeg(f"-i {name} -sws_flags accurate_rnd+full_chroma_int -f rawvideo -pix_fmt rgb24 -", tmp_path)
    frames = torch.from_numpy(numpy.frombuffer(shown, numpy.uint8).reshape(3, size[1], size[0], 3) / 255)
    assert error(frames[1].permute(2, 0, 1)) <= 2
    assert error(video.get_components().images[0].permute(2, 0, 1)) == 0


def test_five_passes_do_not_drift(tmp_path):
    frames = stripes(1280, 720)
    for _ in range(5):
        finished(tmp_path, frames).save_to(str(path := tmp_path / "a.mp4"))
        frames = [rgba[:3] for rgba in open_patch(path).read(range(3))]
    assert error(frames[1]) <= 2


@pytest.mark.parametrize(("size", "matrix"), [((1280, 720), "bt709"), ((720, 1280), "bt709"), ((720, 576), "bt601")])
def test_an_untagged_clip_is_read_as_players_read_it(tmp_path, size, matrix):
    finished(tmp_path, stripes(*size))
    convert = f"scale=out_color_matrix={matrix}:flags=accurate_rnd,format=yuv420p,setparams=colorspace=unknown"
    ffmpeg(f"-i lossless.mp4 -vf {convert} a.mp4", tmp_path)
    assert error(*open_patch(tmp_path / "a.mp4").read([0])) <= 2


@pytest.mark.parametrize("size", [(853, 480), (640, 361), (1280, 720)])
def test_chromium_plays_it_at_its_exact_size_and_colour(browser, tmp_path, size):
    """Without a GPU, Chromium's own BT.709 is up to 4 levels off in blue, so a file from ffmpeg sets the mark."""
    finished(tmp_path, stripes(*size, 10)).save_to(file := io.BytesIO())
    tags = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"
    ffmpeg(f"-i lossless.mp4 -vf scale=640:360:out_color_matrix=bt709,format=yuv420p {tags} mark.mp4", tmp_path)
    with browser.new_page() as page:
        ours, mark = (
            page.evaluate(SHOW, f"data:video/mp4;base64,{base64.b64encode(data).decode()}")
            for data in (file.getvalue(), (tmp_path / "mark.mp4").read_bytes())
        )
    assert tuple(ours[:2]) == size and ours[2:] == pytest.approx(mark[2:], abs=2)
    assert ours[2:4] == pytest.approx(COLOURS[0][:2], abs=2)


def test_a_slice_keeps_colour_and_sound_in_step(tmp_path):
    wave = torch.zeros(2, 2 * SAMPLE_RATE)
    wave[:, 48_000:52_800] = torch.arange(4800).mul(0.13).sin() / 2
    sliced = finished(tmp_path, stripes(1280, 96, 50), Sound.of(wave, SAMPLE_RATE)).as_trimmed(0.6, 1)
    sliced.save_to(str(path := tmp_path / "a.mp4"))
    for patch in (open_patch(path), VideoCanvasPatch.execute(sliced).args[0]):
        assert patch.count == 25 and error(*patch.read([0])) <= 2
        assert onset(listened(patch, 0, 1)) == pytest.approx(0.4, abs=0.002)
