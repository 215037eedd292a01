"""Works out, before anything is encoded, how each placement will reach the model and what that costs."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor
from torch.nn import functional

from ..compose.frames import Frame
from ..conditions.plan import Footprint, Piece, runs
from ..conditions.recipe import COVERED, TOUCHED
from .timeline import Timeline

Planner = Callable[[Mapping[int, Footprint], int], Sequence[Piece]]


@dataclass
class Usage:
    """One placement: the frames on which it shows, with its best-covered token there, and those that are served."""

    shown: dict[int, float] = field(default_factory=dict)
    area: float = 0  # the most that is known, in tokens, among those that it touches on one frame
    served: set[int] = field(default_factory=set)
    tokens: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Survey:
    usages: list[Usage]
    added_tokens: list[int]  # for each window
    all_known: bool


def survey(timeline: Timeline, plan: Planner) -> Survey:
    usages, added = [Usage() for _ in timeline.canvas.placements], []
    full: set[int] = set()
    for window in timeline.windows:
        footprints, owners, previous = {}, {}, None
        for t, frame in timeline.placed(timeline.open_frames(window), outline=True):
            if frame is not previous:
                previous, footprint = frame, Footprint.of(frame, timeline.grid.token_pixels)
                cells, is_full = (
                    _cells_by_owner(frame, footprint, timeline.grid.token_pixels),
                    frame.coverage.min() >= COVERED,
                )
            full.update([t] if is_full else ())
            footprints[t - window.origin], owners[t - window.origin] = footprint, cells
            for index, mask in cells.items():
                usages[index].shown[t] = float(footprint.cover[mask].max())
                usages[index].area = max(usages[index].area, float(footprint.cover[mask].sum()))
        pieces = plan(footprints, len(window.latents))
        added.append(sum(piece.added_tokens for piece in pieces))
        for piece in pieces:
            for slot in piece.slots:
                counts: Counter[int] = Counter()
                for t in (t for t in slot.frames if t + window.origin in window.new_frames):
                    for index, mask in owners[t].items():
                        if count := int(slot.strength[mask].count_nonzero()):
                            usages[index].served.add(t + window.origin)
                            counts[index] = max(counts[index], count)
                for index, count in counts.items():
                    usages[index].tokens[piece.form] += count
    return Survey(usages, added, len(full) == timeline.canvas.length)


def _cells_by_owner(frame: Frame, footprint: Footprint, token_pixels: int) -> dict[int, Tensor]:
    assert frame.owner is not None
    present = (frame.owner + 1).flatten().bincount()[1:].nonzero().flatten().tolist()
    cells = {i: functional.max_pool2d((frame.owner == i).float()[None], token_pixels)[0] > 0 for i in present}
    return {i: known for i, mask in cells.items() if (known := mask & (footprint.cover > TOUCHED)).any()}


def frames_text(frames: Iterable[int]) -> str:
    """Such as "frame 4" or "frames 0 to 8, 12"."""
    spans = list(runs(frames))
    parts = [str(span.start) if len(span) == 1 else f"{span.start} to {span[-1]}" for span in spans]
    noun = "frame" if len(spans) == 1 and len(spans[0]) == 1 else "frames"
    return f"{noun} {', '.join(parts[:6])}{f' and {len(parts) - 6} more runs' if len(parts) > 6 else ''}"
