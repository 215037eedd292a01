"""What a render costs beside what is unknown in it. Each side of a case runs in a process of its own."""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import torch

from ..cli.host import import_host
from .meter import Ratio
from .sketch_lab import table


def _measured(folder: Path, name: str, arguments: tuple[object, ...]) -> tuple[Any, float]:
    import_host(folder)
    from . import focus_cases

    with torch.inference_mode():
        figure = getattr(focus_cases, name)(folder, *arguments)
    # ru_maxrss would count the process that started this one.
    status = Path("/proc/self/status").read_text("utf-8")
    return figure, int(status.partition("VmHWM:")[2].split()[0]) / 1024


def cases(run: Callable[..., tuple[Any, float]], full: bool) -> dict[str, Callable[[], Iterator[Ratio]]]:
    """`run` gives a case's figure and its peak megabytes."""

    def planned() -> Iterator[Ratio]:
        for family in ("ltx2_3", "h3", "vace"):
            yield Ratio(f"a gap of 20 in 980 frames, {family}: work", "an empty canvas", run("gap", family)[0], 0.15)
            for focus, beside in (("off", "an empty canvas at 1440p"), ("auto", "the same at its trained size")):
                yield Ratio(f"a 160 px hole in 1440p, {family}: tokens", beside, run("hole", family, focus)[0], 0.3)

    def removal() -> Iterator[Ratio]:
        # LTX's distilled models take eight steps. On H3, one already takes a quarter of an hour without focus.
        for family, steps in (("ltx2", 1), ("ltx2", 8), ("h3", 1)):
            focused, whole = (run("removal", family, focus, steps, full)[0] for focus in ("auto", "off"))
            case = f"a 2 s removal from 60 s, {family}, {steps} steps: time"
            yield Ratio(case, f"focus off, {whole:.0f} s", focused / whole, 0.05)

    def outpaint() -> Iterator[Ratio]:
        # It is short, and a shared machine's pace wanders.
        rounds = [(run("transcode", 720, 132)[0], run("outpaint")[0]) for _ in range(5)]
        theirs, ours = map(median, zip(*rounds, strict=True))
        yield Ratio("a 720p outpaint: CPU time", f"ffmpeg's transcode, {theirs:.1f} s", ours / theirs, 2)

    def large() -> Iterator[Ratio]:
        frames = 1500 if full else 200
        for kind in ("4K", "upright 4K in HLG"):
            theirs = run("transcode", 2160, frames, kind != "4K")[0]
            ours, megabytes = run("large_removal", frames, kind != "4K")
            case = f"a removal from {frames} frames of {kind}"
            yield Ratio(f"{case}: CPU time", f"ffmpeg's, {theirs:.0f} s", ours / theirs, 2)
            yield Ratio(f"{case}: peak GB", "", megabytes / 1024, 2)

    def photos() -> Iterator[Ratio]:
        run("take_photos")
        empty = run("photos", 0, 12)[1]
        for count, size in ((6, 12), (1, 48)):
            yield Ratio(
                f"{count} photos of {size} MP: more MB", "an empty canvas", run("photos", count, size)[1] - empty, 200
            )

    def song() -> Iterator[Ratio]:
        for minutes in (1, 10):
            run("record_song", minutes)
            more = run("song", minutes, True)[1] - run("song", minutes, False)[1]
            yield Ratio(f"a song of {minutes} minutes: more MB", "the same render without it", more, 300)

    def masks() -> Iterator[Ratio]:
        yield Ratio("grow and feather on 10 times the pixels: time", "the smaller", run("feather")[0], 10)

    def cancel() -> Iterator[Ratio]:
        for node, wait in run("cancel")[0].items():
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
        known = cases(lambda name, *arguments: pool.apply(_measured, (Path(folder), name, arguments)), args.full)
        for name in args.names or known:
            print(table(("case", "beside", "found", "at most"), [ratio.row for ratio in known[name]()]), flush=True)


if __name__ == "__main__":
    main()
