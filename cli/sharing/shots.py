"""A take's shots, without the latents of what has been removed since they were made."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch.nn import functional

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.canvas import Prompt
from videocanvas_core.plan.keeping import Arranged, Keeping
from videocanvas_core.plan.survey import Survey, unknown_in
from videocanvas_core.take.changes import Hole, tokens_under
from videocanvas_core.take.comparison import Comparison
from videocanvas_core.take.redo import Redo
from videocanvas_core.take.take import FinishedShot, Take, Track
from videocanvas_core.units.spans import overlap, runs, shifted

from .canvases import UNKNOWN_WORDS

Update = tuple[Canvas, Redo]


def _with_known_words(canvas: Canvas, take: Take) -> Canvas:
    """What only a render can encode is taken to say what the take's prompt on those frames did."""

    def known(prompt: Prompt) -> Prompt:
        old = max(take.canvas.prompts, key=lambda each: len(overlap(each.frames, prompt.frames)), default=prompt)
        return (
            replace(prompt, text=old.text, origin=old.origin)
            if prompt.origin or prompt.text == UNKNOWN_WORDS
            else prompt
        )

    return replace(canvas, prompts=tuple(map(known, canvas.prompts)))


def _kept(take: Take, updates: Sequence[Update]) -> Iterator[tuple[Arranged, Survey]]:
    window, context = take.shots[-1].window, take.shots[-1].context
    for canvas, redo in updates:
        survey = Survey(canvas, unknown_in(canvas, bool(take.sound)), context, window)
        comparison = Comparison(take, _with_known_words(canvas, take), take.heard)
        yield from ((each, survey) for each in Keeping(survey, comparison, take.shots, redo, window, True).kept())


def _flatten(shot: FinishedShot, canvas: Canvas, holes: Sequence[Hole]) -> None:
    """Its latents may hold what other holes have removed since. Zeros there would have it sampled again."""
    own = {shot.start + t: boxes for t, boxes in shot.holes.items()}
    for k, latent in enumerate(shot.picture.latents.unbind(2)):
        if (hidden := tokens_under(shot, canvas, holes, k) & ~tokens_under(shot, canvas, [own], k)).any():
            hidden = functional.interpolate(hidden[None, None].float(), latent.shape[2:]).bool()
            latent.copy_(torch.where(hidden & (latent != 0), latent.mean((2, 3), keepdim=True), latent))


def _cropped(shot: FinishedShot, shown: range) -> FinishedShot:
    """To these frames. Latents that it has to keep before them repeat its first."""
    time, shown, closes_loop = (
        shot.grid.time,
        overlap(shown, shot.shown),
        shot.closes_loop and shown.stop >= shot.shown.stop,
    )
    count, first = time.latent_count(shot.own(shown.stop) + shot.context * closes_loop), shot.latent_of(shown.start)
    hidden = range(time.latent_of(shot.decoded.start), first)
    picture = shot.picture.select([first if k in hidden else k for k in range(count)])
    holes = {t: boxes for t, boxes in shot.holes.items() if t < time.length(count)}
    decoded = range(shot.decoded.start, min(shot.decoded.stop, time.length(count)))
    return replace(
        shot,
        **shot.extent(shown=shown, count=count, holes=holes, closes_loop=closes_loop),
        picture=picture,
        decoded=decoded,
        frozen=(),
    )


def _updated(shot: FinishedShot, uses: Sequence[Arranged]) -> tuple[FinishedShot, set[int]]:
    """With zeros where every update samples it again, and the frames of those latents."""
    changes = [(each.shot, each.change) for each in uses if each.change]
    spans = [shifted(new.shown, -change.shift) for new, change in changes]
    shot, gone = _cropped(shot, range(min(s.start for s in spans), max(s.stop for s in spans))), set[int]()
    for k in range(shot.count):
        frames = shot.frames_of(range(k, k + 1))
        is_cut_off = all(any(shot.own(t) in c.stale and t not in shot.shown for t in frames) for _, c in changes)
        if is_cut_off or all(k in change.todo for _, change in changes):
            side, latent = shot.grid.token_latents, shot.picture.latents[:, :, k]
            free = torch.ones(()).bool()
            for tokens in (change.free[k] for _, change in changes if k in change.free):
                free = free & tokens.repeat_interleave(side, 0).repeat_interleave(side, 1)
            latent.masked_fill_(free if free.shape == latent.shape[2:] else torch.tensor(True), 0)
            gone.update(frames)
    return shot, gone


def _silenced(take: Take, track: Track, shots: Sequence[tuple[FinishedShot, set[int]]]) -> Track:
    """But where these shots keep their frames."""
    assert take.sound
    kept, own = set[int](), [(shot, gone) for shot, gone in shots if shot.track is track]
    for shot, gone in own:
        lead_in = range(shot.start, shot.start + shot.decoded.start)
        later = (each.shown for each in take.shots if each.track is track and each.shown.start >= shot.shown.stop)
        frames = {*lead_in, *shot.shown} | set(range(shot.shown.stop, shot.end)).difference(*later)
        kept.update(shot.own(t) + shot.sound_lead for t in frames - gone)
    rate, end = take.sound.rate / take.canvas.fps, max((s.own(s.end) + s.sound_lead for s, _ in own), default=0)
    stream = track.stream.part(range(math.ceil(end * rate)))
    is_kept = torch.zeros(len(stream), dtype=torch.bool)
    for run in runs(kept):
        is_kept[round(run.start * rate) : None if run.stop == end else round(run.stop * rate)] = True
    latents = (stream.latents.movedim(stream.axis, -1) * is_kept).movedim(-1, stream.axis)
    return replace(track, stream=replace(stream, latents=latents))


def without_removed(take: Take, updates: Sequence[Update] | None) -> tuple[FinishedShot, ...]:
    """As far as these updates keep them or, with None, as far as the take itself shows them."""
    kept, shots = list(_kept(take, updates or ())) if take.shots else [], []
    holes = [{t: shot.holes_on(t) for t in shot.shown} for shot in take.shots]
    for old in take.shots:
        uses = [
            (a, a.change.shift, survey) for a, survey in kept if a.change and a.change.earlier.picture is old.picture
        ]
        if updates is None or uses:
            shot, gone = _updated(old, [use[0] for use in uses]) if uses else (_cropped(old, old.shown), set[int]())
            _flatten(shot, take.canvas, holes)
            for _, shift, survey in uses:
                _flatten(shot.moved(shift), survey.canvas, [survey.unknown])
            shots.append((shot, gone))
    tracks = {track: _silenced(take, track, shots) for track in take.tracks}
    return tuple(replace(shot, track=shot.track and tracks[shot.track]) for shot, _ in shots)
