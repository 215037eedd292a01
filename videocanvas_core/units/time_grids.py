"""Which frames a latent covers, and where a frame sits on each model's time axis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True)
class TimeGrid:
    """A causal VAE's slots: one lone frame, then `stride` frames each. Both run on before frame 0.

    With `chunk`, the pattern starts again every `chunk` latents, and a video ends two latents into a chunk.
    """

    stride: int
    chunk: int | None = None

    def frames_of(self, latent_index: int) -> range:
        start = 0
        if self.chunk:
            chunks, latent_index = divmod(latent_index, self.chunk)
            start = chunks * (1 + self.stride * (self.chunk - 1))
        if latent_index == 0:
            return range(start, start + 1)
        first = latent_index * self.stride + (1 - self.stride if latent_index > 0 else 0)
        return range(start + first, start + first + self.stride)

    def latent_of(self, frame: int) -> int:
        chunks = 0
        if self.chunk:
            chunks, frame = divmod(frame, 1 + self.stride * (self.chunk - 1))
        return chunks * (self.chunk or 0) + (-(-frame // self.stride) if frame >= 0 else frame // self.stride)

    def round_up(self, latent_count: int) -> int:
        """The nearest number of latents, not below this one, that makes a valid video."""
        return latent_count + (2 - latent_count) % self.chunk if self.chunk else latent_count

    def round_down(self, latent_index: int) -> int:
        """The nearest latent, not after this one, at which a video may start."""
        return latent_index - latent_index % (self.chunk or 1)

    def latent_count(self, length: int) -> int:
        return self.round_up(self.latent_of(length - 1) + 1)

    def length(self, latent_count: int) -> int:
        return self.frames_of(latent_count - 1).stop

    def context_latents(self, frames: int) -> int:
        """How many latents of an overlap hold this many frames. Its first holds one frame at most."""
        return self.latent_of(frames - 1) + 1

    def origin(self, latent_index: int) -> int:
        """Frame 0 of a video that starts at this latent; its later latents then keep their slots."""
        return self.frames_of(latent_index)[-1]

    def clip_around(self, latents: range) -> tuple[range, int]:
        """The frames to encode in order to get these latents, and where the first of them is in the result."""
        first = self.frames_of(latents.start)
        if self.chunk:
            start = self.round_down(latents.start)
            frames = range(self.origin(start), self.length(start + self.round_up(latents.stop - start)))
            return frames, latents.start - start
        lead_in = int(len(first) > 1)
        return range(first.start - lead_in, self.length(latents.stop)), lead_in


def interpolated_time(last_frame: Tensor, time: TimeGrid) -> Tensor:
    """Temporal RoPE interpolation (paper, section 3.3): at a stride of 4, frame 41 sits at 10.25."""
    return last_frame.float() / time.stride


class TokenShape(NamedTuple):
    latents: int
    rows: int
    columns: int


class LatentShape(NamedTuple):
    channels: int
    latents: int
    height: int
    width: int


@dataclass(frozen=True)
class TokenGrid:
    """How a model cuts a video into tokens."""

    time: TimeGrid
    latent_pixels: int
    token_latents: int
    channels: int

    @property
    def token_pixels(self) -> int:
        return self.latent_pixels * self.token_latents

    def pad(self, pixels: int) -> int:
        """Whole tokens, and two latents at least, which a decoder that reflects its edges needs."""
        return max(pixels + -pixels % self.token_pixels, 2 * self.latent_pixels)


@dataclass(frozen=True)
class SoundGrid:
    """Sound latents of `shape`, with 0 for time and no batch. There are `rate` a second, or `count(frames, fps)`."""

    shape: tuple[int, ...]
    rate: float
    count: Callable[[int, float], int]
    headroom: float = 0  # decoded sound is turned down until this many standard deviations fit in full scale
    lead: float = 0  # a causal encoder's latent k starts this many latents before k / rate

    @property
    def axis(self) -> int:
        return 1 + self.shape.index(0)

    def shape_of(self, count: int) -> tuple[int, ...]:
        return tuple(side or count for side in self.shape)

    def zeros(self, batch: int, count: int) -> Tensor:
        return torch.zeros(batch, *self.shape_of(count))
