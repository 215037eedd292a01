"""Files and folders that are whole under their final name, however their writer ends.

Each is written in a scratch folder beside that name. The writer holds a lock there, which the system drops when its
process dies. That tells what a kill has left from what another server is still writing.
"""

import contextlib
import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

SCRATCH = ".videocanvas-partial"
YOUNG = 60  # seconds
PATIENCE = 50  # tenths of a second


def remove(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows refuses while it is open
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def remove_leftovers(folder: Path, deep: bool = False) -> None:
    """Those of dead writers in this folder, and if `deep` in all below it."""
    for parent, folders, _ in os.walk(folder):
        for scratch in (Path(parent, name) for name in folders if name.endswith(SCRATCH)):
            with contextlib.suppress(OSError, NotImplementedError):  # still held, or not ours to remove
                if not (scratch / ".begun").exists() and time.time() - scratch.stat().st_mtime < YOUNG:
                    continue  # its writer may be about to lock it
                with FileLock(scratch / ".lock", timeout=0):
                    pass
                remove(scratch)
        folders[:] = [name for name in folders if deep and not name.endswith(SCRATCH)]


@contextlib.contextmanager
def unfinished(path: Path) -> Iterator[Path]:
    """Where to write what is meant for `path`. It is hidden and has no suffix, so no list of media shows it.

    The scratch folder's name starts with the final one, so ComfyUI counts that number as taken.
    """
    remove_leftovers(path.parent)
    (scratch := path.with_name(f"{path.name}.{secrets.token_hex(3)}{SCRATCH}")).mkdir()
    lock = FileLock(scratch / ".lock", timeout=1)
    try:
        with contextlib.suppress(OSError, NotImplementedError):  # some network drives have no locks
            lock.acquire()
        (scratch / ".begun").touch()
        yield scratch / ".data"
    finally:
        lock.release()
        remove(scratch)


def publish(written: Path, path: Path, replace: bool = False) -> None:
    """Gives a finished file or folder its name. Without `replace`, FileExistsError says that the name is taken."""
    for file in written.iterdir() if written.is_dir() else [written]:
        with file.open("rb+") as opened:
            os.fsync(opened.fileno())
    move = os.replace if replace else _move_to_free_name
    for _ in range(PATIENCE):
        with contextlib.suppress(PermissionError):  # on Windows, a virus scanner holds a new file for a moment
            return move(written, path)
        time.sleep(0.1)
    return move(written, path)


def _move_to_free_name(source: Path, target: Path) -> None:
    """Except on Windows, a rename replaces what is there. A link does not, but folders and FAT drives have none."""
    try:
        os.link(source, target)
    except OSError:
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target)) from None
        source.rename(target)
    else:
        remove(source)


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Where to write a file that then takes the place of `path`."""
    with unfinished(path) as written:
        yield written
        publish(written, path, replace=True)
