"""Which pixels of each placement can reach a render of the canvas."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy
import torch
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.mask_filters import grown
from videocanvas_core.canvas.picture import Pixels
from videocanvas_core.canvas.placement import Placement, Role
from videocanvas_core.compose.layers import Layers, layers_of
from videocanvas_core.compose.warp import warp
from videocanvas_core.encode.references import LONGEST, Reference
from videocanvas_core.units.poses import WHOLE, onto

# How far resampling reads past each kind of edge, in pixels of the size that the canvas is drawn at.
UNDER_A_LAYER, UNDER_AN_ERASER, PAST_A_CROP = 4, 2, 3
CONTROL_SHRINK = 2  # the most by which a model divides a control video's sides
SMALLEST_PANEL = 96  # pixels, of a reference on a sheet of several
SLIVER = 0.04  # a fit that crops less removes nothing that was meant, as from 16:9 to 832x480
NOISE = 1e-5
HIDING = 0.75  # an overlay of this opacity hides what lies under it from the eye

Sight = tuple[Placement, int, Tensor]  # a stored frame of its patch, and a coarse [H, W] map of what may show there


def stored_frame(placement: Placement, frame: int, fps: float) -> int:
    return placement.patch.index_at(frame - placement.frame + placement.trim, fps)


def sights(canvas: Canvas, step: float) -> Iterator[Sight]:
    """Before the patch's own masks. The canvas may be drawn with a pixel for up to `step` of its own.

    An overlay hides nothing from the model, and a control hides only those of its own strength.
    """
    yield from _in_role(canvas, "picture", step)
    yield from _in_role(canvas, "overlay", 1, solid=0)
    for strength in {p.strength for p in canvas.placements if p.role == "control"}:
        alike = tuple(p for p in canvas.placements if p.strength == strength)
        yield from _in_role(replace(canvas, placements=alike), "control", step * CONTROL_SHRINK)
    for index, placement in enumerate(canvas.placements):
        if placement.role == "reference" and placement.strength > 0 and placement.patch.has_picture:
            yield from _as_reference(Reference(index, placement, canvas.fps))


def sights_past_overlays(canvas: Canvas) -> Iterator[Sight]:
    """What the eye sees of the pictures, with no rim."""
    pictures = [p for p in canvas.placements if p.role == "picture"]
    overlays = [
        replace(p, role="picture", strength=p.strength / HIDING) for p in canvas.placements if p.role == "overlay"
    ]
    return _in_role(replace(canvas, placements=(*pictures, *overlays)), "picture", 0, len(pictures))


def _in_role(canvas: Canvas, role: Role, step: float, solid: float = math.inf) -> Iterator[Sight]:
    """After the first `solid` placements, strength is opacity."""
    frames, previous, found = range(canvas.length), None, dict[int, Tensor]()
    for t, (keys, layers) in zip(frames, layers_of(canvas, frames, canvas.size, role, outline=True), strict=True):
        opacities = {
            i: 1 if i < solid else (p := canvas.placements[i]).strength * p.faded(t, canvas.length) for i in keys
        }
        if (keys, opacities) != previous:
            previous, found = (keys, opacities), dict(_from_the_top(canvas, t, layers, opacities, step))
        # An eraser's mask is read even where it marks nothing.
        for index in (index for index in keys if index in found or canvas.placements[index].erases):
            placement = canvas.placements[index]
            yield placement, stored_frame(placement, t, canvas.fps), found.get(index, torch.ones(1, 1) > 0)


def _from_the_top(
    canvas: Canvas, frame: int, layers: Layers, opacities: dict[int, float], step: float
) -> Iterator[tuple[int, Tensor]]:
    clear, unerased = torch.ones(2, canvas.height, canvas.width)
    for index, layer in reversed(list(layers)):
        placement = canvas.placements[index]
        if not placement.erases:
            left = unerased > NOISE
            # At any size an eraser takes whole pixels, so a picture's edge never shows beside one that holds it.
            if not left.all():
                left &= _box(placement, frame, canvas)
            gaps = (clear > NOISE, UNDER_A_LAYER), (left, UNDER_AN_ERASER)
            if (cells := _through(placement, frame, canvas, gaps, step)).any():
                yield index, cells
        for plane in (clear, unerased) if placement.erases else (clear,):
            layer.bounds.cut(plane).mul_(1 - layer.part(layer.bounds)[3] * opacities[index]).clamp_(min=0)


def _box(placement: Placement, frame: int, canvas: Canvas) -> Tensor:
    touched = torch.zeros(canvas.height, canvas.width, dtype=torch.bool)
    if layer := warp(Pixels(torch.ones(4, 1, 1)), *placement.pose(frame, canvas.aspect), canvas.size):
        layer.bounds.cut(touched).copy_(layer.part(layer.bounds)[3] > NOISE)
    return touched


def _through(
    placement: Placement, frame: int, canvas: Canvas, gaps: tuple[tuple[Tensor, int], ...], step: float
) -> Tensor:
    """The cells of a patch that land in its crop and in all of the canvas's `gaps`, or within reach of them."""
    shown, matrix = placement.pose(frame, canvas.aspect)
    to_pixels = numpy.diag([*canvas.size, 1]) @ matrix @ numpy.linalg.inv(onto(shown))
    extent = numpy.hypot(*to_pixels[:2, :2])
    counts = [min(side, math.ceil(pixels)) for side, pixels in zip(placement.patch.size, extent, strict=True)]
    cell = float((numpy.abs(to_pixels[:2, :2]) / counts).sum(1).max())
    units, within = [], []
    for axis, count in enumerate(counts):
        along, low, high = (torch.arange(count) + 0.5) / count, shown[axis], shown[axis] + shown[axis + 2]
        if placement.crop == WHOLE and high - low > 1 - SLIVER:
            along = along.clamp(low, high)
        units.append(along)
        within.append((along - along.clamp(low, high)).abs() <= PAST_A_CROP * step / extent[axis] + 1 / count)
    xs, ys = (a * units[0] + (b * units[1][:, None] + c) for a, b, c in to_pixels[:2].tolist())
    columns, rows = xs.clamp(0, canvas.width - 1), ys.clamp(0, canvas.height - 1)
    outside = torch.maximum((xs - columns).abs(), (ys - rows).abs())
    cells = within[0] & within[1][:, None] & (outside <= PAST_A_CROP * step + cell)
    for gap, reach in gaps:
        if not gap.all():
            cells &= grown(gap, min(math.ceil(reach * step + cell), max(canvas.size)))[rows.long(), columns.long()]
    return cells


def _as_reference(reference: Reference) -> Iterator[Sight]:
    """A model plays it at a rate of its own, so it may show any stored frame of its seconds."""
    p, fps, patch = reference.placement, reference.fps, reference.placement.patch
    margin, within = 1 + PAST_A_CROP * max(reference.size) / SMALLEST_PANEL, []
    for axis, side in enumerate(patch.size):
        along = torch.arange(side) + 0.5
        within.append((along - along.clamp(p.crop[axis] * side, sum(p.crop[axis::2]) * side)).abs() <= margin)
    cells = within[0] & within[1][:, None]
    first, last = max(0, p.trim - math.ceil(fps / 48)), p.trim + math.ceil(LONGEST * fps)
    # Frames with no rate of their own are counted at the model's.
    stored = (patch.index_at(first, fps), patch.index_at(last, fps)) if patch.timing else _untimed(p, fps)
    return ((p, index, cells) for index in range(stored[0], stored[1] + 1))


def _untimed(placement: Placement, fps: float) -> tuple[int, int]:
    first = round(placement.trim / fps * 24)
    return min(first, placement.patch.count - 1), min(first + LONGEST * 24, placement.patch.count - 1)
