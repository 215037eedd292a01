"""Mixes the sound of a canvas's clips, over any that the model made."""

import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.placement import Placement
from ..waveform import SAMPLE_RATE, Sound, limited, looped, stereo

FADE = SAMPLE_RATE // 200  # 5 ms at each cut, against clicks
LOOP_FADE = SAMPLE_RATE // 25


def restore_sound(canvas: Canvas, generated: Sound | None) -> Sound | None:
    """The sources' sound wherever a clip has any, shown or hidden; the generated sound elsewhere."""
    audible = [placement for placement in canvas.placements if placement.is_heard]
    if not audible:
        return generated

    def sample(frame: int) -> int:
        return round(frame / canvas.fps * SAMPLE_RATE)

    count = sample(canvas.length)
    total = count + min(count, LOOP_FADE) * canvas.loop
    mixed, taken = torch.zeros(2, total), torch.zeros(total)
    # Where one placement takes up a clip exactly where another left it, there is no cut.
    starts, stops = ({_place_in_source(p, getattr(p, end)) for p in audible} for end in ("frame", "stop"))
    for placement in audible:
        start, stop = sample(placement.frame), min(sample(placement.stop), total)
        wave = placement.patch.sound(placement.trim / canvas.fps, (stop - start) / SAMPLE_RATE)
        if wave is None or not wave.numel():
            continue
        span = slice(start, start + wave.shape[1])
        fades_in = start > 0 and _place_in_source(placement, placement.frame) not in stops
        fades_out = span.stop < total and (
            span.stop < stop or _place_in_source(placement, placement.stop) not in starts
        )
        level = _level(wave.shape[1], fades_in, fades_out)
        mixed[:, span] += wave * level
        taken[span] = torch.maximum(taken[span], level)
    if generated:
        rest = stereo(generated.wave, generated.rate, 0, count / SAMPLE_RATE)
        mixed += rest[:, torch.arange(total) % rest.shape[1]] * (1 - taken)
    return Sound(limited(looped(mixed, count)), SAMPLE_RATE)


def _place_in_source(placement: Placement, frame: int) -> tuple[str, int, int]:
    return placement.patch.key, frame, frame - placement.frame + placement.trim


def _level(samples: int, fades_in: bool, fades_out: bool) -> Tensor:
    rising = ((torch.arange(samples) + 0.5) / FADE).clamp(max=1)
    return (rising if fades_in else torch.ones(samples)) * (rising.flip(0) if fades_out else 1)
