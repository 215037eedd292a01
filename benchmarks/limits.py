"""How quickly input past each limit is refused under a 2 GB cap, and how planning grows at ten times the size."""

import json
import resource
import tempfile
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.encode.family import Family
from videocanvas_core.encode.recipe import Recipe
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.plan.request import Options, Request
from videocanvas_core.training.sketch import SKETCH_GRID

from .meter import seconds
from .sketch_lab import table


def _huge_png(path: Path, side: int) -> Path:
    chunks = (b"IHDR" + side.to_bytes(4, "big") * 2 + bytes([8, 2, 0, 0, 0]), b"IDAT" + zlib.compress(bytes(1 << 20)))
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + b"".join((len(c) - 4).to_bytes(4, "big") + c + zlib.crc32(c).to_bytes(4, "big") for c in chunks)
    )
    return path


def _refusal_ms(attempt: Callable[[], object]) -> str:
    start = time.perf_counter()
    try:
        attempt()
    except CanvasError:
        return f"{1000 * (time.perf_counter() - start):.0f}"
    return "NOT REFUSED"


def _plan(placements: int, length: int) -> None:
    listed = [{"file": "a", "frame": number * length // placements, "width": 0.5} for number in range(placements)]
    still = TensorPatch(torch.ones(1, 8, 8, 3))
    canvas: Canvas = Layout.read(json.dumps({"version": 1, "length": length, "placements": listed})).canvas(
        lambda _: still
    )
    family = Family("any", "any", (), SKETCH_GRID, window=81, shortest=1, context=9, units_per_frame=1)
    RenderPlan.of(Request(canvas, family, Recipe(prune=True), Options(focus="off")))


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    layouts = {
        "nesting 1,000,000 deep": "[" * 10**6,
        "a billion frames": '{"version": 1, "length": 1000000000}',
        "NaN and infinity": '{"version": 1, "fps": NaN, "placements": [{"file": "a", "x": Infinity}]}',
        "200,000 placements": json.dumps({"version": 1, "placements": [{"file": "a"}] * 200_000}),
        "a layout of 100 MB": " " * 10**8,
    }
    rows = [(name, _refusal_ms(partial(Layout.read, text))) for name, text in layouts.items()]
    with tempfile.TemporaryDirectory() as folder:
        rows += [
            (
                f"a picture of {side:,} px a side",
                _refusal_ms(partial(open_patch, _huge_png(Path(folder, "a.png"), side))),
            )
            for side in (16_000, 100_000)
        ]
    print(table(("input", "ms to refuse"), rows), end="\n\n")
    rows = []
    for placements, length in ((200, 10_000), (2000, 100_000)):
        spent = seconds(partial(_plan, placements, length))
        rows.append(
            (
                f"{placements:,} placements on {length:,} frames",
                f"{spent:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB",
            )
        )
    print(table(("reading and planning", "cost"), rows))


if __name__ == "__main__":
    main()
