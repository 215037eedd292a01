"""The lossless files behind Decode Video's outputs, in ComfyUI's temp folder."""

import contextlib
import time
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path

import folder_paths

from videocanvas_core.errors import CanvasError
from videocanvas_core.whole_files import remove, written_whole

from .jobs import in_a_job
from .output_files import explained_failure

CAPACITY = 4 << 30  # bytes. ComfyUI keeps old outputs until memory is short, and does not count their files.

_alive: "weakref.WeakSet[TemporaryVideo]" = weakref.WeakSet()


def temporary_folder() -> Path:
    """ComfyUI empties it when it starts."""
    (folder := Path(folder_paths.get_temp_directory())).mkdir(parents=True, exist_ok=True)
    return folder


class TemporaryVideo:
    """A file that is written when it is needed, and lasts no longer than this object."""

    def __init__(self, write: Callable[[Path], None]) -> None:
        self.write = write
        self.path = Path(folder_paths.get_temp_directory(), f"videocanvas_{uuid.uuid4().hex}.mp4")
        weakref.finalize(self, remove, self.path)
        self.used = time.monotonic()
        _alive.add(self)

    def ensure(self) -> None:
        self.used = time.monotonic()
        if self.path.is_file():
            return
        if not in_a_job.get():  # decoding would take the GPU from under one
            raise CanvasError("Run the workflow again to see this patch.")
        _make_room()
        with explained_failure(), written_whole(temporary_folder() / self.path.name) as written:
            self.write(written)


def _make_room() -> None:
    """Past the capacity, the ones used longest ago go."""
    used = 0
    for video in sorted(_alive, key=lambda video: -video.used):
        with contextlib.suppress(FileNotFoundError):
            if (used := used + video.path.stat().st_size) > CAPACITY:
                remove(video.path)
