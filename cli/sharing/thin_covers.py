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

from .visibility import NOISE, UNDER_A_LAYER, UNDER_AN_ERASER

SPECK = 64  # pixels; a smaller part hides at most one small letter
MOMENT = 0.5  # seconds for which a cover may be thin as it comes and goes, showing no more than its rim does


def first_thin_frame(canvas: Canvas, cover: Placement, step: float) -> int | None:
    """If any part of it is thin for more than a moment, or on half of its frames."""
    rim = math.ceil((UNDER_AN_ERASER if cover.erases else UNDER_A_LAYER) * step + 1)
    moment, shown, lasting, found = MOMENT * canvas.fps, 0, 0, list[int]()
    for solid, frames in _shapes(canvas, cover):
        shown += len(frames) * bool(solid.any())
        if (thin := _thin_parts(solid, rim)).any():
            found += frames
            at_edge = numpy.concatenate([thin[0], thin[-1], thin[:, 0], thin[:, -1]])
            # It may take any time to cross the canvas's edge, if it keeps moving.
            lasting += len(frames) * (len(frames) > moment or not numpy.isin(thin[thin > 0], at_edge).all())
    return found[0] if found and (lasting > moment or 2 * len(found) >= shown) else None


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


def _thin_parts(solid: Tensor, rim: int) -> numpy.ndarray:
    """[H, W], with a number for each connected part of which under a third lies inside its rim, and else 0."""
    from scipy.ndimage import label  # slow to import, and only `share` needs it

    parts, count = label(solid.numpy())
    areas, inner = (numpy.bincount(parts[each.numpy()], minlength=count + 1) for each in (solid, ~grown(~solid, rim)))
    return parts * ((areas >= SPECK) & (3 * inner < areas))[parts]
