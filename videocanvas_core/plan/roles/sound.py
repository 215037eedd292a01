"""Sound: what is placed, and what the model generates, carried from window to window in step with the picture."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...canvas import Canvas
from ...compose.mixing import known_spans, model_sound
from ...encode.encoded import EncodedWindow, KnownSound
from ...encode.streams import Slice
from ...waveform import SAMPLE_RATE, Sound
from ..planned_shot import PlannedShot, PlannedTrack
from ..usage import Ledger
from ..windows import Window
from .base import WindowInputs

LONGEST_STRIDE = 0.1  # seconds that an encoder may read past a window


@dataclass(frozen=True, eq=False)
class SoundCondition:
    """For each latent of the window: whether it is `made` already, and whether it is `placed`.

    The first is the track's `origin`. Past a loop's end, the last are the `wrapped` ones of the loop's first track.
    """

    slice: Slice
    origin: int
    wrapped: Tensor
    made: Tensor
    placed: Tensor
    added_tokens: int = 0

    def _heard(self, shot: PlannedShot, rate: int) -> tuple[Sound, float]:
        """The mix and its seconds. It starts with the window, as the model knows a first latent from later ones."""
        grid, track, canvas = shot.family.sound, shot.track, shot.canvas
        assert grid and track
        start = round(track.start / canvas.fps * rate) + round(self.origin / grid.rate * rate)
        mix = model_sound(canvas if shot.closes_loop else _ending_with(shot), rate)
        return mix.part(start, mix.samples - start), (len(self.placed) - grid.lead) / grid.rate

    def identity(self, shot: PlannedShot) -> object:
        """By its samples, so that a song whose end was changed keeps its earlier windows."""
        if not self.placed.any():
            return self
        sound, seconds = self._heard(shot, SAMPLE_RATE)
        return self, sound.read(0, round((seconds + LONGEST_STRIDE) * SAMPLE_RATE))

    def apply_to(self, window: EncodedWindow, inputs: WindowInputs) -> EncodedWindow:
        shot, axis, first = inputs.shot, self.slice.axis, inputs.shot.first_shot
        assert shot.track
        latents = inputs.made[shot.track].index_select(axis, torch.tensor(self.slice.latents))
        if first and first.track and (count := len(self.wrapped)):
            latents.narrow(axis, -count, count).copy_(inputs.made[first.track].index_select(axis, self.wrapped))
        if self.placed.any():
            heard = inputs.codec.sound(*self._heard(shot, inputs.codec.sound_rate))
            placed = self.placed.view([-1 if each == axis else 1 for each in range(latents.ndim)])
            latents = heard.narrow(axis, 0, len(self.placed)).where(placed, latents)
        return replace(window, sound=KnownSound(latents, self.made | self.placed))


def _ending_with(shot: PlannedShot) -> Canvas:
    """Without what starts after the shot, which its padding would otherwise hear."""
    return replace(shot.canvas, placements=tuple(p for p in shot.canvas.placements if p.frame < shot.shown.stop))


def _placed(shot: PlannedShot, latents: Tensor) -> Tensor:
    """Which lie wholly in placed sound. Past its end, a loop starts again, and any other shot goes on as it ended."""
    grid, track, canvas = shot.family.sound, shot.track, shot.canvas
    assert grid and track
    start, first, end = (round(t / canvas.fps * SAMPLE_RATE) for t in (track.start, shot.start, shot.shown.stop))
    edges = (latents[:, None].double() + torch.tensor([0.01, 0.5, 0.99]) - grid.lead) / grid.rate * SAMPLE_RATE
    edges = (edges + start).clamp(min=max(first, 0))
    edges = edges % end if shot.closes_loop else edges.clamp(max=end - 1)
    bounds = [edge for span in known_spans(canvas, SAMPLE_RATE) for edge in (span.start, span.stop)]
    inside = torch.bucketize(edges, torch.tensor(bounds, dtype=torch.float64), right=True) % 2 == 1
    return inside.all(1) & shot.hears


def plan(shot: PlannedShot, window: Window, ledger: Ledger) -> SoundCondition:
    """Every edge is rounded from its own frame of the track, so no error builds up from window to window."""
    grid, track, fps = shot.family.sound, shot.track, shot.canvas.fps
    assert grid and track

    def total(own: PlannedTrack) -> int:
        return grid.count(own.end - own.start, fps)

    def index(frame: int, own: PlannedTrack = track) -> int:
        return total(own) if frame >= own.end else round((frame - own.start) / fps * grid.rate)

    def unmade(latents: Tensor, own: PlannedTrack = track) -> Tensor:
        frames = ((latents.double() + 0.5) / grid.rate * fps).floor().long()
        # A frame that starts just halfway through a latent is rounded to either side.
        frames -= ((frames.double() / fps * grid.rate).round() > latents).long()
        return ledger.unmade[own][frames.clamp(0, own.end - own.start - 1)] | (latents >= total(own))

    heard = shot.sounding(window.new)
    origin, start, stop = index(window.origin), index(heard.start), index(heard.stop)
    latents = origin + torch.arange(max(grid.count(window.length, fps), stop - origin))
    made, wrapped = ~unmade(latents), latents[:0]
    fresh = (~made & (latents >= start) & (latents < stop)).nonzero().flatten().tolist()
    if window.closes_loop and (first := shot.first_shot) and first.track:
        is_past = latents >= (wrap := round((shot.canvas.length - track.start) / fps * grid.rate))
        wrapped = latents[is_past] - wrap + index(0, first.track)
        made[is_past], wrapped = ~unmade(wrapped, first.track), wrapped.clamp(max=total(first.track) - 1)
    new, last = range(fresh[0], fresh[-1] + 1) if fresh else range(0), total(track) - 1
    ledger.unmade[track][track.slice(heard)] = False
    # Rounding may take a window's sound one latent past the end.
    own = Slice(grid.axis, tuple(latents.clamp(max=last).tolist()), new, min(origin + new.start, last + 1))
    return SoundCondition(own, origin, wrapped, made, _placed(shot, latents))
