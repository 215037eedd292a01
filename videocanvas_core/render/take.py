"""What a finished render's latents need in order to become a video."""

from dataclasses import dataclass

from torch import Tensor

from ..canvas import Canvas
from ..timegrid import SoundGrid
from .timeline import Timeline


@dataclass(frozen=True, eq=False)
class TakePlan:
    """The latents of its `timelines` lie end to end. `heard` says that the model was given the canvas's sound.

    After a stock sampler, `lead` latents of references may still lie before them.
    """

    canvas: Canvas
    family: str
    timelines: tuple[Timeline, ...]
    sound: SoundGrid | None = None
    heard: bool = False
    lead: int = 0

    @property
    def latent_count(self) -> int:
        return sum(timeline.latent_shape.latents for timeline in self.timelines)

    @property
    def edges(self) -> list[tuple[int, int]]:
        """Where each shot after the first starts, and starts to show."""
        return [(timeline.shot.start, timeline.shot.shown.start) for timeline in self.timelines[1:]]

    def own(self, video: Tensor) -> Tensor:
        """Without the references and guides that a stock sampler leaves on."""
        lead = self.lead * (video.shape[2] > self.latent_count)
        return video[:, :, lead : lead + self.latent_count]
