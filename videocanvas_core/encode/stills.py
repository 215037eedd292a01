"""How a model's official template prepares stills."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import torch

from ..canvas import Canvas
from ..canvas.placement import Placement
from ..compose.frames import Frame, edge_extended
from ..media.compression import through_h264

OPENING_SIDE = 1536

Size = tuple[int, int]
Step = tuple[Size, str] | int  # a size and the host's name for a filter, or an H.264 CRF


@dataclass(frozen=True)
class StillRecipe:
    crf: int = 0
    lanczos: bool = False  # whole stills are scaled with the host's sharper filter
    # Some templates compress a first frame that goes in place at 1,536 px, having scaled it with this filter.
    opening_filter: str | None = None
    opening_cropped: bool = False  # to the canvas, before that
    filter_with_sound: str | None = None  # if the template that is given sound has another

    def steps(self, placement: Placement, canvas: Size, working: Size, first: int) -> list[Step]:
        """From a whole still's own pixels to the working size, in a shot that starts on the frame `first`."""
        if not (self.opening_filter and placement.frame == first and placement.is_lone):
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


def with_stills_compressed(frames: Mapping[int, Frame], canvas: Canvas, crf: int) -> Mapping[int, Frame]:
    """Compresses the frames that show nothing but stills. A clip brings its own artefacts."""
    if not crf:
        return frames
    patches = [placement.patch for placement in canvas.placements]
    clean = torch.tensor([True] + [p.is_still and not p.compressed for p in patches])

    @cache
    def compressed(frame: Frame) -> Frame:
        if frame.owner is None or not clean[frame.owner.int() + 1].all():
            return frame
        pixels = through_h264(edge_extended(frame.rgba[None])[0].clamp(0, 1), crf)
        return replace(frame, rgba=Frame.opaque(pixels).rgba * frame.coverage, key=(frame.key, crf))

    return {t: compressed(frame) for t, frame in frames.items()}
