"""References: who or what appears. They have no place or time, and each window in their range sees them."""

from dataclasses import dataclass, replace

from ...encode.encoded import EncodedWindow
from ...encode.references import Reference
from ..usage import Ledger
from ..windows import Window
from .base import Role, Setting, WindowInputs

NAME = "reference"


@dataclass(frozen=True, eq=False)
class ReferenceCondition:
    references: tuple[Reference, ...]
    added_tokens: int
    cut: None = None

    def identity(self, setting: Setting) -> object:
        return [reference.key for reference in self.references]

    def apply_to(self, window: EncodedWindow, sources: WindowInputs) -> EncodedWindow:
        return replace(window, references=self.references)


def plan(setting: Setting, window: Window, ledger: Ledger) -> ReferenceCondition:
    timeline, recipe = setting.timeline, setting.family.references
    found = tuple(
        Reference(index, timeline.canvas.placements[index], timeline.canvas.fps)
        for span, index in timeline.reference_latents
        if window.new.start in span
    )
    if not found:
        return ReferenceCondition((), 0)
    for reference, name in zip(found, recipe.names(found), strict=True):
        ledger.usages[reference.index].names.setdefault(name, set()).update(timeline.kept_frames(window))
    return ReferenceCondition(found, recipe.tokens(found, timeline.token_shape(window), timeline.size))


ROLE = Role(plan)
