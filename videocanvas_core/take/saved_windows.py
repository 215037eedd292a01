"""Finished windows on disk, so that no render loses its work."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..errors import CanvasError
from ..whole_files import written_whole

VERSION = "2"


@dataclass(frozen=True)
class WindowStore:
    """One safetensors file for each key. Past `capacity` bytes, the ones used longest ago go first."""

    folder: Path
    capacity: int

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def load(self, key: str) -> list[Tensor] | None:
        """A window's streams (video, then any sound), or None if it has to be made."""
        try:
            with safe_open(self._path(key), "pt") as file:
                if (file.metadata() or {}).get("videocanvas_window") != VERSION:
                    return None
                streams = [file.get_tensor(name).clone() for name in sorted(file.keys())]
            self._path(key).touch()
        except (FileNotFoundError, SafetensorError):
            return None
        return streams if all(stream.isfinite().all() for stream in streams) else None

    def save(self, key: str, streams: list[Tensor]) -> None:
        data = save({str(n): stream.contiguous() for n, stream in enumerate(streams)}, {"videocanvas_window": VERSION})
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with written_whole(self._path(key)) as written:
                written.write_bytes(data)
        except OSError as error:
            raise CanvasError(
                f"A finished window could not be saved in {self.folder}: {error.strerror}. Earlier windows are safe. "
                "Free some disk space and queue again, and the render resumes."
            ) from error

    def trim(self) -> None:
        """Call between renders, so that a long one never evicts its own first windows."""
        files = sorted(
            ((path.stat(), path) for path in self.folder.glob("*.safetensors")), key=lambda f: -f[0].st_mtime_ns
        )
        used = 0
        for stat, path in files:
            used += stat.st_size
            if used > self.capacity:
                path.unlink(missing_ok=True)
