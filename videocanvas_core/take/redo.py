"""What to make again of a finished video."""

import re
from dataclasses import dataclass, replace

from ..canvas import Canvas
from ..canvas.canvas import Retake
from ..canvas.masks import Mask
from ..errors import CanvasError

RANGE = re.compile(r"(-?[0-9]{1,6})(?:\s*(?:-|\N{EN DASH}|to)\s*(-?[0-9]{1,6}))?")


@dataclass(frozen=True, eq=False)
class Redo:
    """The `frames` are made again and, if it `follows_edits`, whatever the canvas's edits touch. Nothing `locked` is.

    A `region` is a canvas whose coverage is the only part of the picture to make. `attempt` is added to the seed.
    """

    frames: tuple[range, ...] = ()
    locked: tuple[range, ...] = ()
    follows_edits: bool = True
    picture: bool = True
    sound: bool = True
    region: Canvas | None = None
    attempt: int = 0


def frames_between(canvas: Canvas, first: int, last: int, subject: str) -> tuple[range, ...]:
    """On a loop, a range may run through the wrap."""
    first, last = canvas.resolve(first, f"{subject} starts"), canvas.resolve(last, f"{subject} ends")
    if first <= last:
        return (range(first, last + 1),)
    if not canvas.loop:
        raise CanvasError(f"{subject} ends at frame {last}, before it starts at frame {first}. Swap the two.")
    return range(first, canvas.length), range(last + 1)


def asked_of(canvas: Canvas, retake: Retake) -> Redo:
    """What a layout asks to redo and to lock."""
    frames, locked = (
        tuple(span for ends in ranges for span in frames_between(canvas, *ends, subject))
        for ranges, subject in ((retake.redo, "The range to redo"), (retake.locked, "A locked range"))
    )
    return Redo(frames, locked, attempt=retake.attempt)


def region_of(canvas: Canvas, mask: Mask, frames: tuple[range, ...]) -> Canvas:
    """A mask is drawn on the finished video, or on just the range to redo."""
    start, length = frames[0].start, mask.length(canvas.fps)
    if mask.is_all(0):
        raise CanvasError("The mask to redo is empty. Paint it, or disconnect it.")
    if not (mask.is_still or mask.timing or length in (canvas.length, len(frames[0]))):
        raise CanvasError(
            f"The mask to redo has {length} frames. Give one, or the video's {canvas.length}, "
            f"or the range's {len(frames[0])}."
        )
    first = start if length == len(frames[0]) != canvas.length and not mask.is_still else 0
    return replace(canvas, placements=(), prompts=()).place(mask, first, fit="stretch", duration=canvas.length)


def typed_ranges(canvas: Canvas, text: str, subject: str) -> tuple[range, ...]:
    """Such as "0-48, 100 to -1"."""
    found: list[range] = []
    for part in filter(None, map(str.strip, re.split("[,;\n]", text))):
        if not (match := RANGE.fullmatch(part)):
            raise CanvasError(f"{subject} is given as '{part}'. Write frames such as: 0-48, 100 to -1.")
        found += frames_between(canvas, int(match[1]), int(match[2] or match[1]), subject)
    return tuple(found)
