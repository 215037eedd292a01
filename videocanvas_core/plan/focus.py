"""Gives holes new shots: around them in time, and in regions around them in space."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from ..compose.mixing import unknown_sound
from ..encode.family import Family
from ..take.changes import Hole
from ..take.shots import Region, Shot
from ..units.clocks import WorkingSize
from .keeping import Arranged, filling
from .regions import Framing
from .survey import Survey, hull, joined


@dataclass(frozen=True)
class Focus:
    """A shot sees a context of known frames on each side of its holes, and is no shorter than a window may be."""

    survey: Survey
    family: Family
    window: int
    size_for: Callable[[tuple[int, int]], WorkingSize]
    appends: bool  # whether the model reads frames that fill only part of a slot
    hears: bool

    @cached_property
    def _lead_ins(self) -> dict[int, int]:
        """By the cuts that carry the model's own sound on: where the next shot starts, in order to hear it."""
        canvas, context, found = self.survey.canvas, self.survey.context, {}
        made = [] if not self.family.sound else unknown_sound(canvas) if self.hears else [range(canvas.length)]
        carrying, sound_start = {p.frames.start for p in canvas.prompts if p.cut and p.carries_sound}, 0
        for cut in self.survey.cuts:
            if cut in carrying and any(gap.start < cut + context and cut < gap.stop for gap in made):
                found[cut] = max(sound_start, cut - context)
            else:
                sound_start = cut
        return found

    def shot(self, shown: range, holes: list[Hole], region: Region | None = None, like: Shot | None = None) -> Arranged:
        survey, start = self.survey, self._lead_ins.get(shown.start, shown.start)
        size = like.size if like else self.size_for(region.size if region else survey.canvas.size)
        shot = Shot(
            start,
            shown,
            self.family.grid,
            size,
            0,
            self.window,
            survey.context,
            region,
            spans_cuts=survey.reach is None,
        )
        return Arranged(filling(shot, holes, survey), holes)

    def shots(self, holes: Sequence[Hole], kept: Sequence[Arranged]) -> Iterator[Arranged]:
        survey, framing = self.survey, Framing(self.survey.canvas, self.family.areas[0], self.family.size_step)
        if at_wrap := list(filter(survey.is_at_wrap, holes)):
            # The two sides of a loop's wrap have one region, which stands still.
            like = next((each.shot for each in kept if any(map(survey.is_at_wrap, each.holes))), None)
            region = like.region if like else framing.region({0: (hull(joined(*at_wrap)),)}, range(1), may_move=False)
            region = region if like or (region and math.prod(region.size) <= framing.most) else None
            yield from (self.shot(self._around([hole]), [hole], region, like) for hole in at_wrap)
        others = (hole for hole in holes if not survey.is_at_wrap(hole))
        for _, in_scene in groupby(others, lambda hole: survey.scene_of(min(hole))):
            for near in self._in_time(list(in_scene)):
                regions = framing.regions(near, self._frames)
                yield from (self.shot(self._around(group), group, own) for group, own in regions)

    def _in_time(self, holes: list[Hole]) -> list[list[Hole]]:
        """Holes whose shots would overlap share one."""
        groups: list[tuple[range, list[Hole]]] = []
        for hole in holes:
            gap, group = range(min(hole), max(hole) + 1), [hole]
            while groups and self._around_gap(gap).start < self._around_gap(groups[-1][0]).stop:
                before, earlier = groups.pop()
                gap, group = range(before.start, max(before.stop, gap.stop)), earlier + group
            groups.append((gap, group))
        return [group for _, group in groups]

    def _frames(self, holes: list[Hole]) -> range:
        """With any lead-in."""
        shown = self._around(holes)
        return range(self._lead_ins.get(shown.start, shown.start), shown.stop)

    def _around(self, holes: list[Hole]) -> range:
        return self._around_gap(range(min(map(min, holes)), max(map(max, holes)) + 1))

    def _around_gap(self, gap: range) -> range:
        """It needs no padding. The gap starts with a slot, or if the model needs it, slots lie as without focus."""
        time, scene, context = self.family.grid.time, self.survey.scene_of(gap.start), self.survey.context
        first, shortest = self._lead_ins.get(scene.start, scene.start), min(self.window, self.family.shortest)
        length = max(len(gap) + 2 * context, shortest)
        start = min(gap.start - (length - len(gap)) // 2, scene.stop - shortest)
        if self.appends:
            start = gap.start - time.frames_of(time.latent_of(gap.start - start - 1)).stop
        else:
            start -= (start - first) % (time.length(time.chunk) if time.chunk else time.stride)
        start = max(scene.start, start)
        origin = first if start == scene.start else start
        length = max(gap.stop + context - origin, shortest)
        return range(start, min(scene.stop, origin + time.length(time.latent_count(length))))
