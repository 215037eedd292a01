"""Decodes sound latents a chunk at a time, as they are listened to."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import torch
from comfy.sd import VAE
from torch import Tensor

from videocanvas_core.units.time_grids import SoundGrid
from videocanvas_core.waveform import Blocks, Sound, finite

CHUNK, MARGIN = 1000, 50  # latents


def decode_sound(
    latents: Tensor, grid: SoundGrid, vae: VAE, seconds: float, used: Sequence[range] | None = None
) -> Sound:
    """If only some whole seconds are `used`, the rest has no say in how far it is turned down."""
    rate = int(getattr(vae, "audio_sample_rate_output", None) or vae.audio_sample_rate)
    axis, count = grid.axis, latents.shape[grid.axis]
    chunks = range(-(-count // CHUNK))

    @torch.inference_mode()
    def wave(start: int, stop: int) -> Tensor:
        return finite(vae.decode(latents.narrow(axis, start, stop - start))[0].T.cpu()).expand(2, -1)

    @cache
    def spacing() -> tuple[int, int]:
        """The samples of a latent, and those that the decoder trims from a start."""
        if len(chunks) == 1:
            return 0, 0
        two, three = wave(0, 2).shape[1], wave(0, 3).shape[1]
        return three - two, 2 * (three - two) - two

    def begins(index: int) -> int:
        return max(0, index * CHUNK * spacing()[0] - spacing()[1])

    @lru_cache(2)
    def chunk(index: int) -> Tensor:
        first = max(0, index * CHUNK - MARGIN)
        part = wave(first, min(count, (index + 1) * CHUNK + MARGIN))
        skipped = first * spacing()[0]
        return part[:, begins(index) - skipped : None if index == chunks[-1] else begins(index + 1) - skipped]

    def used_parts() -> Iterator[Tensor]:
        for index in chunks:
            first, stop = (edge * CHUNK / grid.rate for edge in (index, index + 1))
            if used is None:
                yield chunk(index)
            for span in (span for span in used or () if span.start < stop and first < span.stop):
                yield chunk(index)[:, max(0, span.start * rate - begins(index)) : span.stop * rate - begins(index)]

    @cache
    def excess() -> float:
        if not grid.headroom:
            return 1
        parts = (part.double() for part in used_parts())
        n, total, squares = sum(
            (torch.stack([p.new_tensor(p.numel()), p.sum(), p.square().sum()]) for p in parts), torch.zeros(3)
        )
        return max(1, float(((squares - total**2 / n) / (n - 1)).sqrt().nan_to_num(0)) * grid.headroom)

    def source(start: int) -> Blocks:
        for index in chunks:
            if index == chunks[-1] or start < begins(index + 1):
                yield chunk(index)[:, max(0, start - begins(index)) :] / excess()

    return Sound(rate, round(seconds * rate), source)
