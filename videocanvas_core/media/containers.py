"""Opens media files with FFmpeg, and gives their packets on one unbroken clock."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import av
from av.container import InputContainer

from .. import cancelling
from ..errors import CanvasError
from ..limits import MAX_STILL_PIXELS

# No playlists: they would make FFmpeg open other files and addresses.
CLIP_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,nut,ivf,yuv4mpegpipe,gif,apng"
# Before PyAV 19, a title that is not UTF-8 raises unless this is given; from 19 on, giving it does.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
BACKWARD_JUMP, FORWARD_JUMP = 0.1, 10  # seconds, as in the ffmpeg program

Stream = TypeVar("Stream", bound=av.stream.Stream)


def damaged(name: str) -> CanvasError:
    return CanvasError(f"{name} is damaged, cut short, or no picture, video or sound. Export or upload it again.")


@contextmanager
def opened(source: Path | bytes | BinaryIO, name: str, formats: str = CLIP_FORMATS) -> Iterator[InputContainer]:
    file = str(source) if isinstance(source, Path) else io.BytesIO(source) if isinstance(source, bytes) else source
    # Opening decodes a frame, before its size can be checked.
    options = {"format_whitelist": formats, "max_pixels": str(MAX_STILL_PIXELS)}
    try:
        with av.open(file, "r", None if "," in formats else formats, options=options, **ANY_TAGS) as container:
            yield container
    except av.FFmpegError as error:
        raise damaged(name) from error


def is_indexed(container: InputContainer) -> bool:
    """Only these containers seek exactly, and give each frame's own time in its packet."""
    return container.format.name.startswith(("mov", "matroska"))


def may_jump(container: InputContainer) -> bool:
    """Whether two such files can be joined end to end, so that the clock starts again in the middle."""
    return container.format.name in ("mpegts", "mpeg")


def default_stream(streams: Iterable[Stream]) -> Stream | None:
    """The one that a player would pick, if any can be decoded. FFmpeg crashes on one that it has no decoder for."""
    flags = av.stream.Disposition
    usable = [s for s in streams if s.codec_context is not None and not s.disposition & flags.attached_pic]
    return max(usable, key=lambda stream: bool(stream.disposition & flags.default), default=None)


def tick_of(stream: av.stream.Stream) -> float:
    """The seconds in one unit of its timestamps. Only a stream that is yet to be written lacks it."""
    assert stream.time_base
    return float(stream.time_base)


def stamp_of(packet: av.Packet) -> int | None:
    return packet.dts if packet.pts is None else packet.pts


def packets(container: InputContainer) -> Iterator[av.Packet]:
    """Those of all streams that hold data. Where the clock jumps, all later ones are moved to close the gap."""
    shift, expected = 0.0, dict[int, float]()
    for packet in container.demux():
        cancelling.check()
        if not packet.size:
            continue
        if may_jump(container) and packet.stream.type in ("video", "audio"):
            tick = float(packet.time_base)
            if packet.dts is not None:
                time = packet.dts * tick + shift
                jump = time - expected.get(packet.stream.index, time)
                shift -= 0 if -BACKWARD_JUMP <= jump <= FORWARD_JUMP else jump
                packet.dts += round(shift / tick)
                expected[packet.stream.index] = (packet.dts + (packet.duration or 0)) * tick
            if packet.pts is not None:
                packet.pts += round(shift / tick)
        yield packet


def frames_of(decoder: Any, given: Iterator[av.Packet]) -> Iterator[Any]:
    """A packet that cannot be decoded, such as one whose reference was cut away, is passed over, as by a player."""
    for packet in chain(given, [None]):
        with suppress(av.InvalidDataError):
            yield from decoder.decode(packet)
