"""Reads the shots of a take of version 1. They have one size, lie end to end in one tensor, and share one track."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydantic import Field
from torch import Tensor

from ..canvas import Canvas
from ..compose.mixing import unknown_sound
from ..compose.unknown import unknown_bounds
from ..encode.streams import Stream
from ..units.bounds import Bounds
from ..units.clocks import WorkingSize
from ..units.spans import shifted
from ..units.time_grids import TokenGrid
from .records import Frame, Length, Record, Span, WorkingSide, require
from .shots import Region, Shot
from .sources import Absent
from .stored_shots import stream_named
from .take import FinishedShot, Track


class _Shot(Record):
    start: Frame
    shown: Span
    region: Region | None = None  # its corners are for the frames that are shown


class Version1(Record):
    size: tuple[WorkingSide, WorkingSide]
    window: Length
    context: Length
    shots: list[_Shot] = Field(min_length=1)
    stale: list[Span]

    def _extents(self, canvas: Canvas, grid: TokenGrid) -> Iterator[Shot]:
        wraps = canvas.loop and not any(prompt.cut and prompt.frames.start == 0 for prompt in canvas.prompts)
        for each in self.shots:
            shown, region, closes_loop = range(*each.shown), each.region, wraps and each.shown[1] == canvas.length
            require(each.start <= shown.start <= shown.stop <= canvas.length)
            if region and len(region.corners) > 1:
                region = replace(region, corners=region.corners[:1] * (shown.start - each.start) + region.corners)
            count = grid.time.latent_count(max(1, shown.stop - each.start) + self.context * closes_loop)
            sizes = WorkingSize(*self.size), count, self.window, self.context
            yield Shot(each.start, shown, grid, *sizes, region, closes_loop=closes_loop, spans_cuts=True)

    def opened(
        self, canvas: Canvas, grid: TokenGrid, sound_axis: int, tensors: Mapping[str, Tensor]
    ) -> tuple[FinishedShot, ...]:
        """A shot fills all that is unknown in it. If a source is gone, that may be anything."""
        is_complete = not any(isinstance(p.patch, Absent) and p.role == "picture" for p in canvas.placements)
        unknown = (
            unknown_bounds(canvas) if is_complete else dict.fromkeys(range(canvas.length), (Bounds.of(canvas.size),))
        )
        video, offset, found = stream_named("picture", tensors), 0, []
        track = (
            Track.of(stream_named("sound", tensors, sound_axis), unknown_sound(canvas), canvas.fps)
            if sound_axis
            else None
        )
        for shot in self._extents(canvas, grid):
            own, offset = slice(offset, offset + shot.count), offset + shot.count
            holes = {
                shot.own(t): tuple(filter(None, map(shot.bounds(t, canvas).within, unknown[t])))
                for t in shot.shown
                if t in unknown
            }
            finished = FinishedShot(
                **shot.extent(holes=holes),
                picture=Stream(video.latents[:, :, own], video.mask[:, :, own]),
                decoded=shifted(shot.shown, -shot.start),
                track=track,
                sound_lead=shot.start,
                stale=frozenset(shot.own(t) for each in self.stale for t in shot.showing(range(*each))),
            )
            found += [finished] * bool(shot.shown)
        require(offset == video.latents.shape[2])
        return tuple(found)
