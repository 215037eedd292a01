"""One window's conditions as a model takes them, and what they are made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor

from ..compose.frames import Fill, Frame
from ..conditions.tokens import TokenConditions
from ..timegrid import TokenShape
from .streams import Stream


class PictureCodec(Protocol):
    def __call__(self, frames: Sequence[Frame], fill: Fill) -> Tensor:
        """The model-space latents [channel, latent, H, W] of these frames as one video."""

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
class CarriedSound:
    """A window's sound `latents`, which hold where they are `known` [time]."""

    latents: Tensor
    known: Tensor


@dataclass(frozen=True, eq=False)
class EncodedWindow:
    """`channels` are values for the CONDITIONING, and `tail` follows the LATENT."""

    tokens: TokenConditions
    fps: float = 24.0
    channels: Mapping[str, Any] = field(default_factory=dict)
    sound: CarriedSound | None = None
    tail: Stream | None = None

    @property
    def has_content(self) -> bool:
        return bool(self.tokens.appended or self.channels or self.tokens.in_place.any())
