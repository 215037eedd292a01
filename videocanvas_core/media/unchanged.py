"""A patch is known by its file's content, so it must never give the pixels of another under the same name."""

from pathlib import Path

from ..digest import file_digest
from ..errors import CanvasError


class Unchanged:
    """Call it before and after reading. That costs a `stat`, unless the file has been touched."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name, self.digest = path, name, file_digest(path)

    def __call__(self) -> None:
        if not self.path.is_file() or file_digest(self.path) != self.digest:
            raise CanvasError(f"{self.name} was replaced or removed while it was in use. Load it and queue again.")
