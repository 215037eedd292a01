"""From a take's latents to the canvas's frames: decoded, restored and overlaid."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from torch import Tensor
from torch.nn import functional

from ..canvas import Canvas
from ..compose.overlays import overlaid
from ..compose.restore import generated_share, restore_frames
from ..errors import CanvasError
from .decoding import shot_frames
from .stored_patches import Absent
from .take import TakePlan
from .timeline import Timeline

Decode = Callable[[Tensor], Tensor]


def refuse_absent(canvas: Canvas, restore: bool) -> None:
    """Names each file that is needed, and is missing or has changed. A lone keyframe is not needed."""
    pasted = [range(p.frame, p.stop) for p in canvas.placements if p.restorable and restore]
    faults = [
        p.patch.fault
        for p in canvas.placements
        if isinstance(p.patch, Absent)
        and p.strength > 0
        and (p.role == "overlay" or (restore and p.is_heard) or (p.role == "picture" and any(map(p.frames, pasted))))
    ]
    if faults:
        way_out = " To see the model's own frames, set restore to off." * restore
        raise CanvasError(f"{' '.join(dict.fromkeys(faults))} Put the original in the input folder.{way_out}")


def _sized(pixels: Tensor, timeline: Timeline, size: tuple[int, int]) -> Tensor:
    """Without its padding, which is in proportion, as the latents may have been upscaled since."""
    sides = zip(pixels.shape[:0:-1], timeline.size, timeline.padded_size, strict=True)
    width, height = (round(have * used / padded) for have, used, padded in sides)
    trimmed = pixels[:, :height, :width]
    if (width, height) == size:
        return trimmed
    return functional.interpolate(trimmed[None], size[::-1], mode="bicubic", antialias=True)[0].clamp_(0, 1)


def _generated(plan: TakePlan, latents: Tensor, decode: Decode, frames: range) -> Iterator[Tensor]:
    """A loop's start fades in from the frames that follow its end, which show the same motion.

    A decoder renders a video's first frame unlike a later one, and that alone would show as a flicker at the wrap.
    """
    canvas, last = plan.canvas, plan.timelines[-1]
    blend = min(last.context, len(plan.timelines[0].shot.shown)) * last.closes_loop
    past_the_end = range(canvas.length, canvas.length + blend * (frames.start < blend))
    overrun = list(shot_frames(last, last.own(latents), past_the_end, decode))
    for each in plan.timelines:
        span = each.shown(frames)
        for t, pixels in zip(span, shot_frames(each, each.own(latents), span, decode), strict=True):
            yield _sized(overrun[t].lerp(pixels, t / blend) if t < blend else pixels, each, canvas.size)


def finished_frames(plan: TakePlan, latents: Tensor, decode: Decode, restore: bool, frames: range) -> Iterator[Tensor]:
    generated = _generated(plan, latents, decode, frames)
    return overlaid(plan.canvas, restore_frames(plan.canvas, generated, frames) if restore else generated, frames)


def matte_frames(canvas: Canvas, restore: bool, frames: range) -> Iterator[Tensor]:
    """White on what is generated, and black on what is restored or laid over it."""
    shares = generated_share(canvas if restore else replace(canvas, placements=()), frames)
    for share in overlaid(canvas, (share[None] for share in shares), frames, in_black=True):
        yield share.expand(3, -1, -1)
