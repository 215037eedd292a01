"""The benchmark's sources: filtered, and brought to one size, length and rate (paper, appendix C.1)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.compose import compose
from videocanvas_core.compose.frames import zero_padded
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import media_files, open_patch, read_caption
from videocanvas_core.media.writer import as_bytes, write_playable
from videocanvas_core.whole_files import written_whole

from ..writing import write_png

LEAST_SHARPNESS, LEAST_MOTION, LEAST_SECONDS = 200, 5, 5
ANCHORS = ("start", "middle", "end")


@dataclass(frozen=True)
class Source:
    """`stills` and `masks` hold a file for each anchor; all files are named from the cases' folder."""

    name: str
    caption: str
    stills: dict[str, str]
    masks: dict[str, Path]
    clip: str | None = None


def anchor_frames(length: int) -> dict[str, int]:
    """The paper's frames 1, 41 and 77, counted from 0."""
    return {
        "start": 0,
        "middle": min(4 * ((length + 3) // 8), length - 2) if length > 8 else length // 2,
        "end": length - 1,
    }


def standardised(patch: Patch, canvas: Canvas) -> Tensor:
    frames = compose(canvas.place(patch), range(min(canvas.length, patch.length(canvas.fps))))
    return torch.stack([zero_padded(frame.rgba) for frame in frames if frame])


def save_still(pixels: Tensor, path: Path) -> None:
    write_png(path, Image.fromarray(as_bytes(pixels).numpy()), compress_level=1)


def _check(patch: Patch, video: Tensor) -> None:
    from .flow import farneback_motion, sharpness

    if patch.timing is None or patch.timing.end <= LEAST_SECONDS:
        raise CanvasError(f"{patch.name} is not longer than {LEAST_SECONDS} seconds.")
    if (score := sharpness(video)) < LEAST_SHARPNESS:
        raise CanvasError(f"{patch.name} is blurred: its Laplacian score is {score:.0f}, under {LEAST_SHARPNESS}.")
    if (score := farneback_motion(video[::2])) <= LEAST_MOTION:
        raise CanvasError(
            f"{patch.name} is nearly still: it moves {score:.1f} px in two frames, not over {LEAST_MOTION}."
        )


def read_sources(
    folder: Path, canvas: Canvas, out: Path, masks: Path | None, clips: bool, filtered: bool
) -> Iterator[Source | str]:
    """Each usable clip or picture, written under `out`, or the reason that it is left out."""
    for number, path in enumerate(media_files(folder)):
        stem, name = f"media/{'video' if clips else 'image'}_{number:04}", path.relative_to(folder).as_posix()
        try:
            patch, caption = open_patch(path, name), read_caption(path)
            if patch.is_still == clips:
                continue
            video = standardised(patch, canvas)
            if clips and filtered:
                _check(patch, video)
        except CanvasError as error:
            yield str(error)
            continue
        if clips:
            # Without the filters a short clip is kept, and plays forwards and back to fill the length.
            swing = torch.arange(canvas.length) % max(1, 2 * len(video) - 2)
            video = video[torch.minimum(swing, 2 * len(video) - 2 - swing)]
            with written_whole(out / f"{stem}.mp4") as partial:
                write_playable(partial, video, canvas.size, canvas.fps)
            video = standardised(open_patch(out / f"{stem}.mp4"), canvas)
        stills, found = {}, dict[str, Path]()
        for anchor, frame in anchor_frames(canvas.length).items():
            stills[anchor] = f"{stem}_{anchor}.png" if clips else f"{stem}.png"
            save_still(video[min(frame, len(video) - 1)], out / stills[anchor])
            candidates = [masks / f"{path.stem}{ending}.png" for ending in (f"_{anchor}", "")] if masks else []
            if mask := next(filter(Path.is_file, candidates), None):
                found[anchor] = mask
        yield Source(name, caption, stills, found, f"{stem}.mp4" if clips else None)
