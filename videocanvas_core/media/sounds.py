"""Sound files, read from any sample."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import av

from ..canvas.patch import SoundPatch
from ..errors import CanvasError
from ..limits import MAX_SOUND_SECONDS
from ..waveform import Blocks, Sound, laid_out
from .containers import CLIP_FORMATS, damaged, default_stream, opened
from .unchanged import Unchanged

FORMATS = f"{CLIP_FORMATS},wav,w64,mp3,flac,aac,aiff,caf"
SUFFIXES = (".wav", ".mp3", ".flac", ".m4a", ".ogg", ".oga", ".opus", ".aac", ".aif", ".aiff", ".caf", ".wma", ".mka")
STATE_THEIR_LENGTH = ("mov", "flac")  # the others estimate it
LEAD_IN = 1  # seconds decoded before a range, to fill the decoder's memory
MOST_LOST = 0.01  # of a file; tags and padding often leave a packet that is no sound


def holds_only_sound(path: Path) -> bool:
    """A cover picture does not count."""
    try:
        with opened(path, path.name, FORMATS) as container:
            pictures = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
            return bool(container.streams.audio) and not pictures
    except CanvasError:
        return False


class SoundFile(SoundPatch):
    """It is decoded once on opening, to note where each packet starts: MP3 and Ogg do not say so exactly."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.verify = path, Unchanged(path, name)
        self.starts: list[float] = []
        seconds, rate, lost = 0.0, 0, 0
        with opened(path, name, FORMATS) as container:
            if (stream := default_stream(container.streams.audio)) is None:
                raise CanvasError(f"{name} holds no sound that can be read here. Export it as WAV or MP3.")
            for packet in container.demux(stream):
                self.starts.append(seconds)
                frames = _decoded(packet)
                lost += frames is None
                for frame in frames or ():
                    seconds, rate = seconds + frame.samples / frame.sample_rate, rate or frame.sample_rate
                if seconds > MAX_SOUND_SECONDS:
                    raise CanvasError(f"{name} is past the limit of {MAX_SOUND_SECONDS // 3600} hours. Trim it.")
            stated = (container.duration or 0) / av.time_base * container.format.name.startswith(STATE_THEIR_LENGTH)
        stated = stated or _riff_seconds(path)
        if not seconds or lost > 1 + MOST_LOST * len(self.starts) or seconds < stated * (1 - MOST_LOST) - 0.1:
            raise damaged(name)
        super().__init__(Sound(rate, round(seconds * rate), self._blocks), name, self.verify.digest)

    def _blocks(self, start: int) -> Blocks:
        assert self.sound
        seconds = start / self.sound.rate
        first = max(0, bisect_right(self.starts, seconds) - 1)
        early = max(0, min(first - 2, bisect_right(self.starts, seconds - LEAD_IN) - 1))

        def frames() -> Iterator[tuple[float | None, av.AudioFrame]]:
            self.verify()
            with opened(self.path, self.name, FORMATS) as container:
                packets = islice(container.demux(default_stream(container.streams.audio)), early, None)
                decoded = (_decoded(packet) or [] for packet in packets)
                times = chain([self.starts[first] - seconds], iter(lambda: None, 0))
                yield from zip(times, chain.from_iterable(islice(decoded, first - early, None)), strict=False)

        return laid_out(frames(), self.sound.rate)


def _decoded(packet: av.Packet) -> list[av.AudioFrame] | None:
    try:
        return [frame for frame in packet.decode() if isinstance(frame, av.AudioFrame)]
    except av.FFmpegError:
        return None


def _riff_seconds(path: Path) -> float:
    """The length that a WAV's header states. FFmpeg goes by the file's size, and so misses that it is cut short."""
    with path.open("rb") as file:
        header = file.read(4096)
    fmt, data = header.find(b"fmt "), header.find(b"data")
    if not header.startswith(b"RIFF") or min(fmt, data) < 0:
        return 0
    per_second, size = (int.from_bytes(header[at : at + 4], "little") for at in (fmt + 16, data + 4))
    return size / per_second if per_second and size < 0x7FFF0000 else 0  # one written to a pipe states the most it can
