"""What is hidden from the eye, but cannot be blanked."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.errors import CanvasError

from .canvases import STAND_IN
from .needs import NONE, Need, Needs
from .thin_covers import first_thin_frame
from .visibility import sights_past_overlays

OPAQUE = TensorPatch(torch.zeros(1, 1, 1, 3))


def refuse_overlaid(canvas: Canvas, loaded: Mapping[str, str]) -> None:
    """The model reads what lies under an overlay."""
    overlays = [p.patch.name for p in canvas.placements if p.role == "overlay" and p.strength]
    bare = replace(canvas, placements=tuple(p for p in canvas.placements if p.role != "overlay"))
    if overlays and (name := _first_hidden(bare, canvas, loaded)):
        raise CanvasError(
            f"Part of {name} is hidden under {' or '.join(dict.fromkeys(overlays))}, but the render reads what lies "
            "under an overlay. To keep that part back, paint it out or cover it with a picture that lasts as long. "
            "To send it, add --under-overlays."
        )


def refuse_stood_over(canvas: Canvas, loaded: Mapping[str, str]) -> None:
    """A patch that only a render can make may be opaque, or it may not."""
    opaque = tuple(replace(p, patch=OPAQUE) if p.patch is STAND_IN else p for p in canvas.placements)
    has_any = any(p.patch is STAND_IN and p.strength for p in canvas.placements)
    if has_any and (name := _first_hidden(canvas, replace(canvas, placements=opaque), loaded)):
        raise CanvasError(
            f"Part of {name} may be hidden under a patch that only a render can make. "
            "Save that node's result as a file and load that, or add --whole to send what lies under it."
        )


def refuse_thin_covers(canvas: Canvas, loaded: Mapping[str, str], step: float) -> None:
    """A rim under each cover is sent, and under a thin one that is nearly all."""
    pictures = [p for p in canvas.placements if (p.guides or p.erases) and p.patch is not STAND_IN]
    above = (p for i, p in enumerate(pictures) if any(q.frame < p.stop and p.frame < q.stop for q in pictures[:i]))
    thin = [(p, frame) for p in above if (frame := first_thin_frame(canvas, p, step)) is not None]
    bare = replace(canvas, placements=tuple(p for p in canvas.placements if not any(p is each for each, _ in thin)))
    if thin and (name := _first_hidden(bare, canvas, loaded)):
        covers = " or ".join(dict.fromkeys(p.patch.name for p, _ in thin))
        raise CanvasError(
            f"{covers} is too small to keep back what it hides of {name}, in a part or all of it, from frame "
            f"{thin[0][1]}. The render reads a rim under it. Make it larger, or paint that part out. "
            "To send it, add --whole."
        )


def _first_hidden(canvas: Canvas, covered: Canvas, loaded: Mapping[str, str]) -> str | None:
    """The name of a picture of which the `covered` canvas never shows a part that the other does."""
    needed, shown = Needs(loaded), Needs(loaded)
    needed.see(sights_past_overlays(canvas))
    shown.see(sights_past_overlays(covered))
    for placement in (p for p in canvas.placements if p.guides and p.patch is not STAND_IN):
        source = placement.patch
        while isinstance(source, MaskedPatch):
            source = source.patch
        if _exceeds(needed.of(source), shown.of(source)):
            return source.name
    return None


def _exceeds(needed: Need, shown: Need) -> bool:
    # Frames that are alike are compared once.
    kinds = {(frozenset(areas), frozenset(shown.frames.get(i) or {NONE})): i for i, areas in needed.frames.items()}
    for (mine, theirs), index in kinds.items():
        shape = max(area.shape for area in mine | theirs)
        if (needed.colours(index, shape) & ~shown.colours(index, shape)).any():
            return True
    return False
