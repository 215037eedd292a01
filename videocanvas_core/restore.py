"""Puts the sources' own pixels and sound back over a generated video."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from .canvas import Canvas
from .compose import compose
from .frames import edge_extended
from .media.writer import Sound
from .patch import SAMPLE_RATE, resampled

BORDER_CELLS = 24  # the border's correction is worked out on a grid this fine, and fades over a few cells


def restore_frames(canvas: Canvas, generated: Iterable[Tensor]) -> Iterator[Tensor]:
    """Each generated frame [3, H, W] with what clips and holds made known put back exactly."""
    restorable = torch.tensor([False] + [placement.restorable for placement in canvas.placements])
    if not restorable.any():
        yield from generated
        return
    for pixels, frame in zip(generated, compose(canvas, range(canvas.length)), strict=True):
        if frame is None or frame.owner is None:
            yield pixels
        else:
            yield _blended(pixels, frame.rgba * restorable[frame.owner.int() + 1])


def _blended(generated: Tensor, source: Tensor) -> Tensor:
    """The known side stays exact; the generated side takes on the difference at the border, so no seam shows."""
    coverage = source[3:]
    if coverage.min() >= 1 or coverage.max() <= 0:
        return source[:3] + generated * (1 - coverage)
    difference = edge_extended(torch.cat([source[:3] - generated * coverage, coverage])[None])
    coarse = functional.adaptive_avg_pool2d(coverage[None], BORDER_CELLS)
    nearness = functional.avg_pool2d(functional.max_pool2d(coarse, 5, 1, 2), 3, 1, 1, count_include_pad=False)
    nearness = functional.interpolate(nearness, coverage.shape[1:], mode="bilinear")
    return source[:3] + (generated + (difference * nearness)[0]).clamp(0, 1) * (1 - coverage)


def restore_sound(canvas: Canvas, generated: Sound | None) -> Sound | None:
    """The sources' sound, mixed, wherever a restored clip has any; the generated sound elsewhere."""
    mixed, heard = None, []
    for placement in canvas.placements:
        frames = placement.frames(range(canvas.length))
        wave = (
            placement.patch.sound(placement.trim / canvas.fps, len(frames) / canvas.fps)
            if placement.restorable
            else None
        )
        if wave is not None:
            mixed = torch.zeros(2, round(canvas.length / canvas.fps * SAMPLE_RATE)) if mixed is None else mixed
            start = round(placement.frame / canvas.fps * SAMPLE_RATE)
            heard.append(slice(start, start + wave.shape[1]))
            mixed[:, heard[-1]] += wave[:, : mixed.shape[1] - start]
    if mixed is None:
        return generated
    if generated:
        rest = resampled(generated.wave, generated.rate, 0, mixed.shape[1])
        for span in heard:
            rest[:, span] = 0
        mixed += rest
    return Sound(mixed, SAMPLE_RATE)
