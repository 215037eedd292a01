"""Shots: the parts of a canvas that a model makes as videos of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..canvas import Canvas
from ..canvas.features import viewed
from ..compose.mixing import known_spans
from ..units.bounds import Bounds
from ..units.poses import Box, Key, Path
from ..waveform import SAMPLE_RATE


@dataclass(frozen=True)
class Region:
    """A crop of the canvas, in its pixels. It has one top left corner, or one for each frame that its shot shows."""

    size: tuple[int, int]
    corners: tuple[tuple[int, int], ...]

    def at(self, step: int) -> Bounds:
        x, y = self.corners[min(max(step, 0), len(self.corners) - 1)]
        return Bounds(x, y, x + self.size[0], y + self.size[1])


@dataclass(frozen=True)
class Shot:
    """The model makes a video that starts on the canvas's frame `start`. Its frames from `shown` are used."""

    start: int
    shown: range
    region: Region | None = None

    @property
    def length(self) -> int:
        return max(1, self.shown.stop - self.start)

    def bounds(self, frame: int, canvas: Canvas) -> Bounds:
        return self.region.at(frame - self.shown.start) if self.region else Bounds.of(canvas.size)

    def seen(self, canvas: Canvas) -> Canvas:
        """As a camera that is fixed on its region sees it."""
        if not self.region:
            return canvas
        width, height = self.region.size
        keys = (
            Key(t, Box(-x / width, -y / height, canvas.width / width, canvas.height / height))
            for t, (x, y) in enumerate(self.region.corners, self.shown.start)
        )
        return viewed(canvas, Path(tuple(keys)), self.region.size)

    def begins_like(self, other: "Shot") -> bool:
        """Then their latents stand for the same frames, as far as both go."""
        alike = (self.start, self.shown.start, self.region) == (other.start, other.shown.start, other.region)
        return alike and bool(self.shown) == bool(other.shown)


NO_SHOT = Shot(0, range(0))  # for a canvas on which nothing is unknown


def wraps(canvas: Canvas) -> bool:
    """Whether the picture runs on from the end into the start. A cut on frame 0 says that it does not."""
    return canvas.loop and not any(prompt.cut and prompt.frames.start == 0 for prompt in canvas.prompts)


def unknown_sound(canvas: Canvas) -> list[range]:
    """The frames whose sound no placement decides."""
    known = known_spans(canvas, SAMPLE_RATE)
    edges = [0, *(round(edge / SAMPLE_RATE * canvas.fps) for span in known for edge in (span.start, span.stop))]
    gaps = map(range, edges[::2], [*edges[1::2], canvas.length])
    return [inside for gap in gaps if (inside := range(gap.start, min(gap.stop, canvas.length)))]


def between_cuts(canvas: Canvas, context: int, generated_sound: Sequence[range]) -> list[Shot]:
    """Where the model's own sound goes on across a cut, the shot starts `context` frames early in order to hear it."""
    edges = sorted({0, canvas.length, *(prompt.frames.start for prompt in canvas.prompts if prompt.cut)})
    return [
        Shot(
            max(0, start - context * any(gap.start < start + context and start < gap.stop for gap in generated_sound)),
            range(start, stop),
        )
        for start, stop in pairwise(edges)
    ]
