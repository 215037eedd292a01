"""What every role provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from ...encode.encoded import Codec, EncodedWindow, WindowContent
from ...encode.family import Family
from ...encode.recipe import Recipe
from ...encode.streams import Slice
from ..planned_shot import PlannedShot
from ..usage import Ledger
from ..windows import Window


@dataclass(frozen=True, eq=False)
class Setting:
    """What is the same in every window of a shot. Stills are compressed at `crf`.

    The model `hears` the canvas's sound if it has an audio VAE. All the shots' latents reach to the frame `end`.
    """

    timeline: PlannedShot
    family: Family
    recipe: Recipe
    crf: int = 0
    hears: bool = False
    end: int = 0


@dataclass(frozen=True, eq=False)
class WindowInputs:
    """What one window is encoded from. `made` holds each role's stream, as far as it has been made."""

    setting: Setting
    codec: Codec
    made: Mapping[str, Tensor]
    content: Callable[[], WindowContent]


class Condition(Protocol):
    """What a role adds to one window, as plain data."""

    @property
    def cut(self) -> Slice | None:
        """If the role has a stream that the model generates."""

    @property
    def added_tokens(self) -> int: ...

    def identity(self, setting: Setting) -> object:
        """All that decides its encoding, apart from what earlier windows made. Edits elsewhere leave it unchanged."""

    def apply_to(self, window: EncodedWindow, sources: WindowInputs) -> EncodedWindow: ...


@dataclass(frozen=True)
class Role:
    plan: Callable[[Setting, Window, Ledger], Condition]
    stream_shape: Callable[[Setting], tuple[int, ...]] | None = (
        None  # of the whole video's, without the batch, by its last shot
    )
