"""A job whose files are fit to send."""

from dataclasses import replace
from pathlib import Path

from videocanvas_core.canvas import Canvas
from videocanvas_core.media.sequences import media_digest

from ..jobs import Job
from .canvases import Canvases
from .covered import refuse_overlaid, refuse_stood_over, refuse_thin_covers
from .stripping import stripped
from .takes import SharedTake
from .usage import finished_canvases, needs_of, step_of


def _folder(scratch: Path, name: str) -> Path:
    (folder := scratch / name).mkdir()
    return folder


def _new_keys(before: dict[str, Canvas], after: dict[str, Canvas]) -> dict[str, str]:
    pairs = (pair for key in before for pair in zip(before[key].placements, after[key].placements, strict=True))
    return {old.patch.key: new.patch.key for old, new in pairs}


def fit_to_send(job: Job, scratch: Path, originals: bool, may_go_whole: bool, under_overlays: bool) -> Job:
    """Its takes are made to name the copies, so that they find them, and an update sees no edit in them."""
    canvases = Canvases(job)
    takes = [SharedTake(name, canvases) for name in job.takes]
    digests = {name: media_digest(path) for name, path in job.files.items() if name not in job.takes}
    copies = {digest: job.files[name] for name, digest in digests.items()}
    if not originals:
        finished = finished_canvases(canvases, may_go_whole)
        shown = *finished.values(), *(take.canvas for take in takes if take.is_decoded)
        for canvas in () if under_overlays else shown:
            refuse_overlaid(canvas, canvases.loaded)
        for canvas in () if may_go_whole else shown:
            refuse_stood_over(canvas, canvases.loaded)
            is_sampled = any(canvas is each for each in finished.values())
            refuse_thin_covers(canvas, canvases.loaded, step_of(canvases, canvas) if is_sampled else 1)
        needs = needs_of(canvases, finished, may_go_whole)
        for take in takes:
            take.add_to(needs, may_go_whole)
        wanted = {digests.get(name) for name in job.names}
        wanted |= {source.digest for take in takes if take.is_decoded for source in take.file.files()}
        copies = {
            digest: stripped(path, needs.found[digest], _folder(scratch, digest), canvases.pictures.get(digest))
            for digest, path in copies.items()
            if digest in wanted
        }
    files = {name: copies[digest] for name, digest in digests.items() if digest in copies}
    if takes and not originals:
        keys = _new_keys(finished, finished_canvases(Canvases(replace(job, files=files)), may_go_whole))
    for number, take in enumerate(takes):
        folder = _folder(scratch, f"take_{number}")
        file = take.relinked(copies) if originals else take.stripped(copies, keys, finished, needs, folder)
        files[take.name] = folder / job.files[take.name].name
        file.write(files[take.name])
    return replace(job, files=files)
