"""Video files, decoded by range and shown as a player would: turned, mirrored and with square pixels."""

import io
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy
import torch
from av.container import InputContainer
from torch import Tensor

from ..digest import digest, file_digest
from ..errors import CanvasError
from ..limits import check_clip, check_picture
from ..patch import SAMPLE_RATE, Patch, Timing, premultiplied
from .hdr import HLG, PQ, tone_mapped

# No playlists: they would make FFmpeg open other files and addresses.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,nut,ivf,yuv4mpegpipe,gif,apng"
# Before PyAV 19, a title that is not UTF-8 raises unless this is given; from 19 on, giving it does.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
ALPHA_DECODERS = {"vp9": "libvpx-vp9", "vp8": "libvpx"}  # FFmpeg's own decoders drop WebM's alpha


class VideoFile(Patch):
    """A clip from a file or from bytes, optionally only `seconds` of it from `start`."""

    owner: object = None  # keeps a temporary file alive

    def __init__(self, source: Path | bytes, name: str, start: float = 0, seconds: float = 0) -> None:
        self.source, self.name = source, name
        with self._open() as container:
            stream = self._stream(container)
            check_picture(name, stream.width, stream.height)
            self.tick = float(stream.time_base)
            self.all_stamps, self.keyframes, end = self._index(container, stream)
            aspect, transfer = float(stream.sample_aspect_ratio or 1), stream.codec_context.color_trc
            self.transfer = int(transfer) if transfer in (PQ, HLG) else None
        self.stamps = self.all_stamps
        if start or seconds:
            stop = min(end, (start + seconds) / self.tick) if seconds else end
            self.stamps, end = [s for s in self.stamps if int(start / self.tick) <= s < int(stop)], stop
        if not self.stamps:
            raise CanvasError(f"{name} holds no frames. Check its trim, or export it again.")
        self.count = len(self.stamps)
        *starts, last = ((stamp - self.stamps[0]) * self.tick for stamp in (*self.stamps, end))
        self.timing = Timing(tuple(starts), last, 1e-3)
        (first,) = self._decode([0])
        self.opaque = first.format.name != "pal8" and not any(part.is_alpha for part in first.format.components)
        self.turned, self.flips = _orientation(first)
        width = round(first.width * aspect)
        self.size = (first.height, width) if self.turned else (width, first.height)
        self.key = digest((file_digest(source) if isinstance(source, Path) else source, start, seconds))
        if self.transfer:
            self.key = digest((self.key, self.transfer))

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        file = str(self.source) if isinstance(self.source, Path) else io.BytesIO(self.source)
        try:
            with av.open(file, "r", options={"format_whitelist": CONTAINERS}, **ANY_TAGS) as container:
                yield container
        except av.FFmpegError as error:
            raise self._damaged() from error

    def _damaged(self) -> CanvasError:
        return CanvasError(f"{self.name} is damaged, cut short, or no picture or video. Export or upload it again.")

    def _stream(self, container: InputContainer) -> Any:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams or streams[0].codec_context is None:
            raise CanvasError(
                f"{self.name} is damaged, or holds no video that can be read. Export it as H.264 in an MP4."
            )
        return streams[0]

    def _index(self, container: InputContainer, stream: Any) -> tuple[list[int], list[int], float]:
        """Every frame's timestamp, the keyframes' and the end, from the packets alone."""
        stamps, keyframes, stored, lasts, reached = [], [], 0, 0.0, 0.0
        step = 1 / float(stream.guessed_rate or 25) / self.tick
        for packet in container.demux():
            if packet.is_corrupt:
                raise self._damaged()
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None or not packet.size:
                continue
            reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == stream.index:
                stored += 1
                check_clip(self.name, stored)
                if packet.is_keyframe:
                    keyframes.append(stamp)
                if not packet.is_discard:
                    stamps.append(stamp)
                    lasts = packet.duration or step
        promised = (container.duration or 0) / av.time_base
        if not stamps or reached < promised - max(0.1, 1.5 * step * self.tick):
            raise self._damaged()
        # With reordered frames at a variable rate, FFmpeg only guesses how long the last one lasts. So more than one
        # step is believed only as far as the file's own duration bears it out.
        stated = (promised + (container.start_time or 0) / av.time_base) / self.tick - max(stamps)
        return sorted(set(stamps)), sorted(keyframes), max(stamps) + min(lasts, max(step, stated))

    def _decode(self, indices: Sequence[int]) -> Iterator[av.VideoFrame]:
        with self._open() as container:
            stream = self._stream(container)
            decoder = stream.codec_context
            if "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE")):
                decoder = av.CodecContext.create(ALPHA_DECODERS[decoder.name], "r")
            decoder.thread_type = "AUTO"
            # Only these containers seek exactly, and only their frames keep the packets' timestamps.
            seekable = container.format.name.startswith(("mov", "matroska"))

            def frames() -> Iterator[tuple[int, av.VideoFrame]]:
                decoded = (frame for packet in container.demux(stream) for frame in decoder.decode(packet))
                return ((f.pts, f) for f in decoded) if seekable else zip(self.all_stamps, decoded, strict=False)

            pending, at = frames(), self.all_stamps[0]
            for index in indices:
                wanted = self.stamps[index]
                keyframe = self.keyframes[max(0, bisect_right(self.keyframes, wanted) - 1)] if self.keyframes else at
                if seekable and (keyframe - at) * self.tick > 1:
                    container.seek(keyframe, stream=stream)
                    decoder.flush_buffers()
                    pending = frames()
                found = next((pair for pair in pending if pair[0] >= wanted), None)
                if found is None:
                    raise self._damaged()
                at, frame = found
                yield frame

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        for frame in self._decode(indices):
            pixels = (
                _as_sdr(frame, self.transfer) if self.transfer else torch.from_numpy(frame.to_ndarray(format="rgba"))
            )
            pixels = pixels.transpose(0, 1) if self.turned else pixels
            pixels = pixels.flip(self.flips) if self.flips else pixels
            # An opaque frame needs no multiplying, and leaving its channels interleaved saves a slow transpose.
            yield pixels.float().div_(255).permute(2, 0, 1) if self.opaque else premultiplied(pixels)

    def sound(self, start: float, seconds: float) -> Tensor | None:
        with self._open() as container:
            streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
            if not streams:
                return None
            start += self.stamps[0] * self.tick
            wave, cursor = torch.zeros(2, round(seconds * SAMPLE_RATE)), None
            resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE)
            for decoded in container.decode(streams[0]):
                if cursor is None:
                    cursor = round(((decoded.time or 0) - start) * SAMPLE_RATE)
                for frame in resampler.resample(decoded):
                    low, high = max(cursor, 0), min(cursor + frame.samples, wave.shape[1])
                    if low < high:
                        wave[:, low:high] = torch.from_numpy(frame.to_ndarray()[:, low - cursor : high - cursor])
                    cursor += frame.samples
                if cursor >= wave.shape[1]:
                    break
            return wave


def _as_sdr(frame: av.VideoFrame, transfer: int) -> Tensor:
    """RGBA bytes [H, W, 4]."""
    pixels = torch.from_numpy(frame.to_ndarray(format="rgba64le")).float().div_(65535)
    pixels[..., :3] = tone_mapped(pixels[..., :3], transfer)
    return pixels.mul_(255).round_().byte()


def _orientation(frame: av.VideoFrame) -> tuple[bool, list[int]]:
    """Whether to swap the axes, and then which to flip. The display matrix maps (x, y) to (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, []
    a, b, _, c, d = numpy.frombuffer(bytes(matrix), numpy.int32)[:5].tolist()
    turned = abs(b) > abs(a)
    return turned, [axis for axis, sign in enumerate((b, c) if turned else (d, a)) if sign < 0]
