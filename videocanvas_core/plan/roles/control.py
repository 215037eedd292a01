"""Control videos: depth, pose or edges, cut for each window."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Final

import torch
from torch import Tensor

from ...canvas import Canvas
from ...compose import compose
from ...compose.frames import Frame
from ...compose.parts import frame_keys
from ...encode.encoded import Control, EncodedWindow
from ...encode.pieces import Footprint
from ...units.spans import runs
from ..planned_shot import PlannedShot
from ..usage import Ledger
from ..windows import Window
from .base import WindowInputs

NAME: Final = "control"
HALF = 0.5


@dataclass(frozen=True, eq=False)
class ControlCondition:
    """`frames` has the canvas's frame for each of the window's. `cells` has the tokens that each strength covers."""

    frames: tuple[int, ...]
    cells: dict[float, Tensor]
    added_tokens: int
    slice: None = None

    def identity(self, shot: PlannedShot) -> object:
        keys = {
            t: key
            for run in runs(set(self.frames))
            for t, key in zip(run, frame_keys(shot.canvas, run, NAME), strict=True)
        }
        return self.cells, [keys[t] for t in self.frames if self.cells]

    def apply_to(self, window: EncodedWindow, inputs: WindowInputs) -> EncodedWindow:
        controls = (
            Control(strength, cells, partial(_composed, inputs.shot, strength, self.frames))
            for strength, cells in self.cells.items()
        )
        return replace(window, controls=tuple(controls))


def _at_strength(canvas: Canvas, strength: float) -> Canvas:
    """A model takes one strength for a whole control video, so each strength has its own."""
    return replace(
        canvas, placements=tuple(p if p.strength == strength else replace(p, strength=0) for p in canvas.placements)
    )


def _composed(shot: PlannedShot, strength: float, frames: tuple[int, ...], outline: bool = False) -> list[Frame | None]:
    shrink = shot.family.control_shrink or 1
    width, height = (-(-side // shrink) for side in shot.size)
    padded = (-(-side // (step := shrink * shot.grid.token_pixels)) * step // shrink for side in shot.padded_size)
    size, canvas, found = tuple(padded), _at_strength(shot.canvas, strength), {}
    for span in runs(set(frames)):
        previous, grown = None, None
        for t, frame in zip(span, compose(canvas, span, (width, height), outline, "control"), strict=True):
            if frame is not previous:
                previous, grown = frame, frame and frame.padded(*size)
            found[t] = grown
    return [found[t] for t in frames]


def _canvas_frame(shot: PlannedShot, t: int) -> int:
    """A loop runs on into its start. Elsewhere, the first and last frames of a shot hold."""
    shown, length = shot.shown, shot.canvas.length
    return t % length if shot.closes_loop and t >= length else min(max(t, shown.start), shown[-1])


def plan(shot: PlannedShot, window: Window, ledger: Ledger) -> ControlCondition:
    time, kept = window.time, shot.kept_frames(window)
    frames = tuple(_canvas_frame(shot, window.origin + t) for t in range(window.length))
    strengths = {p.strength for p in shot.canvas.placements if p.role == NAME and p.strength > 0}
    found = {}
    for strength in sorted(strengths):
        outlines = _composed(shot, strength, frames, outline=True)
        covers = {frame: Footprint.of(frame, shot.grid.token_pixels).cover for frame in set(outlines) if frame}
        if not covers:
            continue
        owners = {frame: frame.owner.unique().tolist() for frame in covers if frame.owner is not None}
        cells = torch.zeros(len(window.latents), *next(iter(covers.values())).shape, dtype=torch.bool)
        for t, frame in enumerate(outlines):
            if frame:
                cells[time.latent_of(t)] |= (covered := covers[frame] >= HALF)
                served = window.origin + t in kept and (covered.any() or not shot.family.control_shrink)
                for index in owners[frame] if served else ():
                    ledger.usages[index].served.update([window.origin + t] if index >= 0 else ())
        found[strength] = cells
    added = sum(int(cells.sum()) for cells in found.values()) if shot.family.control_shrink else 0
    return ControlCondition(frames, found, added)
