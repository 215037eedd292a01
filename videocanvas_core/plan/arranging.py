"""Chooses the shots of a request: those that a take has, those of a draft, and new ones for the rest."""

from dataclasses import replace

from ..errors import CanvasError
from ..take.comparison import Comparison
from ..take.shots import Shot
from ..take.take import FinishedShot, Take
from ..units.bounds import Bounds
from ..units.spans import frames_text
from .cuts import set_cuts
from .focus import Focus
from .keeping import Arranged, Keeping, can_fill, filling, has_filled
from .locks import check_locks
from .request import Request
from .survey import Survey, span_of, unknown_in


def survey_of(request: Request) -> Survey:
    canvas, draft = request.canvas, request.draft.shots if request.draft else ()
    unknown = unknown_in(canvas, bool(request.family.sound)) if request.unknown is None else request.unknown
    near = max(min(request.window, request.family.shortest), 2 * request.context)
    reach = None if request.as_one_video else near if request.is_focused else canvas.length
    joins = {shot.shown.start for shot in draft if not shot.region} & {shot.shown.stop for shot in draft}
    return Survey(canvas, unknown, request.context, reach, frozenset(t for t in joins if t < canvas.length))


def _fitted(shot: FinishedShot, take: Take, request: Request) -> FinishedShot:
    """At the size that this request gives it. On a canvas of another size, it is taken to fill all of its frames."""
    whole = (Bounds.of(request.canvas.size),)
    holes = shot.holes if take.canvas.size == request.canvas.size else dict.fromkeys(shot.holes, whole)
    return replace(shot, size=request.size_like(shot, request.canvas)[1], holes=holes)


def _following(draft: Take, request: Request, survey: Survey) -> list[Arranged]:
    """One for each of the draft's, as their latents are to go on."""
    canvas, shots = request.canvas, []
    for old in (_fitted(shot, draft, request) for shot in draft.shots if shot.shown.start < canvas.length):
        stop = min(canvas.length, old.end if old.shown.stop == draft.canvas.length else old.shown.stop)
        extent = old.extent(shown=range(old.shown.start, stop), window=request.window, context=request.context)
        shots.append(Arranged(Shot(**extent), []))
    is_alike = set_cuts(draft.canvas) - {0} == set_cuts(canvas) - {0} and (request.is_focused or draft.is_whole)
    for hole in survey.holes:
        span = span_of(hole)
        able = [each for each in shots if each.shot.showing(span) == span and can_fill(each.shot, hole, survey)]
        if not able and span.stop > max((shot.end for shot in draft.shots), default=canvas.length) and draft.is_whole:
            raise CanvasError(
                f"The latent is {draft.canvas.length} frames long, but the canvas needs {canvas.length}. "
                "Change its length."
            )
        is_alike &= bool(able)
        for each in sorted(able, key=lambda each: not has_filled(each.shot, hole, survey))[:1]:
            each.holes.append(hole)
    if not is_alike or draft.has_regions_off(canvas):
        raise CanvasError(
            "The latent has other cuts or another focus than the canvas. Start from one that was sampled with the same."
        )
    return [Arranged(filling(each.shot, each.holes, survey), each.holes) for each in shots]


def _check_redo(request: Request, shots: list[Arranged]) -> None:
    redo, changes = request.redo, [each.change for each in shots]
    if not (redo.picture and redo.sound and not redo.region) and any(not each or each.lacking for each in changes):
        raise CanvasError(
            "The take has another length or other cuts than the canvas. Update it before redoing part of it."
        )
    is_idle = all(each and not (each.todo if redo.follows_edits else each.redoes) for each in changes)
    if redo.frames and is_idle:
        frames, what = (
            frames_text(t for span in redo.frames for t in span),
            "under the mask" if redo.region else "there",
        )
        raise CanvasError(
            f"There is nothing to redo on {frames}: all {what} is locked, or comes from your own files. "
            "Choose a part that the model made, or paint over what should change."
        )


def arranged(request: Request, survey: Survey) -> list[Arranged]:
    """In the order in which they are sampled."""
    draft, take, kept = _following(request.draft, request, survey) if request.draft else None, request.take, []
    if take:
        comparison = Comparison(take, request.canvas, request.options.hears)
        earlier = [_fitted(shot, take, request) for shot in take.shots]
        kept = Keeping(survey, comparison, earlier, request.redo, request.window, request.is_focused, draft).kept()
    focus = Focus(
        survey, request.family, request.window, request.size_for, request.recipe.append, request.options.hears
    )
    if draft is not None:
        new = [each for each in draft if not any(each.shot is other.shot for other in kept)]
    elif request.is_focused:
        filled = {id(hole) for each in kept for hole in each.holes}
        new = list(focus.shots([hole for hole in survey.holes if id(hole) not in filled], kept))
    else:
        scenes = (scene for scene in survey.scenes() if not any(scene.start in each.shot.shown for each in kept))
        new = [focus.shot(scene, [hole for hole in survey.holes if min(hole) in scene]) for scene in scenes]
    shots = sorted([*kept, *new], key=lambda each: (each.shot.closes_loop, each.shot.shown.start))
    if take:
        check_locks(comparison, earlier, shots, request.redo.locked)
        _check_redo(request, shots)
    return shots
