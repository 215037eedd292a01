"""What becomes of each placement, noted while the windows are planned."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy
from torch import Tensor

from ..encode.pieces import Piece, Slot
from .outlines import Outline
from .planned_shot import PlannedTrack
from .windows import Window


@dataclass
class Usage:
    """One placement: the frames on which it shows, with its best-covered token there, and those that are served."""

    shown: dict[int, float] = field(default_factory=dict)
    area: float = 0  # the most that is known, in tokens, among those that it touches on one frame
    served: set[int] = field(default_factory=set)
    tokens: Counter[str] = field(default_factory=Counter)
    names: dict[str, set[int]] = field(default_factory=dict)  # a reference's, each with its frames


class Ledger:
    """`unmade` says of each frame of a track whether its sound is still to come from this window or a later one."""

    def __init__(self, placements: int) -> None:
        self.usages = [Usage() for _ in range(placements)]
        self.unmade: dict[PlannedTrack, Tensor] = {}
        self.whole_frames: set[int] = set()
        self._strengths: dict[object, Tensor] = {}

    def see(self, outlines: Mapping[int, Outline]) -> None:
        """Notes what shows on these frames of the canvas."""
        for t, outline in outlines.items():
            self.whole_frames.update([t] if outline.is_whole else ())
            for index, cells in outline.owners.items():
                usage, cover = self.usages[index], outline.footprint.cover.numpy()[cells]
                usage.shown[t], usage.area = float(cover.max()), max(usage.area, float(cover.sum()))

    def serve(self, pieces: Iterable[Piece], outlines: Mapping[int, Outline], window: Window) -> tuple[Piece, ...]:
        """Notes which frames these pieces serve, and gives them back fit to keep for a whole render."""
        kept = tuple(replace(piece, slots=tuple(map(self._shared, piece.slots))) for piece in pieces)
        origin, new = window.origin, window.new_frames
        for form, slot in ((piece.form, slot) for piece in kept for slot in piece.slots):
            counts: Counter[int] = Counter()
            for t in (origin + own for own in slot.frames if origin + own in new and origin + own in outlines):
                for index, cells in outlines[t].owners.items():
                    if count := int(numpy.count_nonzero(slot.strength.numpy()[cells])):
                        self.usages[index].served.add(t)
                        counts[index] = max(counts[index], count)
            for index, count in counts.items():
                self.usages[index].tokens[form] += count
        return kept

    def _shared(self, slot: Slot) -> Slot:
        """Most slots of a long clip are alike."""
        key = slot.strength.shape, slot.strength.numpy().tobytes()
        return Slot(slot.frames, self._strengths.setdefault(key, slot.strength))
