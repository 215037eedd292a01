"""Finds a take's shots again on a canvas that has been edited, wherever in time they now lie."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..take.changes import Areas, Change, Hole, change_of, latents_on
from ..take.comparison import Comparison
from ..take.redo import Redo
from ..take.shots import Shot
from ..take.take import FinishedShot
from ..units.bounds import Bounds
from ..units.spans import overlap, shifted
from .cuts import set_cuts
from .survey import Survey, joined, span_of
from .windows import latent_total


@dataclass(frozen=True, eq=False)
class Arranged:
    """A shot with the holes that it fills and, if a take has it, what changes in that."""

    shot: Shot
    holes: list[Hole]
    change: Change | None = None


def filling(shot: Shot, holes: list[Hole], survey: Survey) -> Shot:
    """With those holes, and the latents that it takes."""
    closes_loop = survey.closes_loop(holes)
    count = latent_total(shot.grid.time, shot.length, shot.context, closes_loop)
    own = {shot.own(t): boxes for t, boxes in joined(*holes).items()}
    return Shot(**shot.extent(holes=own, closes_loop=closes_loop, count=count))


def can_fill(shot: Shot, hole: Hole, survey: Survey) -> bool:
    if shot.region is None:
        return min(hole) >= shot.start
    is_steady = len(shot.region.corners) == 1 or not survey.is_at_wrap(hole)
    boxes = ((shot.bounds(t, survey.canvas), box) for t, own in hole.items() for box in own)
    return is_steady and min(hole) >= shot.start and all(box.within(view) == box for view, box in boxes)


def has_filled(shot: Shot, hole: Hole, survey: Survey) -> bool:
    """Whether it filled any of it. Any frame that a whole shot shows may become wholly unknown."""
    whole = (Bounds.of(survey.canvas.size),)
    return any(
        (not shot.region and hole[t] == whole) or any(a.within(b) for a in hole[t] for b in shot.holes_on(t))
        for t in shot.showing(span_of(hole))
        if t in hole
    )


def _has_room(shot: Shot, hole: Hole, survey: Survey) -> bool:
    """Whether the model would still see enough before and around a hole, where that has grown."""
    first, canvas = min(hole), survey.canvas
    is_earlier = shot.own(first) < min(shot.holes, default=0) and shot.start > survey.scene_of(first).start
    grown = ((t, a) for t, own in hole.items() for a in own if not any(a.within(b) == a for b in shot.holes_on(t)))
    around = ((t, box.grown(min(box.size) // 4).within(Bounds.of(canvas.size))) for t, box in grown)
    has_margin = all(box and box.within(shot.bounds(t, canvas)) == box for t, box in around)
    return has_margin and not (is_earlier and shot.own(first) < survey.context)


@dataclass(frozen=True, eq=False)
class Keeping:
    """Without focus, a shot is a whole scene. With a `draft`, it is one of those, whose latents it starts from."""

    survey: Survey
    comparison: Comparison
    shots: Sequence[FinishedShot]
    redo: Redo
    window: int
    is_focused: bool
    draft: Sequence[Arranged] | None = None

    def _is_locked(self, shot: Shot) -> bool:
        return any(map(shot.showing, self.redo.locked))

    def _landings(self) -> Iterator[tuple[tuple[float, ...], FinishedShot, int, range]]:
        """Each way that a shot may have moved, with the scene that it then lies in. The likeliest has the top rank."""
        comparison, all_scenes = self.comparison, [self.survey.scenes(spanning) for spanning in (False, True)]
        cuts = {0, *(p.frames.start for p in comparison.old.canvas.prompts if p.cut)}
        # Shots that look alike keep their order. Their lengths tell them apart only if some have come or gone.
        is_recounted = len({0, *set_cuts(comparison.old.canvas)}) != len(self.survey.set_cuts)
        for order, old in enumerate(self.shots):
            is_locked, moves = self._is_locked(old), {0, *comparison.shifts(old.shown, old.shown.start in cuts)}
            for number, scene in enumerate(all_scenes[old.spans_cuts]):
                own = moves | {scene.start - old.shown.start} if old.shown.start in cuts else moves
                for shift in {0} if is_locked else own:
                    if landing := overlap(shifted(old.shown, shift), scene):
                        likeness = comparison.likeness(landing, shift)
                        is_exact = is_recounted and likeness == len(old.shown) == len(scene)
                        share = likeness / min(len(old.shown), len(scene))
                        rank = is_locked, is_exact, share, not shift, -abs(number - order), -abs(shift)
                        yield from [(rank, old, shift, scene)] * bool(likeness or not shift)

    def _is_heard_anew(self, old: FinishedShot) -> bool:
        """Whether the cut that it starts with has been told to carry the sound, or no longer to."""
        stories, first = (self.comparison.old, self.comparison.new), old.shown.start
        kinds = {
            p.carries_sound for story in stories for p in story.canvas.prompts if p.cut and p.frames.start == first
        }
        return bool(old.track and first and len(kinds) > 1 and first in stories[1].left_to_model)

    def _arranged(self, unmoved: FinishedShot, shift: int, scene: range, free: list[Hole]) -> Arranged | None:
        """What an old shot, once it is moved, takes on of the `free` holes in a scene."""
        survey, time, old = self.survey, unmoved.grid.time, unmoved.moved(shift)
        if self.draft is not None:
            alike = (each for each in self.draft if each.shot.begins_like(old) and each.shot.shown.start in scene)
            return next((each for each in alike if overlap(each.shot.shown, old.shown)), None)
        if self.is_focused:
            holes = [hole for hole in free if has_filled(old, hole, survey) and can_fill(old, hole, survey)]
            if not (self._is_locked(unmoved) or (holes := [each for each in holes if _has_room(old, each, survey)])):
                return None
            shown = overlap(old.shown, scene)
            first, last = min([shown.start, *map(min, holes)]), max(map(max, holes), default=old.start)
            is_longer = old.own(last) > max(old.holes, default=0) or last >= shown.stop
            reached = old.start + time.length(time.latent_count(old.own(last) + 1 + survey.context))
            shown = range(first, max(shown.stop, min(scene.stop, reached * is_longer)))
        elif old.region or old.start > scene.start:
            return None
        else:
            holes, shown = free, scene
        shot = replace(old, shown=shown, window=self.window, context=survey.context)
        return Arranged(filling(shot, holes, survey), holes)

    def kept(self) -> list[Arranged]:
        """Those of which anything stays."""
        found: dict[FinishedShot, tuple[Arranged, int]] = {}
        free, taken = {id(hole): hole for hole in self.survey.holes}, set[object]()
        for _, old, shift, scene in sorted(self._landings(), key=lambda landing: landing[0], reverse=True):
            if old in found or (not shift and self._is_heard_anew(old)):
                continue
            here = [hole for hole in free.values() if next(iter(hole)) in scene]
            each = self._arranged(old, shift, scene, here)
            place = each and (each.shot if self.draft is not None else None if self.is_focused else scene.start)
            if each and place not in taken:
                found[old] = each, shift
                taken.update([] if place is None else [place])
                for hole in each.holes:
                    free.pop(id(hole), None)
        kept = [replace(each, change=self._change(each, old, shift)) for old, (each, shift) in found.items()]
        return _with_a_closed_loop([each for each in kept if not self._is_lost(each)], self)

    def _change(self, each: Arranged, old: FinishedShot, shift: int) -> Change:
        shown, were = each.shot.shown, defaultdict[int, list[Bounds]](list)
        for other in (shot for shot in self.shots if shot is not old):
            for t in other.showing(shifted(shown, -shift)):
                were[t + shift] += other.holes_on(t)
        own, unknown = each.shot.holes_on, self.survey.unknown
        are = {t: [box for box in unknown.get(t, ()) if box not in own(t)] for t in shown}
        others: list[Areas] = [were, are]
        return change_of(
            each.shot, each.holes, old.moved(shift), shift, self.comparison, others, self.redo, self.is_focused
        )

    def _is_lost(self, each: Arranged) -> bool:
        """Whether an edit leaves nothing of it, so that its frames and region are better chosen anew."""
        shot, change, redo = each.shot, each.change, self.redo
        assert change
        filled = latents_on(shot, (t for hole in each.holes for t in hole) if self.is_focused else shot.shown)
        is_entire = redo.picture and redo.sound and not redo.region and not change.free
        return bool(
            is_entire and change.todo and filled <= change.todo and not (self._is_locked(shot) or change.redoes)
        )


def _with_a_closed_loop(kept: list[Arranged], keeping: Keeping) -> list[Arranged]:
    """A loop's end runs on into its first frames. It must have their region, and be made again to meet new ones."""
    survey, comparison = keeping.survey, keeping.comparison
    opening = next((each for each in kept if survey.wraps and any(0 in hole for hole in each.holes)), None)
    closing = next((each for each in kept if each.shot.closes_loop), None)
    if not (closing and closing.change):
        return kept
    shot, change, length = closing.shot, closing.change, survey.canvas.length
    if opening and (opening.shot.region, opening.shot.size) != (shot.region, shot.size):
        return [each for each in kept if each is not closing]
    head = range(min(length, comparison.old.canvas.length, survey.context + shot.grid.time.stride - 1))
    if opening and opening.change:
        new = [t for t in head if opening.change.shift or opening.shot.latent_of(t) in opening.change.todo]
    else:
        new = [0] if any(0 in hole for hole in survey.holes) else []
        new += [t for t, _ in comparison.redrawn(head, 0) if keeping.redo.follows_edits]
    if not (new and keeping.redo.picture):
        return kept
    ending = latents_on(shot, shot.shown[-len(head) :] if min(new) == 0 else ()).union(
        range(shot.latent_of(length), shot.count)
    )
    locked = latents_on(shot, (t for span in keeping.redo.locked for t in shot.showing(span)))
    change = replace(change, todo=change.todo | ending - locked)
    return [replace(each, change=change) if each is closing else each for each in kept]
