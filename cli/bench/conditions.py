"""What a case gives the model, as one picture for the report."""

from pathlib import Path

from PIL import Image, ImageDraw

from videocanvas_core.canvas import Canvas
from videocanvas_core.compose import compose
from videocanvas_core.compose.frames import zero_padded
from videocanvas_core.media.writer import as_bytes

from ..writing import write_png

WIDTH, GAP, CAPTION, MOST = 220, 8, 20, 5


def draw_conditions(canvas: Canvas, path: Path) -> None:
    """The first and last frame of each placement, grey where nothing is given."""
    edges = {t for p in canvas.placements if p.guides for t in (p.frame, min(p.stop, canvas.length) - 1)}
    frames, height = sorted(edges)[:MOST], max(1, round(WIDTH / canvas.aspect))
    page = Image.new("RGB", (max(1, len(frames)) * (WIDTH + GAP) - GAP, height + CAPTION), "white")
    for number, t in enumerate(frames):
        left = number * (WIDTH + GAP)
        for frame in filter(None, compose(canvas, range(t, t + 1), (WIDTH, height))):
            page.paste(Image.fromarray(as_bytes(zero_padded(frame.rgba)).numpy()), (left, 0))
        ImageDraw.Draw(page).text((left, height + 3), f"frame {t} of {canvas.length}", "#1d2026", font_size=13)
    path.parent.mkdir(exist_ok=True)
    write_png(path, page)
