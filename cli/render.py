"""`videocanvas render` and `videocanvas share`."""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from videocanvas_core.canvas.layout import Layout
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch

from .archive import read_archive, write_archive
from .browser_workflows import converter
from .contact_sheet import contact_sheet
from .dispatch import Result, Servers, render_all
from .jobs import EDITOR, Job, inputs_of, local_path
from .server import PACK
from .sharing.preparing import fit_to_send
from .variants import variants
from .writing import write_png

SKETCH_WORKFLOW = PACK / "workflows" / "api" / "sketch_editor.json"
EXAMPLE_MEDIA = PACK / "workflows" / "media"


def _job(args: argparse.Namespace, scratch: Path, servers: Servers) -> Job:
    if getattr(args, "example", False):
        if args.layout or args.workflow:
            raise CanvasError("--example brings its own layout and workflow. Leave those out, or leave it out.")
        return Job.load(SKETCH_WORKFLOW).with_files(lambda name: local_path(EXAMPLE_MEDIA, name))
    if args.layout and args.layout.suffix.lower() == ".zip":
        if args.workflow:
            raise CanvasError("An archive holds its own workflow. Leave out --workflow.")
        return read_archive(args.layout, scratch)
    if not (args.layout or args.workflow):
        raise CanvasError("Give a layout, an archive, --workflow or --example.")
    job = Job.load(args.workflow or SKETCH_WORKFLOW, args.layout, converter(servers))
    return job.with_files(
        lambda name: None if name in job.files or not args.media else local_path(args.media, name, beside=True)
    )


def _write_sheet(job: Job, video: Path) -> None:
    (inputs,) = inputs_of(job.workflow, EDITOR)
    canvas = Layout.read(inputs["layout"]).canvas(lambda name: open_patch(job.files[name]))
    write_png(sheet := video.with_name(f"{video.stem}_sheet.png"), contact_sheet(open_patch(video), canvas))
    print(f"sheet: {sheet}", file=sys.stderr)


def exit_code(results: Sequence[Result]) -> int:
    statuses = {result.status for result in results}
    return 3 if "no_server" in statuses else int("failed" in statuses)


def render(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="videocanvas_") as scratch, Servers(args.server, args.output) as servers:
        job = _job(args, Path(scratch), servers).saving_as(args.output.suffix)
        if args.sheet and (
            [list(i) for i in inputs_of(job.workflow, EDITOR)] != [["layout"]] or set(job.names) - set(job.files)
        ):
            raise CanvasError(
                "--sheet needs one editor node with nothing connected to it, and its files on this machine."
            )
        jobs = variants(job, args.output, args.seeds, args.table)
        results = render_all(jobs, servers, args.overwrite)
        for result, variant in zip(results, jobs.values(), strict=True):
            print(f"{result.status}: {result.output}{f': {result.error}' if result.error else ''}", file=sys.stderr)
            if (args.sheet or args.example) and not result.error:
                _write_sheet(variant, Path(result.output))
    if args.json:
        print(json.dumps({"version": 1, "results": [asdict(result) for result in results]}))
    return exit_code(results)


def share(args: argparse.Namespace) -> int:
    if args.output.exists():
        raise CanvasError(f"{args.output} exists. Choose another name, or delete it.")
    with tempfile.TemporaryDirectory(prefix="videocanvas_") as scratch, Servers(args.server, args.output) as servers:
        job = _job(args, Path(scratch), servers)
        if missing := [name for name in job.names if name not in job.files]:
            raise CanvasError(f"{missing[0]} is missing. Put it beside the workflow, or give its folder with --media.")
        write_archive(fit_to_send(job, Path(scratch), args.originals, args.whole, args.under_overlays), args.output)
    print(f"Wrote {args.output}: {args.output.stat().st_size / 1e6:,.1f} MB.", file=sys.stderr)
    return 0
