"""Prepares stills as a model's official template does. Restore reads the canvas as it was before."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import comfy.utils
import torch
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.canvas.placement import Placement
from videocanvas_core.compose.frames import Frame, edge_extended
from videocanvas_core.digest import digest
from videocanvas_core.media.compression import through_h264

OPENING_SIDE = 1536

Size = tuple[int, int]
Step = tuple[Size, str] | int  # a size and the host's name for a filter, or an H.264 CRF


@dataclass(frozen=True)
class StillRecipe:
    crf: int = 0
    lanczos: bool = False  # whole stills are scaled with the host's sharper filter
    # LTX-2's templates compress a first frame that goes in place at 1,536 px, having scaled it with this filter.
    opening_filter: str | None = None
    opening_cropped: bool = False  # to the canvas, before that

    def steps(self, placement: Placement, canvas: Size, working: Size) -> list[Step]:
        """From a whole still's own pixels to the working size."""
        if not (self.opening_filter and placement.frame == 0 and placement.duration == 1):
            return [(working, "lanczos")] if self.lanczos and placement.patch.size != working else []
        # A panorama would have too few rows left, as most of it is cropped away after.
        cropped = self.opening_cropped or placement.fit == "stretch" or _kept_share(placement.patch.size, canvas) < 0.4
        source = canvas if cropped else placement.patch.size
        width, height = (max(2, round(side / max(source) * max(OPENING_SIDE, *working))) for side in source)
        before: list[Step] = [(canvas, "lanczos")] if cropped else []
        return [*before, ((width, height), self.opening_filter), self.crf, (working, "bilinear")]


def _kept_share(picture: Size, canvas: Size) -> float:
    ratio = picture[0] * canvas[1] / (picture[1] * canvas[0])
    return min(ratio, 1 / ratio)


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


def with_whole_stills_prepared(canvas: Canvas, recipe: StillRecipe, working: Size) -> Canvas:
    """A still under a mask is left as it is, so that no filter spreads what the mask hides."""
    masks = [p for p in canvas.placements if p.erases]

    def prepared(p: Placement) -> Placement:
        masked = any(mask.frames(range(p.frame, p.stop)) for mask in masks)
        steps = recipe.steps(p, canvas.size, working) if p.is_whole_still and not masked else []
        if not steps:
            return p
        return replace(p, patch=PreparedStill(p.patch, steps, p.fit == "stretch", working), fit="stretch")

    return replace(canvas, placements=tuple(map(prepared, canvas.placements)))


def with_stills_compressed(frames: Mapping[int, Frame], canvas: Canvas, crf: int) -> Mapping[int, Frame]:
    """Compresses the frames that show nothing but stills. A clip brings its own artefacts."""
    if not crf:
        return frames
    patches = [placement.patch for placement in canvas.placements]
    clean = torch.tensor([True] + [p.is_still and not (isinstance(p, PreparedStill) and p.compressed) for p in patches])

    @cache
    def compressed(frame: Frame) -> Frame:
        if frame.owner is None or not clean[frame.owner.int() + 1].all():
            return frame
        pixels = through_h264(edge_extended(frame.rgba[None])[0].clamp(0, 1), crf)
        return replace(frame, rgba=Frame.opaque(pixels).rgba * frame.coverage, key=(frame.key, crf))

    return {t: compressed(frame) for t, frame in frames.items()}
