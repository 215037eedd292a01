"""Where the footage on a canvas cuts to another shot."""

from collections.abc import Iterator, Set

from ..canvas import Canvas
from ..canvas.placement import Placement
from ..media.cuts import cuts_among, is_cut_between
from ..take.take import Take
from ..units.bounds import Bounds
from ..units.poses import WHOLE, landed

LEAST_SHARE = 0.2  # of the canvas. A smaller clip is an inset, whose cuts are not those of the scene around it.


def _stored(p: Placement, frame: int, fps: float) -> int:
    return p.patch.bare.index_at(p.source_frame(frame), fps)


def _in_view(canvas: Canvas, frame: int) -> list[int]:
    """The clips that fill much of a frame, from the top."""
    found, covers, whole = [], list[Bounds](), Bounds.of(canvas.size)
    for index, p in reversed(list(enumerate(canvas.placements))):
        if p.guides and p.frames(range(frame, frame + 1)):
            box = landed(WHOLE, *p.pose(frame, canvas.aspect), canvas.size)
            if not (box := box and box.within(whole)) or any(box.within(cover) == box for cover in covers):
                continue
            found += [index] * (p.is_footage and box.area >= LEAST_SHARE * whole.area)
            covers += [box] * (p.patch.opaque or (p.is_footage and index in found))
    return found


def found_cuts(canvas: Canvas, frames: Set[int]) -> Iterator[tuple[int, int]]:
    """Those on these frames, before any correction: each with the index of the placement that starts the new shot."""
    placements, fps, edges = canvas.placements, canvas.fps, set[int]()
    for index, p in ((i, each) for i, each in enumerate(placements) if each.is_footage):
        edges |= {p.frame, p.stop}
        inside = frames & set(range(p.frame + 1, min(p.stop, canvas.length))) if p.cuts.are_found else ()
        # A clip at a higher rate than the canvas's passes several frames at a step.
        steps = {k: t for t in inside for k in range(_stored(p, t - 1, fps) + 1, _stored(p, t, fps) + 1)}
        own = sorted({steps[k] for k in cuts_among(p.patch.bare, steps)})
        yield from ((t, index) for t in own if index in _in_view(canvas, t))
    for t in sorted(edges & frames - {0}):
        before, after = (_in_view(canvas, each)[:1] for each in (t - 1, t))
        if before and after and before != after and (b := placements[after[0]]).cuts.are_found:
            a = placements[before[0]]
            if is_cut_between(a.patch.bare, _stored(a, t - 1, fps), b.patch.bare, _stored(b, t, fps)):
                yield t, after[0]


def footage_cuts(canvas: Canvas, frames: Set[int]) -> set[int]:
    """Those that are found on these frames, and that the artist has not removed."""
    found = ((t, canvas.placements[index]) for t, index in found_cuts(canvas, frames))
    return {t for t, p in found if p.source_frame(t) not in p.cuts.removed}


def set_cuts(canvas: Canvas) -> set[int]:
    """Those that the artist has set, on a prompt range or on a clip."""
    on_clips = ((p, p.frame - p.trim + own) for p in canvas.placements if p.guides for own in p.cuts.added)
    added = {t for p, t in on_clips if p.frame <= t < min(p.stop, canvas.length)}
    return added | {prompt.frames.start for prompt in canvas.prompts if prompt.cut}


def is_one_video(take: Take) -> bool:
    """Whether it has whole shots, which meet only at the cuts that the artist has set."""
    return take.is_whole and {shot.shown.start for shot in take.shots} <= {0, *set_cuts(take.canvas)}
