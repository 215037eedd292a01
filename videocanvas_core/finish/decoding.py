"""Decodes any range of a shot, a bounded chunk at a time."""

from collections.abc import Callable, Iterator

from torch import Tensor

from ..take.shots import Shot
from ..units.spans import overlap

LEAD_IN = 3  # latents decoded before a chunk and thrown away, to fill the decoder's memory
LOOK_AHEAD = 2

Decode = Callable[[Tensor], Tensor]  # from latents [1, channel, latent, H, W] to frames [frame, 3, H, W]


def decode_frames(
    shot: Shot, latents: Callable[[range], Tensor], frames: range, decode: Decode, wanted: range | None = None
) -> Iterator[tuple[int, Tensor]]:
    """A window's worth is decoded in one call, and longer ranges cross-fade over one latent between chunks.

    If only some of the frames are `wanted`, they come out exactly as they do among all.
    """
    time, wanted = shot.grid.time, frames if wanted is None else overlap(wanted, frames)
    t, tail, chunk = frames.start, Tensor(), time.latent_count(shot.window)
    while wanted and t < wanted.stop:
        first = shot.latent_of(t)
        start, stop = time.round_down(max(0, first - LEAD_IN)), min(first + chunk, shot.latent_of(frames[-1]) + 1)
        origin, end = shot.start + time.origin(start), min(shot.start + time.length(stop), frames.stop)
        if wanted.start < end + time.stride:
            pixels = decode(latents(range(start, start + time.round_up(stop + LOOK_AHEAD - start))).contiguous())
            for at in overlap(range(t, end), wanted):
                frame, step = pixels[at - origin], at - t
                yield at, tail[step].lerp(frame, (step + 1) / (len(tail) + 1)) if step < len(tail) else frame
            tail = pixels[end - origin :][: time.stride].clone()
        t = end
