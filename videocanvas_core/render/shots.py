"""Shots: the parts of a canvas that a model makes as videos of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..canvas import Canvas
from ..compose.mixing import known_spans
from ..waveform import SAMPLE_RATE


@dataclass(frozen=True)
class Shot:
    """The model makes a video that starts on the canvas's frame `start`. Its frames from `shown` are used."""

    start: int
    shown: range

    @property
    def length(self) -> int:
        return self.shown.stop - self.start

    def begins_like(self, other: "Shot") -> bool:
        """Then their latents stand for the same frames, as far as both go."""
        return (self.start, self.shown.start) == (other.start, other.shown.start)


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
