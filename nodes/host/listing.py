"""The files in one of ComfyUI's folders. They are listed while the pack loads, so no entry there may raise an error."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path


def files_under(root: Path | str, pattern: str = "*", follows_links: bool = False) -> Iterator[tuple[str, int]]:
    """Each one's name from `root`, and when it was changed.

    Dangling links, links in a circle and whatever is closed to us are passed over.
    """

    def walk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[tuple[str, int]]:
        with suppress(OSError):
            if (real := os.path.realpath(folder)) in above:
                return
            for entry in list(os.scandir(folder)):
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=follows_links):
                        yield from walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
                    elif fnmatch(entry.name, pattern) and entry.is_file():
                        yield prefix + entry.name, entry.stat().st_mtime_ns

    return walk(os.fspath(root), "", ())
