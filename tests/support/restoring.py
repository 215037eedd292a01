"""Restore over frames that stand for a model's."""

from videocanvas_core.compose.layers import stacks_on
from videocanvas_core.finish.finished_frame import FinishedFrame
from videocanvas_core.finish.generated import Generated
from videocanvas_core.finish.overlays import overlays_of
from videocanvas_core.finish.restore import Restorer
from videocanvas_core.units.bounds import Bounds


def finished_over(canvas, generated):
    restorer, frames = Restorer(canvas), range(canvas.length)
    stacks, overlays = stacks_on(canvas, frames, frames, canvas.size), overlays_of(canvas, frames)
    for pixels, stack, above in zip(generated, stacks, overlays, strict=True):
        made = restorer.matched(Generated(Bounds.of(canvas.size), pixels), stack)
        yield FinishedFrame(stack, [made], above, restorer)


def restore_frames(canvas, generated):
    return map(FinishedFrame.whole, finished_over(canvas, generated))
