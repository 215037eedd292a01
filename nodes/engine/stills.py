"""Prepares stills as a model's official template does. Restore reads the canvas as it was before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import comfy.utils
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.canvas.placement import Placement
from videocanvas_core.compose.frames import Frame
from videocanvas_core.digest import digest
from videocanvas_core.encode.stills import Size, Step, StillRecipe
from videocanvas_core.media.compression import through_h264


class PreparedStill(Patch):
    def __init__(self, still: Patch, steps: Sequence[Step], stretch: bool, size: Size) -> None:
        self.still, self.steps, self.crop = still, steps, "disabled" if stretch else "center"
        self.name, self.size, self.count, self.opaque = still.name, size, 1, True
        self.key = digest((still.key, steps, stretch))
        self.compressed = any(isinstance(step, int) for step in steps)

    @cached_property
    def _rgba(self) -> Tensor:
        pixels = next(self.still.read([0]))[:3]
        for step in self.steps:
            if isinstance(step, int):
                pixels = through_h264(pixels, step)
            else:
                pixels = comfy.utils.common_upscale(pixels[None], *step[0], step[1], self.crop)[0]
        return Frame.opaque(pixels).rgba

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return (self._rgba for _ in indices)


def with_whole_stills_prepared(canvas: Canvas, recipe: StillRecipe, first: int, working: Size) -> Canvas:
    """A still under a mask is left as it is, so that no filter spreads what the mask hides."""
    masks = [p for p in canvas.placements if p.erases]

    def prepared(p: Placement) -> Placement:
        masked = any(mask.frames(range(p.frame, p.stop)) for mask in masks)
        steps = recipe.steps(p, canvas.size, working, first) if p.is_whole_still and not masked else []
        if not steps:
            return p
        return replace(p, patch=PreparedStill(p.patch, steps, p.fit == "stretch", working), fit="stretch")

    return replace(canvas, placements=tuple(map(prepared, canvas.placements)))
