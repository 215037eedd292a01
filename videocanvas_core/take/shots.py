"""Shots: the parts of a canvas that a model makes as videos of their own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ..canvas import Canvas
from ..canvas.features import viewed
from ..units.bounds import Bounds
from ..units.clocks import ShotFrame, WorkingSize
from ..units.poses import Box, Key, Path
from ..units.spans import overlap
from ..units.time_grids import LatentShape, TokenGrid

Boxes = tuple[Bounds, ...]  # in the canvas's pixels


@dataclass(frozen=True)
class Region:
    """A crop of the canvas, in its pixels. It has one top left corner, or one for each frame of its shot."""

    size: tuple[int, int]
    corners: tuple[tuple[int, int], ...]

    def at(self, frame: ShotFrame) -> Bounds:
        x, y = self.corners[min(max(frame, 0), len(self.corners) - 1)]
        return Bounds(x, y, x + self.size[0], y + self.size[1])


@dataclass(frozen=True, eq=False)
class Shot:
    """A video of `count` latents that starts on the canvas's frame `start`, and is used on the frames `shown`.

    It fills its `holes`. The rest of what it shows is there for the model to see, and other shots may show it too.
    Its windows last `window` frames at most, and share `context` frames. One that `closes_loop` runs on into the
    canvas's start for a context. One that `spans_cuts` was made with no regard for the cuts in its footage.
    """

    start: int
    shown: range
    grid: TokenGrid
    size: WorkingSize
    count: int
    window: int
    context: int
    region: Region | None = None
    holes: Mapping[ShotFrame, Boxes] = field(default_factory=dict)
    closes_loop: bool = False
    spans_cuts: bool = False

    def extent(self, **changes: Any) -> dict[str, Any]:
        """The fields that every kind of shot has."""
        return {each.name: getattr(self, each.name) for each in fields(Shot)} | changes

    def own(self, frame: int) -> ShotFrame:
        return ShotFrame(frame - self.start)

    @property
    def length(self) -> int:
        return self.shown.stop - self.start

    @property
    def end(self) -> int:
        """The frame after its last latent, which may lie past those that it shows."""
        return self.start + self.grid.time.length(self.count)

    @property
    def padded_size(self) -> WorkingSize:
        return WorkingSize(*map(self.grid.pad, self.size))

    @property
    def latent_shape(self) -> LatentShape:
        (width, height), side = self.padded_size, self.grid.latent_pixels
        return LatentShape(self.grid.channels, self.count, height // side, width // side)

    def frames_of(self, latents: range) -> range:
        time = self.grid.time
        return range(self.start + time.frames_of(latents.start).start, self.start + time.length(latents.stop))

    def latent_of(self, frame: int) -> int:
        return self.grid.time.latent_of(self.own(frame))

    def showing(self, frames: range) -> range:
        return overlap(frames, self.shown)

    def holes_on(self, frame: int) -> Boxes:
        return self.holes.get(self.own(frame), ())

    def bounds(self, frame: int, canvas: Canvas) -> Bounds:
        return self.region.at(self.own(frame)) if self.region else Bounds.of(canvas.size)

    def seen(self, canvas: Canvas) -> Canvas:
        """As a camera that is fixed on its region sees it."""
        if not self.region:
            return canvas
        width, height = self.region.size
        keys = (
            Key(t, Box(-x / width, -y / height, canvas.width / width, canvas.height / height))
            for t, (x, y) in enumerate(self.region.corners, self.start)
        )
        return viewed(canvas, Path(tuple(keys)), self.region.size)

    def begins_like(self, other: "Shot") -> bool:
        """Then their latents stand for the same frames, as far as both go."""
        return (self.start, self.region) == (other.start, other.region)
