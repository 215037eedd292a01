"""What a render costs beside what is unknown in it. Each whole job runs on a ComfyUI server of its own."""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import torch

from ..cli.host import import_host
from . import whole_jobs as jobs
from .meter import Ratio
from .sketch_lab import table


def _measured(folder: Path, name: str, arguments: tuple[object, ...]) -> Any:
    import_host(folder)
    from . import focus_cases

    with torch.inference_mode():
        return getattr(focus_cases, name)(folder, *arguments)


def cases(folder: Path, run: Callable[..., Any], full: bool) -> dict[str, Callable[[], Iterator[Ratio]]]:
    """`run` gives the figure of a case that needs no server."""

    def planned() -> Iterator[Ratio]:
        for family in ("ltx2_3", "h3", "vace"):
            yield Ratio(f"a gap of 20 in 980 frames, {family}: work", "an empty canvas", run("gap", family), 0.15)
            for focus, beside in (("off", "an empty canvas at 1440p"), ("auto", "the same at its trained size")):
                yield Ratio(f"a 160 px hole in 1440p, {family}: tokens", beside, run("hole", family, focus), 0.3)

    def removal() -> Iterator[Ratio]:
        # LTX's distilled models take eight steps. On H3, one already takes a quarter of an hour without focus.
        for family, steps in (("ltx2", 1), ("ltx2", 8), ("h3", 1)):
            focused, whole = (jobs.removal(folder, family, focus, steps, full).seconds for focus in ("auto", "off"))
            case = f"a 2 s removal from 60 s, {family}, {steps} steps: time"
            yield Ratio(case, f"focus off, {whole:.0f} s", focused / whole, 0.05)

    def outpaint() -> Iterator[Ratio]:
        # It is short, and a shared machine's pace wanders.
        rounds = [(jobs.transcode(folder, 720, 132), jobs.outpaint(folder).seconds) for _ in range(5)]
        theirs, ours = map(median, zip(*rounds, strict=True))
        yield Ratio("a 720p outpaint: CPU time", f"ffmpeg's transcode, {theirs:.1f} s", ours / theirs, 2)

    def large() -> Iterator[Ratio]:
        frames = 1500 if full else 200
        for kind in ("4K", "upright 4K in HLG"):
            theirs = jobs.transcode(folder, 2160, frames, kind != "4K")
            ours, case = jobs.large_removal(folder, frames, kind != "4K"), f"a removal from {frames} frames of {kind}"
            yield Ratio(f"{case}: CPU time", f"ffmpeg's, {theirs:.0f} s", ours.seconds / theirs, 2)
            yield Ratio(f"{case}: peak GB", "", ours.megabytes / 1024, 2)

    def photos() -> Iterator[Ratio]:
        empty = jobs.photos(folder, 0).megabytes
        for count, size in ((6, (4000, 3000)), (1, (8000, 6000))):
            more = jobs.photos(folder, count, size).megabytes - empty
            yield Ratio(f"{count} photos of {size[0] * size[1] // 10**6} MP: more MB", "an empty canvas", more, 200)

    def song() -> Iterator[Ratio]:
        for minutes in (1, 10):
            more = jobs.song(folder, minutes, True).megabytes - jobs.song(folder, minutes, False).megabytes
            yield Ratio(f"a song of {minutes} minutes: more MB", "the same render without it", more, 300)

    def masks() -> Iterator[Ratio]:
        yield Ratio("grow and feather on 10 times the pixels: time", "the smaller", run("feather"), 10)

    def cancel() -> Iterator[Ratio]:
        for node, wait in run("cancel").items():
            yield Ratio(f"the longest wait for Cancel in {node}: seconds", "", wait, 1)

    return {case.__name__: case for case in (planned, removal, outpaint, large, photos, song, masks, cancel)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="planned, removal, outpaint, large, photos, song, masks or cancel")
    parser.add_argument("--full", action="store_true", help="the removals at their real sizes, which takes hours")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        known = cases(
            Path(folder), lambda name, *arguments: pool.apply(_measured, (Path(folder), name, arguments)), args.full
        )
        for name in args.names or known:
            print(table(("case", "beside", "found", "at most"), [ratio.row for ratio in known[name]()]), flush=True)


if __name__ == "__main__":
    main()
