"""A folder of clips as training material."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.patch import Patch
from ..compose import compose
from ..compose.frames import zero_padded
from ..errors import CanvasError
from ..limits import MAX_FRAMES
from ..media.files import media_files, open_patch, read_caption
from ..units.spans import runs
from ..units.time_grids import TokenGrid
from .sampler import Clip


@dataclass(frozen=True)
class Footage:
    """One clip in its bucket: `size` keeps its shape in whole tokens, and `lengths` are stretches that it can give."""

    patch: Patch
    caption: str
    fps: float
    size: tuple[int, int]
    lengths: tuple[int, ...]

    @staticmethod
    def of(path: Path, name: str, grid: TokenGrid, side: int, frames: int, fps: float | None) -> "Footage":
        patch, time = open_patch(path, name), grid.time
        fps = fps or (min(max(round(patch.count / patch.timing.end, 3), 1), 240) if patch.timing else 24)
        available, least = patch.length(fps), time.length(time.round_up(2))
        valid = [
            n
            for count in range(2, frames + 1)
            if (n := time.length(time.round_up(count))) <= min(max(frames, least), available)
        ]
        if not valid:
            raise CanvasError(f"{name} is too short: {available} frames, of the {least} needed.")
        scale = min(1, side / math.sqrt(math.prod(patch.size)))
        width, height = (grid.pad(round(full * scale / grid.token_pixels) * grid.token_pixels) for full in patch.size)
        return Footage(patch, read_caption(path), fps, (width, height), (valid[-1], valid[-1], valid[len(valid) // 2]))

    def stretch(self, rng: Random, grid: TokenGrid, reach: int) -> tuple[Clip, int]:
        """A random window of the clip, and the frame at which it starts."""
        length, total = rng.choice(self.lengths), min(self.patch.length(self.fps), MAX_FRAMES)
        start = rng.randint(0, total - length)
        canvas = Canvas(*self.size, total, self.fps).place(self.patch)

        def read(frames: Sequence[int]) -> Tensor:
            composed = (frame for run in runs(start + t for t in frames) for frame in compose(canvas, run))
            return torch.stack([zero_padded(frame.rgba) for frame in composed if frame])

        return Clip(read(range(length)), range(-start, total - start), read, grid, reach), start


def clip_files(folder: Path) -> list[Path]:
    if not (files := media_files(folder)):
        raise CanvasError(f"There are no clips in {folder}. Give a folder of videos.")
    return files
