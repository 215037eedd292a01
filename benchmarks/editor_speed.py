"""The editor's time for each frame of a gesture, with 200 placements on 2,000 frames."""

import tempfile
from pathlib import Path
from statistics import mean, quantiles

from ..cli.server import LocalServer
from ..tests.support.browser import front_end, launch, open_comfy
from ..tests.support.editor import Driver
from .sketch_lab import table

# Reading a pixel back makes the browser finish drawing inside the timing.
WATCH = """const { session } = editor, redraw = session.redraw.bind(session);
  window.spent = [];
  let handling = 0;
  for (const capture of [true, false]) window.addEventListener("pointermove", () => (handling += capture ? -performance.now() : performance.now()), capture);
  session.redraw = () => {
    const start = performance.now();
    redraw();
    for (const canvas of editor.root.querySelectorAll("canvas")) canvas.getContext("2d").getImageData(0, 0, 1, 1);
    spent.push(performance.now() - start + handling);
    handling = 0;
  };"""


def main() -> None:
    files = ["videocanvas/start.png", "videocanvas/clip.mp4", "videocanvas/cutout.png"]
    placements = [
        {"file": files[n % 3], "frame": 10 * n, "duration": 40, "x": 0.25, "y": 0.25, "width": 0.5, "height": 0.5}
        for n in range(200)
    ]
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalServer(Path(folder), arguments=front_end()) as server,
        launch() as browser,
    ):
        ui = Driver(open_comfy(browser, server.url)[0])
        ui.load({"version": 1, "length": 2000, "placements": placements})
        ui.js(WATCH)
        ui.click("Full window")
        ui.click(ui.timeline(1995, 199))
        gestures = {
            "dragging on the stage": ("Select", lambda: ui.stage(0.7, 0.5)),
            "painting": ("Brush", lambda: ui.stage(0.4, 0.4)),
            "dragging on the timeline": ("Select", lambda: ui.timeline(1995, 199)),
        }
        for name, (tool, place) in gestures.items():
            ui.click(tool)
            ui.page.wait_for_timeout(3000)
            (x, y), before = place(), ui.exports()
            ui.drag((x, y), release=False)
            ui.js("spent.length = 0")
            ui.page.mouse.move(x - 200, y, steps=100)
            spent = ui.js("return spent")
            ui.page.mouse.up()
            assert ui.exports() != before
            rows.append((name, len(spent), f"{mean(spent):.1f}", f"{quantiles(spent, n=20)[-1]:.1f}"))
    print(table(("gesture", "frames", "mean ms", "95th percentile"), rows))


if __name__ == "__main__":
    main()
