"""The sound of a take: its shots' tracks, each on its own frames, under what is placed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ..compose.mixing import CUT_FADE, Cue, mix_rate, mixed, restore_sound, spliced
from ..take.take import Take, Track
from ..units.bounds import Bounds
from ..units.spans import runs
from ..waveform import Sound, limited, looped


class Voice(NamedTuple):
    track: Track
    start: int  # the frame
    is_frozen: bool


def _voices(take: Take, length: int) -> list[Voice | None]:
    """For each frame. Where shots overlap, it is that of the one which was sampled for its sound."""
    found: list[Voice | None] = [None] * length
    whole, oldest_last = (Bounds.of(take.canvas.size),), sorted(take.shots, key=lambda shot: -shot.age)
    for is_owned in (False, True):
        for shot in oldest_last:
            for version, run in shot.versions(range(shot.shown.start, length if shot.closes_loop else shot.shown.stop)):
                for t in run:
                    if version.track and (not is_owned or version.holes_on(t) == whole):
                        found[t] = Voice(version.track, version.start - version.sound_lead, version is not shot)
    return found


def _generated(take: Take, decode: Callable[[Track], Sound]) -> Sound | None:
    """At a cut to new sound, one side fades out and the other in. Where the sound goes on, they cross."""
    canvas, decode = take.canvas, cache(decode)
    if not take.tracks:
        return None
    rate, length = decode(take.tracks[0]).rate, canvas.length + sum(s.context for s in take.shots if s.closes_loop)

    def sample(frame: int) -> int:
        return round(frame / canvas.fps * rate)

    def edge(before: Voice | None, after: Voice | None, frame: int) -> tuple[int, int]:
        """The samples on which one side has faded out, and on which the other starts to fade in."""
        if not (before and after and after.start < frame):
            return sample(frame), sample(frame)
        crossed = sample(frame) + fade * (before.is_frozen and not after.is_frozen)  # so as to spare what is locked
        return crossed, crossed - fade

    cues, fade, voices = [], round(CUT_FADE * rate), [None, *_voices(take, length), None]
    changes = [t for t in range(length + 1) if voices[t] != voices[t + 1]]
    for first, last in pairwise(changes):
        if voice := voices[last]:
            start, stop = edge(voices[first], voice, first)[1], edge(voice, voices[last + 1], last)[0]
            ramps = [(start, start + fade)] * (first > 0) + [(stop, stop - fade)] * (last < length)
            cues.append(Cue(range(start, stop), decode(voice.track), sample(voice.start), ramps=tuple(ramps)))
    return looped(mixed(cues, rate, sample(length)), sample(canvas.length))


def finished_sound(take: Take, decode: Callable[[Track], Sound] | None, restore: bool) -> Sound | None:
    """Without `decode`, there is only what is placed."""
    canvas = take.canvas
    if not restore and take.is_whole:  # a sound that the model never heard has no other way into the result
        unheard = () if decode and take.tracks and take.heard else canvas.placements
        canvas = replace(canvas, placements=tuple(p for p in unheard if p.role == "sound"))

    def mixable(sound: Sound) -> Sound:
        """A change of rate raises peaks. Were they left to the mix, a loud shot would turn its neighbours down."""
        return limited(sound.at(mix_rate(canvas))) if any(p.decides_sound for p in canvas.placements) else sound

    generated = decode and _generated(take, lambda track: mixable(decode(track)))
    if generated and not restore and not take.is_whole:
        spans = runs({t for shot in take.shots for _, run in shot.versions(shot.shown) for t in run})
        times = [(span.start / canvas.fps, span.stop / canvas.fps) for span in spans]
        return spliced(generated, restore_sound(canvas, None), times)
    return restore_sound(canvas, generated)
