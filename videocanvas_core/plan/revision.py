"""Finds what an edit touches in a take, and plans to sample only that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..canvas import Canvas
from ..compose.layers import frame_keys
from ..compose.unknown import pasted_frames, restored
from ..encode.references import Reference
from ..encode.streams import PICTURE_AXIS
from ..errors import CanvasError
from ..take.redo import Redo
from ..take.shots import unknown_sound, wraps
from ..take.sources import Absent
from ..take.take import Take, TakePlan
from ..units.spans import frames_text, runs
from .planned_shot import PlannedShot
from .render_plan import RenderPlan

SAME_SOUND = 1e-3
AFRESH = "To start afresh, switch Keep off or disconnect the take."


@dataclass(frozen=True, eq=False)
class Revision:
    """A plan whose windows start from the `base` streams. The `stale` frames are edited, but will not be sampled."""

    plan: RenderPlan
    base: tuple[Tensor, ...]
    earlier: TakePlan
    stale: tuple[range, ...]


def _words(canvas: Canvas) -> list[tuple[object, ...]]:
    """Each frame's prompt and references."""
    found: list[tuple[object, ...]] = [()] * canvas.length
    spans: list[tuple[range, object]] = [
        (p.frames, p.origin or p.text) for p in canvas.prompts if p.origin or p.has_words
    ]
    for index, p in enumerate(canvas.placements):
        if p.role == "reference" and p.strength > 0:
            spans.append((range(p.frame, min(p.stop, canvas.length)), Reference(index, p, canvas.fps).key))
    for frames, key in spans:
        for t in frames:
            found[t] += (key,)
    return found


def _redrawn(old: Canvas, new: Canvas) -> Iterator[int]:
    shared = range(min(old.length, new.length))
    for role in ("picture", "control"):
        pairs = zip(frame_keys(old, shared, role), frame_keys(new, shared, role), strict=True)
        yield from (t for t, (before, after) in enumerate(pairs) if before != after)


def edited(old: TakePlan, new: Canvas) -> set[int]:
    """The frames whose pictures or controls are not those that the take was made from."""
    return {*_redrawn(old.canvas, new), *(t for span in old.stale for t in span if t < new.length)}


def _retold(old: TakePlan, new: TakePlan) -> Iterator[int]:
    """The frames whose words or sound differ."""
    pairs = zip(_words(old.canvas), _words(new.canvas), strict=False)
    yield from (t for t, (before, after) in enumerate(pairs) if before != after)
    shared = min(old.canvas.length, new.canvas.length)
    yield from ((old.marks()[:shared] - new.marks()[:shared]).abs() > SAME_SOUND).nonzero().flatten().tolist()
    before, after = ({t for gap in unknown_sound(each.canvas) for t in gap} for each in (old, new))
    yield from (t for t in before ^ after if t < shared and old.heard and new.heard)


def _check(plan: RenderPlan, take: Take) -> None:
    old, video, family = take.plan, take.streams[0], plan.setting.family.name
    if old.family != family or len(take.streams) != len(plan.blank()):
        raise CanvasError(f"The take was made by {old.family}, and this is {family}. Connect the model that made it.")
    if old.canvas.fps != plan.canvas.fps:
        raise CanvasError(
            f"The take is at {old.canvas.fps:g} fps, and the canvas at {plan.canvas.fps:g}. Make them equal."
        )
    if old.has_regions_off(plan.canvas):
        raise CanvasError(
            "The take holds parts of a canvas of {}x{}, and this one is {}x{}. ".format(
                *old.canvas.size, *plan.canvas.size
            )
            + f"Give the canvas that size again. {AFRESH}"
        )
    is_reframed = (plan.timeline.shot.region or old.shots[0].region) and not _match(plan.timeline, old)
    if video.shape[3:] != plan.timeline.latent_shape[2:] and not is_reframed:
        width, height = (side * plan.timeline.grid.latent_pixels for side in video.shape[:2:-1])
        raise CanvasError(
            "The take is {}x{}, and the canvas is sampled at {}x{}. ".format(width, height, *plan.timeline.padded_size)
            + f"Give the canvas the size and the scale that made it. {AFRESH}"
        )
    if len(video) > 1:
        raise CanvasError(f"The take is a batch of {len(video)} videos. Pick one with Latent From Batch.")


def _check_locks(old: Canvas, new: Canvas, locked: Sequence[range]) -> None:
    """A lock keeps latents, but a keyframe is pasted afterwards."""
    on_footage = {t for span in locked for t in pasted_frames(new, span)}
    keyframes = (replace(each, placements=tuple(p for p in each.placements if p.is_keyframe)) for each in (old, new))
    changed = on_footage and on_footage.intersection(_redrawn(*keyframes))
    if changed and (_pastes(new, changed) or _pastes(old, changed)):
        raise CanvasError(
            f"A keyframe has changed on {frames_text(changed)}, where it is pasted over locked footage. "
            "Unlock those frames, or undo the edit."
        )


def _pastes(canvas: Canvas, frames: set[int]) -> bool:
    """Whether a keyframe on these frames is pasted, or may be for all that missing files can tell."""
    placed = enumerate(canvas.placements)
    there = {i for i, p in placed if p.is_keyframe and not frames.isdisjoint(p.frames(range(canvas.length)))}
    return bool(there and (any(isinstance(p.patch, Absent) for p in canvas.placements) or restored(canvas, there)))


def _blank(timeline: PlannedShot, video: Tensor) -> tuple[range, ...]:
    """The frames whose latents `share` has kept back."""
    is_held = timeline.own(video)[0].movedim(1, 0).flatten(1).any(1)
    return tuple(map(timeline.frames_of, runs((~is_held).nonzero().flatten().tolist())))


def _match(timeline: PlannedShot, old: TakePlan) -> PlannedShot | None:
    """The take's shot whose latents mean the same."""
    return next((each for each in old.timelines if each.shot.begins_like(timeline.shot)), None)


def _beyond(timeline: PlannedShot, before: PlannedShot) -> tuple[range, ...]:
    """The frames that a longer shot adds, and a loop's closing if its end has moved."""
    stop, old_stop = timeline.shot.shown.stop, before.shot.shown.stop
    if timeline.closes_loop and not (before.closes_loop and stop == old_stop):
        return (range(max(0, min(stop - timeline.context, old_stop)), stop),)
    if stop <= old_stop:
        return ()
    # The take's last latent runs on past its end, and may stay if nothing is placed there.
    padding = range(old_stop, before.end)
    is_free = not before.closes_loop and not any(p.frames(padding) for p in timeline.canvas.placements if p.guides)
    return (range(before.end if is_free else old_stop, stop),)


def _closing(canvas: Canvas, frames: Sequence[range], head: int) -> tuple[range, ...]:
    """A loop's end runs on into its first frames, and must be made to meet new ones."""
    first = min((span.start for span in frames if span), default=head)
    if not wraps(canvas) or first >= head:
        return ()
    return (range(canvas.length - (0 if first else min(head, canvas.length)), canvas.length + 1),)


def revised(plan: RenderPlan, take: Take, redo: Redo, follows_edits: bool) -> Revision:
    """Without `follows_edits`, only what `redo` names is made."""
    _check(plan, take)
    if not redo.picture and not plan.setting.family.sound:
        raise CanvasError(f"There is no sound to redo, as {plan.setting.family.name} makes none.")
    old, timeline = take.plan, plan.timeline
    edits = edited(old, plan.canvas)
    _check_locks(old.canvas, plan.canvas, redo.locked)
    retold = set(_retold(old, plan.take))
    if follows_edits:
        redo = replace(redo, frames=(*redo.frames, *runs(retold)), edits=tuple(runs(edits)))
    base = [stream.clone(memory_format=torch.contiguous_format) for stream in plan.blank().values()]
    settings = []
    for setting in plan.settings:
        own, kept = setting.timeline, None
        if (before := _match(own, old)) and take.streams[0].shape[3:] == own.latent_shape[2:]:
            _copy(before.own(take.streams[0]), own.own(base[0]), PICTURE_AXIS)
            kept = replace(redo, needed=_beyond(own, before) + _blank(before, take.streams[0]))
        elif lost := {t for span in redo.locked for t in own.shown(span) if any(t in s.shown for s in old.shots)}:
            raise CanvasError(
                f"The edit changes the shot that holds {frames_text(lost)}, so all of it is sampled again. "
                "Unlock those frames, or undo the edit."
            )
        settings.append(replace(setting, timeline=replace(own, redo=kept)))
    if sound := plan.setting.family.sound:
        _copy(take.streams[1], base[1], sound.axis)
    if not (redo.picture and redo.sound and not redo.region) and any(
        not s.timeline.redo or s.timeline.redo.needed for s in settings
    ):
        raise CanvasError(
            "The take has another length or other cuts than the canvas. Update it before redoing part of it."
        )
    made = [each.shown(each.frames_of(run)) for each in (s.timeline for s in settings) for run in runs(each.todo)]
    head = timeline.context + timeline.grid.time.stride - 1
    if closing := _closing(plan.canvas, made if redo.picture else (), head):
        last = settings[-1].timeline
        more = last.redo and replace(last.redo, frames=(*last.redo.frames, *closing))
        settings[-1] = replace(settings[-1], timeline=replace(last, redo=more))
    new = RenderPlan.of(plan.canvas, settings, plan.whole)
    held = {t for shot in new.take.shots for t in shot.shown}
    stale = ((edits | retold) & held) - set(new.sampled_frames if redo.picture and not redo.region else ())
    return Revision(new, tuple(base), old, tuple(runs(stale)))


def _copy(source: Tensor, target: Tensor, axis: int) -> None:
    count = min(source.shape[axis], target.shape[axis])
    target.narrow(axis, 0, count).copy_(source.narrow(axis, 0, count))
