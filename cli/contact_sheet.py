"""A video's frames on one page, with the conditions outlined."""

from PIL import Image, ImageDraw

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.media.writer import as_bytes
from videocanvas_core.units.poses import corners

MOST_FRAMES, COLUMNS, CELL, GAP, CAPTION = 36, 9, 160, 8, 16
PAPER, INK, OUTLINE = "#1b1d22", "#aab0bb", "#ffd23f"


def contact_sheet(video: Patch, canvas: Canvas) -> Image.Image:
    """Evenly spaced frames, and every frame on which a placement starts or has a key."""
    keyed = sorted({key.frame for placement in canvas.placements for key in placement.path.keys})[:MOST_FRAMES]
    frames = sorted({*range(0, video.count, -(-video.count // MOST_FRAMES)), *(t for t in keyed if t < video.count)})
    width, height = (max(1, round(side * CELL / max(video.size))) for side in video.size)
    pitch, rows = (width + GAP, height + GAP + CAPTION), -(-len(frames) // COLUMNS)
    page = Image.new("RGB", (min(len(frames), COLUMNS) * pitch[0] + GAP, rows * pitch[1] + GAP), PAPER)
    for number, (t, rgba) in enumerate(zip(frames, video.read(frames), strict=True)):
        cell = Image.fromarray(as_bytes(rgba[:3]).numpy()).resize((width, height), Image.Resampling.LANCZOS)
        known = [
            placement
            for placement in canvas.placements
            if placement.role == "picture" and placement.frames(range(t, t + 1))
        ]
        for placement in known:
            points = [(x * (width - 1), y * (height - 1)) for x, y in corners(placement.pose(t, canvas.aspect)[1]).T]
            ImageDraw.Draw(cell).line([*points, points[0]], OUTLINE, 3)
        x, y = GAP + number % COLUMNS * pitch[0], GAP + number // COLUMNS * pitch[1]
        page.paste(cell, (x, y))
        ImageDraw.Draw(page).text(
            (x, y + height + 2), f"{t}  placed" if known else str(t), OUTLINE if known else INK, font_size=12
        )
    return page
