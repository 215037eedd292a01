"""What is heard in the finished video."""

import math

import pytest
import torch
from comfy_api.latest import InputImpl
from hypothesis import given
from hypothesis import strategies as st

from videocanvas.nodes.canvas_nodes import VideoCanvasPatch
from videocanvas.nodes.engine.decode_sound import decode_sound
from videocanvas.nodes.host.latents import take_of
from videocanvas.tests.support.cards import ffmpeg, listened, onset
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.compose.mixing import restore_sound
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.formats import INTERMEDIATE
from videocanvas_core.media.writer import Video, write_video
from videocanvas_core.waveform import SAMPLE_RATE, Sound

PICTURE = "-f lavfi -i testsrc=96x64:25:4"
BEEP = "-f lavfi -i aevalsrc=0.5*sin(2000*PI*t)*between(t\\,3\\,3.2):s=44100:d=4"
SILENCE = "-f lavfi -i aevalsrc=0:d=4"


def tone(hertz, level=0.5, seconds=2, channels=2, rate=SAMPLE_RATE):
    wave = level * torch.cos(torch.arange(round(seconds * rate), dtype=torch.float64) * math.tau * hertz / rate)
    return wave.float().expand(channels, -1)


def sounding(wave, rate=SAMPLE_RATE):
    return TensorPatch(torch.rand(round(wave.shape[1] / rate * 25), 8, 8, 3), "clip", 25, (wave, rate))


def heard(canvas, generated=None):
    return restore_sound(canvas, generated).at(SAMPLE_RATE).read()


def distortion(wave, *hertz):
    """The share of the amplitude, over the middle second, that lies away from these tones."""
    power = torch.fft.rfft(wave[0, 24_000:72_000].double() * torch.hann_window(48_000)).abs().square()
    rest = power.clone()
    for tone_hertz in hertz:
        rest[tone_hertz - 15 : tone_hertz + 16] = 0
    return float(rest.sum() / power.sum()) ** 0.5


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", f"{BEEP}"),
        ("gap.mp4", f"{BEEP} -af aselect=not(between(t\\,1\\,2))"),
        ("gap.mkv", f"{BEEP} -af aselect=not(between(t\\,1\\,2))"),
        ("late.mkv", f"{BEEP} -af aselect=gte(t\\,1.5)"),
        (
            "default.mp4",
            f"{SILENCE} {BEEP} {SILENCE} -map 0 -map 1 -map 2 -map 3 -disposition:a 0 -disposition:a:1 default",
        ),
        ("centre.mp4", f"{BEEP} -af pan=5.1|FC=c0"),
        ("offset.mp4", f"{BEEP} -output_ts_offset 10"),
        ("a.ts", f"{BEEP}"),
        ("a.mpg", f"{BEEP}"),
        ("a.mkv", f"{BEEP} -c:a flac"),
    ],
)
@pytest.mark.parametrize("start", [0, 2.8])
def test_a_beep_stays_on_its_frame(tmp_path, name, options, start):
    ffmpeg(f"{PICTURE} {options} -pix_fmt yuv420p {name}", tmp_path)
    assert onset(listened(open_patch(tmp_path / name), start, 4)) == pytest.approx(3 - start, abs=0.003)


def test_channels_that_change_midway(tmp_path):
    for channels in (1, 2):
        ffmpeg(f"{PICTURE} {BEEP} -ac {channels} -pix_fmt yuv420p {channels}.ts", tmp_path)
    (path := tmp_path / "a.ts").write_bytes((tmp_path / "1.ts").read_bytes() + (tmp_path / "2.ts").read_bytes())
    patch = open_patch(path)
    second = patch.timing.starts[100]
    assert [onset(listened(patch, start, 4)) for start in (0, second)] == pytest.approx([3, 3], abs=0.003)


def test_centre_speech_survives_get_video_components(tmp_path):
    ffmpeg(f"{PICTURE} {BEEP} -af pan=5.1|FC=c0 -pix_fmt yuv420p a.mp4", tmp_path)
    parts = InputImpl.VideoFromFile(str(tmp_path / "a.mp4")).get_components()
    (patch,) = VideoCanvasPatch.execute(InputImpl.VideoFromComponents(parts)).args
    assert onset(listened(patch, 0, 4)) == pytest.approx(3, abs=0.003)


@pytest.mark.parametrize("rate", [16_000, 44_100, 48_000])
@pytest.mark.parametrize("strength", [1, 0.95, 0.1])
def test_mono_keeps_its_level_at_any_strength(rate, strength):
    wave = heard(Canvas(8, 8, 50, 25).place(sounding(tone(440, channels=1, rate=rate), rate), strength=strength))
    torch.testing.assert_close(wave[:, 999:-999], tone(440)[:, 999:-999], atol=2e-3, rtol=0)


def test_loud_mixes_and_surround_do_not_distort():
    empty = Canvas(8, 8, 50, 25)
    mixed = heard(empty.place(sounding(tone(440, 0.9))).place(sounding(tone(700, 0.9))))
    surround = heard(empty.place(sounding(tone(440, 0.9, channels=6))))
    assert distortion((tone(440, 0.9) + tone(700, 0.9)).clamp(-1, 1), 440, 700) > 0.1
    for wave in (mixed, surround):
        assert 0.8 < wave.abs().max() <= 1 and distortion(wave, 440, 700) < 0.005


@given(frame=st.integers(0, 30), trim=st.integers(0, 20), duration=st.integers(2, 70), loop=st.booleans())
def test_no_cut_or_wrap_clicks(frame, trim, duration, loop):
    canvas = Canvas(8, 8, 45, 25, loop).place(sounding(tone(53)), frame, trim=trim, duration=duration)
    wave = heard(canvas)
    assert wave.shape[1] == 45 * 1920 and wave.abs().max() > 0.3
    assert torch.cat([wave, wave[:, :loop]], 1).diff().abs().max() < 0.012  # the tone's own step is 0.0035


def test_a_clip_split_in_two_has_no_dip():
    clip, empty = sounding(tone(440)), Canvas(8, 8, 50, 25)
    assert torch.equal(heard(empty.place(clip, duration=20).place(clip, 20, trim=20)), heard(empty.place(clip)))


def test_sound_that_was_trimmed_away_does_not_play_under_a_hold(tmp_path):
    ffmpeg(f"{PICTURE} -f lavfi -i sine=440:d=4 -pix_fmt yuv420p a.mp4", tmp_path)
    sound = restore_sound(Canvas(8, 8, 75, 25).place(VideoFile(tmp_path / "a.mp4", "a", 1, 1), duration=75), None)
    assert sound.read(0, sound.rate).abs().max() > 0.1 and not sound.read(sound.rate).any()


def test_nan_is_saved_as_silence(tmp_path):
    (wave := tone(440, 0.1).clone())[:, 1000:2000] = math.nan
    write_video(
        path := tmp_path / "a.mp4",
        INTERMEDIATE,
        Video((8, 8), 25, 50, lambda: torch.zeros(50, 3, 8, 8), Sound.of(wave, SAMPLE_RATE)),
    )
    assert listened(open_patch(path), 0, 2).abs().max() == pytest.approx(0.1, abs=0.001)


def test_a_covered_clip_is_reported_as_heard(sketch, inference):
    canvas = Canvas(32, 32, 9, 25).place(sounding(tone(440))).place(sounding(tone(700)))
    report = sketch.encode(canvas).report
    assert "only its sound is used" in report and "NOT USED" not in report
    assert report.count("restored as it is") == 1


def test_a_loops_generated_sound_runs_on_into_its_start(tiny, vaes, inference):
    p, vae = tiny("h3"), vaes("h3_audio")
    latent = p.sample(p.encode(Canvas(32, 32, 48, loop=True), context=9, audio_vae=vae), steps=1)
    take, loop = take_of(latent), p.decode(latent, audio_vae=vae).video.sound.read()
    (track,) = take.tracks
    whole = decode_sound(track.stream.latents, take.sound, vae, len(track.stream) / take.sound.rate).read()
    cut = whole[:, : loop.shape[1]]
    following = whole[:, cut.shape[1] :][:, :50]
    assert (loop[:, :50] - following).norm() < (cut[:, :50] - following).norm() / 20
    assert torch.equal(loop[:, -999:], cut[:, -999:])
