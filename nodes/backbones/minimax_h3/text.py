"""Which pictures H3's text encoder sees, and the line that ties each to its time."""

import re
from collections.abc import Mapping

from videocanvas_core.compose.frames import Frame
from videocanvas_core.encode.recipe import COVERED
from videocanvas_core.units.spans import runs

FIRM = 0.5  # the text encoder has no strength, so it is not shown a picture that should be followed loosely


def shown_frames(frames: Mapping[int, Frame], length: int) -> list[int]:
    """The first and last whole frames of a window. A lone clip gives one, unless it fills the window."""
    whole = {f for f in set(frames.values()) if f.coverage.min() >= COVERED and (f.coverage * f.strength).min() >= FIRM}
    clips = list(runs(t for t, frame in frames.items() if frame in whole and 0 <= t < length))
    if not clips:
        return []
    first, last = clips[0].start, clips[-1][-1]
    if len(clips) > 1 or len(clips[0]) == length:
        return sorted({first, last})
    return [last if last == length - 1 else first]


def aligned(text: str, shown: list[int], length: int, fps: float) -> str:
    """The prompt under the opening line that MiniMax's guide prescribes, word for word, as H3 was trained on it."""
    if not shown or re.search(r"\bpicture\s*\d", text, re.IGNORECASE):
        return text
    shot = max(map(int, re.findall(r"\[Shot (\d{1,3})\]", text)), default=1)
    # The last frame goes by the video's duration.
    marks = [f"aligns with the {(t + (t == length - 1)) / fps:.2f}-second mark of the target video" for t in shown]
    opening = "How the reference pictures align with the target video \N{EM DASH}"
    if shown == [0]:
        line = "For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully referenced."  # noqa: E501
    elif len(shown) == 1:
        line = f"{opening} <Picture 1> (from [Shot {shot}]) {marks[0]}."
    else:
        line = f"{opening} Picture 1 (from Shot 1) {marks[0]}; Picture 2 (from Shot {shot}) {marks[1]}."
    return f"{line}\n\n{text}"
