"""`videocanvas bench report`: measures every run in a benchmark folder."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

import torch
from scipy import stats
from tqdm import tqdm

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import inside

from ..writing import write_text
from .conditions import draw_conditions
from .fidelity import fidelity, read_video
from .learned import METRICS, Measure, frechet_distance
from .page import write_page
from .suite import Case, Suite, Task, canvas_of, layout_path

LABELS = {"psnr": "PSNR where known, dB", "peak_error": "Peak-frame error, frames"} | {
    name: m.label for name, m in METRICS.items()
}


def load_measures(wanted: Sequence[str] | None) -> tuple[dict[str, Measure], dict[str, str]]:
    """The measures that can be had, and why each other one cannot."""
    if unknown := set(wanted or ()) - METRICS.keys():
        raise CanvasError(f"There is no metric {unknown.pop()}. Choose from {', '.join(METRICS)}.")
    measures, missing = {}, {}
    for name, metric in METRICS.items():
        if wanted is not None and name not in ("farneback", *wanted):
            missing[name] = "not asked for"
            continue
        try:
            measures[name] = metric.load()
        except (ImportError, OSError) as error:
            missing[name] = (
                f"{error.name} is not installed"
                if isinstance(error, ImportError)
                else "its weights could not be downloaded"
            )
    return measures, missing


def summary(values: Sequence[float]) -> dict[str, Any]:
    """The mean, and half the width of its 95% t interval."""
    margin = float(stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)) if len(values) > 1 else None
    return {"mean": fmean(values), "margin": margin, "count": len(values)}


@torch.inference_mode()
def measure_run(folder: Path, run: Path, cases: Sequence[Case], measures: dict[str, Measure]) -> dict[str, Any]:
    results = json.loads((run / "results.json").read_bytes())["results"] if (run / "results.json").exists() else {}
    figures, failed, features, truths = {}, {}, {}, {}
    for case in tqdm(cases, run.name):
        canvas = canvas_of(layout_path(folder, case))
        try:
            video = read_video(inside(run, f"{case.name}.mp4"), canvas)
        except CanvasError as error:
            failed[case.name] = results.get(case.name, {}).get("error") or str(error)
            continue
        figures[case.name] = fidelity(video, canvas) | {
            name: measure(video) for name, measure in measures.items() if name != "fvd"
        }
        if case.truth and "fvd" in measures:
            if case.truth not in truths:
                truths[case.truth] = measures["fvd"](read_video(inside(folder / "cases", case.truth), canvas))
            features[case.name] = measures["fvd"](video), truths[case.truth]
    tasks = {}
    for task in get_args(Task):
        names = [case.name for case in cases if case.task == task]
        columns = {
            metric: [figures[name][metric] for name in names if metric in figures.get(name, ())] for metric in LABELS
        }
        metrics = {metric: summary(values) for metric, values in columns.items() if values}
        if len(pairs := [features[name] for name in names if name in features]) > 1:
            metrics["fvd"] = {
                "mean": frechet_distance(*map(torch.stack, zip(*pairs, strict=True))),
                "margin": None,
                "count": len(pairs),
            }
        tasks[task] = {"cases": len(names), "failed": sum(name in failed for name in names), "metrics": metrics}
    return {"tasks": tasks, "failed": failed, "cases": figures}


def report(args: argparse.Namespace) -> int:
    suite, runs = (
        Suite.read(args.folder),
        sorted(path for path in args.folder.glob("runs/*") if path.is_dir() and not path.name.startswith(".")),
    )
    if not runs:
        raise CanvasError(f"{args.folder} has no runs yet. Make one with `videocanvas bench run`.")
    measures, missing = load_measures(args.learned)
    found = {run.name: measure_run(args.folder, run, suite.cases, measures) for run in runs}
    result = {"version": 1, "labels": LABELS, "not_measured": missing, "runs": found}
    write_text(args.folder / "report.json", json.dumps(result, indent=1))
    for case in suite.cases:
        draw_conditions(
            canvas_of(layout_path(args.folder, case)), inside(args.folder / "conditions", f"{case.name}.png")
        )
    write_page(args.folder / "report.html", result, suite)
    failures = sum(len(run["failed"]) for run in found.values())
    print(f"Wrote {args.folder / 'report.html'} and report.json. {failures} cases have no usable video.")
    return 0
