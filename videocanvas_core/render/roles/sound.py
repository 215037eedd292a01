"""The sound that a model generates: carried from window to window, in step with the picture."""

from dataclasses import dataclass, replace

import torch

from ..encoded import CarriedSound, EncodedWindow
from ..streams import Cut
from ..usage import Ledger
from ..windows import Window
from .base import Role, Setting, Sources

NAME = "sound"


@dataclass(frozen=True)
class SoundPart:
    """For each latent of the window: the one of the whole sound that it stands for, and whether that is `known`."""

    cut: Cut
    sources: tuple[int, ...]
    known: tuple[bool, ...]
    added_tokens: int = 0

    def identity(self, setting: Setting) -> object:
        return self

    def encoded(self, window: EncodedWindow, sources: Sources) -> EncodedWindow:
        latents = sources.made[NAME].index_select(self.cut.axis, torch.tensor(self.sources))
        return replace(window, sound=CarriedSound(latents, torch.tensor(self.known)))


def stream_shape(setting: Setting) -> tuple[int, ...]:
    grid, timeline = setting.family.sound, setting.timeline
    assert grid
    return grid.shape_of(grid.count(timeline.latent_frames, timeline.canvas.fps))


def plan(setting: Setting, window: Window, ledger: Ledger) -> SoundPart:
    """Every edge is rounded from its own frame of the whole video, so no error builds up from window to window."""
    grid, timeline, canvas = setting.family.sound, setting.timeline, setting.timeline.canvas
    assert grid
    total = grid.count(timeline.latent_frames, canvas.fps)

    def index(frame: int) -> int:
        return round(frame / canvas.fps * grid.rate)

    def edge(latent_index: int) -> int:
        is_end = latent_index == timeline.latent_shape.latents
        return total if is_end else index(window.time.frames_of(latent_index).start)

    origin, start, stop = index(window.origin), edge(window.new.start), edge(window.new.stop)
    own = at = origin + torch.arange(max(grid.count(window.length, canvas.fps), stop - origin))
    known = (at < start) | ((at >= edge(timeline.todo.stop)) & (at < total))
    if window.closes_loop:
        at = at - (at >= index(canvas.length)) * index(canvas.length)
        known = at < start
    # Rounding may take a window's sound one latent past the end.
    latents, sources = (tuple(indices.clamp(max=total - 1).tolist()) for indices in (own, at))
    return SoundPart(
        Cut(grid.axis, latents, range(start - origin, stop - origin), start), sources, tuple(known.tolist())
    )


ROLE = Role(plan, stream_shape)
