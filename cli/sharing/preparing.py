"""A job whose files are fit to send."""

import logging
from dataclasses import replace
from pathlib import Path

from videocanvas_core.media.sequences import media_digest
from videocanvas_core.render.take_file import TakeFile

from ..jobs import Job, server_name
from .stripping import stripped
from .usage import ALL, Use, as_set, placed, uses

log = logging.getLogger(__name__)


def _uses_in(take: TakeFile, name: str) -> list[Use]:
    found, plan = [], take.plan
    for p in plan.placements:
        for source in (source for source in plan.patches[p.patch].files() if source.file == name):
            is_plain = source is plan.patches[p.patch].shown_file and source.trim == (0, 0)
            use = placed(take.empty_canvas, p.frame, p.trim, p.duration, p.role)
            found.append(as_set(use, p.role, p.strength > 0, p.audio.use) if is_plain else ALL)
    return found


def fit_to_send(job: Job, scratch: Path, originals: bool) -> Job:
    """Its takes are made to name the copies, so that they find them, and an update sees no edit in them."""
    takes = {name: TakeFile.read(job.files[name], name) for name in job.takes}
    files, by_content = dict(job.files), dict[str, list[str]]()
    for name in (name for name in files if name not in takes):
        by_content.setdefault(media_digest(files[name]), []).append(name)
    copies = {}
    for number, (digest, names) in enumerate(by_content.items()):
        used = [
            use for name in names for use in (*uses(job, name), *(u for t in takes.values() for u in _uses_in(t, name)))
        ]
        (folder := scratch / f"media_{number}").mkdir()
        copies[digest] = files[names[0]] if originals else stripped(files[names[0]], used, folder)
        files |= dict.fromkeys(names, copies[digest])
    for number, (name, take) in enumerate(takes.items()):
        for source in take.files():
            if copy := copies.get(source.digest):
                source.file, source.digest = server_name(copy), media_digest(copy)
            else:
                log.warning(
                    "%s was made from %s, which is not here or has changed, so it is left out.", name, source.file
                )
        (folder := scratch / f"take_{number}").mkdir()
        files[name] = folder / files[name].name
        take.write(files[name])
    return replace(job, files=files)
