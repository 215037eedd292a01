"""A test card, written by the ffmpeg program and not by our reader's library."""

import resource
import subprocess
from contextlib import contextmanager

import numpy
import pytest

from videocanvas_core.canvas import Canvas
from videocanvas_core.compose import compose

COLOURS = [[200, 40, 40], [40, 180, 60], [50, 70, 200], [220, 200, 60]]


def card(frame=None):
    """Four flat quadrants. In a clip, a white bar at x = 3 * frame tells the frame."""
    pixels = numpy.array(COLOURS, numpy.uint8).reshape(2, 2, 3).repeat(32, 0).repeat(48, 1)
    if frame is not None:
        pixels[:8, 3 * frame : 3 * frame + 3] = 255
    return pixels


def displayed(patch, frames=range(1), fps=24):
    canvas = Canvas(*patch.size, patch.length(fps), fps).place(patch)
    return [frame.rgba for frame in compose(canvas, frames)]


def bar(rgba):
    return round(int((rgba[:3, 3].amin(0) > 0.7).nonzero()[0]) / 3)


def assert_card(patch, quadrants=COLOURS, transparent=None, tolerance=6):
    assert patch.size == (96, 64)
    (rgba,) = displayed(patch)
    for index, (y, x) in enumerate([(20, 24), (20, 72), (48, 24), (48, 72)]):
        expected = [0, 0, 0, 0] if index == transparent else [*quadrants[index], 255]
        assert (rgba[:, y, x] * 255).tolist() == pytest.approx(expected, abs=tolerance)


def encode(path, *options, frames=24, alpha=False):
    pixels = numpy.stack([card(frame % 30) for frame in range(frames)])
    if alpha:
        pixels = numpy.concatenate([pixels, numpy.full_like(pixels[..., :1], 255)], -1)
        pixels[:, 32:, 48:, 3] = 0
    source = f"-f rawvideo -pix_fmt {'rgba' if alpha else 'rgb24'} -s 96x64 -r 24 -i -".split()
    subprocess.run(
        ["ffmpeg", "-v", "error", *source, *" ".join(options).split(), str(path)], input=pixels.tobytes(), check=True
    )
    return path


def ffmpeg(options, folder, data=None):
    """What it prints, run in `folder`."""
    command = ["ffmpeg", "-v", "error", "-y", *options.split()]
    return subprocess.run(command, cwd=folder, input=data, check=True, stdout=subprocess.PIPE).stdout


def listened(patch, start, seconds):
    """Up to so many seconds of a patch's sound, at 48 kHz."""
    sound = patch.sound.at(48_000)
    return sound.read(first := round(start * 48_000), min(round(seconds * 48_000), sound.samples - first))


def onset(wave):
    """When a beep starts, in seconds."""
    return int((wave.abs().amax(0) > 0.1).nonzero()[0]) / 48_000


@contextmanager
def disk_full_after(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
