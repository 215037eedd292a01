"""A take: a finished render's latents, with what they need in order to become a video or to be changed."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from ..canvas import Canvas
from ..compose.mixing import model_sound
from ..plan.planned_shot import PlannedShot
from ..units.time_grids import SoundGrid
from ..waveform import SAMPLE_RATE, Reader
from .shots import Shot


@dataclass(frozen=True)
class Pass:
    """One run of the sampler: the frames that it made, as (start, stop), and with what."""

    frames: tuple[tuple[int, int], ...]
    seed: int
    made_by: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TakePlan:
    """The latents of its `timelines` lie end to end. `heard` says that the model was given the canvas's sound.

    `stale` frames were locked while the canvas changed under them. After a stock sampler, `lead` latents of
    references may still lie before the rest. A saved take brings its `sound_marks`, as its song may be gone.
    """

    canvas: Canvas
    family: str
    timelines: tuple[PlannedShot, ...]
    sound: SoundGrid | None = None
    heard: bool = False
    passes: tuple[Pass, ...] = ()
    stale: tuple[range, ...] = ()
    lead: int = 0
    sound_marks: Tensor | None = None

    @property
    def latent_count(self) -> int:
        return sum(timeline.latent_shape.latents for timeline in self.timelines)

    @property
    def shots(self) -> list[Shot]:
        return [timeline.shot for timeline in self.timelines]

    @cached_property
    def whole_frames(self) -> frozenset[int]:
        """Those of which the latents hold the whole picture."""
        return frozenset(t for shot in self.shots if not shot.region for t in shot.shown)

    @property
    def is_whole(self) -> bool:
        return len(self.whole_frames) == self.canvas.length

    def has_regions_off(self, canvas: Canvas) -> bool:
        """Regions are in the pixels of their own canvas, so they mean nothing on one of another size."""
        return canvas.size != self.canvas.size and any(shot.region for shot in self.shots)

    def own(self, video: Tensor) -> Tensor:
        """Without the references and guides that a stock sampler leaves on."""
        lead = self.lead * (video.shape[2] > self.latent_count)
        return video[:, :, lead : lead + self.latent_count]

    def marks(self) -> Tensor:
        """One number for the sound that the model heard on each frame. Like sounds give like numbers on any machine."""
        if self.sound_marks is not None:
            return self.sound_marks
        canvas, marks = self.canvas, torch.zeros(self.canvas.length)
        if self.heard and any(placement.is_heard for placement in canvas.placements):
            reader, step = Reader(model_sound(canvas, SAMPLE_RATE).blocks()), SAMPLE_RATE / canvas.fps
            weights = torch.arange(2 * (int(step) + 1), dtype=torch.float64).square().sin().view(2, -1).float()
            for t in range(canvas.length):
                wave = reader.take(round((t + 1) * step) - round(t * step))
                marks[t] = (wave * weights[:, : wave.shape[1]]).sum()
        return marks


@dataclass(frozen=True, eq=False)
class Take:
    """`streams` are the picture and any sound. `masks` are their noise masks, if any part is held."""

    plan: TakePlan
    streams: tuple[Tensor, ...]
    masks: tuple[Tensor, ...] = ()
