"""One zip that holds a workflow with its media."""

import json
import shutil
import zipfile
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import NUMBER
from videocanvas_core.whole_files import publish, unfinished

from .jobs import MAX_TEXT_BYTES, Job, members, numbered, parse_workflow

VERSIONS = b"1", b"2", b"3"  # the second added sequences, and the third takes
STAMP, WORKFLOW = "videocanvas_archive", "workflow.json"
MOST_INFLATION = 20  # media is stored, not deflated


def write_archive(job: Job, path: Path) -> None:
    job = job.for_server()
    path.parent.mkdir(parents=True, exist_ok=True)
    with unfinished(path) as partial:
        with zipfile.ZipFile(partial, "w") as archive:
            archive.writestr(STAMP, VERSIONS[-1])
            archive.writestr(WORKFLOW, json.dumps(job.workflow, indent=1))
            for name, source in (pair for each in job.files.items() for pair in members(*each).items()):
                with source.open("rb") as file, archive.open(name, "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member)
        publish(partial, path)


def read_archive(path: Path, folder: Path) -> Job:
    """Unpacks into `folder` under names of our own, so that no entry can choose where it lands."""
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
            if (
                sum(sizes.values()) > MOST_INFLATION * path.stat().st_size + MAX_TEXT_BYTES
                or sizes[WORKFLOW] > MAX_TEXT_BYTES
            ):
                raise CanvasError(
                    f"{path.name} would unpack to far more than its own size. Make it again with `videocanvas share`."
                )
            if archive.read(STAMP) not in VERSIONS:
                raise CanvasError(f"{path.name} is from a newer VideoCanvas. Update the pack.")
            job, numbers = Job(parse_workflow(archive.read(WORKFLOW), path.name)), count()

            def unpacked(name: str) -> Path | None:
                if numbered(name, 0) not in sizes and name not in job.names:
                    return None
                suffix = "".join(filter(str.isalnum, PurePosixPath(name).suffix))
                own = f"file{NUMBER * (NUMBER in name)}.{suffix}"
                (home := folder / str(next(numbers))).mkdir()
                later = takewhile(sizes.__contains__, (numbered(name, index) for index in count(1)))
                for index, member in enumerate([numbered(name, 0), *(later if NUMBER in name else ())]):
                    with archive.open(member) as source, (home / numbered(own, index)).open("wb") as target:
                        shutil.copyfileobj(source, target)
                return home / own

            return job.with_files(unpacked)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise CanvasError(f"{path.name} is not a whole VideoCanvas archive: {error}.") from None
