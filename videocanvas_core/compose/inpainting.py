"""Puts a mask on the canvas, where it follows what it was drawn on."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy
import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.masks import Eraser, Mask, as_mask, frames_for
from ..canvas.patch import Patch, Timing
from ..canvas.placement import Placement
from ..errors import CanvasError
from ..units.poses import FULL, WHOLE
from .layers import compose

Owner = Literal["auto", "canvas"] | int  # or a placement's index
SAME_SHAPE = 0.01
PROBE_SIDE = 256


def inpaint(
    canvas: Canvas,
    mask: Tensor | Patch,
    marks_kept: bool = False,
    grow: int = 0,
    feather: int = 0,
    owner: Owner = "auto",
) -> Canvas:
    """Make a region of all that is placed unknown. `grow` and `feather` are in the canvas's pixels."""
    if not any(placement.role == "picture" for placement in canvas.placements):
        raise CanvasError("There is nothing on the canvas to inpaint. Place a clip or picture first.")
    levels = as_mask(mask)
    if levels.is_all(1 if marks_kept else 0):
        raise CanvasError("The inpainting mask is empty. Paint it, or switch mask_marks between 'keep' and 'generate'.")
    index = _owner(canvas, levels) if owner == "auto" else None if owner == "canvas" else owner
    if index is not None and not (0 <= index < len(canvas.placements) and _can_own(canvas.placements[index])):
        raise CanvasError(f"The mask is for placement {index + 1}, but that is no picture or clip. See the report.")
    followed = _everywhere(canvas) if index is None else canvas.placements[index]
    timed = _frames(levels, followed, canvas)
    if timed is None:
        what = "the canvas" if index is None else canvas.label(index)
        raise CanvasError(
            f"The inpainting mask has {levels.count} frames, but {what} has {followed.patch.count}. "
            "Give one mask for all frames, or one for each."
        )
    scale = _mask_pixels(levels, followed, canvas)
    hole = Eraser(levels, timed[0], followed.patch.size, marks_kept, round(grow * scale), round(feather * scale))
    hole.timing = timed[1]
    follows = 0 if index is None else len(canvas.placements) - index
    eraser = replace(followed, patch=hole, strength=1.0, erases=True, follows=follows, fade_in=0, fade_out=0)
    painted = replace(canvas, placements=(*canvas.placements, eraser))
    if not _differs(canvas, painted):
        raise CanvasError(
            "The inpainting mask leaves nothing to generate: all of it is cropped or trimmed away, lies where nothing "
            "is placed, or is gone after grow. Check what it belongs to."
        )
    return painted


def _can_own(placement: Placement) -> bool:
    return placement.role == "picture" and not placement.erases


class _Blank(Patch):
    """The canvas's own size and frames, as something that a mask can be drawn on."""

    def __init__(self, canvas: Canvas) -> None:
        self.name, self.key, self.size, self.count = "canvas", "", canvas.size, canvas.length

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return (torch.zeros(4, 1, 1) for _ in indices)


def _everywhere(canvas: Canvas) -> Placement:
    return replace(canvas, placements=()).place(_Blank(canvas), fit="stretch").placements[0].to_the_end(canvas.length)


def _frames(mask: Mask, placement: Placement, canvas: Canvas) -> tuple[list[int], Timing | None] | None:
    """The mask's frames as the placement would play them, if it fits. Over a held still, a moving mask just plays."""
    patch = placement.patch
    if mask.is_still:
        return [0], None
    if patch.is_still:
        return (list(range(mask.count)), mask.timing) if mask.timing or mask.count == placement.duration else None
    frames = frames_for(mask, patch, canvas.fps)
    return None if frames is None else (frames, patch.timing)


def _owner(canvas: Canvas, mask: Mask) -> int | None:
    """The placement that the mask's length and size point to, or None for the canvas."""
    everything: dict[int | None, Placement] = {None: _everywhere(canvas)}
    everything |= {index: p for index, p in enumerate(canvas.placements) if p.guides}
    # A moving mask was not drawn on a picture that shows for one frame.
    fitting = {i: p for i, p in everything.items() if _frames(mask, p, canvas) and (mask.is_still or p.duration > 1)}
    if not fitting:
        raise CanvasError(
            f"The inpainting mask has {mask.count} frames, which fits neither the canvas ({canvas.length}) nor a clip "
            "on it. Give one mask for all frames, or one for each."
        )
    clues: list[Callable[[Patch], bool]] = [
        lambda patch: patch.size == mask.size,
        lambda patch: abs(math.log(patch.size[0] * mask.size[1] / (patch.size[1] * mask.size[0]))) < SAME_SHAPE,
        lambda patch: not mask.is_still or isinstance(patch, _Blank),
    ]
    found = next(filter(None, ({i: p for i, p in fitting.items() if clue(p.patch)} for clue in clues)))
    if None in found and all(_lies_as_the_canvas(p, mask, canvas) for i, p in found.items() if i is not None):
        return None
    if len(found) == 1:
        return next(iter(found))
    names = ["the canvas" if index is None else canvas.label(index) for index in found]
    raise CanvasError(
        f"The inpainting mask could have been drawn on {' or on '.join(names[:4])}, and would land differently "
        "on each. Set belongs_to on Inpaint Canvas."
    )


def _lies_as_the_canvas(placement: Placement, mask: Mask, canvas: Canvas) -> bool:
    """Whether the mask would land on the same pixels and frames of it either way."""
    paths, patch = [placement.path, *(view.path for view in placement.views)], placement.patch
    shown, matrix = placement.pose(placement.frame, canvas.aspect)
    whole = numpy.allclose([*shown, *matrix.flat], [*WHOLE, *FULL.matrix(1).flat], 0, 1 / max(canvas.size))
    if not whole or any(key.box != path.keys[0].box for path in paths for key in path.keys):
        return False
    if mask.is_still:
        return True
    if mask.timing or patch.is_still:
        return placement.frame == placement.trim
    frames = placement.frames(range(canvas.length))
    return all(patch.index_at(t - placement.frame + placement.trim, canvas.fps) == t for t in frames)


def _mask_pixels(mask: Mask, placement: Placement, canvas: Canvas) -> float:
    """How many of the mask's pixels make one of the canvas's, where the placement starts."""
    (*_, across, down), matrix = placement.pose(placement.frame, canvas.aspect)
    covered = abs(numpy.linalg.det(matrix)) * canvas.width * canvas.height
    return math.sqrt(mask.size[0] * across * mask.size[1] * down / covered)


def _differs(before: Canvas, after: Canvas) -> bool:
    """Whether less is known on any frame. A mask is never lost by shrinking, so a small picture will do."""
    shrink, frames = min(1, PROBE_SIDE / max(before.size)), range(before.length)
    size = math.ceil(before.width * shrink), math.ceil(before.height * shrink)
    pairs = zip(*(compose(canvas, frames, size, outline=True) for canvas in (before, after)), strict=True)
    return any(old and (new is None or bool((new.coverage < old.coverage).any())) for old, new in pairs)
