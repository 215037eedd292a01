"""Cuts a video into windows whose latents line up, so that their new parts join into one long latent."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import CanvasError
from ..units.time_grids import TimeGrid


@dataclass(frozen=True)
class Window:
    """The model runs over `latents` of a shot, and the `new` ones are kept. The rest are context.

    Frames are the canvas's, on which the shot begins at `start`.
    """

    time: TimeGrid
    latents: range
    new: range
    closes_loop: bool = False
    start: int = 0

    @property
    def origin(self) -> int:
        return self.start + self.time.origin(self.latents.start)

    @property
    def length(self) -> int:
        return self.time.length(len(self.latents))

    @property
    def new_frames(self) -> range:
        return range(
            self.start + self.time.frames_of(self.new.start).start, self.start + self.time.length(self.new.stop)
        )


def latent_total(time: TimeGrid, length: int, context: int, loop: bool) -> int:
    """A loop runs on past its end into its own start, so that the two can be decoded as one motion."""
    return time.latent_count(length + context * loop)


def plan_windows(
    time: TimeGrid,
    length: int,
    window: int,
    context: int,
    *,
    shortest: int = 1,
    loop: bool = False,
    opens: bool = True,
    breaks: Iterable[int] = (),
    redo: range | None = None,
) -> list[Window]:
    """The fewest windows of at most `window` frames that overlap by at least `context`, and make each latent once.

    All have one length: the least that will do, but not under `shortest`, the least that the model was trained on.
    A window's new latents never straddle one of the latents in `breaks`. With `redo`, only those latents are made,
    and the last window also overlaps the ones after them. A `loop` that `opens` the video runs into itself.
    """
    total, most = latent_total(time, length, context, loop), time.latent_count(window)
    todo, overlap = redo or range(total), time.context_latents(context)
    head = overlap * (loop and opens)
    if head and length < 2 * context + time.stride:
        raise CanvasError(
            f"A loop of {length} frames is too short to close with {context} frames of motion on each side. "
            f"Make it at least {2 * context + time.stride} frames long, or lower the context."
        )
    stops = {stop for stop in breaks if todo.start < stop < todo.stop} | {todo.stop}
    closes = loop and todo.stop == total
    end = min(total, time.round_up(todo.stop + overlap - 1))

    def cut(size: int) -> list[Window]:
        """Windows of `size` latents, or none if that leaves no room."""
        edges = set(stops)
        if closes or end > todo.stop:
            # The window that meets a known ending gets all the room there is. A loop's start must exist before it.
            closing_start = -time.round_down(size - end)
            edges.add(closing := max(closing_start + overlap if closing_start > 0 else 0, head if closes else 0))
            if closing > (time.latent_of(length - 1) if closes else todo.stop - 1):
                return []
        windows: list[Window] = []
        done = todo.start
        while done < todo.stop:
            # A window that keeps little still runs at full length, on more context or over the placements ahead.
            start = time.round_down(max(0, min(done - overlap, end - size)))
            stop = min(start + size, *(edge for edge in edges if edge > done))
            if stop <= done:
                return []
            latents = range(start, min(start + size, total))
            wraps = closes and done >= head and time.length(latents.stop) > length
            windows.append(Window(time, latents, range(done, stop), wraps))
            done = stop
        return windows

    longest = cut(most)
    if not longest:
        raise CanvasError(
            f"A window of {window} frames leaves nothing to generate beside {context} frames of context. "
            "Raise the window, or lower the context."
        )
    if closes:
        return longest
    sizes = range(min(most, time.latent_count(shortest)), most + 1, time.chunk or 1)
    return cut(sizes[bisect_left(sizes, True, key=lambda size: 0 < len(cut(size)) <= len(longest))])
