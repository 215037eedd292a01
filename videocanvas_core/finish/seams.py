"""Hides the border between restored and generated pixels, but only where one picture continues across it."""

from collections.abc import Callable
from functools import cache, lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from ..canvas import Canvas
from ..canvas.placement import Placement
from ..compose.frames import edge_extended
from ..units.spans import overlap

TONE_SIDE = 180  # pixels
FADE_CELLS = 24  # the correction fades over a few cells of a grid this fine
PROBE_CELLS = 64  # the two sides of a border are compared on a grid this fine
STRETCH_CELLS = 20  # of that grid, to each side
MAJORITY = 0.1, 0.3  # over this range of the share of a stretch that continues, the correction sets in
REAL_EDGE = 0.08, 0.2  # over this range, a step that the model drew counts as an edge that it meant
UNRELATED = 0.2, 0.35  # over this range, a difference from the source is more than a shift of tone


def continuing(canvas: Canvas) -> Callable[[range], frozenset[int]]:
    """For a shot's frames: the placements that are pictures which the model carries on, and no cut-outs."""
    pasted = [range(p.frame, p.stop) for p in canvas.placements if p.restorable]
    whole = [not any(map(p.frames, pasted)) or _is_picture(p, canvas) for p in canvas.placements]
    cutters = [(i, p) for i, p in enumerate(canvas.placements) if p.erases and p.strength > 0 and not whole[i]]

    @cache
    def within(frames: range) -> frozenset[int]:
        own = [(i, span) for i, p in cutters if (span := overlap(range(p.frame, p.stop), frames))]
        pictures = ((index, p) for index, p in enumerate(canvas.placements) if whole[index])
        return frozenset(
            index
            for index, p in pictures
            if not any(i > index and overlap(range(p.frame, p.stop), span) for i, span in own)
        )

    return within


def _is_picture(placement: Placement, canvas: Canvas) -> bool:
    """Whether what it leaves known is a rectangle, perhaps with holes or bites, and not a figure."""
    if not placement.erases and (placement.patch.opaque or not placement.is_exact):
        return True
    middle = (placement.frame + min(placement.stop, canvas.length) - 1) // 2
    (rgba,) = placement.patch.outlines(
        [placement.patch.index_at(middle - placement.frame + placement.trim, canvas.fps)]
    )
    known = (rgba[3] < 0.5) if placement.erases else (rgba[3] >= 0.5)
    if not known.any():
        return False
    rows, columns = known.any(1).nonzero(), known.any(0).nonzero()
    bounds = known[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].float()
    rim = float(torch.cat([bounds[0], bounds[-1], bounds[:, 0], bounds[:, -1]]).mean())
    box = placement.path.at(middle)
    is_large = box.width * box.height * bounds.numel() / known.numel() >= 0.5
    return rim >= 0.9 or (rim >= 0.5 and (is_large or float(bounds.mean()) >= 0.7))


def correction(generated: Tensor, source: Tensor) -> Tensor | None:
    """What `generated` [3, H, W] must take on of its difference from the premultiplied `source`, near its border."""
    generated, source = generated[None], source[None]
    if (coverage := source[:, 3:]).min() >= 1 or coverage.max() <= 0:
        return None
    difference = torch.cat([torch.addcmul(source[:, :3], generated, coverage, value=-1), coverage], 1)
    coarse = _in_cells(coverage, FADE_CELLS)
    nearness = _in_cells(functional.max_pool2d(coarse, 5, 1, 2), FADE_CELLS, 1)
    nearness, continuity = (
        functional.interpolate(weight, source.shape[2:], mode="bilinear")
        for weight in (nearness, _continuity(generated, difference))
    )
    return edge_extended(difference).mul_(nearness.mul_(continuity))[0]


@lru_cache(16)
def _averages(count: int, cells: int, reach: int) -> Tensor:
    """The matrix that pools a line into cells, and averages each with those in `reach`. Quicker than pooling."""
    pooled = functional.adaptive_avg_pool1d(torch.eye(count)[None], cells)
    return functional.avg_pool1d(pooled, 2 * reach + 1, 1, reach, count_include_pad=False)[0]


@lru_cache(16)
def _bags(count: int, cells: int, reach: int) -> tuple[Tensor, Tensor, Tensor]:
    """That matrix without its zeros: the lines that the cells take, where each cell's begin, and their weights."""
    matrix = _averages(count, cells, reach).T
    cell, line = matrix.nonzero().T.contiguous()
    return line, torch.searchsorted(cell, torch.arange(cells)), matrix[cell, line]


def _in_cells(values: Tensor, cells: int, reach: int = 0) -> Tensor:
    lines, starts, weights = _bags(values.shape[2], cells, reach)
    rows = [
        functional.embedding_bag(lines, plane.contiguous(), starts, mode="sum", per_sample_weights=weights)
        for plane in values[0]
    ]
    return torch.stack(rows)[None] @ _averages(values.shape[3], cells, reach)


def _continuity(generated: Tensor, difference: Tensor) -> Tensor:
    """From 0 to 1 on a coarse grid: how surely the picture goes on across the nearest border."""

    def around(values: Tensor) -> Tensor:
        return _in_cells(values, PROBE_CELLS, 1)

    def below(colour: Tensor, limits: tuple[float, float]) -> Tensor:
        return ((limits[1] - colour.abs().amax(1, keepdim=True)) / (limits[1] - limits[0])).clamp(0, 1)

    shift, known = around(difference).split(3, 1)
    inside = around(generated * difference[:, 3:])
    step = inside / known.clamp(min=1e-6) - (around(generated) - inside) / (1 - known).clamp(min=1e-6)
    sure = below(step, REAL_EDGE) * below(shift / known.clamp(min=1e-6), UNRELATED)
    on_border = (known * (1 - known)).clamp(min=0)
    # Any picture has edges that happen to lie on a border, so a long stretch of it decides together.
    votes, voters = (_in_cells(values, PROBE_CELLS, STRETCH_CELLS) for values in (sure * on_border, on_border))
    return ((votes / voters.clamp(min=1e-9) - MAJORITY[0]) / (MAJORITY[1] - MAJORITY[0])).clamp(0, 1)
