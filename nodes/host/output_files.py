"""New files in ComfyUI's output folder. None replaces another, and none is left half written."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

import folder_paths
from comfy.cli_args import args

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import inside


def remove(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows refuses while it is open
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


@contextlib.contextmanager
def removed_on_failure(*paths: Path | BytesIO) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        for path in paths:
            if isinstance(path, Path):
                remove(path)
        if isinstance(error, OSError):
            raise CanvasError(
                f"The file could not be written: {error.strerror}. Free some disk space and queue again; "
                "the sampled windows are safe."
            ) from error
        raise


@contextlib.contextmanager
def new_outputs(prefix: str, size: tuple[int, int], endings: Sequence[str]) -> Iterator[list[Path]]:
    """Empty files that share the host's next number, to be written. An ending with no dot is a folder's."""
    root = Path(folder_paths.get_output_directory())
    inside(root, f"{prefix}_")
    with removed_on_failure():
        folder, stem, first, *_ = folder_paths.get_save_image_path(prefix, str(root), *size)
        for number in count(first):
            made: list[Path] = []
            try:
                for ending in endings:
                    path = Path(folder, f"{stem}_{number:05}_{ending}")
                    path.touch(exist_ok=False) if "." in ending else path.mkdir()
                    made.append(path)
                break
            except FileExistsError:
                for path in made:
                    remove(path)
    with removed_on_failure(*made):
        yield made


def listed(path: Path, kind: str = "output") -> dict[str, str]:
    """As the host names a file to its clients."""
    within = path.resolve().relative_to(Path(folder_paths.get_directory_by_type(kind)).resolve())
    return {"filename": within.name, "subfolder": "/".join(within.parts[:-1]), "type": kind}


def workflow_metadata(hidden: Any) -> dict[str, str]:
    """What the stock nodes embed, unless the host has metadata off."""
    if args.disable_metadata or not hidden:
        return {}
    found = {**(hidden.extra_pnginfo or {}), "prompt": hidden.prompt}
    return {name: json.dumps(value) for name, value in found.items() if value is not None}
