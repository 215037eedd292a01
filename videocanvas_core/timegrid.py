"""Which frames a latent covers, and where a frame sits on each model's time axis."""

from dataclasses import dataclass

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


WAN_TIME = TimeGrid(4)
LTX_TIME = TimeGrid(8)
H3_TIME = TimeGrid(4, chunk=5)


def wan_rope_time(last_frame: Tensor) -> Tensor:
    """Temporal RoPE interpolation (paper, section 3.3): frame 41 sits at 10.25."""
    return last_frame.float() / WAN_TIME.stride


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
        """Whole tokens, and two latents at least, which LTX's decoder needs to reflect its edges."""
        return max(pixels + -pixels % self.token_pixels, 2 * self.latent_pixels)


WAN_GRID = TokenGrid(WAN_TIME, 8, 2, 16)
WAN_5B_GRID = TokenGrid(WAN_TIME, 16, 2, 48)
LTX_GRID = TokenGrid(LTX_TIME, 32, 1, 128)
H3_GRID = TokenGrid(H3_TIME, 16, 2, 24)
