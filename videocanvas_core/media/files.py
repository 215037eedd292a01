"""Opens a file as a patch by what it holds, whatever its name says."""

import os
from pathlib import Path, PureWindowsPath

from PIL import UnidentifiedImageError

from ..canvas.patch import Patch
from ..errors import CanvasError
from ..validation import decode
from .clips import VideoFile
from .pictures import PictureFile
from .sequences import PictureSequence, sequence_files
from .sounds import SUFFIXES, SoundFile, holds_only_sound

NUMBER = "####"  # in the name of a sequence on a server or in an archive
NOT_MEDIA = (".txt", ".json", ".toml", ".md", ".csv", ".db", ".ini", ".safetensors", ".pt", *SUFFIXES)


def open_patch(path: Path, name: str | None = None) -> Patch:
    name = name or path.name
    if sequence_files(path):
        return PictureSequence(path, name)
    if not os.path.isfile(path):
        raise CanvasError(f"{name} is missing. Upload it again, or choose another file.")
    try:
        picture = PictureFile(path, name)
    except UnidentifiedImageError:
        return SoundFile(path, name) if holds_only_sound(path) else VideoFile(path, name)
    if not picture.visible:
        raise CanvasError(f"{name} is wholly transparent, so there is nothing to place. Check its alpha channel.")
    return picture


def exists(path: Path) -> bool:
    """As a file, or as a sequence."""
    return os.path.isfile(path) or bool(sequence_files(path))


def inside(folder: Path, name: str) -> Path:
    """The file of this name under `folder`. Either separator works; no name leads outside."""
    written = PureWindowsPath(name)
    path = folder.joinpath(*written.parts)
    if written.anchor or "\0" in name or folder.resolve() not in path.resolve().parents:
        raise CanvasError(f"'{name}' is not a file inside the {folder.name} folder. Upload it, and use its name there.")
    return path


def upload_folder(digest: str) -> str:
    """On a server. Named by content, two files of one name never meet, and a changed file is a changed workflow."""
    return f"videocanvas/{digest[:16]}"


def media_files(folder: Path) -> list[Path]:
    """Everything under a folder that is meant as a picture or clip: not captions, nor what systems leave behind."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix.lower() not in NOT_MEDIA)
    return [
        path for path in files if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    ]


def read_caption(clip: Path) -> str:
    """The text file of the same name beside a clip, as one line."""
    files = [file for suffix in (".txt", ".TXT") if (file := clip.with_suffix(suffix)).is_file()]
    return " ".join(decode(files[0].read_bytes(), files[0].name).split()) if files else ""
