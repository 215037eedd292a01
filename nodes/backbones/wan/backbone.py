"""Wan 2.1 and 2.2 in context, and Wan 2.2 5B in place."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE

from videocanvas_core.conditions.recipe import Recipe
from videocanvas_core.errors import CanvasError
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.usage import Survey
from videocanvas_core.render.windows import Window
from videocanvas_core.timegrid import WAN_5B_GRID, WAN_GRID

from ...host.adapters import find_adapter
from ..base import STOCK_RECIPE, Backbone, EncodedWindow
from .controls import check_images, vace_in
from .tokens import InContext

SKETCH_SIDES = 48, 80


class Wan(Backbone):
    name, grid, window, shortest, context = "Wan text-to-video", WAN_GRID, 81, 49, 9

    def __init__(self, model: ModelPatcher, method: str) -> None:
        super().__init__(model, method)
        network = model.model.diffusion_model
        self.attention_width, self.weights_per_token = (
            network.dim,
            network.dim * (6 * network.dim + 2 * network.ffn_dim),
        )
        if self.sketch:
            self.name, self.window, self.shortest = "the sketch model", 33, 17
        if self.kind.__name__ == "WAN21_Vace":
            self.reads = frozenset({"vace_frames"})
        elif network.in_dim != network.out_dim:
            self.reads = frozenset({"concat_latent_image"})

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        least, most = SKETCH_SIDES
        if not self.sketch or least <= min(width, height) <= max(width, height) <= most:
            return width, height
        scale = min(most / max(width, height), 64 / min(width, height))
        across, down = (max(least, round(side * scale / 16) * 16) for side in (width, height))
        return across, down

    def check_vae(self, vae: VAE) -> None:
        super().check_vae(vae)
        if (
            ".wan." not in type(vae.first_stage_model).__module__
            and "taehv" not in type(vae.first_stage_model).__module__
        ):
            raise CanvasError(f"This VAE belongs to another model. Connect Wan's own VAE for {self.name}.")

    def choose(self, method: str) -> Recipe:
        self.untaught = self.adapter is None and method == "auto"
        return super().choose(method)

    @property
    def evidence(self) -> str:
        if self.sketch or self.adapter:
            return (
                super().evidence
                if self.sketch
                else "sketch: the method is measured on the sketch model; untested on real weights"
            )
        return "none: without an adapter these weights have never seen a token in context; untested on real weights"

    def review(self, timeline: Timeline, survey: Survey) -> list[str]:
        if self.untaught and (any(usage.shown for usage in survey.usages) or len(timeline.windows) > 1):
            raise CanvasError(
                "Stock Wan text-to-video has never seen a condition, and would ignore the placements. Load an adapter "
                "made by `videocanvas train`, use Wan VACE, image-to-video or 5B, or set method to in_context to "
                "try anyway."
            )
        return []

    def in_window(self, options: Mapping[str, Any], timeline: Timeline, window: Window) -> dict[str, Any]:
        check_images(options, timeline)
        return vace_in(options, timeline, window, self.latent_format)

    def wrapper(self, guide: EncodedWindow) -> Callable[..., Any] | None:
        return InContext(guide) if guide.has_content else None


class Wan5B(Wan):
    """Trained with a clean first latent at timestep 0, so stock weights take content in place."""

    name, grid, window = "Wan 2.2 5B", WAN_5B_GRID, 121

    def choose(self, method: str) -> Recipe:
        recipe = super().choose(method)
        if self.adapter is None and method in ("auto", "in_place"):
            self.untaught = False
            return replace(STOCK_RECIPE, append=False)
        return recipe

    @property
    def evidence(self) -> str:
        return super().evidence if self.recipe.append else super(Wan, self).evidence


def create(model: ModelPatcher, method: str) -> Backbone:
    from .channels import ImageToVideo, Vace

    network, kind = model.model.diffusion_model, type(model.model).__name__
    by_channels = method == "channels" or (method == "auto" and find_adapter(model) is None)
    if kind == "WAN21_Vace" and by_channels:
        return Vace(model, method)
    if network.in_dim == 36 and network.out_dim == 16:
        return ImageToVideo(model, method)
    if network.in_dim != network.out_dim or network.ref_conv is not None:
        raise CanvasError("VideoCanvas does not support Wan's Fun Control models. Use Wan VACE or image-to-video.")
    return Wan5B(model, method) if kind == "WAN22" else Wan(model, method)
