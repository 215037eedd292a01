"""Songs and voices: every format, at its own samples, in its place."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from videocanvas.nodes.canvas_nodes import PlaceOnTimeline, VideoCanvasEmpty, VideoCanvasPatch
from videocanvas.tests.support.cards import encode, ffmpeg
from videocanvas.tests.support.stock import chirp, patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.canvas.patch import TensorSound
from videocanvas_core.canvas.placement import Audio
from videocanvas_core.compose import compose
from videocanvas_core.compose.mixing import restore_sound
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.units.poses import Box
from videocanvas_core.waveform import Sound

RATE = 44_100
SONG = chirp(6, RATE)
STEADY = TensorSound(torch.full((2, 96_000), 0.25), 48_000)
FILES = {
    "a.wav": "",
    "b.wav": "-c:a pcm_s24le",
    "a.flac": "",
    "a.mp3": "-q:a 2",
    "no_header.mp3": "-q:a 2 -write_xing 0",
    "cover.mp3": "-f lavfi -i color=s=32x32:d=0.04 -map 0 -map 1 -c:v png -disposition:v attached_pic",
    "a.m4a": "-b:a 192k -aac_pns 0",
    "a.ogg": "-q:a 6",
}


def saved(folder, name, options="", wave=SONG):
    ffmpeg(f"-f f32le -ar {RATE} -ac 2 -i - {options} {name}", folder, wave.T.contiguous().numpy().tobytes())
    return folder / name


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("fps", [24, 25, 29.97])
def test_a_song_comes_back_as_its_own_samples_within_one_of_its_place(tmp_path, name, fps):
    path = saved(tmp_path, name, FILES[name])
    own = torch.frombuffer(bytearray(ffmpeg(f"-i {name} -vn -f f32le -", tmp_path)), dtype=torch.float32).view(-1, 2).T
    canvas = Canvas(8, 8, 1050, fps).place(open_patch(path), 1001, trim=77)
    sound, offset = restore_sound(canvas, None), (1001 - 77) / canvas.fps * RATE
    first = round(1002 / canvas.fps * RATE)
    assert sound.rate == RATE and not sound.read(0, round(1001 / canvas.fps * RATE)).any()
    torch.testing.assert_close(sound.read(first, RATE), own[:, first - round(offset) :][:, :RATE], atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.m4a", "a.mp3", "a.ogg"])
def test_a_silent_or_damaged_file_is_named(tmp_path, name):
    with pytest.raises(CanvasError, match=f"{name} is silent throughout"):
        open_patch(saved(tmp_path, name, wave=SONG * 0))
    data = (path := saved(tmp_path, name)).read_bytes()
    noise = torch.randint(256, (len(data),), dtype=torch.uint8).numpy().tobytes()
    # A stream that is cut short is a shorter song, where nothing states its length.
    for broken in (b"", data[:60], noise, *([data[: len(data) // 2]] if name[2:] in ("wav", "flac", "m4a") else [])):
        path.write_bytes(broken)
        with pytest.raises(CanvasError, match=f"{name} is damaged"):
            open_patch(path)


def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path):
    data = ffmpeg(f"-f f32le -ar {RATE} -ac 2 -i - -f wav -", tmp_path, SONG.T.contiguous().numpy().tobytes())
    (path := tmp_path / "piped.wav").write_bytes(data)
    assert open_patch(path).sound.samples == SONG.shape[1]


@pytest.mark.parametrize(
    ("placed", "options", "message"),
    [
        (STEADY, {"frame": 50}, "starts at frame 50, but the canvas ends at frame 49"),
        (STEADY, {"trim": 50}, "The trim of Placement 1"),
        (STEADY, {"role": "picture"}, "is only sound"),
        (STEADY, {"strength": 0.5}, "use its gain"),
        (STEADY, {"box": Box(0.5)}, "has no place on the canvas"),
        (patch(9), {"role": "sound"}, "has no sound"),
        (patch(9), {"fade_in": 3}, "only sound and overlays fade"),
    ],
)
def test_what_would_be_ignored_is_refused(placed, options, message):
    with pytest.raises(CanvasError, match=message):
        Canvas(8, 8, 50, 25).place(placed, **options)


def test_gain_fades_and_a_mix():
    (audio,) = VideoCanvasPatch.execute({"waveform": torch.full((1, 1, 96_000), 0.25), "sample_rate": 48_000}).args
    (canvas,) = PlaceOnTimeline.execute(Canvas(8, 8, 25, 25), audio, gain=6.0206, fade_in=5, fade_out=10).args
    wave = restore_sound(canvas.place(STEADY, 10, duration=2), None).read()[0]
    frames = [0, 2.5, 7, 11, 20, 24.999]
    assert [wave[int(t * 1920)] for t in frames] == pytest.approx([0, 0.25, 0.5, 0.75, 0.25, 0], abs=1e-3)


@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(1, 30), st.sampled_from(["play", "mute"])), max_size=3),
    st.booleans(),
)
def test_no_join_with_generated_sound_clicks(placements, loop):
    """The two are as far apart as they can be."""
    canvas = Canvas(8, 8, 70, 29.97, loop)
    for frame, duration, use in placements:
        canvas = canvas.place(STEADY, frame, duration=duration, audio=Audio(use))
    wave = restore_sound(canvas, Sound.of(torch.full((2, round(70 / canvas.fps * 48_000)), -0.25), 48_000)).read()
    assert torch.cat([wave, wave[:, :loop]], 1).diff().abs().max() < 0.005


@given(st.integers(0, 200_000), st.sampled_from([16_000, 48_000]))
def test_any_part_of_a_resampled_sound_is_that_part_of_the_whole(start, rate):
    sound = Sound.of(SONG, RATE).at(rate)
    torch.testing.assert_close(sound.read(start // 3, 5000), sound.read()[:, start // 3 :][:, :5000], atol=1e-5, rtol=0)


def laid_out(folder, **layout):
    text = Layout.read(json.dumps({"version": 2, **layout})).write()
    return Layout.read(text).canvas(lambda name: open_patch(folder / name))


def test_a_canvas_takes_its_settings_from_a_clip_or_a_song(tmp_path):
    clip, _ = encode(tmp_path / "a.mkv", "-vf fps=30000/1001", frames=48), saved(tmp_path, "a.flac")
    (canvas,) = VideoCanvasEmpty.execute(832, 480, 81, like=open_patch(clip)).args
    assert canvas == Canvas(96, 64, open_patch(clip).count, 29.97) == laid_out(tmp_path, like="a.mkv")
    assert laid_out(tmp_path, like="a.flac", fps=25) == Canvas(832, 480, 150, 25)
    assert laid_out(tmp_path, like="a.mkv", width=832, length="1s") == Canvas(832, 64, 30, 29.97)


def test_a_layout_takes_seconds_wherever_it_takes_frames(tmp_path):
    encode(tmp_path / "a.mp4", frames=48)

    def layout(time, last):
        clip = {"file": "a.mp4", "role": "overlay", "keys": [{"frame": time(2)}]}
        clip |= {
            name: time(value) for name, value in {"frame": 1, "duration": 1.6, "trim": 0.4, "fade_in": 0.2}.items()
        }
        prompts = [{"last": last(2)}, {"first": time(2), "last": last(4), "cut": True}]
        placements = [clip, {"file": "a.mp4", "frame": time(-1)}]
        canvas = laid_out(tmp_path, fps=25, length=time(4), placements=placements, prompts=prompts)
        return canvas.length, canvas.prompts, [{**vars(p), "patch": None} for p in canvas.placements]

    assert layout("{}s".format, "{}s".format) == layout(lambda s: round(s * 25), lambda s: s * 25 - 1)
    with pytest.raises(CanvasError, match=r"placements\[0\].frame: give a whole number .* or seconds"):
        laid_out(tmp_path, placements=[{"file": "a.mp4", "frame": "1,5 sec"}])
    with pytest.raises(CanvasError, match='role needs "version": 2'):
        laid_out(tmp_path, version=1, placements=[{"file": "a.mp4", "role": "overlay"}])


@pytest.mark.parametrize("height", [10, 20, 40])
def test_swapped_products_stand_on_one_line(height):
    canvas = Canvas(40, 80, 1).place(patch(1, height, 40), box=Box(0, 0, 1, 0.75), fit="contain", align="bottom")
    (frame,) = compose(canvas, range(1))
    assert frame.coverage[:, 20].nonzero().flatten().tolist() == list(range(60 - height, 60))
