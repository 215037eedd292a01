"""Mixes the sound of a canvas's placements, over any that the model made."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.placement import Placement
from ..waveform import BLOCK, SAMPLE_RATE, Blocks, Reader, Sound, limited, looped

CUT_FADE = 0.005  # seconds at each cut, against clicks
LOOP_FADE = 0.04
RUN_ON = 60  # seconds; more than any window reaches past the end
FULL_BAND = 44_100  # sources at a lower rate are brought up, so that generated sound beside them loses nothing


@dataclass(frozen=True, eq=False)
class Cue:
    """Over `span` of the mix, `sound` plays from `offset` samples earlier. A ramp is where it is 0, and where 1."""

    span: range
    sound: Sound
    offset: int = 0
    gain: float = 1
    ramps: tuple[tuple[int, int], ...] = ()

    def level(self, part: range) -> Tensor | float:
        level: Tensor | float = self.gain
        for silent, full in self.ramps:
            if min(silent, full) < part.stop and part.start < max(silent, full):
                level = level * ((torch.arange(part.start - silent, part.stop - silent) + 0.5) / (full - silent)).clamp(
                    0, 1
                )
        return level


def _span(placement: Placement, fps: float, rate: int) -> tuple[range, int]:
    """The samples of the mix on which it plays, and the one on which its source would start."""
    offset = round((placement.frame - placement.trim) / fps * rate)
    start, stop = round(placement.frame / fps * rate), round(placement.stop / fps * rate)
    if placement.is_heard and (sound := placement.patch.sound):
        stop = min(stop, offset + sound.at(rate).samples)
    return range(max(start, offset), stop), offset


def _decided(placement: Placement, fps: float, rate: int) -> range:
    span = _span(placement, fps, rate)[0]
    if placement.audio.use == "mute":
        return span
    pictured = min(placement.stop, placement.frame - placement.trim + placement.patch.bare.length(fps))
    silent = round(pictured / fps * rate) * placement.fills_with_silence
    return range(span.start, max(silent, span.stop * placement.is_heard))


def known_spans(canvas: Canvas, rate: int) -> list[range]:
    """The samples that the placements decide, by playing or by being silent. The model fills the rest."""
    merged: list[range] = []
    spans = (_decided(placement, canvas.fps, rate) for placement in canvas.placements if placement.decides_sound)
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        # A sound file seldom lasts a whole number of frames, and the rest of its last is no gap to fill.
        if merged and span.start - merged[-1].stop <= rate / canvas.fps:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    if merged and 0 < (end := round(canvas.length / canvas.fps * rate)) - merged[-1].stop <= rate / canvas.fps:
        merged[-1] = range(merged[-1].start, end)
    return merged


def unknown_sound(canvas: Canvas) -> list[range]:
    """The frames whose sound no placement decides."""
    known = known_spans(canvas, SAMPLE_RATE)
    edges = [0, *(round(edge / SAMPLE_RATE * canvas.fps) for span in known for edge in (span.start, span.stop))]
    gaps = map(range, edges[::2], [*edges[1::2], canvas.length])
    return [inside for gap in gaps if (inside := range(gap.start, min(gap.stop, canvas.length)))]


def sound_keys(canvas: Canvas) -> list[frozenset[object]]:
    """What decides the placed sound of each frame."""
    found: list[list[object]] = [[] for _ in range(canvas.length)]
    for p in (each for each in canvas.placements if each.is_heard):
        # A fade ends with the sound, if that ends first.
        early = p.fade_out * (p.duration > p.patch.length(canvas.fps) - p.trim)
        for t in range(p.frame, min(p.stop, canvas.length)):
            found[t].append((p.patch.bare.key, p.source_frame(t), p.audio.gain, p.faded(t, canvas.length), early))
    return [frozenset(Counter(keys).items()) for keys in found]


def _cues(canvas: Canvas, rate: int, total: int, cut_fade: float = CUT_FADE) -> Iterator[Cue]:
    heard = [(p, *_span(p, canvas.fps, rate)) for p in canvas.placements if p.is_heard]
    cut, end = round(cut_fade * rate), round(canvas.length / canvas.fps * rate)
    # Where one placement takes up a source exactly where another left it, there is no cut.
    starts = {(p.patch.bare.key, offset, p.audio.gain, span.start) for p, span, offset in heard if not p.starts_faded}
    stops = {(p.patch.bare.key, offset, p.audio.gain, span.stop) for p, span, offset in heard if not p.ends_faded}
    for p, span, offset in heard:
        assert p.patch.sound
        source, (before, after) = (p.patch.bare.key, offset, p.audio.gain), p.split_off
        unsplit = replace(p, frame=p.frame - before, trim=p.trim - before, duration=before + p.duration + after)
        faded = _span(unsplit, canvas.fps, rate)[0]
        rise, fall = (round(frames / canvas.fps * rate) for frames in (p.fade_in, p.fade_out))
        last, stop = min(faded.stop, end), min(span.stop, end) if fall else span.stop
        cut_in = cut * (not p.starts_faded and span.start > 0 and (*source, span.start) not in stops)
        cut_out = cut * (not (fall and stop == last) and stop < total and (*source, stop) not in starts)
        lengths = (faded.start, rise), (last, -fall), (span.start, cut_in), (stop, -cut_out)
        ramps = tuple((silent, silent + length) for silent, length in lengths if length)
        yield Cue(range(span.start, stop), p.patch.sound.at(rate), offset, 10 ** (p.audio.gain / 20), ramps)


def _gaps(canvas: Canvas, generated: Sound, total: int) -> Iterator[Cue]:
    """Each reaches under the cut on either side."""
    cut, known = round(CUT_FADE * generated.rate), known_spans(canvas, generated.rate)
    wrapped = Sound(generated.rate, total, lambda start: _again(generated, start))
    for start, stop in zip([0, *(span.stop for span in known)], [*(span.start for span in known), total], strict=True):
        if start < min(stop, total):
            first, last = max(0, start - cut), stop + cut
            yield Cue(range(first, last), wrapped, ramps=((first, start), (last, stop)))


def _again(sound: Sound, start: int) -> Blocks:
    yield from sound.blocks(start)
    yield from sound.blocks(max(0, start - sound.samples))


def mixed(cues: list[Cue], rate: int, total: int) -> Sound:
    def source(start: int) -> Blocks:
        waiting = sorted((cue for cue in cues if cue.span.stop > start), key=lambda cue: -cue.span.start)
        playing: dict[Cue, Reader] = {}
        for at in range(start, total, BLOCK):
            block = torch.zeros(2, BLOCK)
            while waiting and waiting[-1].span.start < at + BLOCK:
                cue = waiting.pop()
                playing[cue] = Reader(cue.sound.blocks(max(at, cue.span.start) - cue.offset))
            for cue, reader in playing.items():
                if part := range(max(at, cue.span.start), min(at + BLOCK, cue.span.stop)):
                    block[:, part.start - at : part.stop - at] += reader.take(len(part)) * cue.level(part)
            playing = {cue: reader for cue, reader in playing.items() if cue.span.stop > at + BLOCK}
            yield block

    return Sound(rate, total, source)


def spliced(inner: Sound, outer: Sound | None, seconds: Sequence[tuple[float, float]]) -> Sound:
    """`inner` between these times, and `outer` or silence elsewhere."""
    edges = [0, *(round(edge * inner.rate) for span in seconds for edge in span), inner.samples]
    sounds, cut = (outer and outer.at(inner.rate), inner), round(CUT_FADE * inner.rate)
    cues = [
        Cue(span, sound, ramps=((span.start, span.start + cut * (n > 0)), (span.stop, span.stop - cut)))
        for n, span in enumerate(map(range, edges, edges[1:]))
        if span and (sound := sounds[n % 2])
    ]
    return mixed(cues, inner.rate, inner.samples)


def model_sound(canvas: Canvas, rate: int) -> Sound:
    """The mix of the placements alone. A loop's starts again at the canvas's end, and any other runs on."""
    count = round(canvas.length / canvas.fps * rate)
    mix = limited(mixed(list(_cues(canvas, rate, count, 0)), rate, count if canvas.loop else count + RUN_ON * rate))
    return Sound(rate, 2 * count, lambda start: _again(mix, start)) if canvas.loop else mix


def mix_rate(canvas: Canvas) -> int:
    """Sources that share a rate keep it, and so their own samples."""
    rates = {p.patch.sound.rate for p in canvas.placements if p.is_heard and p.patch.sound}
    return min(rates) if len(rates) == 1 and min(rates) >= FULL_BAND else SAMPLE_RATE


def restore_sound(canvas: Canvas, generated: Sound | None) -> Sound | None:
    """The sources' sound wherever a placement has any, shown or hidden; the generated sound elsewhere."""
    if not any(p.is_heard or (generated and p.decides_sound) for p in canvas.placements):
        return generated
    rate = mix_rate(canvas)
    count = round(canvas.length / canvas.fps * rate)
    total = count + min(count, round(LOOP_FADE * rate)) * canvas.loop
    cues = [*_cues(canvas, rate, total), *(_gaps(canvas, generated.at(rate), total) if generated else ())]
    return limited(looped(mixed(cues, rate, total), count))
