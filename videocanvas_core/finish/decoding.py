"""Decodes any range of a long latent, a bounded chunk at a time."""

from collections.abc import Callable, Iterator

from torch import Tensor

from ..plan.planned_shot import PlannedShot
from ..units.time_grids import TimeGrid

LEAD_IN = 3  # latents decoded before a chunk and thrown away, to fill the decoder's memory
LOOK_AHEAD = 2


def decode_frames(
    latents: Tensor, frames: range, time: TimeGrid, chunk: int, decode: Callable[[Tensor], Tensor]
) -> Iterator[Tensor]:
    """Frames [3, H, W] of `latents` [1, channel, latent, H, W]. `decode` turns latents into [frame, 3, H, W].

    Up to `chunk` latents are decoded in one call; longer ranges cross-fade over one latent between chunks.
    """
    t, tail = frames.start, Tensor()
    while t < frames.stop:
        first = time.latent_of(t)
        start, stop = time.round_down(max(0, first - LEAD_IN)), min(first + chunk, time.latent_of(frames[-1]) + 1)
        origin, end = time.origin(start), min(time.length(stop), frames.stop)
        pixels = decode(latents[:, :, start : start + time.round_up(stop + LOOK_AHEAD - start)])
        for step, frame in enumerate(pixels[t - origin : end - origin]):
            yield tail[step].lerp(frame, (step + 1) / (len(tail) + 1)) if step < len(tail) else frame
        t, tail = end, pixels[end - origin :][: time.stride].clone()


def shot_frames(
    timeline: PlannedShot, latents: Tensor, frames: range, decode: Callable[[Tensor], Tensor]
) -> Iterator[Tensor]:
    """These frames of the canvas, from one shot's own latents."""
    time, start = timeline.grid.time, timeline.shot.start
    own = range(frames.start - start, frames.stop - start)
    return decode_frames(latents, own, time, time.latent_count(timeline.window), decode)
