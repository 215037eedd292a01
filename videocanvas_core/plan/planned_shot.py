"""One shot of a canvas as a model will see it: at a working size, cut into windows, each with what it knows."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..compose import compose
from ..compose.frames import Frame
from ..encode.pieces import Footprint
from ..encode.recipe import COVERED, TOUCHED
from ..encode.tokens import distant
from ..errors import CanvasError
from ..take.redo import Redo
from ..take.shots import Shot, wraps
from ..units.spans import runs
from ..units.time_grids import LatentShape, TokenGrid, TokenShape
from .windows import Window, context_latents, latent_total, plan_windows


@dataclass(frozen=True)
class Borrowed:
    """Frames from elsewhere in the video, which a window sees from its own frame `at` on: as `made`, or as placed."""

    frames: range
    at: int
    made: bool


@dataclass(frozen=True, eq=False)
class PlannedShot:
    """`window`, `context`, `shortest` and `reach` count frames. Frames are the canvas's, and latents the shot's own.

    Within `reach` of it, a window may see the `anchor` before it and the next keyframe `ahead`. With `redo`, the shot
    exists already. In a take, its latents begin at `offset`. `opening` is the shot on frame 0, if that is another.
    """

    canvas: Canvas
    shot: Shot
    grid: TokenGrid
    size: tuple[int, int]
    window: int
    context: int
    shortest: int = 1
    anchor: bool = False
    ahead: bool = False
    reach: int = 0
    redo: Redo | None = None
    offset: int = 0
    opening: "PlannedShot | None" = None

    @property
    def padded_size(self) -> tuple[int, int]:
        return self.grid.pad(self.size[0]), self.grid.pad(self.size[1])

    def token_shape(self, window: Window) -> TokenShape:
        width, height = self.padded_size
        return TokenShape(len(window.latents), height // self.grid.token_pixels, width // self.grid.token_pixels)

    @property
    def is_last(self) -> bool:
        return self.shot.shown.stop == self.canvas.length

    @property
    def is_whole(self) -> bool:
        return self.is_last and self.shot.shown.start == 0 and not self.shot.region

    @cached_property
    def closes_loop(self) -> bool:
        return self.is_last and wraps(self.canvas)

    @cached_property
    def latent_shape(self) -> LatentShape:
        (width, height), side = self.padded_size, self.grid.latent_pixels
        count = latent_total(self.grid.time, self.shot.length, self.context, self.closes_loop)
        return LatentShape(self.grid.channels, count, height // side, width // side)

    def own(self, video: Tensor) -> Tensor:
        """Its part of a take's latents."""
        return video[:, :, self.offset : self.offset + self.latent_shape.latents]

    def frames_of(self, latents: range) -> range:
        time, start = self.grid.time, self.shot.start
        return range(start + time.frames_of(latents.start).start, start + time.length(latents.stop))

    def latent_of(self, frame: int) -> int:
        return self.grid.time.latent_of(frame - self.shot.start)

    @property
    def end(self) -> int:
        """The frame after its last latent, which may lie past the shot's."""
        return self.frames_of(range(self.latent_shape.latents)).stop

    def shown(self, frames: range) -> range:
        return range(max(frames.start, self.shot.shown.start), min(frames.stop, self.shot.shown.stop))

    def kept_frames(self, window: Window) -> range:
        return self.shown(window.new_frames)

    def sounding(self, latents: range, end: int) -> range:
        """The frames whose sound is made with these latents. The last shot's run on to the `end` of all."""
        frames, shown = self.frames_of(latents), self.shot.shown
        stop = end if latents.stop == self.latent_shape.latents else frames.stop
        return range(max(frames.start, shown.start), stop if self.is_last else min(stop, shown.stop))

    def _touching(self, frames: range) -> range:
        """The latents that hold any of these frames. A shot's lead-in and padding go with its first and last."""
        total, past = self.latent_shape.latents, self.closes_loop and frames.stop > self.canvas.length
        if not (part := self.shown(frames)):
            return range(self.latent_of(self.canvas.length), total) if past else range(0)
        stop = self.latent_of(part[-1]) + 1
        return range(
            0 if self.latent_of(part.start) <= self.latent_of(self.shot.shown.start) else self.latent_of(part.start),
            total if self.frames_of(range(stop)).stop >= self.shot.shown.stop else stop,
        )

    def _with_room(self, edit: range) -> range:
        """The latents around an edit: as many as one window can make between two contexts, or a lone window's all."""
        time, total = self.grid.time, self.latent_shape.latents
        most, overlap = time.latent_count(self.window), context_latents(time, self.context)
        spare = max(2, most - 2 * overlap + 2 - (time.chunk or 1) - len(edit))
        start, stop = edit.start - spare // 2, edit.stop + spare - spare // 2
        if total <= most:
            return range(total)
        return range(0 if start < overlap else start, total if stop > total - overlap else stop)

    @cached_property
    def todo(self) -> frozenset[int]:
        """The latents to make."""
        if (redo := self.redo) is None or not self.shot.shown:
            return frozenset(range(self.latent_shape.latents if self.shot.shown else 0))

        def latents(spans: Iterable[range]) -> set[int]:
            return {k for frames in spans for k in self._touching(frames)}

        wanted = latents(redo.frames).union(*map(self._with_room, runs(latents(redo.edits))))
        return frozenset(wanted - latents(redo.locked) | latents(redo.needed))

    def free(self, window: Window) -> Tensor | None:
        """The tokens [latent, row, column] of a window that a redo may change, if it holds any of its new ones."""
        if self.redo is None or (self.redo.picture and self.redo.region is None):
            return None
        free = torch.zeros(self.token_shape(window), dtype=torch.bool)
        if region := self.redo.region:
            for span in self.open_frames(window):
                for t, frame in replace(self, canvas=self.shot.seen(region)).placed(span):
                    touched = Footprint.of(frame, self.grid.token_pixels).cover > TOUCHED
                    free[self.latent_of(t) - window.latents.start] |= touched
        return free

    def _nearest(self, frames: range, subject: str) -> range:
        """A window has one prompt and one set of references, so a range runs to the nearest edges of a latent."""
        shown, stride = self.shot.shown, self.grid.time.stride

        def edge(frame: int) -> int:
            if not shown.start < frame < shown.stop:
                return 0 if frame <= shown.start else self.latent_shape.latents
            latent_index = self.latent_of(frame)
            return latent_index + (frame - self.frames_of(range(latent_index, latent_index + 1)).start > stride // 2)

        if not (span := range(edge(frames.start), edge(frames.stop))) and self.shown(frames) == frames:
            raise CanvasError(f"{subject} is too short for this model. Give it {stride} frames or more.")
        return span

    @cached_property
    def prompt_latents(self) -> list[tuple[range, Prompt]]:
        found = ((self._nearest(p.frames, f"The prompt for {p}"), p) for p in self.canvas.prompts if p.has_words)
        return [(span, prompt) for span, prompt in found if span]

    @cached_property
    def reference_latents(self) -> list[tuple[range, int]]:
        """Each with its placement's index."""
        found = (
            (self._nearest(range(p.frame, p.stop), self.canvas.label(index)), index)
            for index, p in enumerate(self.canvas.placements)
            if p.role == "reference" and p.strength > 0
        )
        return [(span, index) for span, index in found if span]

    @cached_property
    def windows(self) -> list[Window]:
        breaks = [
            edge for span, _ in (*self.prompt_latents, *self.reference_latents) for edge in (span.start, span.stop)
        ]
        sizes, opens = (self.shot.length, self.window, self.context), self.shot.shown.start == 0
        return [
            replace(window, start=self.shot.start)
            for run in runs(self.todo)
            for window in plan_windows(
                self.grid.time,
                *sizes,
                shortest=self.shortest,
                loop=self.closes_loop,
                opens=opens,
                breaks=breaks,
                redo=run,
            )
        ]

    def prompt(self, window: Window) -> Prompt | None:
        return next((prompt for span, prompt in self.prompt_latents if window.new.start in span), None)

    def existing(self, window: Window) -> list[int]:
        """The window's latents that are made before it."""
        return [k for k in window.latents if k < window.new.start or k not in self.todo]

    def carried(self, window: Window) -> list[int]:
        """Those of them that mean the same there as in the whole shot."""
        time, start = self.grid.time, window.latents.start
        return [k for k in self.existing(window) if len(time.frames_of(k)) == len(time.frames_of(k - start))]

    def open_frames(self, window: Window) -> tuple[range, ...]:
        """The frames of the shot that this window generates, whether it keeps them or not."""
        return tuple(self.shown(self.frames_of(run)) for run in runs({*window.latents} - {*self.existing(window)}))

    def placed(self, frames: range, outline: bool = False) -> Iterator[tuple[int, Frame]]:
        """The known frames at the model's size. A held frame is the same object each time."""
        previous, padded = None, None
        for t, frame in zip(frames, compose(self.canvas, frames, self.size, outline), strict=True):
            if frame is not previous:
                previous, padded = frame, frame and frame.padded(*self.padded_size)
            if padded:
                yield t, padded

    @cached_property
    def _known(self) -> list[int]:
        return sorted({t for p in self.canvas.placements if p.guides for t in p.frames(self.shot.shown)})

    @property
    def first_shot(self) -> "PlannedShot | None":
        """The one that makes frame 0."""
        return self if self.shot.shown.start == 0 else self.opening

    def borrowed(self, window: Window) -> tuple[Borrowed, ...]:
        """A loop's start, which follows its end, and the frames outside the window that it sees."""
        found, length, first = [], self.canvas.length, self.first_shot
        if window.closes_loop:
            made = window.new_frames.start if first is self else first.shot.shown.stop if first else length
            head = range(min(window.origin + window.length - length, self.context + self.grid.time.stride - 1, made))
            found.append(Borrowed(head, length - window.origin, first is not None))
        for t, shown_at, is_made in (*self._memory(window), *(self._next_keyframe(window) if self.ahead else ())):
            found.append(
                Borrowed(range(t, t + 1), distant(shown_at - window.origin, window.length, self.reach), is_made)
            )
        return tuple(found)

    def _anchor(self, window: Window) -> int:
        """The last frame that was placed, or that began a prompt or the shot."""
        earlier = bisect_left(self._known, window.new_frames.start)
        edges = [
            self.frames_of(range(k, k + 1)).start for span, _ in self.prompt_latents for k in (span.start, span.stop)
        ]
        begun = (edge for edge in edges if edge <= window.new_frames.start)
        return max([self.shot.shown.start, *self._known[max(0, earlier - 1) : earlier], *begun])

    def _later(self, window: Window) -> list[int]:
        """The first placed frame from the window's last one on, if there is one."""
        index = bisect_left(self._known, window.origin + window.length - 1)
        return self._known[index : index + 1]

    def _memory(self, window: Window) -> Iterator[tuple[int, int, bool]]:
        """Seeing how the scene began keeps colour and detail from drifting. Gives a frame, its time, and if made."""
        t = self._anchor(window)
        if self.anchor and t < window.origin:
            placed = self.placed(range(t, t + 1), outline=True)
            yield t, t, not any(frame.coverage.min() >= COVERED for _, frame in placed)

    def _next_keyframe(self, window: Window) -> Iterator[tuple[int, int, bool]]:
        end, later, first = window.origin + window.length, self._later(window), self.first_shot
        if later and later[0] >= end:
            yield later[0], later[0], False
        elif (
            not later and self.closes_loop and (window.new.start > 0 or first is not self) and end <= self.canvas.length
        ):
            yield 0, self.canvas.length, first is not None


def end_to_end(timelines: Sequence[PlannedShot]) -> tuple[PlannedShot, ...]:
    """As their latents lie in a take."""
    laid: list[PlannedShot] = []
    for timeline in timelines:
        offset = laid[-1].offset + laid[-1].latent_shape.latents if laid else 0
        laid.append(replace(timeline, offset=offset, opening=laid[0].first_shot if laid else None))
    return tuple(laid)
