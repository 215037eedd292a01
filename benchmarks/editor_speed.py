"""The editor's time for each frame of a drag, with 200 placements on 2,000 frames."""

import json
import tempfile
from pathlib import Path
from statistics import mean, quantiles

from ..cli.server import LocalServer
from ..tests.support.browser import launch, open_comfy
from .sketch_lab import table

# Reading a pixel back makes the browser finish drawing inside the timing.
WATCH = """async (layout) => {
  await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
  const node = app.graph.add(LiteGraph.createNode("VideoCanvasEditor")), { editor } = node.widgets[0];
  node.widgets[0].value = layout;
  Object.assign(editor.session.view, { full: true, frame: 1995, selected: [199] });
  window.editor = editor;
  window.spent = [];
  let handling = 0;
  for (const capture of [true, false]) window.addEventListener("pointermove", () => (handling += capture ? -performance.now() : performance.now()), capture);
  const redraw = editor.session.redraw.bind(editor.session);
  editor.session.redraw = () => {
    const start = performance.now();
    redraw();
    for (const canvas of editor.root.querySelectorAll("canvas")) canvas.getContext("2d").getImageData(0, 0, 1, 1);
    spent.push(performance.now() - start + handling);
    handling = 0;
  };
  editor.session.changed();
}"""
PLACES = {
    "on the stage": "const r = editor.stage.element.getBoundingClientRect(); return [r.x + r.width / 2, r.y + r.height / 2]",
    "on the timeline": "const r = editor.timeline.canvas.getBoundingClientRect(); return [r.x + editor.timeline.x(1995), r.y + editor.timeline.y(199) + 14]",
}


def main() -> None:
    files = ["videocanvas/start.png", "videocanvas/clip.mp4", "videocanvas/cutout.png"]
    placements = [
        {"file": files[n % 3], "frame": 10 * n, "duration": 40, "x": 0.25, "y": 0.25, "width": 0.5, "height": 0.5}
        for n in range(200)
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder, LocalServer(Path(folder)) as server, launch() as browser:
        page, _ = open_comfy(browser, server.url)
        page.evaluate(WATCH, json.dumps({"version": 1, "length": 2000, "placements": placements}))
        page.wait_for_timeout(3000)
        for name, place in PLACES.items():
            x, y = page.evaluate(f"() => {{ spent.length = 0; {place} }}")
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x - 300, y, steps=120)
            spent = page.evaluate("spent")
            page.mouse.up()
            rows.append((name, len(spent), f"{mean(spent):.1f}", f"{quantiles(spent, n=20)[-1]:.1f}"))
    print(table(("dragging", "frames", "mean ms", "95th percentile"), rows))


if __name__ == "__main__":
    main()
