"""Outpainting, transitions and camera moves: each is a function from canvas to canvas."""

import math
from dataclasses import replace

from ..errors import CanvasError
from ..limits import MAX_BOX, check_range
from ..units.poses import Box, Easing, Key, Path, fitted
from .canvas import Canvas
from .patch import Patch
from .placement import Role, View


def _require_content(canvas: Canvas, action: str) -> None:
    if not any(placement.role not in ("sound", "reference") for placement in canvas.placements):
        raise CanvasError(f"There is nothing on the canvas to {action}. Place a clip or picture first.")


def viewed(canvas: Canvas, path: Path, size: tuple[int, int], fixed: Role = "sound") -> Canvas:
    """Placements in the `fixed` role stay where they are, as do those that have no place."""
    view = View(path, canvas.aspect)
    placements = tuple(
        p if p.role in ("sound", "reference", fixed) else replace(p, views=(*p.views, view)) for p in canvas.placements
    )
    return replace(canvas, width=size[0], height=size[1], placements=placements)


def outpaint(
    canvas: Canvas, width: int, height: int, scale: float = 1, anchor: tuple[float, float] = (0.5, 0.5)
) -> Canvas:
    """Put the canvas on one of another size, at `scale` times the largest size that fits."""
    _require_content(canvas, "outpaint")
    larger = Canvas(width, height, canvas.length)
    check_range("The outpainting scale", scale, 0.01, 1)
    *_, across, down = fitted("contain", canvas.aspect, larger.aspect)[1]
    # Whole pixels, so that a source at its own size is not resampled.
    columns, rows = max(1, round(across * scale * width)), max(1, round(down * scale * height))
    x, y = round((width - columns) * anchor[0]), round((height - rows) * anchor[1])
    return viewed(canvas, Path.fixed(Box(x / width, y / height, columns / width, rows / height)), larger.size)


def camera_box(pan: float, tilt: float, zoom: float, roll: float) -> Box:
    """Where the whole canvas lies in the camera's picture."""
    return Box((1 - zoom) / 2 - pan, (1 - zoom) / 2 + tilt, zoom, zoom, -roll)


def camera(
    canvas: Canvas,
    pan: float = 0,
    tilt: float = 0,
    zoom: float = 1,
    roll: float = 0,
    frames: tuple[int, int] = (0, -1),
    easing: Easing = "linear",
    hold_stills: bool = True,
) -> Canvas:
    """Turn right by `pan` widths and up by `tilt` heights, zoom in, and roll clockwise by degrees."""
    _require_content(canvas, "move the camera over")
    check_range("The camera's zoom", zoom, 1 / MAX_BOX, MAX_BOX)
    first, last = canvas.resolve(frames[0], "The camera move starts"), canvas.resolve(frames[1], "The camera move ends")
    if last <= first:
        raise CanvasError(f"The camera move starts at frame {first} and ends at frame {last}. End it later.")
    if hold_stills:
        held = (p.to_the_end(canvas.length) if p.is_lone and p.role == "picture" else p for p in canvas.placements)
        canvas = replace(canvas, placements=tuple(held))
    end = camera_box(pan, tilt, zoom, roll)
    keys = Key(first, Box(), from_end=frames[0] < 0), Key(last, end, easing, from_end=frames[1] < 0)
    return viewed(canvas, Path(keys), canvas.size)


def loosened_opening(canvas: Canvas, strength: float, frame: int) -> Canvas:
    """With the strength of any whole still on a shot's first frame multiplied, as a first stage asks."""
    placements = (
        replace(p, strength=p.strength * strength) if p.frame == frame and p.is_lone and p.is_whole_still else p
        for p in canvas.placements
    )
    return replace(canvas, placements=tuple(placements))


def transition(canvas: Canvas, first: Patch, second: Patch, gap: int, context: int = 0) -> Canvas:
    """`first`, `gap` unknown frames, then `second`. With `context`, only that many frames of each are used."""
    check_range("The transition's gap", gap, 1, math.inf)
    first.require_picture()
    second.require_picture()
    lengths = [patch.length(canvas.fps) for patch in (first, second)]
    for patch, length in zip((first, second), lengths, strict=True):
        if length < context:
            raise CanvasError(
                f"{patch.name} lasts {length} frames, but the transition asks for {context} frames of context. "
                f"Use a longer clip, or set context to {length} or less."
            )
    before, after = (context or length for length in lengths)
    canvas = canvas.lasting(before + gap + after)
    joined = (
        replace(canvas, placements=())
        .place(first, trim=lengths[0] - before)
        .place(second, before + gap, duration=after)
    )
    return replace(joined, placements=joined.placements + canvas.placements)
