"""A reference as a model is given it, and what a family makes of several."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from ..canvas import Canvas
from ..canvas.placement import Placement
from ..compose import compose
from ..compose.frames import Frame
from ..units.poses import Box
from ..units.time_grids import TokenShape
from ..waveform import Sound

Kind = Literal["picture", "clip", "voice"]
LONGEST = 15  # seconds of a clip or a voice; no model was trained on more


def kind_of(placement: Placement) -> Kind:
    return "voice" if not placement.patch.has_picture else "picture" if placement.patch.is_still else "clip"


@dataclass(frozen=True, eq=False)
class Reference:
    """The placement at `index` of a canvas of `fps`."""

    index: int
    placement: Placement
    fps: float

    @property
    def kind(self) -> Kind:
        return kind_of(self.placement)

    @property
    def key(self) -> object:
        p = self.placement
        return p.patch.key, p.trim / self.fps, p.crop, p.strength, p.audio

    @property
    def size(self) -> tuple[int, int]:
        (width, height), (*_, across, down) = self.placement.patch.size, self.placement.crop
        return max(1, round(width * across)), max(1, round(height * down))

    @property
    def seconds(self) -> float:
        return min(LONGEST, (self.placement.patch.length(self.fps) - self.placement.trim) / self.fps)

    @property
    def has_voice(self) -> bool:
        return self.placement.audio.use == "play" and bool(self.placement.patch.sound)

    def pictures(self, count: int = 1, fps: float = 24) -> Iterator[Tensor]:
        """[3, H, W] at its own size, and white where it is transparent."""
        p = self.placement
        trim = min(round(p.trim / self.fps * fps), p.patch.length(fps) - 1)
        alone = Canvas(1, 1, count, fps).place(p.patch, fit="stretch", duration=count, trim=trim, crop=p.crop)
        for frame in compose(alone, range(count), self.size):
            assert frame
            yield frame.rgba[:3] + (1 - frame.coverage)

    def voice(self, rate: int) -> tuple[Sound, float]:
        """With its seconds."""
        p = self.placement
        assert p.patch.sound
        sound, start = p.patch.sound.at(rate), round(p.trim / self.fps * rate)
        wave = sound.read(start, max(1, min(LONGEST * rate, sound.samples - start)))
        return Sound.of(wave * 10 ** (p.audio.gain / 20), rate), wave.shape[1] / rate


def panels(count: int) -> list[Box]:
    """Where each of several pictures lies on one sheet, row by row."""
    columns = next(columns for columns in range(1, count + 1) if columns * columns >= count)
    rows = -(-count // columns)
    return [Box(n % columns / columns, n // columns / rows, 1 / columns, 1 / rows) for n in range(count)]


def sheet(references: Sequence[Reference], size: tuple[int, int], paper: float) -> Frame:
    """The pictures side by side, each whole, on a grey level."""
    canvas = Canvas(*size, 1)
    for reference, box in zip(references, panels(len(references)), strict=True):
        canvas = canvas.place(reference.placement.patch, 0, box, fit="contain", crop=reference.placement.crop)
    (frame,) = compose(canvas, range(1))
    assert frame
    return Frame(Frame.opaque(frame.rgba[:3] + paper * (1 - frame.coverage)).rgba, (frame.key, paper))


@dataclass(frozen=True)
class ReferenceRecipe:
    """For the references of one window: what the prompt should call each, and the tokens that they add at a size."""

    names: Callable[[Sequence[Reference]], list[str]] = lambda references: [""] * len(references)
    tokens: Callable[[Sequence[Reference], TokenShape, tuple[int, int]], int] = lambda *_: 0
