"""One window's conditions as a model takes them, and what they are made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor

from ..compose.frames import Frame
from ..units.time_grids import TokenShape
from ..waveform import Sound
from .references import Reference
from .streams import Stream
from .tokens import Encoder, TokenConditions


class Codec(Encoder, Protocol):
    """A model's VAEs."""

    @property
    def sound_rate(self) -> int: ...

    def sound(self, sound: Sound, seconds: float) -> Tensor:
        """The latents, with a batch of one, of at least so much of a sound at `sound_rate`."""

    def to_model(self, latents: Tensor) -> Tensor:
        """From the VAE's space."""

    def decode(self, latents: Tensor) -> Tensor:
        """[frame, 3, H, W] from latents in the VAE's space."""


@dataclass(frozen=True, eq=False)
class WindowContent:
    """The pixels that one window knows, by its own frame numbers."""

    shape: TokenShape
    frames: Mapping[int, Frame]
    decoded: Callable[[], Mapping[int, Frame]]  # the latents that it carries over, as pixels


@dataclass(frozen=True, eq=False)
class KnownSound:
    """A window's sound `latents`, which hold where they are `known` [time]."""

    latents: Tensor
    known: Tensor


@dataclass(frozen=True, eq=False)
class Control:
    """A window's control video at one `strength`, and the tokens [latent, row, column] that it covers."""

    strength: float
    cells: Tensor
    frames: Callable[[], list[Frame | None]]


@dataclass(frozen=True, eq=False)
class EncodedWindow:
    """A family's route turns `references` and `controls` into the fields after them.

    `channels` are values for the CONDITIONING. `lead` more latents come before the LATENT, and `tail` follows it.
    """

    tokens: TokenConditions
    fps: float = 24.0
    sound: KnownSound | None = None
    references: tuple[Reference, ...] = ()
    controls: tuple[Control, ...] = ()
    channels: Mapping[str, Any] = field(default_factory=dict)
    lead: int = 0
    tail: Stream | None = None
    model_patches: tuple[Callable[[Any], Any], ...] = ()  # each from a MODEL to a clone

    @property
    def has_content(self) -> bool:
        return bool(self.tokens.appended or self.channels or self.tokens.in_place.any())
