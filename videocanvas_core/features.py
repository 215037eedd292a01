"""Painting, transitions and camera moves: each is a function from canvas to canvas."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from kornia.filters import gaussian_blur2d
from torch import Tensor
from torch.nn import functional

from .canvas import Canvas
from .digest import digest
from .errors import CanvasError
from .geometry import Box, Easing, Key, Path, fitted
from .limits import MAX_BOX, check_range
from .patch import Patch
from .placement import View


class Hole(Patch):
    """A mask [frame, H, W] as a patch, grown and feathered as it is read.

    `grow` and `feather` are in its own pixels.
    """

    def __init__(self, mask: Tensor, marks_kept: bool, grow: int, feather: int) -> None:
        self.mask, self.marks_kept, self.grow, self.feather = mask, marks_kept, grow, feather
        self.name, self.count, self.size = "inpainting mask", len(mask), (mask.shape[2], mask.shape[1])
        self.key = digest((mask, marks_kept, grow, feather))

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        for index in indices:
            mask = self.mask[index].cpu().float().nan_to_num(0).clamp(0, 1)[None, None]
            hole = _grown(1 - mask if self.marks_kept else mask, self.grow)
            if self.feather:
                # The feather lies outside the hole, so nothing of what it hides comes back.
                half = math.ceil(self.feather / 2)
                soft = gaussian_blur2d(_grown(hole, half), 2 * half + 1, (half / 2, half / 2), "replicate")
                hole = torch.maximum(hole, soft.clamp(0, 1))
            yield hole[0].expand(4, -1, -1)


def _grown(mask: Tensor, pixels: int) -> Tensor:
    if pixels < 0:
        return 1 - _grown(1 - mask, -pixels)
    # Two thin passes: kornia's dilation unfolds the whole square, which takes gigabytes at 720p.
    wide = functional.max_pool2d(mask, (1, 2 * pixels + 1), 1, (0, pixels))
    return functional.max_pool2d(wide, (2 * pixels + 1, 1), 1, (pixels, 0))


def _require_content(canvas: Canvas, action: str) -> None:
    if not canvas.placements:
        raise CanvasError(f"There is nothing on the canvas to {action}. Place a clip or picture first.")


def inpaint(canvas: Canvas, mask: Tensor, marks_kept: bool = False, grow: int = 0, feather: int = 0) -> Canvas:
    """Make a region unknown. The mask spans the canvas; `grow` and `feather` are in the canvas's pixels."""
    _require_content(canvas, "inpaint")
    mask = mask.reshape(-1, *mask.shape[-2:])
    if mask.min() >= 1 if marks_kept else mask.max() <= 0:
        raise CanvasError("The inpainting mask is empty. Paint it, or switch mask_marks between 'keep' and 'generate'.")
    scale = mask.shape[-1] / canvas.width
    hole = Hole(mask, marks_kept, round(grow * scale), round(feather * scale))
    clips = [p for p in canvas.placements if p.patch.count == hole.count and not p.erases]
    if hole.count > 1 and clips:  # one mask for each stored frame of a clip: it follows that clip's timing
        hole.timing, clip = clips[-1].patch.timing, clips[-1]
        return canvas.place(hole, clip.frame, fit="stretch", duration=clip.duration, trim=clip.trim, erases=True)
    if hole.count not in (1, canvas.length):
        raise CanvasError(
            f"The inpainting mask has {hole.count} frames, which fits neither the canvas ({canvas.length}) nor a clip "
            "on it. Give one mask for all frames, or one for each."
        )
    return canvas.place(hole, fit="stretch", duration=canvas.length, erases=True)


def _viewed(canvas: Canvas, path: Path, size: tuple[int, int]) -> Canvas:
    view = View(path, canvas.aspect)
    placements = tuple(replace(placement, views=(*placement.views, view)) for placement in canvas.placements)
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
    return _viewed(canvas, Path.fixed(Box(x / width, y / height, columns / width, rows / height)), larger.size)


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
        held = (replace(p, duration=canvas.length - p.frame) if p.duration == 1 else p for p in canvas.placements)
        canvas = replace(canvas, placements=tuple(held))
    end = Box((1 - zoom) / 2 - pan, (1 - zoom) / 2 + tilt, zoom, zoom, -roll)
    return _viewed(canvas, Path((Key(first, Box()), Key(last, end, easing))), canvas.size)


def loosened_opening(canvas: Canvas, strength: float) -> Canvas:
    """With the strength of any whole still on frame 0 multiplied, as a first stage asks."""
    placements = (
        replace(p, strength=p.strength * strength) if p.is_whole_still and (p.frame, p.duration) == (0, 1) else p
        for p in canvas.placements
    )
    return replace(canvas, placements=tuple(placements))


def transition(canvas: Canvas, first: Patch, second: Patch, gap: int, context: int = 0) -> Canvas:
    """`first`, `gap` unknown frames, then `second`. With `context`, only that many frames of each are used."""
    check_range("The transition's gap", gap, 1, math.inf)
    lengths = [patch.length(canvas.fps) for patch in (first, second)]
    for patch, length in zip((first, second), lengths, strict=True):
        if length < context:
            raise CanvasError(
                f"{patch.name} lasts {length} frames, but the transition asks for {context} frames of context. "
                f"Use a longer clip, or set context to {length} or less."
            )
    before, after = (context or length for length in lengths)
    canvas = replace(canvas, length=before + gap + after)
    for placement in canvas.placements:
        canvas.resolve(placement.path.keys[-1].frame, f"{placement.patch.name} is placed")
    joined = (
        replace(canvas, placements=())
        .place(first, trim=lengths[0] - before)
        .place(second, before + gap, duration=after)
    )
    return replace(joined, placements=joined.placements + canvas.placements)
