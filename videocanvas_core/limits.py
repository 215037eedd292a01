"""The sizes past which input is refused at once."""

import math

from .errors import CanvasError

MAX_SIDE = 8192
MAX_STILL_PIXELS = 250_000_000  # phones reach 200 million
MAX_FRAMES = 100_000
MAX_PLACEMENTS = 2000
MAX_SHAPES = 500  # on one placement
MAX_LAYOUT_BYTES = 4_000_000
MAX_FPS = 240
MAX_SOUND_SECONDS = 3 * 3600
LEAST_GAIN, MOST_GAIN = -96, 24  # decibels
LEAST_SCALE, MOST_SCALE = 0.05, 4  # the working size, in canvases
MAX_BOX = 100  # in canvases


def check_range(what: str, value: float, low: float, high: float) -> None:
    if not (low <= value <= high and math.isfinite(value)):
        raise CanvasError(f"{what} is {value:,}, but must be from {low:,} to {high:,}.")


def check_picture(name: str, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise CanvasError(f"{name} is {width}x{height}, past the limit of {MAX_SIDE:,} px a side. Scale it down.")


def too_many_pixels(name: str) -> CanvasError:
    return CanvasError(f"{name} is past the limit of {MAX_STILL_PIXELS:,} pixels. Scale it down.")


def check_still(name: str, width: int, height: int) -> None:
    if width * height > MAX_STILL_PIXELS:
        raise too_many_pixels(name)


def check_clip(name: str, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise CanvasError(f"{name} is past the limit of {MAX_FRAMES:,} frames. Trim it.")
