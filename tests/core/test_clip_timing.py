"""Clips as they leave cutters, joiners and old encoders, against what the ffmpeg program decodes."""

import numpy
import pytest
import torch
from comfy_api.latest import InputImpl
from hypothesis import given, settings
from hypothesis import strategies as st

from videocanvas.nodes.canvas_nodes import VideoCanvasPatch
from videocanvas.tests.support.cards import ffmpeg
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.files import open_patch

H264, HEVC = "-c:v libx264 -g 12 -bf 3 -crf 10", "-c:v libx265 -x265-params log-level=0:keyint=12:crf=10"
OPEN = f"{H264} -x264-params open-gop=1:scenecut=0"
SKIPPING = "-vf select=not(between(n\\,20\\,44)) -fps_mode vfr"
# The last file that each list of commands writes is the one under test.
RECIPES = {
    "cut mp4": [f"{H264} a.mp4", "-ss 0.7 -i a.mp4 -c copy b.mp4"],
    "cut open-gop mkv": [f"{OPEN} a.mkv", "-ss 1 -i a.mkv -c copy b.mkv"],
    "cut hevc mkv": [f"{HEVC} a.mp4", "-ss 1 -i a.mp4 -c copy b.mkv"],
    "cut between keyframes": [f"{H264} a.ts", "-i a.ts -ss 0.7 -copyinkf -c copy b.ts"],
    "joined mp4": [f"{H264} a.mp4", "-stream_loop 1 -i a.mp4 -c copy b.mp4"],
    "joined ts": [f"{H264} a.ts", "-i concat:a.ts|a.ts -c copy b.ts"],
    "late mp4": [f"{H264} -output_ts_offset 10 a.mp4"],
    "late mkv": [f"{H264} -output_ts_offset 10 a.mkv"],
    "fragmented": [f"{H264} -movflags frag_keyframe+empty_moov a.mp4"],
    "skipping mp4": [f"{SKIPPING} {H264} a.mp4"],
    "skipping mkv": [f"{SKIPPING} {H264} a.mkv"],
    "mpeg-ps": ["-c:v mpeg2video -q 2 -g 12 -bf 2 a.mpg"],
    "mpeg-1": ["-c:v mpeg1video -q 2 a.mpg"],
    "wmv": ["-c:v wmv2 -q 2 -g 12 a.wmv"],
    "avi": ["-c:v mpeg4 -q 2 -g 12 a.avi"],
}


def number(grey):
    """Each frame shows its number as eight bits, side by side."""
    return sum(int(grey[32, 6 + 12 * bit] > 0.5) << bit for bit in range(8))


@pytest.fixture(scope="module", params=RECIPES)
def clip(request, tmp_path_factory):
    """Its path, and the number and time of each frame that ffmpeg gives."""
    folder, (first, *later) = tmp_path_factory.mktemp("clip"), RECIPES[request.param]
    bits = (numpy.arange(75)[:, None] >> numpy.arange(8) & 1).astype(numpy.uint8) * 255
    pixels = bits.repeat(12, 1)[:, None].repeat(64, 1)
    ffmpeg(f"-f rawvideo -pix_fmt gray -s 96x64 -r 25 -i - -pix_fmt yuv420p {first}", folder, pixels.tobytes())
    for command in later:
        ffmpeg(command, folder)
    name = RECIPES[request.param][-1].split()[-1]
    frames = numpy.frombuffer(
        ffmpeg(f"-i {name} -fps_mode passthrough -f rawvideo -pix_fmt gray -", folder), numpy.uint8
    )
    lines = ffmpeg(f"-i {name} -fps_mode passthrough -enc_time_base 1/1000 -f framecrc -", folder).decode().splitlines()
    times = [int(line.split(",")[2]) / 1000 for line in lines if line[0] != "#"]
    return folder / name, [number(frame / 255) for frame in frames.reshape(-1, 64, 96)], times


def numbers(patch, indices=None):
    return [number(rgba[0]) for rgba in patch.read(indices or range(patch.count))]


def test_frames_and_times_are_ffmpegs(clip):
    path, expected, times = clip
    patch = open_patch(path)
    assert numbers(patch) == expected
    assert patch.timing.starts == pytest.approx([time - times[0] for time in times], abs=0.002)
    assert patch.timing.end == pytest.approx(times[-1] - times[0] + 0.04, abs=0.002)


@settings(max_examples=6)
@given(data=st.data())
def test_any_frames_can_be_read_alone(clip, data):
    path, expected, _ = clip
    indices = sorted(data.draw(st.sets(st.integers(0, len(expected) - 1), min_size=1, max_size=4)))
    assert numbers(open_patch(path), indices) == [expected[index] for index in indices]


@settings(max_examples=6)
@given(first=st.integers(0, 30), count=st.integers(1, 14))
def test_video_slice_shows_what_a_player_shows_then(clip, first, count):
    path, expected, times = clip
    start = times[0] + first / 25
    (patch,) = VideoCanvasPatch.execute(InputImpl.VideoFromFile(str(path), start_time=start, duration=count / 25)).args
    shown = [expected[numpy.searchsorted(times, start + t / 25 + 0.003) - 1] for t in range(count)]
    stored = numbers(patch)
    assert [stored[patch.index_at(t, 25)] for t in range(patch.length(25))] == shown


def test_a_crop_is_those_pixels(clip):
    whole, part = open_patch(clip[0]), VideoFile(clip[0], "clip", crop=(10, 4, 40, 30))
    assert part.size == (40, 30) and part.key != whole.key
    assert torch.equal(*part.read([5]), next(whole.read([5]))[:, 4:34, 10:50])


def test_files_joined_end_to_end_play_on(tmp_path):
    ffmpeg(f"-f lavfi -i testsrc=96x64:25:2 -pix_fmt yuv420p {H264} a.ts", tmp_path)
    (path := tmp_path / "b.ts").write_bytes((tmp_path / "a.ts").read_bytes() * 2)
    patch = open_patch(path)
    assert patch.timing.starts == pytest.approx([t / 25 for t in range(100)], abs=0.002)
    assert torch.equal(*patch.read([20, 70]))


def test_a_trimmed_part_of_an_hour_loads(tmp_path):
    ffmpeg("-f lavfi -i color=red:16x16:30:60 -pix_fmt yuv420p -preset ultrafast a.mp4", tmp_path)
    ffmpeg("-stream_loop 60 -i a.mp4 -c copy hour.mp4", tmp_path)
    with pytest.raises(CanvasError, match="Trim it"):
        open_patch(tmp_path / "hour.mp4")
    patch = VideoFile(tmp_path / "hour.mp4", "hour", 3500, 2)
    assert len(list(patch.read(range(patch.count)))) == 60
