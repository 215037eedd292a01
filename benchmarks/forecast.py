"""How long the editor waits for its forecast, through a server: one moving shape over 600 frames at 1080p."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

from ..cli.server import LocalServer
from ..tests.support.api import call, editor, node, post, rendering
from ..tests.support.cards import ffmpeg
from ..tests.support.footage import real_footage
from .sketch_lab import table

LENGTH = 600


def _canvas(radius: float, **more: Any) -> dict[str, Any]:
    shape = {"points": [0.2, 0.5], "radius": radius, "keys": [{"frame": 0}, {"frame": LENGTH - 1, "x": 0.6}]}
    placement = {"file": "clip.mp4", "paint": {"shapes": [shape]}}
    return rendering(editor(1920, 1080, LENGTH, placement, fps=25, **more))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, LocalServer(Path(folder)) as server:
        scaled = f"-vf scale=1920:1080 -frames:v {LENGTH} -an -preset veryfast"
        ffmpeg(f"-stream_loop -1 -i {real_footage()[0]} {scaled} clip.mp4", server.folder / "input")

        def seconds(graph: dict[str, Any]) -> str:
            start = time.perf_counter()
            found = call(
                server,
                "/videocanvas/forecast",
                {"graph": graph, "editor": "canvas", "encoder": "encode", "lastRun": {}},
            )
            assert "plan" in found, json.dumps(found)
            return f"{time.perf_counter() - start:.2f}"

        seconds(rendering(editor(64, 64, 9)))
        rows = [("the first, which looks for cuts in the clip", seconds(_canvas(0.05)))]
        rows += [(f"after the shape's radius becomes {radius}", seconds(_canvas(radius))) for radius in (0.06, 0.04)]
        keep = {"keep": node("VideoCanvasSaveTake", latent=["sample", 0], filename_prefix="take")}
        (take,) = post(server, _canvas(0.05) | keep)["outputs"]["keep"]["takes"]
        kept = {"files": [f"{take['filename']} [output]"]}
        rows += [("with Keep on, and no edit", seconds(_canvas(0.05, take=kept)))]
        rows += [("with Keep on, and a smaller shape", seconds(_canvas(0.04, take=kept)))]
    print(table(("forecast", "seconds"), rows))


if __name__ == "__main__":
    main()
