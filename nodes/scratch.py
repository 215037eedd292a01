"""The lossless files behind Decode Video's outputs, in ComfyUI's temp folder."""

import contextlib
import os
import uuid
import weakref
from pathlib import Path

import folder_paths


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):  # Windows refuses while it is open; ComfyUI empties the folder when it starts
        os.remove(path)


class ScratchPath(str):
    """Trimmed copies of a VIDEO share nothing but its path, so the file lives for as long as this object does."""

    def remove(self) -> None:
        _remove(self)


class ScratchVideos:
    def __init__(self, capacity: int) -> None:
        self.capacity, self._generation = capacity, 0
        self._alive: weakref.WeakSet[ScratchPath] = weakref.WeakSet()

    def new(self) -> ScratchPath:
        (folder := Path(folder_paths.get_temp_directory())).mkdir(parents=True, exist_ok=True)
        plain = str(folder / f"videocanvas_{uuid.uuid4().hex}.mp4")
        self._alive.add(path := ScratchPath(plain))
        weakref.finalize(path, _remove, plain)
        return path

    def generation(self) -> int:
        """Call before a prompt runs. ComfyUI keeps old outputs until memory is short, and does not count their files.

        So past the capacity all are deleted, and the new number tells ComfyUI that those outputs are stale.
        """
        paths = [path for path in self._alive if os.path.exists(path)]
        if sum(map(os.path.getsize, paths)) > self.capacity:
            self._generation += 1
            for path in paths:
                path.remove()
        return self._generation


scratch_videos = ScratchVideos(4 << 30)
