"""The benchmark's HTML page."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment
from matplotlib.figure import Figure

from ..writing import write_text
from .suite import Suite

TASKS = {
    "AnyI2V": "Whole pictures, given on any frames.",
    "AnyP2V": "Parts of pictures, given at any place on any frames.",
    "AnyV2V": "Clips, to be inpainted, outpainted or joined.",
}
LOWER_IS_BETTER = ("peak_error", "fvd")
MOTION = ("raft", "farneback")


def _direction(metric: str) -> str:
    if metric in MOTION:
        return "higher is more motion, which is good unless it is flicker"
    return "lower is better" if metric in LOWER_IS_BETTER else "higher is better"


def _plot(result: dict[str, Any]) -> str:
    """Each measured metric by task and run, with its interval, as a PNG in base 64."""
    runs = result["runs"]
    shown = [
        m
        for m in result["labels"]
        if any(m in task["metrics"] for run in runs.values() for task in run["tasks"].values())
    ]
    figure = Figure((3.1 * max(len(shown), 1), 2.7), layout="constrained")
    for metric, panel in zip(shown, figure.subplots(1, max(len(shown), 1), squeeze=False)[0], strict=False):
        for offset, (name, run) in enumerate(runs.items()):
            found = [
                (x, task["metrics"][metric])
                for x, task in enumerate(run["tasks"].values())
                if metric in task["metrics"]
            ]
            places = [x + 0.12 * (offset - (len(runs) - 1) / 2) for x, _ in found]
            panel.errorbar(
                places,
                [f["mean"] for _, f in found],
                [f["margin"] or 0 for _, f in found],
                fmt="o",
                capsize=3,
                label=name.replace("$", r"\$"),
            )
        panel.set_xticks(range(3), list(run["tasks"]))
        panel.set_xlim(-0.5, 2.5)
        panel.set_title(result["labels"][metric], fontsize=9)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return base64.b64encode(buffer.getvalue()).decode()


def write_page(path: Path, result: dict[str, Any], suite: Suite) -> None:
    template = Environment(autoescape=True).from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    cases = [
        case.model_dump() | {"runs": [name for name, run in result["runs"].items() if case.name in run["cases"]]}
        for case in suite.cases
    ]
    words = {"tasks": TASKS, "directions": {metric: _direction(metric) for metric in result["labels"]}}
    write_text(path, template.render(**result, **words, cases=cases, left_out=suite.left_out, plot=_plot(result)))
