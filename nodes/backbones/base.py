"""A family's facts, composed with its way of reaching the network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from comfy.latent_formats import LatentFormat
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP

from videocanvas_core.canvas import Canvas
from videocanvas_core.encode.adapter import Adapter
from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.family import Family
from videocanvas_core.encode.recipe import Recipe
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.render_plan import PlannedWindow, RenderPlan
from videocanvas_core.plan.roles.base import WindowInputs
from videocanvas_core.plan.windows import Window

from ..host.adapters import find_adapter
from ..host.codec import Codec
from ..host.latents import Options

Wrapper = Callable[..., object]

PARITY = "whole frames give the same result as ComfyUI's own nodes, on a tiny random model; untested on real weights"


@dataclass(frozen=True, eq=False)
class Loaded:
    """A model, with what a node knows beside it. `files` are those named on the way to it in the graph."""

    model: ModelPatcher
    method: str = "auto"
    files: tuple[str, ...] = ()
    control_net: ModelPatcher | None = None
    stated_adapter: Adapter | None = None  # by a file that is not loaded yet

    @cached_property
    def adapter(self) -> Adapter | None:
        return self.stated_adapter or find_adapter(self.model)


class Route(ABC):
    """How conditions reach one kind of network. Only `wrapper` has no default."""

    @abstractmethod
    def wrapper(self, encoded: EncodedWindow) -> Wrapper | None:
        """The DIFFUSION_MODEL wrapper that delivers a window, or None if the host's own code will do."""

    def suited(self, recipe: Recipe, canvas: Canvas, frames: range) -> Recipe:
        """Another recipe, where an official template gives this kind of shot another form."""
        return recipe

    def review(self, plan: RenderPlan) -> list[str]:
        """Refuse what only this family cannot honour, and return remarks for the report."""
        return []

    def adapted(self, encoded: EncodedWindow, inputs: WindowInputs, codec: Codec) -> EncodedWindow:
        """With what this network takes in a form of its own."""
        return encoded

    def condition(self, options: Options, encoded: EncodedWindow) -> Options:
        """One CONDITIONING entry's options, with what this family reads from them."""
        return {**options, **encoded.channels}

    def is_bound(self, model: ModelPatcher) -> bool:
        """Whether another node has put a video of the whole canvas on the model."""
        return False

    def guide_latents(self, options: Options, shot: PlannedShot) -> int:
        """How many latents other nodes have appended to the picture, by what one CONDITIONING entry says."""
        return 0

    def guide_latents_in(self, options: Options, shot: PlannedShot, window: Window) -> list[int]:
        return []

    def in_window(self, options: Options, shot: PlannedShot, window: Window) -> Options:
        """The options of other nodes that run along the video, cut to a window and on its time."""
        return {}

    def shows_pictures(self, positive: Options, main_prompt: bool) -> bool:
        """Whether text is encoded for each window, by `tokenize`. `main_prompt` says that the sampler was given one."""
        return False

    def check_window(self, planned: PlannedWindow, sampled: Loaded, has_text: bool) -> None:
        """Refuse what the sampler's own inputs leave a window without. `has_text` says that `tokenize` is called."""
        return

    def tokenize(self, clip: CLIP, text: str, planned: PlannedWindow, inputs: WindowInputs) -> object:
        return clip.tokenize(text)


@dataclass(frozen=True, eq=False)
class Backbone:
    """One loaded model, as a `method` will guide it."""

    family: Family
    route: Route
    method: str
    recipe: Recipe
    evidence: str
    adapter: Adapter | None
    latent_format: LatentFormat
    architecture: object
    control_net: ModelPatcher | None
    files: tuple[str, ...]

    @staticmethod
    def of(
        loaded: Loaded,
        family: Family,
        route: Route,
        evidence: str = PARITY,
        recipe: Recipe | None = None,
    ) -> "Backbone":
        """By default it reads tokens, in the forms that its adapter or its stock weights allow."""
        model, method, adapter = loaded.model, loaded.method, loaded.adapter
        if recipe is None:
            if method == "channels":
                raise CanvasError(f"{family.name} has no control channels. Set method to auto.")
            best = adapter.recipe if adapter else family.stock_recipe
            recipe = best if method == "auto" else best.limited_to(method)
        if loaded.control_net and not family.has_control_net:
            raise CanvasError(f"{family.name} takes no ControlNet. Disconnect control_net from Encode Conditions.")
        latent_format = model.get_model_object("latent_format")
        return Backbone(
            family,
            route,
            method,
            recipe,
            evidence,
            adapter,
            latent_format,
            architecture_of(model),
            loaded.control_net,
            loaded.files,
        )


def architecture_of(model: ModelPatcher) -> object:
    return type(model.model), getattr(model.model.diffusion_model, "in_dim", None)
