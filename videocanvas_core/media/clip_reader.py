"""Decodes a clip's frames by their times, and can carry on where an earlier read stopped."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import av

from .clip_index import ClipIndex, decoded, entry, video_stream
from .containers import damaged, is_indexed, opened

MOST_WAITING = 3

Timed = tuple[int, av.VideoFrame]


class ClipReader:
    def __init__(self, source: Path | bytes, name: str, index: ClipIndex) -> None:
        self.name, self.index, self.open = name, index, ExitStack()
        self.container = self.open.enter_context(opened(source, name))
        self.frames: Iterator[Timed] = iter(())
        self.shown: Timed | None = None
        self.ahead: Timed | None = None

    def frame(self, wanted: int) -> av.VideoFrame:
        """The last that has appeared by then, as the decoder may leave one out at a join. Times must not fall."""
        container, second = self.container, 1 / self.index.tick
        keyframe = entry(container, self.index.keyframes, wanted)
        if not self.shown or (keyframe is not None and keyframe - self.shown[0] > second and is_indexed(container)):
            self.frames = decoded(container, video_stream(container, self.name), keyframe)
            self.shown = self.ahead = None
        while not self.shown or self.shown[0] < wanted:
            self.ahead = self.ahead or next(self.frames, None)
            if not self.ahead or (self.shown and self.ahead[0] > wanted):
                break
            self.shown, self.ahead = self.ahead, None
        if not self.shown or (not self.ahead and wanted - self.shown[0] > second):
            raise damaged(self.name)
        return self.shown[1]

    def lead(self, index: ClipIndex, wanted: int) -> float:
        """How long before that time of that clip it stands, if it can get there."""
        return (
            wanted - self.shown[0] if index is self.index and self.shown and self.shown[0] <= wanted else float("inf")
        )


_waiting: ContextVar[list[ClipReader] | None] = ContextVar("waiting", default=None)


@contextmanager
def reading_on() -> Iterator[None]:
    """Within this, decoders wait for the next read. Each window would otherwise start again from a keyframe."""
    token = _waiting.set(readers := list[ClipReader]())
    try:
        yield
    finally:
        _waiting.reset(token)
        for reader in readers:
            reader.open.close()


@contextmanager
def reader_for(source: Path | bytes, name: str, index: ClipIndex, first: int) -> Iterator[ClipReader]:
    waiting = _waiting.get() or []
    if ready := [each for each in waiting if each.lead(index, first) < float("inf")]:
        waiting.remove(reader := min(ready, key=lambda each: each.lead(index, first)))
    else:
        reader = ClipReader(source, name, index)
    with ExitStack() as closing:
        closing.enter_context(reader.open)
        with suppress(GeneratorExit):  # whoever reads has had enough
            yield reader
        if (later := _waiting.get()) is not None:
            closing.pop_all()
            later.append(reader)
            if len(later) > MOST_WAITING:
                later.pop(0).open.close()
