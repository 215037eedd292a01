"""Finds the frames that show one clip exactly as it is, which a writer may take from its decoder."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy

from ..canvas import Canvas
from ..canvas.masks import MaskedPatch
from ..canvas.placement import Placement
from ..geometry import WHOLE
from ..spans import runs


def _topmost(canvas: Canvas, span: range) -> list[Placement | None]:
    """Of frames that are wholly known. There, a mask hides nothing unless something lies under it."""
    found: dict[int, Placement | None] = {}
    for p in (placement for placement in canvas.placements if placement.guides):
        bare = replace(p, patch=p.patch.patch) if isinstance(p.patch, MaskedPatch) else p
        for t in p.frames(span):
            shown, matrix = p.pose(t, canvas.aspect)
            fills = bare.patch.opaque and bare.patch.size == canvas.size and (bare is p or t not in found)
            is_plain = fills and numpy.allclose([*shown, *matrix.flat], [*WHOLE, *numpy.eye(3).flat], 0, 1e-9)
            found[t] = bare if is_plain else None
    return [found.get(t) for t in span]


def plain_runs(canvas: Canvas, known: Iterable[int]) -> Iterator[tuple[range, Placement]]:
    for span in runs(known):
        for _, group in groupby(zip(span, _topmost(canvas, span), strict=True), lambda pair: id(pair[1])):
            times, (placement, *_) = zip(*group, strict=True)
            if placement:
                yield range(times[0], times[-1] + 1), placement
