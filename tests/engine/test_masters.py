"""What Save Master writes, as ffprobe and ffmpeg read it."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import folder_paths
import numpy
import pytest
import torch
from comfy.cli_args import args
from comfy_api.latest import InputImpl
from PIL import Image

from videocanvas.nodes.take_nodes import VideoCanvasSave
from videocanvas.tests.support.cards import disk_full_after, ffmpeg
from videocanvas.tests.support.stock import chirp, patch
from videocanvas_core.canvas import Canvas, features
from videocanvas_core.canvas.patch import TensorSound
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.metrics import psnr
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference")
WAVE = chirp(1, 44_100)
KINDS = {
    "mp4": ("h264", "High", "yuv420p", "aac"),
    "prores": ("prores", "HQ", "yuv422p10le", "pcm_s24le"),
    "prores_4444": ("prores", "4444", "yuv444p12le", "pcm_s24le"),
    "lossless": ("ffv1", None, "gbrp16le", "flac"),
    "webm": ("vp9", "Profile 0", "yuv420p", "opus"),
}


def where(file):
    return Path(folder_paths.get_directory_by_type(file["type"]), file["subfolder"], file["filename"])


def save(video, form, **options):
    shown = VideoCanvasSave.execute(video, f"masters/{form}", form, **options).ui
    return [where(file) for name in ("masters", "images", "mattes") for file in shown[name]]


def probe(path):
    command = ["ffprobe", "-v", "error", "-show_streams", "-show_format", "-of", "json", path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def read(path, size):
    """FFmpeg's own scaler is a level off between 10-bit YUV and 16-bit RGB; zimg is exact."""
    source = f"{path}/frame_%05d.png" if path.is_dir() else path
    convert = "" if path.suffix in ("", ".mkv") else "-vf zscale=chromal=center:chromalin=center,format=gbrp16le"
    data = ffmpeg(f"-i {source} {convert} -f rawvideo -pix_fmt rgb48le -", path.parent)
    return torch.from_numpy(numpy.frombuffer(data, numpy.uint16).reshape(-1, *size[::-1], 3).astype("f4")) / 65535


@pytest.fixture(scope="module")
def real(sketch, footage):
    """Real footage at another rate, outpainted, with a song."""
    canvas = Canvas(640, 272, 10, 29.97).place(open_patch(footage[1]), trim=100).place(TensorSound(WAVE, 44_100))
    video = sketch.decode(sketch.sample(sketch.encode(features.outpaint(canvas, 704, 272)), steps=2), "auto")
    return video, video.get_components().images


@pytest.mark.parametrize("form", KINDS)
def test_tags_rate_and_fidelity(real, form, monkeypatch):
    monkeypatch.setattr(
        VideoCanvasSave,
        "hidden",
        SimpleNamespace(unique_id=None, prompt={"1": "é"}, extra_pnginfo={"workflow": {"a": 1}}),
    )
    (video, frames), size = real, (704, 272)
    master, shown = save(video, form)
    found = probe(master)
    picture, sound = found["streams"]
    assert (picture["codec_name"], picture.get("profile"), picture["pix_fmt"], sound["codec_name"]) == KINDS[form]
    tags = [picture[name] for name in ("color_primaries", "color_transfer", "color_space", "r_frame_rate")]
    assert tags == ["bt709", "bt709", "gbr" if form == "lossless" else "bt709", "30000/1001"]
    embedded = {name.lower(): value for name, value in found["format"]["tags"].items()}
    assert (json.loads(embedded["prompt"]), json.loads(embedded["workflow"])) == ({"1": "é"}, {"a": 1})
    back = read(master, size)
    assert psnr(back.movedim(-1, 1), frames.movedim(-1, 1)).min() > {"mp4": 35, "webm": 35, "lossless": 99}.get(
        form, 45
    )
    assert form != "lossless" or torch.equal(back, frames)
    if form not in ("mp4", "webm"):
        wave = torch.frombuffer(bytearray(ffmpeg(f"-i {master} -vn -f f32le -", master.parent)), dtype=torch.float32)
        torch.testing.assert_close(wave.view(-1, 2).T, WAVE[:, : round(10 * 1.001 / 30 * 44_100)], atol=2e-7, rtol=0)
        assert shown != master and (probe(shown)["streams"][0]["codec_name"], open_patch(shown).count) == ("h264", 10)
    monkeypatch.setattr(args, "disable_metadata", True)
    assert "prompt" not in map(str.lower, probe(save(video, form)[0])["format"]["tags"])


def test_png_frames_are_exact_and_load_again(real, monkeypatch):
    monkeypatch.setattr(
        VideoCanvasSave, "hidden", SimpleNamespace(unique_id=None, prompt={"1": "é"}, extra_pnginfo=None)
    )
    video, frames = real
    folder, _ = save(video, "png")
    assert (
        torch.equal(read(folder, (704, 272)), frames)
        and probe(folder / "sound.wav")["streams"][0]["sample_rate"] == "44100"
    )
    with Image.open(folder / "frame_00000.png") as first:
        assert (first.info["frame_rate"], json.loads(first.info["prompt"])) == ("30000/1001", {"1": "é"})
        assert "srgb" in first.info
    assert torch.equal(next(open_patch(folder / "frame_#####.png").read([4]))[:3], frames[4].movedim(-1, 0))
    assert frames[:, :, :16].mul(65535).round().remainder(257).any(), "the decoder's own pixels have more than 8 bits"


def test_a_lower_crf_is_better(real):
    video, frames = real
    low, high = ((read(save(video, "mp4", crf=crf)[0], (704, 272)) - frames).abs().mean() for crf in (8, 30))
    assert low < high / 2


@pytest.mark.parametrize("form", ["prores", "prores_4444", "lossless", "png"])
@pytest.mark.parametrize("through", ["the canvas", "nothing"])
def test_a_10_bit_ramp_keeps_its_levels_and_its_white(sketch, tmp_path, form, through):
    luma = numpy.linspace(64, 940, 1024).round().astype("<u2")[None].repeat(16, 0)
    data = (luma.tobytes() + numpy.full(2 * 8 * 512, 512, "<u2").tobytes()) * 2
    tags = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"
    ffmpeg(f"-f rawvideo -pix_fmt yuv420p10le -s 1024x16 -r 25 -i - -c:v libx264 -qp 0 {tags} ramp.mp4", tmp_path, data)
    video = InputImpl.VideoFromFile(str(tmp_path / "ramp.mp4"))
    if through == "the canvas":
        canvas = Canvas(1024, 16, 5, 25).place(open_patch(tmp_path / "ramp.mp4"))
        video = sketch.decode(sketch.sample(sketch.encode(canvas), steps=1), "auto")
    row = read(save(video, form)[0], (1024, 16))[1, 8, :, 1]
    assert len(row.unique()) > 800 and (row - torch.linspace(0, 1, 1024)).abs().max() < 0.6 / 255


@pytest.mark.parametrize("form", ["lossless", "png", "prores"])
def test_the_matte_is_white_on_what_was_generated_at_an_odd_size(sketch, form):
    canvas = Canvas(63, 49, 9).place(patch(5), box=Box(0, 0, 21 / 63, 1)).place(patch(), 7)
    canvas = canvas.place(patch(), box=Box(42 / 63, 0, 21 / 63, 7 / 49), role="overlay")
    *_, matte = save(sketch.decode(sketch.sample(sketch.encode(canvas), steps=1), "auto"), form, matte=True)
    expected = torch.ones(9, 49, 63, 3)
    expected[:5, :, :21] = expected[:, :7, 42:] = 0
    assert (
        read(matte, (63, 49))
        if form != "prores"
        else torch.stack([f[:3] for f in open_patch(matte).read(range(9))]).movedim(1, -1)
    ).sub(expected).abs().max() < 0.01


@pytest.mark.parametrize("form", ["mp4", "prores", "lossless", "png"])
def test_a_full_disk_leaves_a_message_and_no_file(real, form):
    folder = save(real[0], form)[0].parent
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    with disk_full_after(10_000), pytest.raises(CanvasError, match="could not be written.*disk space"):
        save(real[0], form)
    assert before == {path: path.stat().st_mtime_ns for path in folder.iterdir()}
