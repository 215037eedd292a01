"""New files in ComfyUI's output folder. None replaces another, and none is left half written."""

import contextlib
import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import folder_paths
from comfy.cli_args import args

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import inside
from videocanvas_core.whole_files import publish, remove_leftovers, unfinished


@contextlib.contextmanager
def explained_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CanvasError(
            f"The file could not be written: {error.strerror}. Free some disk space and queue again; "
            "the sampled windows are safe."
        ) from error


@cache
def _cleared_once(root: str) -> None:
    """A kill ends the process, so the next one looks everywhere: a prefix with a date never names that folder again."""
    remove_leftovers(Path(root), deep=True)


def new_outputs(prefix: str, size: tuple[int, int], endings: Sequence[str], write: Callable[..., None]) -> list[Path]:
    """Files or folders that share the host's next number. `write` is given a path to make for each ending."""
    inside(Path(root := folder_paths.get_output_directory()), f"{prefix}_")
    _cleared_once(root)
    with explained_failure(), contextlib.ExitStack() as stack:
        folder, stem, first, *_ = folder_paths.get_save_image_path(prefix, root, *size)

        def named(number: int) -> list[Path]:
            return [Path(folder, f"{stem}_{number:05}_{ending}") for ending in endings]

        write(*(written := [stack.enter_context(unfinished(path)) for path in named(first)]))
        for paths in map(named, count(first)):
            with contextlib.suppress(FileExistsError):  # another program took the number meanwhile
                for index, path in enumerate(paths):
                    publish(written[index], path)
                    written[index] = path
                break
    return written


@contextlib.contextmanager
def named_output(path: Path) -> Iterator[Path]:
    """Where to write a file whose name another node has chosen. Only a file that was there by then is replaced."""
    _cleared_once(folder_paths.get_output_directory())
    if (was_there := path.exists()) and not path.stat().st_size:  # a temporary file, which its maker may hold open
        with explained_failure():
            yield path
        return
    with explained_failure(), unfinished(path) as written:
        yield written
        try:
            publish(written, path, replace=was_there)
        except FileExistsError:
            publish(written, other := path.with_stem(path.stem + secrets.token_hex(3)))
            raise CanvasError(
                f"Another program wrote {path.name} meanwhile, so this video was saved beside it, as {other.name}."
            ) from None


def listed(path: Path, kind: str = "output") -> dict[str, str]:
    """As the host names a file to its clients."""
    within = path.resolve().relative_to(Path(folder_paths.get_directory_by_type(kind)).resolve())
    return {"filename": within.name, "subfolder": "/".join(within.parts[:-1]), "type": kind}


def saved_sentence(paths: Sequence[Path]) -> str:
    names = (f"{file['subfolder']}/{file['filename']}".lstrip("/") for file in map(listed, paths))
    return f"Saved {' and '.join(names)} in the output folder."


def workflow_metadata(hidden: Any) -> dict[str, str]:
    """What the stock nodes embed, unless the host has metadata off."""
    if args.disable_metadata or not hidden:
        return {}
    found = {**(hidden.extra_pnginfo or {}), "prompt": hidden.prompt}
    return {name: json.dumps(value) for name, value in found.items() if value is not None}
