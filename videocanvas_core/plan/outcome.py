"""The take that a plan comes to, once its windows are sampled."""

from collections.abc import Mapping
from dataclasses import replace

from ..compose.mixing import unknown_sound
from ..encode.streams import Stream
from ..take.take import FinishedShot, Pass, Take, Track
from ..units.spans import overlap, shifted
from .planned_shot import PlannedShot, PlannedTrack
from .render_plan import RenderPlan


def _track(plan: RenderPlan, track: PlannedTrack, stream: Stream) -> Track:
    gaps = filter(None, (overlap(gap, range(track.start, track.stop)) for gap in unknown_sound(plan.canvas)))
    return Track.of(stream, (shifted(gap, -track.start) for gap in gaps), plan.canvas.fps)


def _unchanged(shot: PlannedShot, locked: set[int]) -> FinishedShot:
    """It is decoded as before, though it may show less. Where it must show more, its locked frames are frozen."""
    assert shot.change
    old, holes = shot.change.earlier, dict.fromkeys(shot.change.earlier.holes, ()) | dict(shot.holes)
    decoded = range(old.decoded.start, max(old.decoded.stop, shot.length))
    is_same = (holes.keys(), decoded) == (old.holes.keys(), old.decoded)
    is_same &= all(shot.holes_on(t) == old.holes_on(t) for t in locked.intersection(old.shown))
    frozen = old.frozen if is_same else old.frozen_on(locked.union(*(each.shown for each in old.frozen)))
    return replace(old, **shot.extent(count=old.count, window=old.window, holes=holes), decoded=decoded, frozen=frozen)


def _lead_in(shot: PlannedShot, draft: Take | None) -> int:
    """The frames before it that it never showed. Those that have been trimmed off since are not among them."""
    earlier = [shot.change.earlier] if shot.change else filter(shot.begins_like, draft.shots if draft else ())
    return min([shot.own(shot.shown.start), *(each.decoded.start for each in earlier)])


def outcome(plan: RenderPlan, streams: Mapping[PlannedShot | PlannedTrack, Stream], this: Pass | None = None) -> Take:
    """`streams` has those of each shot that was sampled."""
    request, canvas, earlier = plan.request, plan.canvas, plan.request.take or plan.request.draft
    tracks = {each: _track(plan, each, stream) for each, stream in streams.items() if isinstance(each, PlannedTrack)}
    locked = {t for span in request.redo.locked for t in span if request.take and t < request.take.canvas.length}
    age, shots = 1 + max((shot.change.earlier.age for shot in plan.shots if shot.change), default=-1), []
    for shot in plan.shots:
        old, own = shot.change and shot.change.earlier, locked.intersection(shot.shown)
        given = {t for _, run in old.versions(own.intersection(old.shown)) for t in run} if old else set()
        # A loop's first frames are blended with those after its end.
        held = given | {canvas.length + t for t in locked if shot.closes_loop and t < shot.context}
        if old and not shot.todo:
            finished = _unchanged(shot, held)
            unused = {t for t in old.unused if not shot.holes.get(t)}
        else:
            finished, unused = (
                FinishedShot(
                    **shot.extent(),
                    picture=streams[shot],
                    decoded=range(_lead_in(shot, request.draft), shot.length),
                    track=tracks[shot.track] if shot.track else None,
                    sound_lead=shot.start - shot.track.start if shot.track else 0,
                    age=old.age if old else age,
                    frozen=old.frozen_on(held) if old and not old.blank else (),
                ),
                set(),
            )
        stale = shot.change.stale if shot.change else frozenset()
        shots.append(replace(finished, stale=stale, unused=frozenset({*unused, *map(shot.own, own - given)})))
    passes = (*(earlier.passes if earlier else ()), *([this] if this and plan.windows else ()))
    family, in_order = plan.family, tuple(sorted(shots, key=lambda shot: shot.shown.start))
    return Take(canvas, family.name, family.grid, in_order, family.sound, request.options.hears, passes, request.stage)
