"""References: who or what appears. They have no place or time, and each window in their range sees them."""

from dataclasses import dataclass, replace

from ...encode.encoded import EncodedWindow
from ...encode.references import Reference
from ..planned_shot import PlannedShot
from ..usage import Ledger
from ..windows import Window
from .base import WindowInputs

NAME = "reference"


@dataclass(frozen=True, eq=False)
class ReferenceCondition:
    references: tuple[Reference, ...]
    added_tokens: int
    slice: None = None

    def identity(self, shot: PlannedShot) -> object:
        return [reference.key for reference in self.references]

    def apply_to(self, window: EncodedWindow, inputs: WindowInputs) -> EncodedWindow:
        return replace(window, references=self.references)


def plan(shot: PlannedShot, window: Window, ledger: Ledger) -> ReferenceCondition:
    recipe = shot.family.references
    found = tuple(
        Reference(index, shot.canvas.placements[index], shot.canvas.fps)
        for span, index in shot.reference_latents
        if window.new.start in span
    )
    if not found:
        return ReferenceCondition((), 0)
    for reference, name in zip(found, recipe.names(found), strict=True):
        ledger.usages[reference.index].names.setdefault(name, set()).update(shot.kept_frames(window))
    return ReferenceCondition(found, recipe.tokens(found, shot.token_shape(window), shot.size))
