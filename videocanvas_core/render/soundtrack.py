"""Keeps sound latents in step with the picture across windows."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .timeline import Timeline
from .windows import Window


@dataclass(frozen=True)
class SoundGrid:
    """Sound latents of `shape`, with 0 for time and no batch. There are `rate` a second, or `count(frames, fps)`."""

    shape: tuple[int, ...]
    rate: float
    count: Callable[[int, float], int]

    @property
    def axis(self) -> int:
        return 1 + self.shape.index(0)

    def zeros(self, batch: int, count: int) -> Tensor:
        return torch.zeros(batch, *(side or count for side in self.shape))


@dataclass(frozen=True, eq=False)
class SoundWindow:
    """A window's sound `latents`, which are `known` [time] where carried over. Its `new` part belongs at `at`."""

    latents: Tensor
    known: Tensor
    new: range
    at: int


def sound_window(grid: SoundGrid, track: Tensor, timeline: Timeline, window: Window) -> SoundWindow:
    """Every edge is rounded from its own frame of the whole video, so no error builds up from window to window."""
    canvas, total = timeline.canvas, track.shape[grid.axis]

    def index(frame: int) -> int:
        return round(frame / canvas.fps * grid.rate)

    def edge(latent_index: int) -> int:
        return total if latent_index == timeline.latent_shape[1] else index(window.time.frames_of(latent_index).start)

    origin, start, stop = index(window.origin), edge(window.new.start), edge(window.new.stop)
    at = origin + torch.arange(max(grid.count(window.length, canvas.fps), stop - origin))
    known = (at < start) | ((at >= edge(timeline.todo.stop)) & (at < total))
    if window.closes_loop:
        wrapped = at >= index(canvas.length)
        at = at - wrapped * index(canvas.length)
        known = at < start
    latents = track.index_select(grid.axis, at.clamp(max=total - 1))
    return SoundWindow(latents, known, range(start - origin, stop - origin), start)
