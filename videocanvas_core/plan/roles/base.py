"""What every role provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from ...encode.encoded import Codec, EncodedWindow, WindowContent
from ...encode.streams import Slice
from ..planned_shot import PlannedShot, PlannedTrack

Made = Mapping[PlannedShot | PlannedTrack, Tensor]  # the latents of each, as far as they have been made


@dataclass(frozen=True, eq=False)
class WindowInputs:
    """What one window of a shot is encoded from."""

    shot: PlannedShot
    codec: Codec
    made: Made
    content: Callable[[], WindowContent]


class Condition(Protocol):
    """What a role gives the model in one window, as plain data."""

    @property
    def slice(self) -> Slice | None:
        """If the role has a stream that the model generates."""

    @property
    def added_tokens(self) -> int: ...

    def identity(self, shot: PlannedShot) -> object:
        """All that decides its encoding, apart from what was made before. It does not say where the shot lies."""

    def apply_to(self, window: EncodedWindow, inputs: WindowInputs) -> EncodedWindow: ...
