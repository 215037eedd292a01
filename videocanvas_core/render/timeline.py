"""A canvas as one model will see it: at a working size, cut into windows, each with what it knows."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..compose import compose
from ..compose.frames import Frame
from ..conditions.recipe import COVERED
from ..conditions.tokens import distant
from ..errors import CanvasError
from ..timegrid import LatentShape, TokenGrid, TokenShape
from .windows import Window, latent_total, plan_windows


@dataclass(frozen=True)
class Borrowed:
    """Frames from elsewhere in the video, which a window sees from its own frame `at` on: as `made`, or as placed."""

    frames: range
    at: int
    made: bool


@dataclass(frozen=True)
class Timeline:
    """`window`, `context`, `shortest` and `reach` count frames.

    Within `reach` of it, a window may see the `anchor` before it and the next keyframe `ahead`. `redo` is the only
    range of frames to make, if the rest exists.
    """

    canvas: Canvas
    grid: TokenGrid
    size: tuple[int, int]
    window: int
    context: int
    shortest: int = 1
    anchor: bool = False
    ahead: bool = False
    reach: int = 0
    redo: range | None = None

    @property
    def padded_size(self) -> tuple[int, int]:
        return self.grid.pad(self.size[0]), self.grid.pad(self.size[1])

    def token_shape(self, window: Window) -> TokenShape:
        width, height = self.padded_size
        return TokenShape(len(window.latents), height // self.grid.token_pixels, width // self.grid.token_pixels)

    @property
    def latent_shape(self) -> LatentShape:
        (width, height), side = self.padded_size, self.grid.latent_pixels
        count = latent_total(self.grid.time, self.canvas.length, self.context, self.canvas.loop)
        return LatentShape(self.grid.channels, count, height // side, width // side)

    @property
    def latent_frames(self) -> int:
        """The frames that all the latents hold, which may be more than the canvas has."""
        return self.grid.time.length(self.latent_shape.latents)

    @cached_property
    def todo(self) -> range:
        """The latents to make."""
        time, total = self.grid.time, self.latent_shape.latents
        if self.redo is None:
            return range(total)
        stop = time.latent_of(self.redo[-1]) + 1
        stop = total if time.length(stop) >= self.canvas.length else stop
        return range(time.latent_of(self.redo.start), stop)

    @cached_property
    def prompt_latents(self) -> list[tuple[range, Prompt]]:
        """A model takes one prompt at a time, so each range runs to the nearest edges of a latent."""
        time, spans = self.grid.time, []
        for prompt in self.canvas.prompts:
            start, stop = (
                self.latent_shape.latents
                if frame == self.canvas.length
                else time.latent_of(frame) + (frame - time.frames_of(time.latent_of(frame)).start > time.stride // 2)
                for frame in (prompt.frames.start, prompt.frames.stop)
            )
            if start == stop:
                raise CanvasError(
                    f"The prompt for {prompt} is too short for this model. Give it {time.stride} frames or more."
                )
            spans.append((range(start, stop), prompt))
        return spans

    @cached_property
    def windows(self) -> list[Window]:
        breaks = [edge for span, _ in self.prompt_latents for edge in (span.start, span.stop)]
        sizes = self.canvas.length, self.window, self.context
        return plan_windows(
            self.grid.time, *sizes, shortest=self.shortest, loop=self.canvas.loop, breaks=breaks, redo=self.todo
        )

    def prompt(self, window: Window) -> Prompt | None:
        return next((prompt for span, prompt in self.prompt_latents if window.new.start in span), None)

    def carried(self, window: Window) -> list[int]:
        """The window's latents that exist already, and mean the same there as in the whole video."""
        time, start = self.grid.time, window.latents.start
        made = [k for k in window.latents if k < window.new.start or self.todo.stop <= k < self.latent_shape.latents]
        return [k for k in made if len(time.frames_of(k)) == len(time.frames_of(k - start))]

    def open_frames(self, window: Window) -> range:
        """The frames of the canvas that this window generates, whether it keeps them or not."""
        stop = self.grid.time.length(min(window.latents.stop, self.todo.stop))
        return range(window.new_frames.start, min(stop, self.canvas.length))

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
        everything = range(self.canvas.length)
        placements = [p for p in self.canvas.placements if p.strength > 0 and not p.erases]
        return sorted({t for placement in placements for t in placement.frames(everything)})

    def borrowed(self, window: Window) -> tuple[Borrowed, ...]:
        """A loop's start, which follows its end, and the frames outside the window that it sees."""
        found, length = [], self.canvas.length
        if window.closes_loop:
            most = self.context + self.grid.time.stride - 1
            head = range(min(window.origin + window.length - length, most, window.new_frames.start))
            found.append(Borrowed(head, length - window.origin, True))
        for t, shown_at, made in (*self._memory(window), *(self._next_keyframe(window) if self.ahead else ())):
            found.append(Borrowed(range(t, t + 1), distant(shown_at - window.origin, window.length, self.reach), made))
        return tuple(found)

    def _anchor(self, window: Window) -> int:
        """The last frame that was placed, or that began a prompt or the video."""
        earlier = bisect_left(self._known, window.new_frames.start)
        edges = [self.grid.time.frames_of(k).start for span, _ in self.prompt_latents for k in (span.start, span.stop)]
        return max(
            [0, *self._known[max(0, earlier - 1) : earlier], *(e for e in edges if e <= window.new_frames.start)]
        )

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
        end, later = window.origin + window.length, self._later(window)
        if later and later[0] >= end:
            yield later[0], later[0], False
        elif not later and self.canvas.loop and window.new.start > 0 and end <= self.canvas.length:
            yield 0, self.canvas.length, True
