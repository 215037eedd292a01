"""A film as a list of shots, laid end to end as an artist would in the editor."""

import json
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise

import torch

from videocanvas.tests.support.stock import chirp, patch
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.canvas.patch import TensorPatch


@dataclass(frozen=True)
class Clip:
    """One shot. `name` gives it its words and its pictures. Its other times count from its own start."""

    name: int
    length: int
    footage: bool = False
    keyframe: bool = False
    carries_sound: bool = False
    words: int = 0
    shapes: tuple[tuple[float, float, float, int, int], ...] = ()  # x, y, radius, first and last
    erasers: tuple[tuple[float, float, int, int], ...] = ()  # x, y, frame and duration
    cut_outs: tuple[tuple[float, float, int, int], ...] = ()


@cache
def source(name):
    kind, number = name.split()
    if kind != "clip":
        return patch(1, 32, 64, int(number))
    drift = torch.linspace(0, 0.2, 90).view(-1, 1, 1, 1)
    frames = torch.rand(1, 6, 12, 3, generator=torch.Generator().manual_seed(int(number))) * 0.8 + drift
    return TensorPatch(frames, name, 24, (chirp(90 / 24, seed=int(number)), 48_000) if int(number) % 2 else None)


def spans(film):
    return [range(*pair) for pair in pairwise(accumulate((clip.length for clip in film), initial=0))]


def _placements(clip, start):
    if clip.footage:
        shapes = [{"points": [x, y], "radius": r, "first": first, "last": last} for x, y, r, first, last in clip.shapes]
        yield {"file": f"clip {clip.name}", "frame": start, "duration": clip.length, "paint": {"shapes": shapes}}
    elif clip.keyframe:
        yield {"file": f"still {clip.name}", "frame": start}
    for erases, own in ((False, clip.cut_outs), (True, clip.erasers)):
        for x, y, frame, duration in (each for each in own if each[2] < clip.length - 1):
            side = 0.15 if erases else 0.7
            box = {"x": x, "y": y, "width": side / 2, "height": side, "erases": erases}
            yield {"file": "still 99", "frame": start + frame, "duration": min(duration, clip.length - frame), **box}


def canvas_of(film, words, loop=False, size=(192, 96)):
    """`words` gives the conditioning for a number."""
    own = list(zip(film, spans(film), strict=True))
    placements = [each for clip, span in own for each in _placements(clip, span.start)]
    settings = {"width": size[0], "height": size[1], "length": own[-1][1].stop, "loop": loop}
    canvas = Layout.read(json.dumps({"version": 3, **settings, "placements": placements})).canvas(source)
    for clip, span in own:
        number = clip.name + 100 * clip.words
        cut = {"cut": span.start > 0, "carries_sound": clip.carries_sound}
        canvas = canvas.prompted(span[0], span[-1], conditioning=words(number), origin=str(number), **cut)
    return canvas


def changed(film, index, **changes):
    return [replace(clip, **changes) if number == index else clip for number, clip in enumerate(film)]
