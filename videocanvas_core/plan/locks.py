"""Refuses an edit that would change a locked frame, in picture or in sound."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..canvas import Canvas
from ..compose.mixing import sound_keys, unknown_sound
from ..compose.parts import frame_layers
from ..compose.unknown import pasted_frames
from ..errors import CanvasError
from ..finish.seams import continuing
from ..take.comparison import Comparison, Story
from ..take.take import FinishedShot
from ..units.spans import frames_text, runs
from .keeping import Arranged


def _remade(earlier: Sequence[FinishedShot], shots: Sequence[Arranged], locked: set[int]) -> Iterator[int]:
    """The frames that lose a shot, or have a hole that their shot never made."""
    kept = {id(each.change.earlier.picture): each for each in shots if each.change and not each.change.shift}
    for old in earlier:
        shown, blank = each.shot.shown if (each := kept.get(id(old.picture))) else (), set(old.blank)
        given = (t for _, run in old.versions(locked.intersection(old.shown)) for t in run)
        yield from (t for t in given if t not in shown or old.latent_of(t) in blank)
    for each in shots:
        made = each.change.earlier.shown if each.change and not each.change.shift else ()
        yield from (t for t in locked.intersection(each.shot.shown) if each.shot.holes_on(t) and t not in made)


def _rewrapped(comparison: Comparison, shots: Sequence[Arranged]) -> range:
    """A loop's first frames are blended with those that follow its end."""
    old, new = comparison.old.canvas, comparison.new.canvas
    before = next((shot for shot in comparison.take.shots if shot.closes_loop), None)
    after = next((each for each in shots if each.shot.closes_loop), None)
    kept = after and after.change and not after.change.shift and after.change.earlier
    is_same = kept and after and kept.closes_loop and (old.length, kept.context) == (new.length, after.shot.context)
    if (before or after) and not is_same:
        return range(max(shot.context for shot in (before, after and after.shot) if shot))
    ends = [(canvas.length, sound_keys(canvas)[-1]) if canvas.loop else None for canvas in (old, new)]
    return range(round(new.fps / 20) + 1 if ends[0] != ends[1] else 0)


def _repainted(comparison: Comparison, frames: set[int]) -> Iterator[int]:
    """Where the sources show, and would show otherwise."""

    def treatments(story: Story) -> Iterator[object]:
        placements, continues = story.canvas.placements, continuing(story.canvas)
        for t in sorted(frames):
            own = (index for index in story.layers["picture"][t] if not placements[index].erases)
            yield [
                (placements[i].is_exact, placements[i].restorable, [i in continues(s) for s in shots[t]]) for i in own
            ]

    shots = defaultdict[int, list[range]](list)
    for shot in comparison.take.shots:
        for version, run in shot.versions(frames.intersection(shot.shown)):
            for t in filter(version.holes_on, run):
                shots[t].append(version.decoded_frames)
    yield from (t for span in runs(frames) for t, _ in comparison.redrawn(span, 0, ["picture"]))
    pairs = zip(sorted(frames), treatments(comparison.old), treatments(comparison.new), strict=True)
    yield from (t for t, before, after in pairs if before != after)


def _laid_on(canvas: Canvas, frames: set[int], makes_sound: bool) -> Iterator[tuple[object, object]]:
    """The overlays and the sound of each frame."""
    sounds, generated = sound_keys(canvas), {t for gap in unknown_sound(canvas) for t in gap if makes_sound}
    for span in runs(frames):
        for t, layers in zip(span, frame_layers(canvas, span, "overlay"), strict=True):
            faded = [(key, canvas.placements[index].faded(t, canvas.length)) for index, key in layers.items()]
            yield faded, (sounds[t], t in generated)


def check_locks(
    comparison: Comparison, earlier: Sequence[FinishedShot], shots: Sequence[Arranged], spans: Iterable[range]
) -> None:
    """An edit that only the model would see is let through: the frames stay, and the report says so."""
    take, old, new = comparison.take, comparison.old.canvas, comparison.new.canvas
    if not (locked := {t for span in spans for t in span if t < old.length}):
        return

    def refuse(frames: Iterable[int], fault: str) -> None:
        if found := locked.intersection(frames):
            raise CanvasError(
                f"The edit changes {frames_text(found)}, under a lock: {fault}. Unlock, or undo the edit."
            )

    refuse(locked if old.size != new.size else (), "the canvas has another size")
    pasted = pasted_frames(old, range(old.length)) | pasted_frames(new, range(new.length))
    shown = {t for t in locked if t in pasted or t not in take.whole_frames}
    refuse(_repainted(comparison, shown) if shown else (), "a clip, a picture or its paint differs there")
    pairs = list(zip(sorted(locked), *(_laid_on(each, locked, bool(take.sound)) for each in (old, new)), strict=True))
    refuse((t for t, before, after in pairs if before[0] != after[0]), "an overlay differs there")
    refuse((t for t, before, after in pairs if before[1] != after[1]), "the sound differs there")
    refuse(_remade(earlier, shots, locked), "its shot has moved, or must be made again")
    refuse(_rewrapped(comparison, shots), "the loop's end, which is blended into its start, has changed")
