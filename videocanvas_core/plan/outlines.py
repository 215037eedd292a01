"""What a model will know of each frame, token by token. No picture is decoded unless it has an alpha channel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ..compose import compose
from ..compose.frames import Frame
from ..compose.lifted_paint import LiftedPaint, Painting
from ..encode.pieces import Footprint
from ..encode.recipe import COVERED, TOUCHED
from ..take.shots import Shot
from ..units.bounds import Bounds

Cells = NDArray[numpy.bool_]  # [row, column]


@dataclass(frozen=True, eq=False)
class Outline:
    """`reached` has the tokens that each placement on a frame would show in, but for its paint."""

    footprint: Footprint
    reached: dict[int, Cells]

    @cached_property
    def owners(self) -> dict[int, Cells]:
        is_known = self.footprint.cover.numpy() > TOUCHED
        return {index: own for index, cells in self.reached.items() if (own := cells & is_known).any()}

    @property
    def is_whole(self) -> bool:
        return bool(self.footprint.cover.numpy().min() >= COVERED)


def _is_solid(frame: Frame) -> bool:
    """Whether one opaque picture fills it."""
    return frame.owner is not None and frame.owner.stride() == (0, 0)


def _plain(frame: Frame, shot: Shot) -> Outline:
    assert frame.owner is not None
    side, (width, height) = shot.grid.token_pixels, shot.padded_size
    if _is_solid(frame):
        cover, strength = torch.ones(height // side, width // side), torch.as_tensor(frame.strength).flatten()[0]
        return Outline(Footprint(cover, cover * strength), {int(frame.owner[0, 0]): cover.bool().numpy()})
    frame = frame.padded(width, height)
    assert frame.owner is not None
    present = (frame.owner + 1).flatten().bincount()[1:].nonzero().flatten().tolist()
    cells = {i: functional.max_pool2d((frame.owner == i).float()[None], side)[0].numpy() > 0 for i in present}
    return Outline(Footprint.of(frame, side), cells)


def _holed(plain: Outline, frame: Frame, paintings: list[Painting], shot: Shot) -> Outline:
    side, cover = shot.grid.token_pixels, plain.footprint.cover.numpy().copy()
    for painting in (each for each in paintings if each.index in plain.reached):
        boxes = [inside for box in painting.boxes() if (inside := box.within(Bounds.of(shot.padded_size)))]
        if not boxes:
            continue
        pixels = (cells := reduce(Bounds.with_, boxes).cells_touched(side)).times(side)
        hole = painting.levels(pixels)
        if not _is_solid(frame):
            assert frame.owner is not None
            own = pixels.cut(frame.coverage) * (pixels.cut(frame.owner) == painting.index)
            hole = hole * own.numpy()
        rows = hole.reshape(cells.size[1], side, -1).sum(1, numpy.float32)
        cover[cells.top : cells.bottom, cells.left : cells.right] -= rows.reshape(*cells.size[::-1], side).sum(2) / (
            255 * side**2
        )
    return Outline(Footprint(torch.from_numpy(cover.clip(0)), plain.footprint.strength), plain.reached)


def outlines(paint: LiftedPaint, shot: Shot, frames: range) -> Iterator[tuple[int, Outline]]:
    """Of the frames on which anything is placed. A held frame gives the same object each time."""
    last_frame, last_paintings = None, None
    composed = compose(paint.canvas, frames, shot.size, outline=True)
    for t, frame, paintings in zip(frames, composed, paint.paintings(frames, shot.size), strict=True):
        if frame is None:
            continue
        if frame is not last_frame:
            plain, last_paintings = _plain(frame, shot), None
            padded = frame if _is_solid(frame) or not paint.lifted else frame.padded(*shot.padded_size)
        if paintings is not last_paintings:
            outline = _holed(plain, padded, paintings, shot) if paintings else plain
        last_frame, last_paintings = frame, paintings
        yield t, outline
