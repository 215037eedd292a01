"""Sound: what is placed, and what the model generates, carried from window to window in step with the picture."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...compose.mixing import known_spans, model_sound
from ...encode.encoded import EncodedWindow, KnownSound
from ...encode.streams import Slice
from ...waveform import SAMPLE_RATE, Sound
from ..usage import Ledger
from ..windows import Window
from .base import Role, Setting, WindowInputs

NAME = "sound"
LONGEST_STRIDE = 0.1  # seconds that an encoder may read past a window


@dataclass(frozen=True, eq=False)
class SoundCondition:
    """For each latent of the window: the one of the whole sound that it stands for, whether that is `made` already,
    and whether it is `placed`. The first is the whole sound's `origin`.
    """

    cut: Slice
    origin: int
    sources: Tensor
    made: Tensor
    placed: Tensor
    added_tokens: int = 0

    def _heard(self, setting: Setting, rate: int) -> tuple[Sound, float]:
        """The mix and its seconds. It starts with the window, as the model knows a first latent from later ones."""
        grid, mix = setting.family.sound, model_sound(setting.timeline.canvas, rate)
        assert grid
        start = round(self.origin / grid.rate * rate)
        return mix.part(start, mix.samples - start), (len(self.placed) - grid.lead) / grid.rate

    def identity(self, setting: Setting) -> object:
        """By its samples, so that a song whose end was changed keeps its earlier windows."""
        if not self.placed.any():
            return self
        sound, seconds = self._heard(setting, SAMPLE_RATE)
        return self, sound.read(0, round((seconds + LONGEST_STRIDE) * SAMPLE_RATE))

    def apply_to(self, window: EncodedWindow, sources: WindowInputs) -> EncodedWindow:
        axis, latents = self.cut.axis, sources.made[NAME].index_select(self.cut.axis, self.sources)
        if self.placed.any():
            heard = sources.codec.sound(*self._heard(sources.setting, sources.codec.sound_rate))
            placed = self.placed.view([-1 if each == axis else 1 for each in range(latents.ndim)])
            latents = heard.narrow(axis, 0, len(self.placed)).where(placed, latents)
        return replace(window, sound=KnownSound(latents, self.made | self.placed))


def stream_shape(setting: Setting) -> tuple[int, ...]:
    grid = setting.family.sound
    assert grid
    return grid.shape_of(grid.count(setting.end, setting.timeline.canvas.fps))


def _placed(setting: Setting, latents: Tensor) -> Tensor:
    """Which lie wholly in placed sound. Past the end, a loop starts again, and any other canvas goes on as it ended."""
    grid, canvas = setting.family.sound, setting.timeline.canvas
    assert grid
    end = round(canvas.length / canvas.fps * SAMPLE_RATE)
    edges = (latents[:, None].double() + torch.tensor([0.01, 0.5, 0.99]) - grid.lead) / grid.rate * SAMPLE_RATE
    edges = edges.clamp(min=0) % end if canvas.loop else edges.clamp(0, end - 1)
    bounds = [edge for span in known_spans(canvas, SAMPLE_RATE) for edge in (span.start, span.stop)]
    inside = torch.bucketize(edges, torch.tensor(bounds, dtype=torch.float64), right=True) % 2 == 1
    return inside.all(1) & setting.hears


def plan(setting: Setting, window: Window, ledger: Ledger) -> SoundCondition:
    """Every edge is rounded from its own frame of the whole video, so no error builds up from window to window."""
    grid, timeline, canvas = setting.family.sound, setting.timeline, setting.timeline.canvas
    assert grid
    total = grid.count(setting.end, canvas.fps)

    def index(frame: int) -> int:
        return total if frame >= setting.end else round(frame / canvas.fps * grid.rate)

    def unmade(latents: Tensor) -> Tensor:
        frames = ((latents.double() + 0.5) / grid.rate * canvas.fps).floor().long()
        # A frame that starts just halfway through a latent is rounded to either side.
        frames -= ((frames.double() / canvas.fps * grid.rate).round() > latents).long()
        return ledger.unmade[frames.clamp(0, setting.end - 1)] | (latents >= total)

    heard = timeline.sounding(window.new, setting.end)
    origin, start, stop = index(window.origin), index(heard.start), index(heard.stop)
    own = at = origin + torch.arange(max(grid.count(window.length, canvas.fps), stop - origin))
    if window.closes_loop and timeline.first_shot:
        at = at - (at >= (wrap := round(canvas.length / canvas.fps * grid.rate))) * wrap
    fresh = (unmade(own) & (own >= start) & (own < stop)).nonzero().flatten().tolist()
    new = range(fresh[0], fresh[-1] + 1) if fresh else range(0)
    # Rounding may take a window's sound one latent past the end.
    cut = Slice(grid.axis, tuple(own.clamp(max=total - 1).tolist()), new, min(origin + new.start, total))
    return SoundCondition(cut, origin, at.clamp(max=total - 1), ~unmade(at), _placed(setting, own))


ROLE = Role(plan, stream_shape)
