"""Finds a cover under which the rim that resampling reads is most of what it hides."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy
import torch
from scipy import ndimage
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.mask_filters import grown
from videocanvas_core.canvas.placement import Placement
from videocanvas_core.compose.layers import layers_of

from .visibility import NOISE, UNDER_A_LAYER, UNDER_AN_ERASER

SPECK = 64  # pixels; a smaller part could not hide one letter
CROSSING = 0.5  # seconds for which a cover may be thin at the canvas's edge, as it enters and leaves


def is_thin(canvas: Canvas, cover: Placement, step: float) -> bool:
    """In any part and on any frame."""
    rim = math.ceil((UNDER_AN_ERASER if cover.erases else UNDER_A_LAYER) * step + 1)
    shown = crossing = 0
    for solid, frames in _shapes(canvas, cover):
        thin = _thin_parts(solid, rim)
        at_edge = numpy.concatenate([thin[0], thin[-1], thin[:, 0], thin[:, -1]])
        if not numpy.isin(thin[thin > 0], at_edge).all():
            return True
        shown, crossing = shown + frames * bool(solid.any()), crossing + frames * bool(thin.any())
    return crossing > CROSSING * canvas.fps or crossing == shown > 0


def _shapes(canvas: Canvas, cover: Placement) -> Iterator[tuple[Tensor, int]]:
    """Each [H, W] shape that it hides in turn, and for how many frames."""
    alone, previous = replace(canvas, placements=(cover,)), None
    solid, frames = torch.zeros(canvas.height, canvas.width, dtype=torch.bool), 0
    for keys, layers in layers_of(alone, range(canvas.length), canvas.size, "picture", outline=True):
        if keys != previous:
            previous, now = keys, torch.zeros_like(solid)
            for _, layer in layers:
                layer.bounds.cut(now).copy_(layer.part(layer.bounds)[3] > 1 - NOISE)
            if not torch.equal(now, solid):
                yield solid, frames
                solid, frames = now, 0
        frames += 1
    yield solid, frames


def _thin_parts(solid: Tensor, rim: int) -> numpy.ndarray:
    """[H, W], with a number for each connected part of which under a third lies inside its rim, and else 0."""
    parts, count = ndimage.label(solid.numpy())
    areas, inner = (numpy.bincount(parts[each.numpy()], minlength=count + 1) for each in (solid, ~grown(~solid, rim)))
    return parts * ((areas >= SPECK) & (3 * inner < areas))[parts]
