"""One shot of a canvas as a model will see it: cut into windows, each with what it knows."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..compose import compose
from ..compose.frames import Frame
from ..compose.lifted_paint import LiftedPaint
from ..encode.family import Family
from ..encode.recipe import TOUCHED, Recipe
from ..encode.tokens import distant
from ..errors import CanvasError
from ..take.changes import Change
from ..take.redo import Redo
from ..take.shots import Shot
from ..take.take import Track
from ..units.spans import runs
from ..units.time_grids import TokenShape
from .outlines import Outline, outlines
from .windows import Window, plan_windows


@dataclass(frozen=True, eq=False)
class PlannedTrack:
    """Sound from the frame `start` on, for shots that are shown up to `stop`, and whose latents reach to `end`."""

    start: int
    stop: int
    end: int
    earlier: Track | None

    def slice(self, frames: range) -> slice:
        return slice(frames.start - self.start, frames.stop - self.start)


@dataclass(frozen=True)
class Borrowed:
    """Frames from elsewhere in the video, which a window sees from its own frame `at` on.

    It sees them as their `maker` made them, or else as they are placed.
    """

    frames: range
    at: int
    maker: "PlannedShot | None"


@dataclass(frozen=True, eq=False)
class PlannedShot(Shot):
    """`canvas` is what its region shows. Its stills are compressed at `crf`. With an audio VAE, it `hears` the sound.

    If a take has it, only the `change` is made, for a `redo`. `opening` is the shot that starts the loop which it
    closes. Shots that start alike have different noise, by their `twin` number.
    """

    _: KW_ONLY
    canvas: Canvas
    family: Family
    recipe: Recipe
    crf: int = 0
    hears: bool = False
    anchors: bool = True
    change: Change | None = None
    redo: Redo | None = None
    track: PlannedTrack | None = None
    twin: int = 0
    opening: "PlannedShot | None" = None

    def token_shape(self, window: Window) -> TokenShape:
        width, height = self.padded_size
        return TokenShape(len(window.latents), height // self.grid.token_pixels, width // self.grid.token_pixels)

    @property
    def is_last(self) -> bool:
        return self.shown.stop == self.canvas.length

    @property
    def is_whole(self) -> bool:
        return self.is_last and self.start == self.shown.start == 0 and not self.region

    @property
    def reach(self) -> int:
        """How many frames outside a window it may see."""
        return (self.recipe.reach or self.window - 1) * self.recipe.outside

    def kept_frames(self, window: Window) -> range:
        return self.showing(window.new_frames)

    def sounding(self, latents: range) -> range:
        """The frames whose sound is made with these latents. Those of a track's last shot run on to its end."""
        assert self.track
        frames, is_last = self.frames_of(latents), self.shown.stop == self.track.stop
        stop = self.track.end if latents.stop == self.count else frames.stop
        return range(max(frames.start, self.shown.start), stop if is_last else min(stop, self.shown.stop))

    @cached_property
    def todo(self) -> frozenset[int]:
        """The latents to make."""
        return self.change.todo if self.change else frozenset(range(self.count))

    def free(self, window: Window) -> Tensor | None:
        """The tokens [latent, row, column] of a window that may change, if any of its new ones may not."""
        if not (self.change and self.redo):
            return None
        opened, is_masked = {*window.latents} - {*self.existing(window)}, self.redo.region or not self.redo.picture
        if not is_masked and opened.isdisjoint(self.change.free):
            return None
        free = torch.zeros(self.token_shape(window), dtype=torch.bool)
        for k in () if is_masked else opened:
            free[k - window.latents.start] = self.change.free.get(k, True)
        for span in self.open_frames(window) if self.redo.region else ():
            for t, outline in outlines(LiftedPaint(self.seen(self.redo.region or self.canvas)), self, span):
                free[self.latent_of(t) - window.latents.start] |= outline.footprint.cover > TOUCHED
        return free

    def _nearest(self, frames: range, subject: str) -> range:
        """A window has one prompt and one set of references, so a range runs to the nearest edges of a latent."""
        shown, stride = self.shown, self.grid.time.stride

        def edge(frame: int) -> int:
            if not shown.start < frame < shown.stop:
                return 0 if frame <= shown.start else self.count
            latent_index = self.latent_of(frame)
            return latent_index + (frame - self.frames_of(range(latent_index, latent_index + 1)).start > stride // 2)

        if not (span := range(edge(frames.start), edge(frames.stop))) and self.showing(frames) == frames:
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
        sizes, opens = (self.length, self.window, self.context), self.first_shot is self
        return [
            replace(window, start=self.start)
            for run in runs(self.todo)
            for window in plan_windows(
                self.grid.time,
                *sizes,
                shortest=self.family.shortest,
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
        return tuple(self.showing(self.frames_of(run)) for run in runs({*window.latents} - {*self.existing(window)}))

    def placed(self, frames: range) -> Iterator[tuple[int, Frame]]:
        """The known frames at the model's size. A held frame is the same object each time."""
        previous, padded = None, None
        for t, frame in zip(frames, compose(self.canvas, frames, self.size), strict=True):
            if frame is not previous:
                previous, padded = frame, frame and frame.padded(*self.padded_size)
            if padded:
                yield t, padded

    @cached_property
    def _paint(self) -> LiftedPaint:
        return LiftedPaint(self.canvas)

    def outlines(self, frames: range) -> Iterator[tuple[int, Outline]]:
        return outlines(self._paint, self, frames)

    @cached_property
    def _known(self) -> list[int]:
        return sorted({t for p in self.canvas.placements if p.guides for t in p.frames(self.shown)})

    @property
    def first_shot(self) -> "PlannedShot | None":
        """The one that makes frame 0."""
        return self.opening or (self if self.shown.start == 0 else None)

    def borrowed(self, window: Window) -> tuple[Borrowed, ...]:
        """A loop's start, which follows its end, and the frames outside the window that it sees."""
        found, length, first = [], self.canvas.length, self.first_shot
        if window.closes_loop:
            made = window.new_frames.start if first is self else first.shown.stop if first else length
            head = range(min(window.origin + window.length - length, self.context + self.grid.time.stride - 1, made))
            found.append(Borrowed(head, length - window.origin, first))
        ahead = self._next_keyframe(window) if self.recipe.outside and self.recipe.ahead else ()
        for t, shown_at, maker in (*self._memory(window), *ahead):
            found.append(Borrowed(range(t, t + 1), distant(shown_at - window.origin, window.length, self.reach), maker))
        return tuple(found)

    def _anchor(self, window: Window) -> int:
        """The last frame that was placed, or that began a prompt or the shot."""
        earlier = bisect_left(self._known, window.new_frames.start)
        edges = [
            self.frames_of(range(k, k + 1)).start for span, _ in self.prompt_latents for k in (span.start, span.stop)
        ]
        begun = (edge for edge in edges if edge <= window.new_frames.start)
        return max([self.shown.start, *self._known[max(0, earlier - 1) : earlier], *begun])

    def _later(self, window: Window) -> list[int]:
        """The first placed frame from the window's last one on, if there is one."""
        index = bisect_left(self._known, window.origin + window.length - 1)
        return self._known[index : index + 1]

    def _memory(self, window: Window) -> Iterator[tuple[int, int, "PlannedShot | None"]]:
        """Seeing how the scene began keeps colour and detail from drifting. Gives a frame, its time and its maker."""
        t = self._anchor(window)
        if self.anchors and self.reach and t < window.origin:
            yield t, t, None if any(outline.is_whole for _, outline in self.outlines(range(t, t + 1))) else self

    def _next_keyframe(self, window: Window) -> Iterator[tuple[int, int, "PlannedShot | None"]]:
        end, later, first = window.origin + window.length, self._later(window), self.first_shot
        if later and later[0] >= end:
            yield later[0], later[0], None
        elif (
            not later and self.closes_loop and (window.new.start > 0 or first is not self) and end <= self.canvas.length
        ):
            yield 0, self.canvas.length, first
