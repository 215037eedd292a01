"""One zip that holds a workflow with its media."""

import json
import shutil
import zipfile
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from videocanvas_core.errors import CanvasError

from .jobs import MAX_TEXT_BYTES, NUMBER, Job, numbered, parse_workflow

PLAIN, WITH_SEQUENCES = b"1", b"2"  # versions; the lowest that holds the job is written
STAMP, WORKFLOW = "videocanvas_archive", "workflow.json"
MOST_INFLATION = 20  # media is stored, not deflated


def write_archive(job: Job, path: Path) -> None:
    if missing := [name for name in job.names if name not in job.files]:
        raise CanvasError(f"{missing[0]} is missing. Put it beside the workflow, or give its folder with --media.")
    job = job.for_server()
    try:
        with zipfile.ZipFile(path, "x", strict_timestamps=False) as archive:
            archive.writestr(STAMP, WITH_SEQUENCES if any(NUMBER in name for name in job.files) else PLAIN)
            archive.writestr(WORKFLOW, json.dumps(job.workflow, indent=1))
            for name, source in job.members.items():
                archive.write(source, name)
    except FileExistsError:
        raise CanvasError(f"{path} exists. Choose another name, or delete it.") from None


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
            if archive.read(STAMP) not in (PLAIN, WITH_SEQUENCES):
                raise CanvasError(f"{path.name} is from a newer VideoCanvas. Update the pack.")
            job, files = Job(parse_workflow(archive.read(WORKFLOW), path.name)), {}
            for number, name in enumerate(job.names):
                suffix = "".join(filter(str.isalnum, PurePosixPath(name).suffix))
                own = f"{number}_{NUMBER}.{suffix}" if NUMBER in name else f"{number}.{suffix}"
                files[name] = folder / own
                later = takewhile(sizes.__contains__, (numbered(name, index) for index in count(1)))
                for index, member in enumerate([numbered(name, 0), *(later if NUMBER in name else ())]):
                    with archive.open(member) as source, (folder / numbered(own, index)).open("wb") as target:
                        shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise CanvasError(f"{path.name} is not a whole VideoCanvas archive: {error}.") from None
    return Job(job.workflow, files)
