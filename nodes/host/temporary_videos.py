"""The lossless files behind Decode Video's outputs, in ComfyUI's temp folder."""

import contextlib
import os
import time
import uuid
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

import folder_paths
import torch

from videocanvas_core.errors import CanvasError

CAPACITY = 4 << 30  # bytes. ComfyUI keeps old outputs until memory is short, and does not count their files.

may_decode = ContextVar("may_decode", default=True)  # not beside a running job, as for the editor's previews
_alive: "weakref.WeakSet[TemporaryVideo]" = weakref.WeakSet()


def remove(path: str | Path) -> None:
    with contextlib.suppress(OSError):  # Windows refuses while it is open; ComfyUI empties the folder when it starts
        os.remove(path)


class TemporaryVideo:
    """A file that lasts as long as this object. If it goes sooner, it is written again when it is needed."""

    def __init__(self, write: Callable[[Path], None]) -> None:
        self.write = write
        self.path = Path(folder_paths.get_temp_directory(), f"videocanvas_{uuid.uuid4().hex}.mp4")
        weakref.finalize(self, remove, self.path)
        _make_room()
        self.ensure()
        _alive.add(self)

    def ensure(self) -> None:
        self.used = time.monotonic()
        if self.path.is_file():
            return
        if not may_decode.get():
            raise CanvasError("Run the workflow again to see this patch.")
        partial = self.path.with_suffix(".partial")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with torch.inference_mode():
                self.write(partial)
            partial.replace(self.path)
        except OSError as error:
            raise CanvasError(
                f"The video could not be written: {error.strerror}. Free some disk space and queue again; "
                "the sampled windows are safe."
            ) from error
        finally:
            remove(partial)


def _make_room() -> None:
    """Past the capacity, the ones used longest ago go."""
    used = 0
    for video in sorted(_alive, key=lambda video: -video.used):
        with contextlib.suppress(FileNotFoundError):
            if (used := used + video.path.stat().st_size) > CAPACITY:
                remove(video.path)
