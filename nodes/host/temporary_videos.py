"""The lossless files behind Decode Video's outputs, in ComfyUI's temp folder."""

import contextlib
import os
import sys
import uuid
from pathlib import Path

import folder_paths


def remove(path: str) -> None:
    with contextlib.suppress(OSError):  # Windows refuses while it is open; ComfyUI empties the folder when it starts
        os.remove(path)


class TemporaryVideos:
    def __init__(self, capacity: int) -> None:
        self.capacity, self._generation = capacity, 0
        self._paths: list[str] = []

    def new(self) -> str:
        """The file is kept for as long as anything holds this very string."""
        self._sweep()
        (folder := Path(folder_paths.get_temp_directory())).mkdir(parents=True, exist_ok=True)
        self._paths.append(os.path.join(folder, f"videocanvas_{uuid.uuid4().hex}.mp4"))
        return self._paths[-1]

    def _sweep(self) -> None:
        # Trimmed copies of a VIDEO share nothing but its path. That must be a plain str for PyAV, and a str takes no
        # weak reference, so its holders are counted against those of a string that only this list holds.
        self._paths.append(uuid.uuid4().hex)
        *holders, none = map(sys.getrefcount, self._paths)
        for path, count in zip(self._paths, holders, strict=False):
            if count <= none:
                remove(path)
        self._paths = [path for path in self._paths[:-1] if os.path.exists(path)]

    def generation(self) -> int:
        """Call before a prompt runs. ComfyUI keeps old outputs until memory is short, and does not count their files.

        So past the capacity all are deleted, and the new number tells ComfyUI that those outputs are stale.
        """
        self._sweep()
        if sum(map(os.path.getsize, self._paths)) > self.capacity:
            self._generation += 1
            for path in self._paths:
                remove(path)
        return self._generation


temporary_videos = TemporaryVideos(4 << 30)
