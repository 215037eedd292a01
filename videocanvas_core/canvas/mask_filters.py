"""Grows, blurs and cleans a mask's levels [H, W]."""

import torch
from kornia.filters import gaussian_blur2d
from torch import Tensor
from torch.nn import functional

from ..units.bounds import Bounds

MASK_NOISE = 0.03
FINEST_FEATHER = 8  # pixels of half a feather that are always blurred one by one
RINGING, RINGING_REACH = 0.3, 8  # how far a codec strays beside a hard edge, in levels and in pixels
RINGING_MARGIN = 2 * RINGING_REACH  # pixels around in which nothing may be soft
HARD = 0.7  # the least step of such an edge within three pixels


def snapped(coverage: Tensor) -> Tensor:
    """In 0..1, and exactly 0 or 1 if nearly so. Codecs and loaders leave noise there, which lets pixels through."""
    return coverage.where(coverage > MASK_NOISE, 0).masked_fill_(coverage >= 1 - MASK_NOISE, 1)


def marked(levels: Tensor, above: float = 0) -> Bounds | None:
    rows, columns = ((levels.amax(axis) > above).nonzero().flatten().tolist() for axis in (1, 0))
    return Bounds(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if rows else None


def without_ringing(levels: Tensor) -> Tensor:
    """Beside a hard edge between black and white, with nothing soft around, all that is nearly either becomes it."""
    strays = marked(stray := torch.minimum(levels, 1 - levels))
    if not (near := strays and strays.grown(RINGING_MARGIN).within(Bounds(0, 0, *levels.shape[::-1]))):
        return levels
    part, stray = near.cut(levels), near.cut(stray)
    edge = (grown(part, 1) - grown(part, -1) > HARD).float()
    is_plain = blurred(stray * (1 - edge), RINGING_MARGIN) < MASK_NOISE / 2
    rings = (grown(edge, RINGING_REACH) > 0) & is_plain & (stray < RINGING)
    near.cut(result := levels.clone()).copy_(part.round().where(rings, part))
    return result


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
