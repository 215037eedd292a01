"""What there is to know about a family of models, as one value."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..units.time_grids import SoundGrid, TokenGrid
from .recipe import STOCK_RECIPE, Recipe
from .references import Kind, ReferenceRecipe
from .stills import StillRecipe


@dataclass(frozen=True)
class Training:
    lora_layers: str  # a pattern for the layers' names
    marked_layer: str  # the one whose empty LoRA holds an adapter's mark
    blocks: str  # the network's attribute
    text_encoder: str  # ComfyUI's name for its type
    known_by: str  # how the name of one of its weights ends
    side: int = 512
    is_small: bool = False  # so it needs no gradient checkpoints, and suits experiments
    weights: Path | None = None  # if they come with the pack
    loader: str = ""  # the node that loads those
    own_vae: Callable[[], Any] | None = None  # loads the VAE that does


@dataclass(frozen=True)
class Cost:
    """Of one block. A model of no known size costs its tokens."""

    weights_per_token: int = 1
    attention_width: int = 0

    def __call__(self, tokens: int) -> float:
        """Multiply-adds."""
        return tokens * (self.weights_per_token + 2 * tokens * self.attention_width)


@dataclass(frozen=True)
class Family:
    name: str
    short_name: str  # families that share a grid share this
    kinds: tuple[str, ...]  # ComfyUI's classes. Their subclasses have other inputs and other forward passes.
    grid: TokenGrid
    window: int  # the most frames to sample at once, by default
    shortest: int  # the fewest that a long video's windows may have
    context: int
    units_per_frame: float  # on its time axis
    fps: float | None = None  # if its time axis counts seconds, the rate at which a frame has those units
    sides: tuple[int, int] | None = None  # the least and most pixels that it draws, if it is limited
    areas: tuple[int, int] = (512 * 512, 1280 * 720)  # the least and most pixels of a frame that it was trained on
    draft_scale: float = 0  # that of a first stage, if it has an upscaler
    file_mark: str | None = None  # a key in the metadata of its model's and its VAE's files
    # Other models' VAEs have the same shape. The full name of the class of its own holds one of these, in lower case.
    vae_code: tuple[str, ...] = ("",)
    audio_vae_code: tuple[str, ...] = ("",)
    roles: tuple[str, ...] = ("picture",)
    sound: SoundGrid | None = None
    reference_kinds: tuple[Kind, ...] = ()
    references: ReferenceRecipe = field(default_factory=ReferenceRecipe)
    control_shrink: int = 0  # if control videos are appended as tokens, by how much their sides are divided
    has_control_net: bool = False
    stock_recipe: Recipe = STOCK_RECIPE
    stills: StillRecipe = field(default_factory=StillRecipe)
    cost: Cost = field(default_factory=Cost)
    training: Training | None = None
    own_text: Callable[[str], Any] | None = None  # gives a CONDITIONING, where there is no text encoder
    # Options of a CONDITIONING, with words for them: those that only some families read, and those that run along
    # the video but cannot be cut into windows.
    reads: Mapping[str, str] = field(default_factory=dict)
    uncut: Mapping[str, str] = field(default_factory=dict)
    of_the_text: tuple[str, ...] = ()  # options that go with the words
    describes_latent: tuple[str, ...] = ()  # options that say what its `guide_node` has appended to the LATENT
    guide_node: str = "a guide node"
    splitting_node: str | None = None  # parts picture from sound on the way to the stock decoders

    @property
    def size_step(self) -> int:
        """Sides that are multiples of this need no padding, in a draft either."""
        return round(self.grid.token_pixels / (self.draft_scale or 1))

    def trained_size(self, size: tuple[int, int], scale: float) -> tuple[int, int]:
        """Scaled, but to no more than it was trained on. A draft stays the share of that which its upscaler needs."""
        before, after = (1, scale) if scale == self.draft_scale else (scale, 1)
        width, height = (side * before for side in size)
        if (excess := math.sqrt(width * height / self.areas[1])) > 1 and not self.sides:
            step = self.size_step
            width, height = (max(1, round(side / excess / step)) * step for side in (width, height))
        return self.working_size(width * after, height * after)

    def working_size(self, across: float, down: float) -> tuple[int, int]:
        width, height = max(1, round(across)), max(1, round(down))
        least, most = self.sides or (0, max(width, height))
        if least <= min(width, height) <= max(width, height) <= most:
            return width, height
        scale, step = min(most / max(width, height), (least + most) / 2 / min(width, height)), self.grid.token_pixels
        width, height = (max(least, round(side * scale / step) * step) for side in (width, height))
        return width, height

    @property
    def for_editor(self) -> dict[str, float | None]:
        time = self.grid.time
        return {
            "token": self.grid.token_pixels,
            "stride": time.stride,
            "period": time.chunk and time.length(time.chunk),
            "unitsPerFrame": self.units_per_frame,
            "fps": self.fps,
        }
