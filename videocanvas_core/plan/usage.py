"""What becomes of each placement, noted while the windows are planned."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from torch import Tensor
from torch.nn import functional

from ..compose.frames import Frame
from ..encode.pieces import Footprint, Piece, Slot
from ..encode.recipe import COVERED, TOUCHED
from .windows import Window

Owners = dict[int, Tensor]  # for each placement that shows on a frame, its tokens [rows, columns]


@dataclass
class Usage:
    """One placement: the frames on which it shows, with its best-covered token there, and those that are served."""

    shown: dict[int, float] = field(default_factory=dict)
    area: float = 0  # the most that is known, in tokens, among those that it touches on one frame
    served: set[int] = field(default_factory=set)
    tokens: Counter[str] = field(default_factory=Counter)
    names: dict[str, set[int]] = field(default_factory=dict)  # a reference's, each with its frames


class Ledger:
    """`unmade` says of each frame whether its sound is still to come from this window or a later one."""

    def __init__(self, placements: int, token_pixels: int, unmade: Tensor) -> None:
        self.unmade = unmade
        self.usages, self.token_pixels = [Usage() for _ in range(placements)], token_pixels
        self.whole_frames: set[int] = set()
        self._strengths: dict[bytes, Tensor] = {}

    def see(self, frames: Iterable[tuple[int, Frame]], origin: int) -> tuple[dict[int, Footprint], dict[int, Owners]]:
        """Notes what shows on these frames of the canvas. The results count frames from `origin`."""
        footprints, owners, previous = {}, {}, None
        for t, frame in frames:
            if frame is not previous:
                previous, footprint = frame, Footprint.of(frame, self.token_pixels)
                cells, is_whole = _cells_by_owner(frame, footprint, self.token_pixels), frame.coverage.min() >= COVERED
            self.whole_frames.update([t] if is_whole else ())
            footprints[t - origin], owners[t - origin] = footprint, cells
            for index, mask in cells.items():
                usage = self.usages[index]
                usage.shown[t] = float(footprint.cover[mask].max())
                usage.area = max(usage.area, float(footprint.cover[mask].sum()))
        return footprints, owners

    def serve(self, pieces: Iterable[Piece], owners: Mapping[int, Owners], window: Window) -> tuple[Piece, ...]:
        """Notes which frames these pieces serve, and gives them back fit to keep for a whole render."""
        kept = tuple(replace(piece, slots=tuple(map(self._shared, piece.slots))) for piece in pieces)
        for form, slot in ((piece.form, slot) for piece in kept for slot in piece.slots):
            counts: Counter[int] = Counter()
            for t in (t for t in slot.frames if t + window.origin in window.new_frames):
                for index, mask in owners.get(t, {}).items():
                    if count := int(slot.strength[mask].count_nonzero()):
                        self.usages[index].served.add(t + window.origin)
                        counts[index] = max(counts[index], count)
            for index, count in counts.items():
                self.usages[index].tokens[form] += count
        return kept

    def _shared(self, slot: Slot) -> Slot:
        """Most slots of a long clip are alike."""
        return Slot(slot.frames, self._strengths.setdefault(slot.strength.numpy().tobytes(), slot.strength))


def _cells_by_owner(frame: Frame, footprint: Footprint, token_pixels: int) -> Owners:
    assert frame.owner is not None
    present = (frame.owner + 1).flatten().bincount()[1:].nonzero().flatten().tolist()
    cells = {i: functional.max_pool2d((frame.owner == i).float()[None], token_pixels)[0] > 0 for i in present}
    return {i: known for i, mask in cells.items() if (known := mask & (footprint.cover > TOUCHED)).any()}
