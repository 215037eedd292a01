"""`videocanvas bench run`: every case through `render`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from ..browser_workflows import converter
from ..dispatch import Servers, render_all
from ..jobs import Convert, Job, inputs_of
from ..render import SKETCH_WORKFLOW, exit_code
from ..variants import file_stem
from ..writing import write_text
from .suite import Suite, layout_path


def measured_job(workflow: Path | None, layout: Path, caption: str = "", convert: Convert | None = None) -> Job:
    """Restore and focus are off, as pasted pixels say nothing of the model. The sketch model reads no captions."""
    job = Job.load(workflow or SKETCH_WORKFLOW, layout, convert).saving_as(".mp4")
    for inputs in inputs_of(job.workflow, "DecodeVideo"):
        inputs["restore"] = "off"
    for inputs in inputs_of(job.workflow, "EncodeConditions"):
        inputs["focus"] = "off"
    return job.with_prompt(caption) if caption and not inputs_of(job.workflow, "VideoCanvasSketchModel") else job


def run(args: argparse.Namespace) -> int:
    suite = Suite.read(args.folder)
    out = (
        args.folder
        / "runs"
        / file_stem((args.name or (args.workflow.stem if args.workflow else "sketch")).replace(".", " "))
    )
    layouts = [layout_path(args.folder, case) for case in suite.cases]
    with Servers(args.server, out) as servers:
        convert = converter(servers)
        jobs = {
            out / f"{path.stem}.mp4": measured_job(args.workflow, path, case.caption, convert)
            for path, case in zip(layouts, suite.cases, strict=True)
        }
        results = render_all(jobs, servers, args.overwrite)
    out.mkdir(parents=True, exist_ok=True)
    by_case = {case.name: asdict(result) for case, result in zip(suite.cases, results, strict=True)}
    write_text(out / "results.json", json.dumps({"version": 1, "results": by_case}, indent=1))
    failures = [f"{name}: {result['error']}" for name, result in by_case.items() if result["error"]]
    print(
        f"{len(results) - len(failures)} of {len(results)} cases are in {out}. {len(failures)} failed.",
        *failures,
        sep="\n  ",
    )
    return exit_code(results)
