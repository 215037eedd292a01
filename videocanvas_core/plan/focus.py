"""Keeps the model to what is unknown: shots around the gaps in time, and regions around the holes in space."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..canvas import Canvas
from ..compose.unknown import unknown_bounds
from ..encode.family import Family
from ..take.shots import NO_SHOT, Shot, unknown_sound, wraps
from ..units.bounds import Bounds
from ..units.spans import runs
from .regions import regions_for


@dataclass(frozen=True)
class Focus:
    """A shot sees `context` known frames on each side of a gap, and lasts `shortest` or more if its scene does."""

    canvas: Canvas
    family: Family
    context: int
    shortest: int
    appends: bool  # whether the model reads frames that fill only part of a slot

    def shots(self, scenes: Sequence[Shot], earlier: Sequence[Shot] = ()) -> list[Shot]:
        """Within the `scenes` between cuts. A take's `earlier` shots stay if they can, and their latents with them."""
        canvas = self.canvas
        unknown = unknown_bounds(canvas, range(canvas.length))
        silent = [t for gap in unknown_sound(canvas) for t in gap] if self.family.sound else []
        # Sound is made for the whole picture.
        unknown |= dict.fromkeys(silent, (Bounds.of(canvas.size),))
        if wraps(canvas) and (head := next((t for t in range(self.context) if t in unknown), None)) is not None:
            unknown.setdefault(canvas.length - 1, unknown[head])
        if any(shot.region for shot in earlier) and self._suffice(earlier, scenes, unknown):
            return list(earlier)
        whole = [shot for shot in earlier if shot.shown and not shot.region]
        shots = [shot for scene in scenes for shot in self._in_time(scene, unknown.keys(), whole)]
        if not shots:
            return [NO_SHOT]
        step, spans = self.family.size_step, [shot.shown for shot in shots]
        if whole or silent or not (regions := regions_for(canvas, unknown, spans, self.family.areas[0], step)):
            return shots
        return [replace(shot, region=region) for shot, own in zip(shots, regions, strict=True) for region in own]

    def _suffice(self, shots: Sequence[Shot], scenes: Sequence[Shot], unknown: Mapping[int, Sequence[Bounds]]) -> bool:
        def holds(shot: Shot, t: int, box: Bounds) -> bool:
            return t in shot.shown and (seen := shot.bounds(t, self.canvas)).with_(box) == seen

        in_scenes = all(
            any(s.shown[0] in scene.shown and s.shown[-1] in scene.shown for scene in scenes) for s in shots
        )
        boxes = ((t, box) for t, own in unknown.items() for box in own)
        return in_scenes and all(any(holds(shot, t, box) for shot in shots) for t, box in boxes)

    def _in_time(self, scene: Shot, unknown: Iterable[int], earlier: Sequence[Shot]) -> list[Shot]:
        kept = [
            range(shot.shown.start, min(shot.shown.stop, scene.shown.stop))
            for shot in earlier
            if shot.shown.start in scene.shown
        ]
        gaps = runs(t for t in unknown if t in scene.shown and not any(t in span for span in kept))
        # Each is what must be sampled, and whether its start is an earlier shot's.
        needs = sorted([*((span, True) for span in kept), *((gap, False) for gap in gaps)], key=lambda n: n[0].start)
        spans: list[tuple[range, bool, range]] = []
        for each in needs:
            need, is_kept = each
            span = need if is_kept else self._around(need, scene)
            while spans and span.start < spans[-1][2].stop:
                before, is_kept, _ = spans.pop()
                need = range(before.start, max(before.stop, need.stop))
                span = self._around(need, scene, is_kept)
            spans.append((need, is_kept, span))
        return [Shot(scene.start if span.start == scene.shown.start else span.start, span) for *_, span in spans]

    def _around(self, gap: range, scene: Shot, keeps_start: bool = False) -> range:
        """It needs no padding. The gap starts with a slot, or if the model needs it, slots lie as without focus."""
        time, shown = self.family.grid.time, scene.shown
        length = max(len(gap) + 2 * self.context, self.shortest)
        start = min(gap.start - (length - len(gap)) // 2, shown.stop - self.shortest)
        if self.appends:
            start = gap.start - time.frames_of(time.latent_of(gap.start - start - 1)).stop
        else:
            start -= (start - scene.start) % (time.length(time.chunk) if time.chunk else time.stride)
        start = gap.start if keeps_start else max(shown.start, start)
        origin = scene.start if start == shown.start else start
        length = max(gap.stop + self.context - origin, self.shortest)
        return range(start, min(shown.stop, origin + time.length(time.latent_count(length))))
