"""Grows, blurs and cleans a mask's levels [H, W]."""

import torch
from kornia.filters import gaussian_blur2d
from torch import Tensor
from torch.nn import functional

from ..bounds import Bounds
from .patch import MASK_NOISE

FINEST_FEATHER = 8  # pixels of half a feather that are always blurred one by one
RINGING, RINGING_REACH = 0.3, 8  # how far a codec strays beside a hard edge, in levels and in pixels
HARD = 0.7  # the least step of such an edge within three pixels


def near_marks(levels: Tensor, reach: int) -> Bounds | None:
    """All that lies within `reach` of a level above 0."""
    rows, columns = (levels.amax(axis).nonzero().flatten().tolist() for axis in (1, 0))
    marks = rows and Bounds(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
    return marks.grown(reach).within(Bounds(0, 0, *levels.shape[::-1])) if marks else None


def without_ringing(levels: Tensor) -> Tensor:
    """Beside a hard edge between black and white, with nothing soft around, all that is nearly either becomes it."""
    if not (near := near_marks(stray := torch.minimum(levels, 1 - levels), 2 * RINGING_REACH)):
        return levels
    part, stray = near.cut(levels), near.cut(stray)
    edge = (grown(part, 1) - grown(part, -1) > HARD).float()
    is_plain = blurred(stray * (1 - edge), 2 * RINGING_REACH) < MASK_NOISE / 2
    rings = (grown(edge, RINGING_REACH) > 0) & is_plain & (stray < RINGING)
    near.cut(levels := levels.clone()).copy_(part.round().where(rings, part))
    return levels


def grown(mask: Tensor, pixels: int) -> Tensor:
    """By a square. Each pass doubles the reach; kornia's dilation unfolds the whole square, which takes gigabytes."""
    if pixels < 0:
        return 1 - grown(1 - mask, -pixels)
    for _ in range(2):
        mask, covered = functional.pad(mask, (0, 0, pixels, pixels)), 1
        while step := min(covered, 2 * pixels + 1 - covered):
            mask, covered = torch.maximum(mask[step:], mask[:-step]), covered + step
        mask = mask.T.contiguous()
    return mask


def blurred(mask: Tensor, half: int) -> Tensor:
    """A wide blur is made on a smaller picture, so that it costs no more than a narrow one."""
    step = max(1, half // FINEST_FEATHER)
    small, reach = functional.avg_pool2d(mask[None, None], step, ceil_mode=True), half // step
    soft = gaussian_blur2d(small, 2 * reach + 1, (reach / 2, reach / 2), "replicate")
    enlarged = functional.interpolate(soft, scale_factor=step, mode="bilinear")
    return enlarged[0, 0, : mask.shape[0], : mask.shape[1]].clamp(0, 1)
