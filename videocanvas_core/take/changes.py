"""What an edit, or a redo, changes in one finished shot."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..canvas import Canvas
from ..compose.parts import frame_layers, parts_of
from ..units.bounds import Bounds
from ..units.clocks import ShotFrame
from ..units.spans import overlap, runs
from .comparison import Comparison
from .redo import Redo
from .shots import Boxes, Shot
from .take import FinishedShot

Hole = Mapping[int, Boxes]  # one unknown thing, on each frame that has it
Areas = Mapping[int, Sequence[Bounds]]  # by frame


@dataclass(frozen=True, eq=False)
class Change:
    """The `earlier` shot, where it now lies, and the latents of it that are `todo`.

    In some of those, only the `free` tokens [row, column] are made, as other holes stay as they are.
    """

    earlier: FinishedShot
    shift: int
    todo: frozenset[int]
    free: Mapping[int, Tensor]
    stale: frozenset[ShotFrame]
    lacking: bool  # whether it needs latents that the take does not have
    redoes: bool  # whether any are made because that was asked for


def latents_on(shot: Shot, frames: Iterable[int]) -> set[int]:
    """Those that hold any of these frames. A shot's lead-in and padding go with its first and last."""
    first, last = shot.latent_of(shot.shown.start), shot.latent_of(shot.shown[-1])
    found = {shot.latent_of(t) for t in frames if t in shot.shown}
    lead_in = range(shot.latent_of(max(shot.start, shot.shown.start - shot.context)), first)
    return found.union(lead_in if first in found else (), range(last, shot.count) if last in found else ())


def _with_room(shot: Shot, edit: range) -> range:
    """The latents around an edit: as many as one window can make between two contexts, or a lone window's all."""
    time = shot.grid.time
    most, shared = time.latent_count(shot.window), time.context_latents(shot.context)
    spare = max(2, most - 2 * shared + 2 - (time.chunk or 1) - len(edit))
    start, stop = edit.start - spare // 2, edit.stop + spare - spare // 2
    if shot.count <= most:
        return range(shot.count)
    return range(0 if start < shared else start, shot.count if stop > shot.count - shared else stop)


def tokens_under(shot: Shot, canvas: Canvas, holes: Iterable[Hole], latent_index: int) -> Tensor:
    """Those of a latent [row, column] that these holes touch."""
    side = shot.grid.token_pixels
    found = torch.zeros(shot.padded_size.height // side, shot.padded_size.width // side, dtype=torch.bool)
    for t in shot.frames_of(range(latent_index, latent_index + 1)):
        view = shot.bounds(t, canvas)
        for box in (each for hole in holes for each in hole.get(t, ())):
            own = box.relative_to(view).scaled(view.size, shot.size).grown(1).within(Bounds.of(shot.padded_size))
            if own:
                own.cells_touched(side).cut(found).fill_(True)
    return found


def _token_side(shot: Shot, canvas: Canvas) -> int:
    """In the canvas's pixels."""
    return shot.grid.token_pixels * shot.bounds(shot.start, canvas).size[0] // shot.size.width


def _meets(hole: Hole, areas: Areas, reach: int) -> bool:
    """On any frame, or on one beside it."""
    pairs = ((a, b) for t, own in areas.items() for step in (-1, 0, 1) for a in hole.get(t + step, ()) for b in own)
    return any(a.gap(b) < reach for a, b in pairs)


def _edited(shot: Shot, old: FinishedShot, shift: int, comparison: Comparison, others: Sequence[Areas]) -> Areas:
    """Where it sees something else than it did. Other shots' holes count only within a token of its own."""
    canvas, found, (were, are) = comparison.new.canvas, defaultdict(list), others
    reach, slack, both = _token_side(shot, canvas), max(canvas.size) // 100 + 4, overlap(shot.shown, old.shown)
    for t, box in comparison.redrawn(both, shift):
        theirs = (*were.get(t, ()), *are.get(t, ()))
        is_theirs = any(box.within(other.grown(slack)) == box for other in theirs)
        if box.within(shot.bounds(t, canvas)) and (
            not is_theirs or any(box.gap(own) < reach for own in shot.holes_on(t))
        ):
            found[t].append(box)
    for t in both:
        found[t] += [box for box in shot.holes_on(t) if any(map(box.within, were.get(t, ())))]
        found[t] += [Bounds.of(canvas.size)] * (shot.own(t) in old.stale)
    return {t: boxes for t, boxes in found.items() if boxes}


def _lacking(shot: Shot, old: FinishedShot, shift: int, comparison: Comparison) -> set[int]:
    """The frames that the take does not show of it. Its latents may run on past those, and stay if they fit."""
    new, words = comparison.new, comparison.old.words[old.shown[-1] - shift]

    def is_there(t: int) -> bool:
        is_hidden = old.shown.stop <= t < old.end and not old.closes_loop and shot.own(t) not in old.stale
        return t in old.shown or (is_hidden and new.is_bare(t) and new.words[t] == words)

    found = {t for t in shot.shown if not is_there(t)}
    if shot.closes_loop and not (old.closes_loop and (old.shown.stop, old.context) == (shot.shown.stop, shot.context)):
        found.update(shot.shown[-shot.context :])
    return found


def _cut_off(shot: Shot, old: FinishedShot, shift: int, comparison: Comparison) -> set[int]:
    """The frames that it no longer shows, and that could not simply be shown again."""
    story, gone = comparison.old, range(shot.shown.stop, old.shown.stop)
    words = story.words[min(max(shot.shown[-1], old.shown.start), old.shown[-1]) - shift]
    found = {t for t in gone if not (story.is_bare(t - shift) and story.words[t - shift] == words)}
    return found.union(range(old.shown.stop, old.end) if found or old.closes_loop else ())


def _asked(shot: Shot, canvas: Canvas, redo: Redo, anywhere: bool) -> set[int]:
    """The frames of a redo that are this shot's to make."""
    found = set[int]()
    for span in map(shot.showing, redo.frames):
        masks = redo.region and parts_of(redo.region, frame_layers(redo.region, span), canvas.size)
        marked = ([box for _, box in parts] for parts in masks) if masks else ([Bounds.of(canvas.size)] for _ in span)
        own = ([Bounds.of(canvas.size)] if anywhere else shot.holes_on(t) for t in span)
        if any(a.within(b) for boxes, holes in zip(marked, own, strict=True) for a in boxes for b in holes):
            found.update(span)
    return found


def change_of(
    shot: Shot,
    holes: Sequence[Hole],
    old: FinishedShot,
    shift: int,
    comparison: Comparison,
    others: Sequence[Areas],
    redo: Redo,
    is_focused: bool,
) -> Change:
    """`shot` fills these `holes` with what it can keep of `old`, which has been moved by `shift` already."""
    canvas, edited = comparison.new.canvas, _edited(shot, old, shift, comparison, others)
    retold = {t for t in overlap(shot.shown, old.shown) if comparison.is_retold(t, shift)}
    lacking, asked = _lacking(shot, old, shift, comparison), _asked(shot, canvas, redo, not is_focused)
    needed = latents_on(shot, lacking).union(range(old.count, shot.count), (k for k in old.blank if k < shot.count))
    entire = latents_on(shot, asked | (retold if redo.follows_edits else set())) | latents_on(shot, lacking)
    touched = [hole for hole in holes if _meets(hole, edited, _token_side(shot, canvas))]
    around = latents_on(shot, edited if redo.follows_edits else ())
    reached = latents_on(shot, (t for hole in touched for t in hole))
    around |= reached.intersection(k for run in runs(around) for k in _with_room(shot, run))
    locked = latents_on(shot, (t for span in redo.locked for t in shot.showing(span) if t in old.shown))
    todo = (entire | around) - locked | needed
    kept, free = [hole for hole in holes if not any(hole is each for each in touched)], {}
    for k in todo - entire if kept else ():
        side = shot.grid.token_latents
        zeros = ~old.picture.latents[0, :, k].any(0)[::side, ::side] if k < old.count else True
        if not (tokens := ~tokens_under(shot, canvas, kept, k) | tokens_under(shot, canvas, touched, k) | zeros).all():
            free[k] = tokens
    made = todo if redo.picture and not redo.region else ()
    stale = {t for t in (*edited, *retold) if shot.latent_of(t) not in made}
    hidden = () if todo else {*_cut_off(shot, old, shift, comparison), *(old.start + t for t in old.stale)}
    stale.update(t for t in hidden if t not in shot.shown)
    redoes = bool(latents_on(shot, asked) - locked)
    return Change(old, shift, frozenset(todo), free, frozenset(map(shot.own, stale)), bool(needed), redoes)
