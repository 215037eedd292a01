"""`videocanvas bench check`: four renders that show whether a model honours a canvas."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import Tensor

from videocanvas_core import __version__
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.metrics import border, steps

from ..browser_workflows import converter
from ..dispatch import Servers, render_all
from ..jobs import EDITOR, Convert, Job, inputs_of
from ..render import EXAMPLE_MEDIA, SKETCH_WORKFLOW, exit_code
from ..writing import write_text
from .fidelity import fidelity, read_video
from .motion import join_step, own_motion
from .run import measured_job
from .sources import save_still, standardised
from .suite import canvas_of

KEYFRAME = 14  # inside a slot on every model's grid
BOX = {"x": 0.3, "y": 0.2, "width": 0.55, "height": 0.6}
CROP = {"left": 0.3, "top": 0.2, "right": 0.15, "bottom": 0.2}
MOST_PEAK_ERROR = 1  # frames; rounded to its latent, the keyframe is two off
LEAST_PATCH = 18  # dB
LEAST_MOTION = 0.02  # widths a second
MOST_JOIN = 1.5
LONGEST = 124  # frames in a window
Row = tuple[str, str, bool]


def _cases(length: int) -> dict[str, dict[str, Any]]:
    """At the workflow's own length, which its model was trained on. The long one takes two windows of that."""
    still = {"file": "still.png"}
    return {
        "keyframe": {"length": length, "placements": [still | {"frame": KEYFRAME}]},
        "patch": {"length": length, "placements": [still | {"frame": KEYFRAME, "crop": CROP, **BOX}]},
        "loop": {"length": max(56, length), "loop": True, "placements": [still]},
        "long": {"length": length * 3 // 2, "placements": [still]},
    }


def _cut_into_windows(job: Job, window: int) -> None:
    """And show the report, which says where they join."""
    for name, node in list(job.workflow.items()):
        if node["class_type"] == "EncodeConditions":
            node["inputs"]["window"] = window
            job.workflow[f"{name} report"] = {"class_type": "PreviewAny", "inputs": {"source": [name, 1]}}


def judge_long(video: Tensor, fps: float, report: str) -> Iterator[Row]:
    speed = own_motion(video, fps)
    yield "video moves", f"{100 * speed:.1f}% of its width a second", speed >= LEAST_MOTION
    joins = [int(frame) for frame in re.findall(r"They join at frames? (\d+)", report)]
    if not joins:
        yield "join does not show", "the report names no join", False
        return
    ratio = max(join_step(video, frame) for frame in joins)
    yield "join does not show", f"step at frame {joins[0]} is {ratio:.2f} of the largest near it", ratio <= MOST_JOIN


def _judge(name: str, video: Tensor, canvas: Canvas, still: Tensor, report: str) -> Iterator[Row]:
    found = fidelity(video, canvas)
    if name == "long":
        yield from judge_long(video, canvas.fps, report)
    elif name == "keyframe":
        yield (
            "keyframe peaks on its frame",
            f"{found['peak_error']:.0f} frames off, {found['psnr']:.1f} dB",
            found["peak_error"] <= MOST_PEAK_ERROR,
        )
    elif name == "patch":
        yield "patch is kept", f"{found['psnr']:.1f} dB", found["psnr"] >= LEAST_PATCH
        mask = video.new_zeros(still.shape[1:])
        (left, right), (top, bottom) = (
            (round(BOX[a] * side), round((BOX[a] + BOX[b]) * side))
            for a, b, side in zip("xy", ("width", "height"), canvas.size, strict=True)
        )
        mask[top:bottom, left:right] = 1
        # A halo shows as colour that changes more across the patch's border than it does in the source.
        band, reach = border(mask, 1), max(2, min(canvas.size) // 32)
        made, true = (
            sum(
                ((p.roll(reach, axis) - p.roll(-reach, axis)).abs().mean(0) * band).sum() / band.sum() / 2
                for axis in (1, 2)
            )
            for p in (video[KEYFRAME], still)
        )
        yield "no halo at its border", f"{255 * (made - true):+.1f}/255 of edge", bool(255 * (made - true) < 8)
    else:
        ratio = (steps(video[[-1, 0]]) / steps(video).median().clamp(min=1e-6)).item()
        yield "loop closes", f"wrap step {ratio:.2f} of the median", 0.5 <= ratio <= 2


def check(args: argparse.Namespace) -> int:
    with Servers(args.server, args.out) as servers:
        return _check(args, servers, converter(servers))


def _check(args: argparse.Namespace, servers: Servers, convert: Convert) -> int:
    workflow = Job.load(args.workflow or SKETCH_WORKFLOW, convert=convert).workflow
    own = [Layout.read(inputs["layout"]) for inputs in inputs_of(workflow, EDITOR)]
    if len(own) != 1:
        raise CanvasError("The workflow needs exactly one VideoCanvas Editor node.")
    width, height = args.size or (own[0].width, own[0].height)
    clip = standardised(
        open_patch(args.clip or EXAMPLE_MEDIA / "videocanvas" / "clip.mp4"), Canvas(width, height, KEYFRAME + 1, 12)
    )
    args.out.mkdir(parents=True, exist_ok=True)
    save_still(clip[-1], args.out / "still.png")
    jobs, cases = {}, _cases(length := min(max(33, own[0].empty().length), LONGEST))
    for name, case in cases.items():
        layout = args.out / f"{name}.json"
        write_text(
            layout,
            Layout.model_validate({"version": 1, "width": width, "height": height, "fps": own[0].fps, **case}).write(),
        )
        jobs[layout.with_suffix(".mp4")] = job = measured_job(args.workflow, layout, convert=convert)
        if name == "long":
            _cut_into_windows(job, length)
    for path in jobs:  # a skipped job has no report
        path.unlink(missing_ok=True)
    results, rows = render_all(jobs, servers, overwrite=True), list[Row]()
    for name, result in zip(cases, results, strict=True):
        canvas = canvas_of(args.out / f"{name}.json")
        rows += (
            [(name, " ".join(result.error.split()), False)]
            if result.error
            else _judge(name, read_video(Path(result.output), canvas), canvas, clip[-1], result.report or "")
        )
    models = [
        value
        for node in workflow.values()
        for key, value in node["inputs"].items()
        if key in ("unet_name", "ckpt_name", "lora_name")
    ]
    print(
        f"VideoCanvas {__version__}, {width}x{height}, {', '.join(dict.fromkeys(map(str, models))) or 'sketch model'}\n"
    )
    print("| check | found | verdict |\n| --- | --- | --- |")
    for what, found, passed in rows:
        print(f"| {what} | {found} | {'ok' if passed else 'FAILS'} |")
    return exit_code(results) or int(not all(passed for *_, passed in rows))
