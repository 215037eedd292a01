"""When each frame of a video stream appears, and how to decode from near any of them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

import av
from av.container import InputContainer

from ..errors import CanvasError
from ..limits import check_clip
from .containers import damaged, default_stream, frames_of, is_indexed, may_jump, opened, packets, stamp_of, tick_of

ALPHA_DECODERS = {"vp9": "libvpx-vp9", "vp8": "libvpx"}  # FFmpeg's own decoders drop WebM's alpha
ROUNDING = 1e-3  # seconds; files round their timestamps
REORDERED = 32  # frames that may be stored after a later one


@dataclass(frozen=True)
class ClipIndex:
    """The frames of a clip or a trimmed part. Times count ticks of `tick` seconds, on the file's own clock.

    The part lasts from `begin` to `end`. Its first frame may have appeared before `begin`, and still be showing.
    """

    stamps: list[int]
    keyframes: list[int]
    begin: float
    end: float
    tick: float

    @staticmethod
    def of(source: Path | bytes, name: str, start: float, seconds: float) -> "ClipIndex":
        """`start` counts from the start of the file, as in a player. `seconds` of 0 is all the rest."""
        with opened(source, name) as container:
            stream = video_stream(container, name)
            tick, step = tick_of(stream), _step(stream)
            low = ((container.start_time or 0) / av.time_base + start) / tick if start or seconds else -math.inf
            high, slack = low + seconds / tick if seconds else math.inf, ROUNDING / tick
            stamps, keyframes, end = _stored(container, stream, name, low, high)
        with opened(source, name) as container:
            frames = decoded(container, video_stream(container, name), entry(container, keyframes, low))
            if is_indexed(container):
                # A clip cut without encoding may begin with frames that cannot be decoded.
                first, _ = next(frames, (math.inf, None))
                stamps = stamps[bisect_left(stamps, first) :]
            else:
                shown = [(stamp, frame.duration) for stamp, frame in takewhile(lambda f: f[0] < high, frames)]
                stamps, end = [stamp for stamp, _ in shown], max((s + (d or step) for s, d in shown), default=0)
        if not stamps and low == -math.inf:
            raise damaged(name)
        first, stop = (bisect_left(stamps, edge - slack) for edge in (low, high))
        following = stamps[first] if first < len(stamps) else end
        held = first > 0 and following - low > 1.5 * step
        if not (stamps := stamps[first - held : stop]):
            raise CanvasError(f"{name} holds no frames. Check its trim, or export it again.")
        begin, end = low if held else stamps[0], min(end, high)
        if len(stamps) == 1 and end - begin > 1.5 * step:  # one frame that lasts is a clip all the same
            stamps.append(stamps[0] + 1)
        return ClipIndex(stamps, keyframes, begin, end, tick)


def video_stream(container: InputContainer, name: str) -> av.VideoStream:
    if not container.streams.video and not container.streams.audio:
        raise damaged(name)
    if not container.streams.video:
        raise CanvasError(f"{name} holds no picture. Choose a picture or a video.")
    if (stream := default_stream(container.streams.video)) is None:
        raise CanvasError(f"{name} holds no video that can be read here. Export it as H.264 in an MP4.")
    return stream


def entry(container: InputContainer, keyframes: list[int], stamp: float) -> int | None:
    """The keyframe from which to decode a frame, or None for the start of the file."""
    # Without an index, a packet's time may be that of an earlier frame than its own.
    index = bisect_right(keyframes, stamp) - (1 if is_indexed(container) else 2)
    return keyframes[index] if index > 0 else None


def decoded(
    container: InputContainer, stream: av.VideoStream, keyframe: int | None
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Frames with their times, from a keyframe or the start. Only an indexed container can be asked twice."""
    decoder: av.CodecContext = stream.codec_context
    step = round(_step(stream))
    if "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE")):
        decoder = av.CodecContext.create(ALPHA_DECODERS[decoder.name], "r")
    own: Iterator[av.Packet] = (packet for packet in packets(container) if packet.stream.index == stream.index)
    if keyframe is not None and is_indexed(container):
        container.seek(keyframe, stream=stream)
        decoder.flush_buffers()
    elif keyframe is not None:
        own = dropwhile(lambda packet: not packet.is_keyframe or stamp_of(packet) != keyframe, own)
    if not decoder.is_open:
        decoder.thread_type = "AUTO"
    last = None
    for frame in frames_of(decoder, own):
        # These store only when to decode a frame. FFmpeg's guess of when to show it is wrong for reordered frames.
        stamp = frame.dts if container.format.name in ("avi", "asf") or frame.pts is None else frame.pts
        if not is_indexed(container) and (stamp is None or (last is not None and stamp <= last)):
            stamp = 0 if last is None else last + step
        yield (last := stamp), frame


def _step(stream: av.VideoStream) -> float:
    return 1 / float((stream.guessed_rate or 25) * (stream.time_base or 1))


def _stored(
    container: InputContainer, stream: av.VideoStream, name: str, low: float, high: float
) -> tuple[list[int], list[int], float]:
    """From the packets alone: the frames' times from just before `low` to `high`, the keyframes', and the end."""
    tick, step = tick_of(stream), _step(stream)
    stamps, before, keyframes = set[int](), -math.inf, []
    stored, past, lasts, reached = 0, 0, step, 0.0
    for packet in packets(container):
        if packet.is_corrupt and not may_jump(container):
            raise damaged(name)
        if (stamp := stamp_of(packet)) is None:
            continue
        reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index != stream.index:
            continue
        stored, past, lasts = stored + 1, past + (stamp >= high), packet.duration or step
        keyframes += [stamp] if packet.is_keyframe else []
        if packet.is_discard:
            continue
        if stamp < low:
            before = max(before, stamp)
        else:
            stamps.add(stamp)
            check_clip(name, len(stamps) - past)
        if past > REORDERED:
            break
    found, promised = sorted(stamps) if before == -math.inf else [int(before), *sorted(stamps)], container.duration or 0
    # Other containers only estimate their length. A count of frames is surer than it, where there is one.
    short = is_indexed(container) and not past and reached < promised / av.time_base - max(0.1, 1.5 * step * tick)
    if not found or (short and not 0 < stream.frames <= stored):
        raise damaged(name)
    # With reordered frames at a variable rate, FFmpeg only guesses how long the last one lasts. So more than one
    # step is believed only as far as the file's own duration bears it out.
    stated = (promised + (container.start_time or 0)) / av.time_base / tick - found[-1]
    return found, sorted(keyframes), found[-1] + min(lasts, max(step, stated))
