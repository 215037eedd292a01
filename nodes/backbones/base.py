"""What every model family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.compose.frames import Frame
from videocanvas_core.conditions.plan import Footprint, Piece, plan_pieces
from videocanvas_core.conditions.recipe import Recipe
from videocanvas_core.conditions.tokens import TokenConditions, Tokens, encode_pieces
from videocanvas_core.errors import CanvasError
from videocanvas_core.render.soundtrack import SoundGrid, SoundWindow
from videocanvas_core.render.streams import Stream
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.usage import Survey
from videocanvas_core.render.windows import Window
from videocanvas_core.timegrid import TokenGrid
from videocanvas_core.training.objective import condition_sigma, noised

from ..host.adapters import find_adapter
from ..host.codec import Codec
from ..host.model_files import is_sketch
from .stills import StillRecipe

# For weights that only ever saw whole frames, and none outside the video. The experiment is in docs/measurements.md.
STOCK_RECIPE = Recipe(prune=True, pack=True, in_place=True, outside=False, fill="edge")

Block = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class WindowContent:
    """What one window of `shape` (latents, token rows, token columns) knows, all by its own indices."""

    shape: tuple[int, int, int]
    frames: Mapping[int, Frame]
    latents: Callable[[], Mapping[int, Tensor]]  # made by other windows, in model space
    decoded: Callable[[], Mapping[int, Frame]]  # the same, as pixels


@dataclass(frozen=True, eq=False)
class EncodedWindow:
    """One window's conditions, encoded. `channels` are values for the CONDITIONING, and `tail` follows the LATENT."""

    tokens: TokenConditions
    fps: float = 24.0
    channels: Mapping[str, Any] = field(default_factory=dict)
    sound: SoundWindow | None = None
    tail: Stream | None = None

    @property
    def has_content(self) -> bool:
        return bool(self.tokens.appended or self.channels or self.tokens.in_place.any())


@dataclass(frozen=True, eq=False)
class Appended:
    """The appended tokens of a guide on a model's device, with the noise and strength of any that are weak."""

    values: Tensor
    weakness: tuple[Tensor, Tensor] | None

    @staticmethod
    def of(tokens: Tokens, device: torch.device) -> "Appended":
        if tokens.strength.min() >= 1:
            return Appended(tokens.values.to(device), None)
        noise = torch.randn(tokens.values.shape, generator=torch.Generator().manual_seed(0))
        return Appended(tokens.values.to(device), (noise.to(device), tokens.strength.view(-1, 1, 1, 1).to(device)))

    def at(self, sigma: Tensor) -> Tensor:
        """[batch or 1, token, channel, y, x] at the target's noise level [batch]. Weak conditions take some of it."""
        if self.weakness is None:
            return self.values[None]
        noise, strength = self.weakness
        return noised(self.values[None], noise[None], condition_sigma(strength, sigma.float().view(-1, 1, 1, 1, 1)))


class Backbone(ABC):
    """By default a family reads tokens, appended or in place, and does so on stock weights."""

    name: str
    grid: TokenGrid
    window: int  # the most frames to sample at once, by default
    shortest: int  # the fewest that a long video's windows may have
    context: int
    stock_recipe = STOCK_RECIPE
    stills = StillRecipe()
    reads: frozenset[str] = frozenset()  # of the CONDITIONING options that only some families know
    describes_latent: tuple[str, ...] = ()  # options that say what other nodes appended to the LATENT
    sound: SoundGrid | None = None
    trainable = True
    attention_width: int
    weights_per_token: int

    def __init__(self, model: ModelPatcher, method: str) -> None:
        self.kind, self.sketch, self.adapter = type(model.model), is_sketch(model), find_adapter(model)
        self.latent_format = model.get_model_object("latent_format")
        self.input_channels = getattr(model.model.diffusion_model, "in_dim", None)
        self.requested_method, self.recipe = method, self.choose(method)

    def choose(self, method: str) -> Recipe:
        if method == "channels":
            raise CanvasError(f"{self.name} has no control channels. Set method to auto.")
        best = self.adapter.recipe if self.adapter else self.stock_recipe
        return best if method == "auto" else best.limited_to(method)

    def suit(self, canvas: Canvas) -> None:
        """Change the recipe where an official template gives this kind of canvas another form."""
        return

    @property
    def method(self) -> str:
        recipe = self.recipe
        forms = {
            "pruned": recipe.prune,
            "packed": recipe.pack,
            "in place": recipe.in_place,
            "whole slots": recipe.whole_slots,
        }
        chosen = ", ".join(name for name, used in forms.items() if used) or "padded stills, as in the paper"
        return f"in context ({chosen}; {recipe.fill} fill)" if recipe.append else "in place only"

    @property
    def evidence(self) -> str:
        if self.sketch:
            return "sketch: behaviour measured on this model"
        return "parity with ComfyUI's own nodes for whole frames, on a tiny random instance; untested on real weights"

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        return width, height

    def cost(self, tokens: int) -> float:
        """Multiply-adds in one block."""
        return tokens * (self.weights_per_token + 2 * tokens * self.attention_width)

    def check_vae(self, vae: VAE) -> None:
        same_shape = (
            vae.latent_channels == self.grid.channels and vae.spacial_compression_encode() == self.grid.latent_pixels
        )
        if not (same_shape and vae.latent_dim == 3 and is_sketch(vae.patcher) == self.sketch):
            raise CanvasError(f"This VAE belongs to another model. Connect the video VAE that comes with {self.name}.")

    def plan(self, footprints: Mapping[int, Footprint], latent_count: int) -> Sequence[Piece]:
        return plan_pieces(footprints, self.grid.time, latent_count, self.recipe)

    def review(self, timeline: Timeline, survey: Survey) -> list[str]:
        """Refuse what only this family cannot honour, and return remarks for the report."""
        return []

    def guide(self, known: WindowContent, codec: Codec, fps: float) -> EncodedWindow:
        distinct = {frame: Footprint.of(frame, self.grid.token_pixels) for frame in set(known.frames.values())}
        pieces = self.plan({t: distinct[frame] for t, frame in known.frames.items()}, known.shape[0])
        tokens = encode_pieces(pieces, known.frames, known.shape, self.grid, self.recipe, codec)
        return EncodedWindow(tokens.carrying(known.latents(), self.grid.time, self.recipe.in_place), fps)

    def guide_latents(self, options: Mapping[str, Any], timeline: Timeline) -> int:
        """How many latents other nodes have appended to the picture, by what one CONDITIONING entry says."""
        return 0

    def guide_latents_in(self, options: Mapping[str, Any], timeline: Timeline, window: Window) -> list[int]:
        return []

    def in_window(self, options: Mapping[str, Any], timeline: Timeline, window: Window) -> dict[str, Any]:
        """The options of other nodes that run along the video, cut to a window and on its time."""
        return {}

    def shows_pictures(self, positive: Mapping[str, Any], main_prompt: bool) -> bool:
        """Whether text is encoded for each window, by `tokenize`. `main_prompt` says that the sampler was given one."""
        return False

    def tokenize(self, clip: Any, text: str, known: WindowContent, fps: float) -> Any:
        return clip.tokenize(text)

    def condition(self, options: Mapping[str, Any], guide: EncodedWindow) -> dict[str, Any]:
        """One CONDITIONING entry's options, with what this family reads from them."""
        return {**options, **guide.channels}

    @abstractmethod
    def wrapper(self, guide: EncodedWindow) -> Callable[..., Any] | None:
        """The DIFFUSION_MODEL wrapper that delivers the guide, or None if the host's own code will do."""


def check_latent(x: Tensor, guide: EncodedWindow, extra_latents: int = 0) -> None:
    _, count, *size = guide.tokens.latents.shape
    if list(x.shape[2:]) != [count + extra_latents, *size]:
        raise CanvasError(
            "The latent being sampled is not the size that the conditions were encoded for. Sample the latent that "
            "Apply Canvas gives, or encode the canvas again at the new size."
        )


def with_block_patches(
    options: dict[str, Any], count: int, run: Callable[[Block, dict[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    """A copy of `transformer_options` in which each block, with any patch already on it, is left to `run` to call."""

    def around(inner: Any) -> Any:
        return lambda args, host: run((lambda given: inner(given, host)) if inner else host["original_block"], args)

    replaced = options.get("patches_replace", {})
    blocks = replaced.get("dit", {})
    ours = {("double_block", index): around(blocks.get(("double_block", index))) for index in range(count)}
    return {**options, "patches_replace": {**replaced, "dit": blocks | ours}}
