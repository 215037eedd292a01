"""Restore over frames that stand for a model's."""

from videocanvas_core.compose import compose
from videocanvas_core.compose.restore import Restorer


def restore_frames(canvas, generated):
    restorer = Restorer(canvas)
    for pixels, frame in zip(generated, compose(canvas, range(canvas.length)), strict=True):
        yield restorer(pixels, frame) if frame else pixels
