"""The patches and canvases that the editor may ask to see, each by a token."""

from collections.abc import Iterator, Sequence
from typing import TypeVar
from weakref import WeakValueDictionary

import torch
from PIL import Image
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.compose import compose
from videocanvas_core.compose.mixing import restore_sound
from videocanvas_core.digest import digest

MOST_KEPT = 64
Shown = TypeVar("Shown", Patch, Canvas)

# Whatever the host's cache still holds from the last runs, and the latest that were made from files alone.
_shared: WeakValueDictionary[str, Patch | Canvas] = WeakValueDictionary()
_kept: dict[object, Patch | Canvas] = {}


class CanvasView(Patch):
    """An upstream canvas as a clip."""

    def __init__(self, canvas: Canvas, key: str) -> None:
        self.canvas, self.name, self.size, self.count, self.key = canvas, "canvas", canvas.size, canvas.length, key
        self.sound = restore_sound(canvas, None)

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        return self.read_smaller(indices, 1)

    def read_smaller(self, indices: Sequence[int], shrink: int) -> Iterator[Tensor]:
        frames, (width, height) = range(indices[0], indices[-1] + 1), (-(-side // shrink) for side in self.size)
        for t, frame in zip(frames, compose(self.canvas, frames, (width, height)), strict=True):
            if t in indices:
                yield frame.rgba if frame else torch.zeros(4, 1, 1)


def pillow_image(rgba: Tensor) -> Image.Image:
    """From premultiplied [4, H, W]."""
    pixels = rgba.mul(255).round_().clamp_(0, 255).byte().permute(1, 2, 0)
    return Image.frombytes("RGBa", (pixels.shape[1], pixels.shape[0]), pixels.numpy().tobytes()).convert("RGBA")


def keep(shown: Shown) -> Shown:
    token = described(shown)["token"]
    _kept.pop(token, None)
    _kept[token] = shown
    for oldest in list(_kept)[:-MOST_KEPT]:
        _kept.pop(oldest, None)
    return shown


def shared(token: str) -> Patch | Canvas | None:
    return _shared.get(token)


def described(shown: Patch | Canvas) -> dict[str, object]:
    """Its token, and a canvas's settings."""
    found: dict[str, object] = {}
    if isinstance(shown, Patch):
        token = shown.key
    else:
        found = {name: getattr(shown, name) for name in ("width", "height", "length", "fps", "loop")}
        token = digest((found, shown.placements), lambda value: [value.key] if isinstance(value, Patch) else None)
        found["count"] = len(shown.placements)
    _shared[token] = shown
    return {**found, "token": token}
