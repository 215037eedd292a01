"""Sound that is silent wherever it is not heard."""

from collections.abc import Sequence

import torch
from torch import Tensor

from videocanvas_core.waveform import Blocks, Sound

from .needs import Need

MARGIN = 0.01  # seconds that a resampler reads to each side
PADDING = 0.05  # seconds that an encoder may add at the end


def heard_samples(sound: Sound, need: Need) -> list[range]:
    spans = [(0, sound.seconds)] if need.is_whole else need.heard
    edges = ((start - MARGIN, stop + MARGIN) for start, stop in spans)
    return [range(*(int(min(max(0, edge * sound.rate), sound.samples)) for edge in pair)) for pair in edges]


def is_all_heard(sound: Sound | None, need: Need) -> bool:
    reached = 0
    for span in sorted(heard_samples(sound, need), key=lambda span: span.start) if sound else ():
        reached = max(reached, span.stop) if span.start <= reached else reached
    return not sound or reached >= sound.samples - PADDING * sound.rate


def kept_samples(heard: Sequence[range], start: int, count: int) -> Tensor:
    kept = torch.zeros(count, dtype=torch.bool)
    for span in heard:
        kept[max(0, span.start - start) : max(0, span.stop - start)] = True
    return kept


def silenced(sound: Sound, need: Need) -> Sound:
    """Nothing but silence is refused as a sound to place, so then it has a click where it is not heard."""
    heard, click = heard_samples(sound, need), range(0)

    def blocks(start: int) -> Blocks:
        for block in sound.blocks(start):
            count = block.shape[1]
            yield (block * kept_samples(heard, start, count)).masked_fill_(kept_samples([click], start, count), 0.1)
            start += count

    made = Sound(sound.rate, sound.samples, blocks)
    if made.is_silent():
        unheard = min(at for at in (0, *(span.stop for span in heard)) if not any(at in span for span in heard))
        click = range(unheard, unheard + 1)
    return made
