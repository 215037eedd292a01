"""Copies of media with no metadata, in which all that is not used is black and silent.

A clip keeps every frame's time, so whatever names it needs no change. A copy that keeps the file's own compression is
taken only if it reads back the same; otherwise what the pack reads is written losslessly.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av
import torch
from PIL import ExifTags, Image
from torch import Tensor

from videocanvas_core.canvas.patch import Patch
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.colour import converted
from videocanvas_core.media.containers import default_stream, opened
from videocanvas_core.media.files import NUMBER, open_patch
from videocanvas_core.media.pictures import PictureFile
from videocanvas_core.media.png_frames import png_of
from videocanvas_core.media.sequences import PictureSequence
from videocanvas_core.media.sounds import FORMATS
from videocanvas_core.media.writer import rgb_frame, sound_packets, write_sound
from videocanvas_core.waveform import Blocks, Sound

from ..jobs import numbered
from .usage import RUN_ON, Use

SOUND_MARGIN = 0.01  # seconds that a resampler reads to each side
JPEG_KEPT = {0xE0: b"JFIF", 0xE2: b"ICC_PROFILE", 0xEE: b"Adobe"}  # the segments that say how to show it
PNG_KEPT = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"acTL", b"fcTL", b"fdAT"}


def stripped(path: Path, uses: Sequence[Use], folder: Path) -> Path:
    """The copy, in an empty `folder`."""
    patch = open_patch(path)
    if isinstance(patch, PictureSequence):
        return _sequence(patch, _frames(patch, uses), folder)
    if isinstance(patch, PictureFile) and patch.is_still and not any(use.is_seen for use in uses):
        Image.new("RGB", patch.size).save(copy := folder / f"{path.stem}.png")
        return copy
    if isinstance(patch, PictureFile):
        return _picture(patch, folder / path.name)
    used, heard = _frames(patch, uses), _heard(patch, uses)
    is_whole = len(used) == patch.count and (not patch.sound or range(patch.sound.samples) in heard)
    if is_whole and _remuxed(path, copy := folder / path.name) and _reads_alike(patch, copy):
        return copy
    (folder / path.name).unlink(missing_ok=True)
    sound = patch.sound and _silenced(patch.sound, heard)
    if isinstance(patch, VideoFile):
        return _clip(patch, used, sound, folder / f"{path.stem}.mp4")
    assert sound
    if not heard:  # a file of nothing but silence is refused, so it opens with a click
        sound = Sound(sound.rate, sound.samples, partial(_clicked, sound))
    write_sound(copy := folder / f"{path.stem}.flac", "flac", "flac", sound)
    return copy


def _frames(patch: Patch, uses: Sequence[Use]) -> set[int]:
    found: set[int] = set()
    for use in (use for use in uses if use.is_seen and patch.has_picture):
        start, stop = (min(edge * use.fps, patch.length(use.fps)) for edge in use.seconds(patch.length(use.fps)))
        last = patch.count - 1 if use.stop == math.inf else patch.index_at(round(stop) - 1, use.fps)
        found.update(range(patch.index_at(round(start), use.fps), last + 1))
    return found


def _heard(patch: Patch, uses: Sequence[Use]) -> list[range]:
    sound, found = patch.sound, []
    for use in (use for use in uses if use.is_heard):
        start, stop = use.seconds(patch.length(use.fps))
        edges = start - SOUND_MARGIN, stop + SOUND_MARGIN + RUN_ON * use.runs_on
        found += [range(*(int(min(max(0, edge * sound.rate), sound.samples)) for edge in edges))] if sound else []
    return found


def _silenced(sound: Sound, heard: Sequence[range]) -> Sound:
    def blocks(start: int) -> Blocks:
        for block in sound.blocks(start):
            kept = torch.zeros(block.shape[1])
            for span in heard:
                kept[max(0, span.start - start) : max(0, span.stop - start)] = 1
            yield block * kept
            start += block.shape[1]

    return Sound(sound.rate, sound.samples, blocks)


def _clicked(sound: Sound, start: int) -> Blocks:
    for number, block in enumerate(sound.blocks(start)):
        yield block if start or number else block.index_fill(1, torch.tensor(0), 0.1)


def _reads_alike(patch: Patch, copy: Path) -> bool:
    with suppress(CanvasError):
        other, ends = open_patch(copy), sorted({0, patch.count - 1}) if patch.has_picture else []
        sounds = [sound.read(0, sound.rate) if sound else torch.zeros(0) for sound in (patch.sound, other.sound)]
        facts = [(each.size, each.count, each.timing, each.sound and each.sound.samples) for each in (patch, other)]
        pairs = [*(zip(patch.read(ends), other.read(ends), strict=True) if ends else ()), sounds]
        return facts[0] == facts[1] and all(torch.equal(a, b) for a, b in pairs)
    return False


def _remuxed(path: Path, copy: Path) -> bool:
    """Only the picture and the sound that are read: phones keep positions in tracks of their own, too."""
    with suppress(CanvasError, ValueError), opened(path, path.name, FORMATS) as source:
        name = "mp4" if source.format.name.startswith("mov") and path.suffix.lower() != ".mov" else source.format.name
        with av.open(str(copy), "w", name.partition(",")[0]) as target:
            chosen = filter(None, map(default_stream, (source.streams.video, source.streams.audio)))
            streams: dict[Any, Any] = {
                stream: target.add_stream_from_template(stream, opaque=True) for stream in chosen
            }
            for packet in (packet for packet in source.demux(*streams) if packet.size):
                packet.stream = streams[packet.stream]
                target.mux(packet)
        return True
    return False


def _clip(clip: VideoFile, used: set[int], sound: Sound | None, copy: Path) -> Path:
    frames, index = clip.read(sorted(used)), clip.index
    first = next(clip.read([0]))
    is_plain, tick = clip.opaque and not clip.is_deep, Fraction(index.tick).limit_denominator(10**9)
    pixel_format = "rgb24" if is_plain else "rgba64be" if not clip.opaque else "rgb48be"
    starts = [stamp - index.stamps[0] for stamp in index.stamps]
    lasts = dict(
        zip(
            starts,
            (b - a for a, b in zip(starts, [*starts[1:], round(index.end - index.stamps[0])], strict=True)),
            strict=True,
        )
    )
    with av.open(
        str(copy), "w", "mp4", container_options={"video_track_timescale": str(tick.denominator)}
    ) as container:
        options = {"qp": "0", "preset": "veryfast"} if is_plain else {"pred": "up"}
        stream: Any = container.add_stream(
            "libx264rgb" if is_plain else "png", Fraction(clip.stated_fps or 24).limit_denominator(1001), options
        )
        stream.height, stream.width, stream.pix_fmt = *first.shape[1:], pixel_format
        stream.codec_context.time_base = tick
        stream.codec_context.sample_aspect_ratio = Fraction(
            clip.size[0] * first.shape[1], clip.size[1] * first.shape[2]
        )
        waiting, size = list(sound_packets(container, "flac", sound)), (stream.width, stream.height)
        black = converted(rgb_frame(torch.zeros_like(first), not is_plain), pixel_format, size)

        def mux(packets: list[av.Packet]) -> None:
            for packet in packets:
                packet.duration = lasts[packet.pts or 0]
                container.mux(packet)

        for number, start in enumerate(starts):
            frame = (
                converted(rgb_frame(_straight(next(frames)), not is_plain), pixel_format, size)
                if number in used
                else black
            )
            frame.pts, frame.time_base = start, tick
            mux(stream.encode(frame))
        mux(stream.encode())
        container.mux(waiting)
    return copy


def _straight(rgba: Tensor) -> Tensor:
    return torch.cat([rgba[:3] / rgba[3:].clamp(min=1e-6), rgba[3:]])


def _sequence(sequence: PictureSequence, used: set[int], folder: Path) -> Path:
    pattern = f"frame_{NUMBER}.png"
    for number, file in enumerate(sequence.files):
        copy = folder / numbered(pattern, number)
        if number in used:
            _picture(PictureFile(file, file.name), copy).rename(copy)
        else:
            Image.new("RGB", sequence.size).save(copy)
    return folder / pattern


def _picture(picture: PictureFile, copy: Path) -> Path:
    data = picture.path.read_bytes()
    with suppress(IndexError, ValueError):
        copy.write_bytes(b"".join(_jpeg(data, picture) if data.startswith(b"\xff\xd8") else _png(data)))
        if _reads_alike(picture, copy):
            return copy
    copy.unlink(missing_ok=True)
    if not picture.is_still:
        if re.search(rb"EXIF|Exif|eXIf|GPS", data):
            raise CanvasError(f"{picture.name} is an animation with metadata. Export it as a clip, or add --originals.")
        copy.write_bytes(data)
        return copy
    (pixels,) = picture.pixels([0])
    is_deep = pixels.is_floating_point()
    frame = rgb_frame((pixels if is_deep else pixels / 255).permute(2, 0, 1), is_deep)
    formats = ("rgb48be", "rgba64be") if is_deep else ("rgb24", "rgba")
    (copy := copy.with_suffix(".png")).write_bytes(png_of(frame, formats[not picture.opaque]))
    return copy


def _jpeg(data: bytes, picture: PictureFile) -> Iterator[bytes]:
    """Up to the end of its first picture: phones put a depth map or a whole video after that."""
    (exif := Image.Exif())[ExifTags.Base.Orientation] = picture.orientation.exif
    turn, at = exif.tobytes(), 2
    yield data[:2] + b"\xff\xe1" + (len(turn) + 2).to_bytes(2, "big") + turn
    while (kind := data[at + 1]) != 0xDA:
        segment = data[at : at + 2 + int.from_bytes(data[at + 2 : at + 4], "big")]
        if kind < 0xE0 or segment[4:].startswith(JPEG_KEPT.get(kind, b"\xff")):
            yield segment
        at += len(segment)
    yield data[at : data.index(b"\xff\xd9", at) + 2]


def _png(data: bytes) -> Iterator[bytes]:
    if not data.startswith(b"\x89PNG"):
        raise ValueError
    yield data[: (at := 8)]
    while at < len(data):
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4], "big")]
        if chunk[4:8] in PNG_KEPT:
            yield chunk
        at += len(chunk)
