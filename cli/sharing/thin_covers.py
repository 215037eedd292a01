"""Finds a cover under which the rim that resampling reads is most of what it hides."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy
import torch
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.mask_filters import grown
from videocanvas_core.canvas.placement import Placement
from videocanvas_core.compose.layers import layers_of
from videocanvas_core.units.spans import runs

from .visibility import NOISE, UNDER_A_LAYER, UNDER_AN_ERASER

SPECK = 64  # pixels; a smaller part hides at most one small letter
MOMENT = 0.5  # seconds for which a cover may be thin as it comes or goes, as one that slides or grows in must be


def first_thin_frame(canvas: Canvas, cover: Placement, step: float) -> int | None:
    """Of any part of it, unless that is only as it comes and goes, and on under half of its frames."""
    rim = math.ceil((UNDER_AN_ERASER if cover.erases else UNDER_A_LAYER) * step + 1)
    shown, thin = set[int](), set[int]()
    for solid, frames in _shapes(canvas, cover):
        if solid.any():
            shown.update(frames)
            thin.update(frames if _has_thin_part(solid, rim) else ())
    for run in runs(thin):
        if len(run) > MOMENT * canvas.fps or {run.start - 1, run.stop} <= shown or 2 * len(thin) >= len(shown):
            return run.start
    return None


def _shapes(canvas: Canvas, cover: Placement) -> Iterator[tuple[Tensor, range]]:
    """Each [H, W] shape that it hides in turn, with its frames."""
    alone, previous, frames = replace(canvas, placements=(cover,)), None, range(canvas.length)
    solid, since = torch.zeros(canvas.height, canvas.width, dtype=torch.bool), 0
    for t, (keys, layers) in enumerate(layers_of(alone, frames, canvas.size, "picture", outline=True)):
        if keys != previous:
            previous, now = keys, torch.zeros_like(solid)
            for _, layer in layers:
                layer.bounds.cut(now).copy_(layer.part(layer.bounds)[3] > 1 - NOISE)
            if not torch.equal(now, solid):
                yield solid, frames[since:t]
                solid, since = now, t
    yield solid, frames[since:]


def _has_thin_part(solid: Tensor, rim: int) -> bool:
    """A connected one, of which under a third lies inside its rim."""
    from scipy.ndimage import label  # slow to import, and only `share` needs it

    parts, count = label(solid.numpy())
    areas, inner = (numpy.bincount(parts[each.numpy()], minlength=count + 1) for each in (solid, ~grown(~solid, rim)))
    return bool(((areas >= SPECK) & (3 * inner < areas)).any())
