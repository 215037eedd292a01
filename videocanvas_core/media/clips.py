"""Video files, decoded by range and shown as a player would: turned, mirrored and with square pixels."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import av
from torch import Tensor

from ..canvas.patch import Patch, Timing
from ..digest import digest, file_digest
from ..limits import check_picture
from ..units.bounds import Bounds
from ..waveform import SAMPLE_RATE, Blocks, Sound, laid_out
from .clip_index import ROUNDING, ClipIndex, entry, video_stream
from .clip_picture import ClipPicture, Reformatters, reformatters
from .clip_reader import reader_for
from .colour import is_deep
from .containers import default_stream, frames_of, is_indexed, opened, packets, tick_of
from .orientation import Orientation
from .unchanged import Unchanged

PixelRect = tuple[int, int, int, int]  # x, y, width, height
SOUND_LEAD_IN = 1  # seconds decoded before a range, to fill the decoder's memory


class VideoFile(Patch):
    """A clip from a file or from bytes, optionally only `seconds` of it from `start`, and only its upright `crop`."""

    def __init__(
        self, source: Path | bytes, name: str, start: float = 0, seconds: float = 0, crop: PixelRect | None = None
    ) -> None:
        self.source, self.name, self.crop, self.trim = source, name, crop, (start, seconds)
        self.verify: Callable[[], None] = Unchanged(source, name) if isinstance(source, Path) else lambda: None
        with opened(source, name) as container:
            stream = video_stream(container, name)
            check_picture(name, stream.width, stream.height)
            aspect = float(stream.sample_aspect_ratio or 1)
            self.stated_fps = float(stream.guessed_rate or 0)
            self.rings = stream.codec_context.codec.lossy and not stream.codec_context.codec.intra_only
            track = default_stream(container.streams.audio)
            self.sound_rate = track and (track.sample_rate or SAMPLE_RATE)
        self.index = index = ClipIndex.of(source, name, start, seconds)
        self.count = len(index.stamps)
        *starts, end = (max(0, stamp - index.begin) * index.tick for stamp in (*index.stamps, index.end))
        self.timing = Timing(tuple(starts), end, ROUNDING)
        (first,) = self.frames([0])
        self.opaque = first.format.name != "pal8" and not any(part.is_alpha for part in first.format.components)
        self.is_deep = is_deep(first)
        self.orientation = Orientation.of_frame(first)
        width, height = self.orientation.size(*self._picture(first, reformatters()).size)
        self.size = self.orientation.size(round(width * aspect), height)
        self.digest = file_digest(source) if isinstance(source, Path) else hashlib.sha256(source).hexdigest()
        # Training checkpoints hold this key, with 0 as a whole number.
        whole = digest((self.digest, float(start) or 0, float(seconds) or 0))
        self.key = digest((whole, crop)) if crop else whole

    def frames(self, indices: Sequence[int]) -> Iterator[av.VideoFrame]:
        if not indices:
            return
        self.verify()
        with reader_for(self.source, self.name, self.index, self.index.stamps[indices[0]]) as reader:
            for index in indices:
                frame = reader.frame(self.index.stamps[index])
                self.verify()
                yield frame

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return self.read_smaller(indices, 1)

    def read_smaller(self, indices: Sequence[int], shrink: int) -> Iterator[Tensor]:
        return (picture.whole() for picture in self.pictures(indices, shrink))

    def pictures(self, indices: Sequence[int], shrink: int = 1) -> Iterator[ClipPicture]:
        shared, shrink = reformatters(), shrink if self.opaque and not self.crop else 1
        return (self._picture(frame, shared, shrink) for frame in self.frames(indices))

    def _picture(self, frame: av.VideoFrame, shared: Reformatters, shrink: int = 1) -> ClipPicture:
        crop = self.crop and Bounds.of(self.crop[2:]).moved(*self.crop[:2])
        return ClipPicture(frame, self.orientation, crop, shared, self.opaque, shrink)

    @property
    def fps(self) -> float | None:
        """A phone's rate wavers around the one that it states."""
        mean = super().fps
        return self.stated_fps if mean and abs(self.stated_fps / mean - 1) < 0.1 else mean and round(mean, 3)

    @cached_property
    def sound(self) -> Sound | None:
        if not (rate := self.sound_rate):
            return None
        begin, end = self.index.begin * self.index.tick, self.index.end * self.index.tick if self.trim[1] else math.inf
        reached = begin
        with self._track(begin) as (stream, own):
            tick = tick_of(stream)
            for packet in own:
                at = reached if packet.pts is None else packet.pts * tick
                if (reached := max(reached, at + (packet.duration or 0) * tick)) >= end:
                    break

        def blocks(start: int) -> Blocks:
            seconds = begin + start / rate
            with self._track(seconds) as (stream, own):
                frames, tick = frames_of(stream.codec_context, own), tick_of(stream)
                yield from laid_out(((None if f.pts is None else f.pts * tick - seconds, f) for f in frames), rate)

        return Sound(rate, round((min(reached, end) - begin) * rate), blocks)

    @contextmanager
    def _track(self, seconds: float) -> Iterator[tuple[av.AudioStream, Iterator[av.Packet]]]:
        """The sound's packets, from a little before a time on the file's own clock."""
        self.verify()
        with opened(self.source, self.name) as container:
            stream, early = default_stream(container.streams.audio), seconds - SOUND_LEAD_IN
            assert stream
            if is_indexed(container) and (keyframe := entry(container, self.index.keyframes, early / self.index.tick)):
                container.seek(keyframe, stream=video_stream(container, self.name))
            own = (packet for packet in packets(container) if packet.stream.index == stream.index)
            first = early / tick_of(stream)
            yield stream, (packet for packet in own if packet.pts is None or packet.pts > first)
