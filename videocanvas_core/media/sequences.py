"""Numbered pictures as one clip, named as compositors name them: `shot_####.png` or `shot_%04d.png`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from PIL import UnidentifiedImageError
from torch import Tensor

from ..canvas.patch import Patch
from ..digest import digest, file_digest
from ..errors import CanvasError
from ..limits import check_clip
from .containers import damaged
from .pictures import PictureFile
from .unchanged import Unchanged

PATTERN = re.compile(r"(.*?)(#+|%0?\d*d)([^#%]*)")
NUMBERED = re.compile(r"(.*?)([0-9]+)(\.[^.]+)")


def sequence_files(path: Path) -> list[Path]:
    """The files that a pattern stands for, in order, or none if it is no pattern. A file of that very name wins."""
    named = PATTERN.fullmatch(path.name)
    if not named or os.path.isfile(path) or not os.path.isdir(path.parent):
        return []
    member = re.compile(f"{re.escape(named[1])}([0-9]+){re.escape(named[3])}")
    found = sorted((int(match[1]), name) for name in os.listdir(path.parent) if (match := member.fullmatch(name)))
    for (number, name), (following, _) in zip(found, found[1:], strict=False):
        if following != number + 1:
            fault = f"two files numbered {number}" if following == number else f"no frame {number + 1}, after {name}"
            raise CanvasError(f"The sequence {path.name} has {fault}. Export it again into an empty folder.")
    # As for any other name, a link may not lead out of the folder.
    files = [path.with_name(name) for _, name in found]
    return [] if any(file.resolve().parent != path.parent.resolve() for file in files) else files


def sequence_names(names: Iterable[str]) -> list[str]:
    """A pattern for each run of three or more numbered files among these names."""
    numbers = defaultdict(list)
    for path in map(PurePosixPath, names):
        if numbered := NUMBERED.fullmatch(path.name):
            numbers[path.parent, numbered[1], numbered[3]].append(numbered[2])
    return [
        str(folder / f"{stem}{'#' * min(map(len, digits))}{suffix}")
        for (folder, stem, suffix), digits in numbers.items()
        if len(digits) >= 3 and max(map(int, digits)) - min(map(int, digits)) == len(digits) - 1
    ]


def media_digest(path: Path) -> str:
    """The hash of a file's bytes, or of a sequence's."""
    files = sequence_files(path)
    return digest([file_digest(file) for file in files]) if files else file_digest(path)


class PictureSequence(Patch):
    """It has no frame rate: each picture lasts one frame of the canvas."""

    def __init__(self, pattern: Path, name: str) -> None:
        self.path, self.files, self.name = pattern, sequence_files(pattern), name
        check_clip(name, len(self.files))
        self.unchanged = [Unchanged(file, file.name) for file in self.files]
        self.count, self.key, first = len(self.files), digest([e.digest for e in self.unchanged]), self._picture(0)
        self.size, self.rings = first.size, first.rings

    def _picture(self, index: int) -> PictureFile:
        self.unchanged[index]()
        try:
            return PictureFile(self.files[index], self.files[index].name)
        except UnidentifiedImageError:
            raise damaged(self.files[index].name) from None

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        for picture in map(self._picture, indices):
            if picture.size != self.size:
                raise CanvasError(
                    f"{picture.name} is not the size of the first picture of {self.name}. Export it again."
                )
            yield from picture.read([0])
