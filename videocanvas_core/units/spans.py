"""Sets of frames as ranges, and in words."""

from collections.abc import Iterable, Iterator
from itertools import groupby


def runs(numbers: Iterable[int]) -> Iterator[range]:
    """The stretches of consecutive values."""
    for _, group in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        values = [value for _, value in group]
        yield range(values[0], values[-1] + 1)


def frames_text(frames: Iterable[int]) -> str:
    """Such as "frame 4" or "frames 0 to 8, 12"."""
    spans = list(runs(frames))
    parts = [str(span.start) if len(span) == 1 else f"{span.start} to {span[-1]}" for span in spans]
    noun = "frame" if len(spans) == 1 and len(spans[0]) == 1 else "frames"
    return f"{noun} {', '.join(parts[:6])}{f' and {len(parts) - 6} more runs' if len(parts) > 6 else ''}"


def overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def shifted(span: range, by: int) -> range:
    return range(span.start + by, span.stop + by)
