"""What an overlay hides from the eye. The model still reads it, so it cannot be blanked."""

from collections.abc import Mapping
from dataclasses import replace

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.errors import CanvasError

from .needs import NONE, Need, Needs
from .visibility import sights_past_overlays


def refuse_overlaid(canvas: Canvas, loaded: Mapping[str, str]) -> None:
    """If the canvas needs a part of a picture that never shows, because overlays cover it."""
    overlays = [p for p in canvas.placements if p.role == "overlay" and p.strength]
    if not overlays:
        return
    needed, shown = Needs(loaded), Needs(loaded)
    needed.see(
        sights_past_overlays(replace(canvas, placements=tuple(p for p in canvas.placements if p.role != "overlay")))
    )
    shown.see(sights_past_overlays(canvas))
    for placement in (p for p in canvas.placements if p.guides):
        source = placement.patch
        while isinstance(source, MaskedPatch):
            source = source.patch
        if _exceeds(needed.of(source), shown.of(source)):
            names = " or ".join(dict.fromkeys(p.patch.name for p in overlays))
            raise CanvasError(
                f"Part of {source.name} is hidden under {names}, but the render reads what lies under an overlay. "
                "To keep that part back, paint it out or give the overlay the role picture. "
                "To send it, add --under-overlays."
            )


def _exceeds(needed: Need, shown: Need) -> bool:
    # Frames that are alike are compared once.
    kinds = {(frozenset(areas), frozenset(shown.frames.get(i) or {NONE})): i for i, areas in needed.frames.items()}
    for (mine, theirs), index in kinds.items():
        shape = max(area.shape for area in mine | theirs)
        if (needed.colours(index, shape) & ~shown.colours(index, shape)).any():
            return True
    return False
