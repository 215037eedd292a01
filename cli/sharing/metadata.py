"""Copies of a whole file that keep its own compression, and nothing but its picture and sound."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import torch
from av.bitstream import BitStreamFilterContext
from PIL import ExifTags, Image

from videocanvas_core.canvas.patch import Patch
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.containers import default_stream, opened
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.pictures import PictureFile
from videocanvas_core.media.sounds import FORMATS

JPEG_KEPT = {0xE0: b"JFIF", 0xE2: b"ICC_PROFILE", 0xEE: b"Adobe"}  # the segments that say how to show it
PNG_KEPT = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"acTL", b"fcTL", b"fdAT"}
MESSAGES = {"h264": "6", "hevc": "39|40"}  # the units inside the stream in which cameras note their position
STILL_CODECS = ("mjpeg", "png", "tiff")  # each frame is a file, with metadata of its own
PRIMING = 0.2  # seconds that an encoder may put before a sound


def without_metadata(patch: Patch, path: Path, copy: Path) -> bool:
    """Writes the copy only if it reads back the same."""
    with suppress(CanvasError, IndexError, ValueError):
        if isinstance(patch, PictureFile):
            data = path.read_bytes()
            copy.write_bytes(b"".join(_jpeg(data, patch) if data.startswith(b"\xff\xd8") else _png(data)))
        else:
            _remux(patch, path, copy)
        if _reads_alike(patch, open_patch(copy)):
            return True
    copy.unlink(missing_ok=True)
    return False


def _reads_alike(patch: Patch, other: Patch) -> bool:
    ends = sorted({0, patch.count - 1}) if patch.has_picture else []
    sounds = [sound.read(0, sound.rate) if sound else torch.zeros(0) for sound in (patch.sound, other.sound)]
    facts = [(each.size, each.count, each.timing, each.sound and each.sound.samples) for each in (patch, other)]
    pairs = [*(zip(patch.read(ends), other.read(ends), strict=True) if ends else ()), sounds]
    return facts[0] == facts[1] and all(torch.equal(a, b) for a, b in pairs)


def _remux(patch: Patch, path: Path, copy: Path) -> None:
    """Only the picture and the sound that are read: phones keep positions in tracks of their own, too."""
    with opened(path, path.name, FORMATS) as source:
        name = "mp4" if source.format.name.startswith("mov") and path.suffix.lower() != ".mov" else source.format.name
        with av.open(str(copy), "w", name.partition(",")[0]) as target:
            chosen: list[Any] = [*filter(None, map(default_stream, (source.streams.video, source.streams.audio)))]
            streams = {stream: target.add_stream_from_template(stream, opaque=True) for stream in chosen}
            filters = {
                stream: BitStreamFilterContext(f"filter_units=remove_types={MESSAGES[codec]}", stream, made)
                for stream, made in streams.items()
                if (codec := stream.codec_context.name) in MESSAGES
            }
            frames, skipped = 0, 0.0
            for packet in (packet for packet in source.demux(*streams) if packet.size):
                stream = packet.stream
                frames += stream.type == "video"
                skipped += float((packet.duration or 0) * packet.time_base) * packet.is_discard
                for own in filters[stream].filter(packet) if stream in filters else [packet]:
                    own.stream = streams[stream]
                    target.mux(own)
            # A clip that was trimmed without encoding still holds frames that no player shows.
            if frames > patch.count or skipped > PRIMING or any(s.codec_context.name in STILL_CODECS for s in chosen):
                raise ValueError("it holds more than it shows")


def _jpeg(data: bytes, picture: PictureFile) -> Iterator[bytes]:
    """Up to the end of its first picture: phones put a depth map or a whole video after that."""
    (exif := Image.Exif())[ExifTags.Base.Orientation] = picture.orientation.exif
    turn, at = exif.tobytes(), 2
    yield data[:2] + b"\xff\xe1" + (len(turn) + 2).to_bytes(2, "big") + turn
    while (kind := data[at + 1]) != 0xDA:
        segment = data[at : at + 2 + int.from_bytes(data[at + 2 : at + 4], "big")]
        if kind < 0xE0 or segment[4:].startswith(JPEG_KEPT.get(kind, b"\xff")):
            yield b"\xff\xe0\0\x10" + segment[4:16] + bytes(2) if kind == 0xE0 else segment  # without its thumbnail
        at += len(segment)
    yield data[at : data.index(b"\xff\xd9", at) + 2]


def _png(data: bytes) -> Iterator[bytes]:
    """Up to its end: some editors leave the rest of the uncropped picture after that."""
    if not data.startswith(b"\x89PNG"):
        raise ValueError
    yield (chunk := data[: (at := 8)])
    while at < len(data) and chunk[4:8] != b"IEND":
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4], "big")]
        if chunk[4:8] in PNG_KEPT:
            yield chunk
        at += len(chunk)
