"""Writes a video in a delivery format, with its matte and a preview that a browser plays."""

import uuid
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.formats import MASTERS, SUFFIXES, playable
from videocanvas_core.media.png_frames import writing_pngs
from videocanvas_core.media.writer import Sink, Video, writing
from videocanvas_core.whole_files import written_whole

from ..host.output_files import explained_failure, new_outputs
from ..host.temporary_videos import temporary_folder

FORMATS = ("mp4", "prores", "prores_4444", "lossless", "png", "webm")
PREVIEW_SIDE, PREVIEW_CRF = 1280, 23


@dataclass(frozen=True)
class Saved:
    master: Path
    matte: Path | None
    preview: Path | None  # in the temp folder, if the master does not play in a browser


def _writing(
    path: Path, name: str, crf: float, video: Video, metadata: Mapping[str, str]
) -> AbstractContextManager[Sink]:
    if name == "png":
        path.mkdir()
        return writing_pngs(path, video, metadata)
    return writing(path, MASTERS.get(name) or playable(video.size, name, crf), video, metadata)


def previewing(stack: ExitStack, video: Video) -> tuple[Path, Sink]:
    path, scale = temporary_folder() / f"videocanvas_{uuid.uuid4().hex}.mp4", min(1, PREVIEW_SIDE / max(video.size))
    width, height = (max(2, round(side * scale / 2) * 2) for side in video.size)
    stack.enter_context(explained_failure())
    small, written = replace(video, size=(width, height)), stack.enter_context(written_whole(path))
    return path, stack.enter_context(writing(written, playable(small.size, crf=PREVIEW_CRF), small))


def save_master(
    video: Video, prefix: str, name: str, crf: float, with_matte: bool, metadata: Mapping[str, str]
) -> Saved:
    if with_matte and not video.matte:
        raise CanvasError("Only Decode Video knows what was generated. Connect it directly, or switch matte off.")
    suffix, preview = SUFFIXES.get(name, ""), None

    def write(master: Path, matte: Path | None = None) -> None:
        nonlocal preview
        with ExitStack() as stack:
            sinks = [stack.enter_context(_writing(master, name, crf, video, metadata))]
            if name not in ("mp4", "webm"):
                preview, sink = previewing(stack, video)
                sinks.append(sink)
            for pixels in video.frames() if preview else video.frames_for(playable(video.size, name)):
                for sink in sinks:
                    sink(pixels)
        if matte and video.matte:
            with _writing(matte, name, crf, video.matte, {}) as sink:
                for pixels in video.matte.frames():
                    sink(pixels)

    master, *mattes = new_outputs(prefix, video.size, [suffix, *[f"matte{suffix}"] * with_matte], write)
    return Saved(master, next(iter(mattes), None), preview)
