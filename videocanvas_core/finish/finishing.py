"""From a take's latents to the canvas's frames: decoded, restored and overlaid."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from torch import Tensor

from ..compose.layers import stacks_on
from ..compose.unknown import generated_share, pasted_frames, unknown_bounds
from ..errors import CanvasError
from ..plan.planned_shot import PlannedShot
from ..take.sources import Absent
from ..take.take import TakePlan
from ..units.bounds import Bounds
from ..units.spans import runs
from .decoding import LEAD_IN, LOOK_AHEAD, shot_frames
from .finished_frame import FinishedFrame
from .generated import Generated
from .overlays import overlays_of
from .restore import Restorer

Decode = Callable[[Tensor], Tensor]


def refuse_absent(plan: TakePlan, restore: bool) -> None:
    """Names each file that is needed, and is missing or has changed. A keyframe among generated frames is not."""
    canvas = plan.canvas
    shows_sources = restore or not plan.is_whole
    pasted = [range(p.frame, p.stop) for p in canvas.placements if p.restorable and shows_sources]
    faults = [
        p.patch.fault
        for p in canvas.placements
        if isinstance(p.patch, Absent)
        and p.strength > 0
        and (
            p.role == "overlay"
            or (shows_sources and p.is_heard)
            or (p.role == "picture" and any(map(p.frames, pasted)))
        )
    ]
    if faults:
        way_out = " To see the model's own frames, set restore to off." * (restore and plan.is_whole)
        raise CanvasError(f"{' '.join(dict.fromkeys(faults))} Put the original in the input folder.{way_out}")


def _unpadded(pixels: Tensor, timeline: PlannedShot) -> Tensor:
    """The padding is in proportion, as the latents may have been upscaled since."""
    sides = zip(pixels.shape[:0:-1], timeline.size, timeline.padded_size, strict=True)
    width, height = (round(have * used / padded) for have, used, padded in sides)
    return pixels[:, :height, :width]


def _bridged(frames: Iterable[int], reach: int) -> list[range]:
    """Runs of frames. A short gap costs less to decode than to start again after."""
    spans: list[range] = []
    for run in runs(frames):
        spans.append(range(spans.pop().start, run.stop) if spans and run.start - spans[-1].stop <= reach else run)
    return spans


def _pieces(
    plan: TakePlan, timeline: PlannedShot, latents: Tensor, decode: Decode, wanted: list[int]
) -> Iterator[tuple[int, Generated]]:
    """A loop's start fades in from the frames that follow its end, which show the same motion.

    A decoder renders a video's first frame unlike a later one, and that alone would show as a flicker at the wrap.
    """
    canvas, last, shown = plan.canvas, plan.timelines[-1], timeline.shot.shown
    blend = min(last.context, len(shown)) * (last.closes_loop and shown.start == 0 and wanted[0] < last.context)
    overrun = list(shot_frames(last, last.own(latents), range(canvas.length, canvas.length + blend), decode))
    for span in _bridged(wanted, (LEAD_IN + LOOK_AHEAD) * timeline.grid.time.stride):
        for t, pixels in zip(span, shot_frames(timeline, timeline.own(latents), span, decode), strict=True):
            blended = overrun[t].lerp(pixels, t / blend) if t < blend else pixels
            yield t, Generated(timeline.shot.bounds(t, canvas), _unpadded(blended, timeline))


def _generated(
    plan: TakePlan, latents: Tensor, decode: Decode, wanted: set[int], frames: range
) -> Iterator[list[Generated]]:
    """What the shots hold of each frame. Only those that are `wanted` are sure to be decoded."""
    starting: dict[int, list[tuple[Iterator[tuple[int, Generated]], int]]] = {}
    for timeline in plan.timelines:
        if own := [t for t in timeline.shown(frames) if t in wanted]:
            starting.setdefault(own[0], []).append((_pieces(plan, timeline, latents, decode, own), own[-1]))
    playing: list[tuple[Iterator[tuple[int, Generated]], int]] = []
    for t in frames:
        playing = [(pieces, last) for pieces, last in playing if last >= t] + starting.pop(t, [])
        yield [next(piece for at, piece in pieces if at == t) for pieces, _ in playing] if t in wanted else []


def finished_frames(
    plan: TakePlan, latents: Tensor, decode: Decode, restore: bool, frames: range
) -> Iterator[FinishedFrame]:
    """What no shot holds is the sources', even without `restore`."""
    canvas, needed = plan.canvas, set(frames) - plan.whole_frames
    restorer, wanted = None, {t for timeline in plan.timelines for t in timeline.shown(frames)}
    if restore:
        restorer, wanted = Restorer(canvas), {t for span in runs(wanted) for t in unknown_bounds(canvas, span)}
        needed |= pasted_frames(canvas, frames)
    sources, overlays = stacks_on(canvas, needed, frames, canvas.size), overlays_of(canvas, frames)
    for made, stack, above in zip(_generated(plan, latents, decode, wanted, frames), sources, overlays, strict=True):
        yield FinishedFrame(
            stack, [restorer.matched(each, stack) if restorer else each for each in made], above, restorer
        )


def matte_frames(plan: TakePlan, restore: bool, frames: range) -> Iterator[Tensor]:
    """White on what is generated, and black on what is restored or laid over it."""
    canvas = plan.canvas

    def sampled(t: int, share: Tensor) -> Tensor:
        if t in plan.whole_frames:
            return share[None]
        result = share.new_zeros(1, *share.shape)
        for bounds in (shot.bounds(t, canvas) for shot in plan.shots if t in shot.shown):
            bounds.cut(result).copy_(bounds.cut(share))
        return result

    shares = generated_share(canvas if restore else replace(canvas, placements=()), frames, canvas.size)
    for share, overlays in zip(map(sampled, frames, shares), overlays_of(canvas, frames), strict=True):
        yield overlays.over(share, Bounds.of(canvas.size), in_black=True).expand(3, -1, -1)
