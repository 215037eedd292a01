"""A take: a canvas, and the finished shots that fill what is unknown in it."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from math import ceil

import torch
from torch import Tensor

from ..canvas import Canvas
from ..compose.mixing import model_sound
from ..encode.streams import Stream
from ..units.clocks import ShotFrame
from ..units.spans import runs, shifted
from ..units.time_grids import SoundGrid, TokenGrid
from ..waveform import SAMPLE_RATE, Reader
from .shots import Shot

DECODER_REACH = 16  # latents; more than any decoding reads beside a chunk


@dataclass(frozen=True)
class Pass:
    """One run of the sampler: the frames that it made, as (start, stop), and with what."""

    frames: tuple[tuple[int, int], ...]
    seed: int
    made_by: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Track:
    """The sound of a shot, or of several that carry it on. The seconds that were `used` decide how loud it is."""

    stream: Stream
    used: tuple[range, ...] = ()

    @staticmethod
    def of(stream: Stream, gaps: Iterable[range], fps: float) -> "Track":
        """It fills these `gaps`, in frames from its start."""
        return Track(stream, tuple(range(int(gap.start / fps), ceil(gap.stop / fps)) for gap in gaps))


@dataclass(frozen=True, eq=False)
class FinishedShot(Shot):
    """Its `track` starts `sound_lead` frames before it. Where shots overlap, the one of the lowest `age` lies on top.

    A decoder mixes each frame with those around it. So that no edit changes a frame by that, a shot is always decoded
    over the same frames of its own, `decoded`, and locked frames are taken from the `frozen` shots that first gave
    them. Those hold only the latents from `skipped` on. It gives nothing on its `unused` frames, which were locked
    before it showed them. On its `stale` frames, the canvas is no longer what it was made from.
    """

    _: KW_ONLY
    picture: Stream
    decoded: range
    track: Track | None = None
    sound_lead: int = 0
    age: int = 0
    stale: frozenset[ShotFrame] = frozenset()
    unused: frozenset[ShotFrame] = frozenset()
    frozen: tuple["FinishedShot", ...] = ()
    skipped: int = 0

    def moved(self, by: int) -> "FinishedShot":
        frozen = tuple(each.moved(by) for each in self.frozen)
        return replace(self, start=self.start + by, shown=shifted(self.shown, by), frozen=frozen)

    @property
    def decoded_frames(self) -> range:
        return shifted(self.decoded, self.start)

    def latents(self, span: range) -> Tensor:
        return self.picture.latents[:, :, span.start - self.skipped : span.stop - self.skipped]

    @property
    def blank(self) -> list[int]:
        """The latents that `share` has kept back, in whole or in part. It leaves zeros in their place."""
        return (~self.picture.latents[0].any(0)).flatten(1).any(1).nonzero().flatten().tolist()

    def versions(self, frames: Iterable[int]) -> Iterator[tuple["FinishedShot", range]]:
        """What each run of these frames is decoded from, in order."""
        rest = {t for t in frames if self.own(t) not in self.unused}
        found = [(each, run) for each in self.frozen for run in runs(rest.intersection(each.shown))]
        found += [(self, run) for run in runs(rest.difference(*(each.shown for each in self.frozen)))]
        return iter(sorted(found, key=lambda pair: pair[1].start))

    def frozen_on(self, frames: Iterable[int]) -> tuple["FinishedShot", ...]:
        """With no more latents than it takes to decode these frames as they are."""

        def frozen(shot: FinishedShot, run: range) -> FinishedShot:
            reach, held = self.grid.time.latent_count(shot.window) + DECODER_REACH, shot.picture.latents.shape[2]
            first = max(shot.skipped, shot.latent_of(run.start) - reach)
            stop = min(shot.skipped + held, shot.latent_of(run.stop) + reach)
            picture = Stream.free(shot.latents(range(first, stop)).clone()) if stop - first < held else shot.picture
            return replace(shot, shown=run, picture=picture, skipped=first, frozen=(), stale=frozenset())

        return tuple(frozen(*pair) for pair in self.versions(frames))


@dataclass(frozen=True, eq=False)
class Take:
    """Its `shots` are in order of time. `heard` says that the model was given the canvas's sound.

    The first `stage` is 0, and one that starts from another's latents counts on from that. A saved take brings the
    `prints` of its sound, as its song may be gone.
    """

    canvas: Canvas
    family: str
    grid: TokenGrid
    shots: tuple[FinishedShot, ...]
    sound: SoundGrid | None = None
    heard: bool = False
    passes: tuple[Pass, ...] = ()
    stage: int = 0
    prints: Tensor | None = None

    @cached_property
    def whole_frames(self) -> frozenset[int]:
        """Those of which the latents hold the whole picture."""
        whole = (shot for shot in self.shots if not shot.region)
        return frozenset(t for shot in whole for _, run in shot.versions(shot.shown) for t in run)

    @property
    def is_whole(self) -> bool:
        return len(self.whole_frames) == self.canvas.length

    def has_regions_off(self, canvas: Canvas) -> bool:
        """Regions are in the pixels of their own canvas, so they mean nothing on one of another size."""
        return canvas.size != self.canvas.size and any(shot.region for shot in self.shots)

    @property
    def tracks(self) -> list[Track]:
        return list(dict.fromkeys(shot.track for shot in self.shots if shot.track))

    @property
    def batch(self) -> int:
        return max((len(shot.picture.latents) for shot in self.shots), default=1)

    @property
    def stale(self) -> set[int]:
        return {t for shot in self.shots for own in shot.stale if (t := shot.start + own) in shot.shown}

    @cached_property
    def sound_prints(self) -> Tensor:
        return sound_prints(self.canvas, self.heard) if self.prints is None else self.prints


def sound_prints(canvas: Canvas, is_heard: bool) -> Tensor:
    """One number for the sound that a model hears on each frame. Like sounds give like numbers on any machine."""
    prints = torch.zeros(canvas.length)
    if is_heard and any(placement.is_heard for placement in canvas.placements):
        reader, step = Reader(model_sound(canvas, SAMPLE_RATE).blocks()), SAMPLE_RATE / canvas.fps
        weights = torch.arange(2 * (int(step) + 1), dtype=torch.float64).square().sin().view(2, -1).float()
        for t in range(canvas.length):
            wave = reader.take(round((t + 1) * step) - round(t * step))
            prints[t] = (wave * weights[:, : wave.shape[1]]).sum()
    return prints
