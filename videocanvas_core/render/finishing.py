"""From a take's latents to the canvas's frames: decoded, restored and overlaid."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from torch import Tensor
from torch.nn import functional

from ..compose.frames import Frame
from ..compose.layers import composed_on
from ..compose.overlays import overlaid
from ..compose.restore import Restorer, generated_share
from ..compose.unknown import Bounds, unknown_bounds
from ..errors import CanvasError
from ..spans import runs
from .decoding import LEAD_IN, LOOK_AHEAD, shot_frames
from .stored_patches import Absent
from .take import TakePlan
from .timeline import Timeline

Decode = Callable[[Tensor], Tensor]
Piece = tuple[Bounds, Tensor]


def refuse_absent(plan: TakePlan, restore: bool) -> None:
    """Names each file that is needed, and is missing or has changed. A lone keyframe is not needed."""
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


def _sized(pixels: Tensor, timeline: Timeline, bounds: Bounds) -> Tensor:
    """Without its padding, which is in proportion, as the latents may have been upscaled since."""
    sides = zip(pixels.shape[:0:-1], timeline.size, timeline.padded_size, strict=True)
    width, height = (round(have * used / padded) for have, used, padded in sides)
    trimmed, shape = pixels[:, :height, :width], (bounds.bottom - bounds.top, bounds.right - bounds.left)
    if (height, width) == shape:
        return trimmed
    return functional.interpolate(trimmed.contiguous()[None], shape, mode="bicubic", antialias=True)[0].clamp_(0, 1)


def _bridged(frames: Iterable[int], reach: int) -> list[range]:
    """Runs of frames. A short gap costs less to decode than to start again after."""
    spans: list[range] = []
    for run in runs(frames):
        spans.append(range(spans.pop().start, run.stop) if spans and run.start - spans[-1].stop <= reach else run)
    return spans


def _pieces(
    plan: TakePlan, timeline: Timeline, latents: Tensor, decode: Decode, wanted: list[int]
) -> Iterator[tuple[int, Piece]]:
    """A loop's start fades in from the frames that follow its end, which show the same motion.

    A decoder renders a video's first frame unlike a later one, and that alone would show as a flicker at the wrap.
    """
    canvas, last, shown = plan.canvas, plan.timelines[-1], timeline.shot.shown
    blend = min(last.context, len(shown)) * (last.closes_loop and shown.start == 0 and wanted[0] < last.context)
    overrun = list(shot_frames(last, last.own(latents), range(canvas.length, canvas.length + blend), decode))
    for span in _bridged(wanted, (LEAD_IN + LOOK_AHEAD) * timeline.grid.time.stride):
        for t, pixels in zip(span, shot_frames(timeline, timeline.own(latents), span, decode), strict=True):
            bounds = timeline.shot.bounds(t, canvas)
            yield t, (bounds, _sized(overrun[t].lerp(pixels, t / blend) if t < blend else pixels, timeline, bounds))


def _generated(
    plan: TakePlan, latents: Tensor, decode: Decode, wanted: Iterable[int], frames: range
) -> Iterator[list[Piece]]:
    """What the shots hold of each frame. Only those that are `wanted` are sure to be decoded."""
    starting: dict[int, list[tuple[Iterator[tuple[int, Piece]], int]]] = {}
    wanted = set(wanted)
    for timeline in plan.timelines:
        if own := [t for t in timeline.shown(frames) if t in wanted]:
            starting.setdefault(own[0], []).append((_pieces(plan, timeline, latents, decode, own), own[-1]))
    playing: list[tuple[Iterator[tuple[int, Piece]], int]] = []
    for t in frames:
        playing = [(pieces, last) for pieces, last in playing if last >= t] + starting.pop(t, [])
        yield [next(piece for at, piece in pieces if at == t) for pieces, _ in playing] if t in wanted else []


def finished_frames(plan: TakePlan, latents: Tensor, decode: Decode, restore: bool, frames: range) -> Iterator[Tensor]:
    """What no shot holds is the sources', even without `restore`."""
    canvas, whole = plan.canvas, Bounds(0, 0, *plan.canvas.size)
    restorer = Restorer(canvas) if restore else None
    wanted = unknown_bounds(canvas, frames) if restore else frames
    needed = set(frames) - plan.whole_frames
    needed |= {t for p in canvas.placements if p.restorable and restore for t in p.frames(frames)}

    def finished(pieces: list[Piece], source: Frame | None) -> Tensor:
        if source is None:
            return pieces[0][1]
        if len(pieces) == 1 and pieces[0][0] == whole:
            return restorer(pieces[0][1], source) if restorer else pieces[0][1]
        result = source.rgba[:3].clone() if pieces else source.rgba[:3]
        for (left, top, right, bottom), pixels in pieces:
            part = slice(top, bottom), slice(left, right)
            result[:, part[0], part[1]] = restorer(pixels, source.cropped(*part)) if restorer else pixels
        return result

    video = map(finished, _generated(plan, latents, decode, wanted, frames), composed_on(canvas, needed, frames))
    return overlaid(canvas, video, frames)


def untouched_frames(plan: TakePlan, restore: bool, frames: range) -> set[int]:
    """Those that come from the sources alone, with nothing laid over them."""
    canvas = plan.canvas
    made = unknown_bounds(canvas, frames) if restore else [t for each in plan.timelines for t in each.shown(frames)]
    covered = (t for p in canvas.placements if p.role == "overlay" and p.strength > 0 for t in p.frames(frames))
    return set(frames).difference(made, covered)


def matte_frames(plan: TakePlan, restore: bool, frames: range) -> Iterator[Tensor]:
    """White on what is generated, and black on what is restored or laid over it."""
    canvas = plan.canvas

    def sampled(t: int, share: Tensor) -> Tensor:
        if t in plan.whole_frames:
            return share[None]
        result = share.new_zeros(1, *share.shape)
        for left, top, right, bottom in (e.shot.bounds(t, canvas) for e in plan.timelines if t in e.shot.shown):
            result[0, top:bottom, left:right] = share[top:bottom, left:right]
        return result

    shares = generated_share(canvas if restore else replace(canvas, placements=()), frames, canvas.size)
    for share in overlaid(canvas, map(sampled, frames, shares), frames, in_black=True):
        yield share.expand(3, -1, -1)
