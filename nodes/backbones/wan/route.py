"""What every route into Wan shares, and the route of tokens in context."""

from dataclasses import dataclass

from comfy.latent_formats import LatentFormat
from comfy.model_patcher import ModelPatcher

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.family import Cost
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.plan.windows import Window

from ...host.latents import Options
from ..base import Route, Wrapper
from .controls import check_images, vace_in
from .tokens import InContext


@dataclass(frozen=True)
class WanRoute(Route):
    """`untaught` weights have never seen a condition, and nobody has insisted on trying."""

    latent_format: LatentFormat
    untaught: bool = False

    def wrapper(self, encoded: EncodedWindow) -> Wrapper | None:
        return InContext(encoded) if encoded.tokens.appended or encoded.tokens.in_place.any() else None

    def review(self, plan: RenderPlan) -> list[str]:
        for index, placement in enumerate(plan.canvas.placements):
            if placement.role in ("reference", "control") and placement.strength > 0:
                raise CanvasError(
                    f"{plan.canvas.label(index)} is a {placement.role}, which VACE takes through its channels only. "
                    "Set method to channels."
                )
        if self.untaught and (
            any(usage.shown for usage in plan.usages) or any(len(shot.windows) > 1 for shot in plan.shots)
        ):
            raise CanvasError(
                "Stock Wan text-to-video has never seen a condition, and would ignore the placements. Load an adapter "
                "made by `videocanvas train`, use Wan VACE, image-to-video or 5B, or set method to in_context to "
                "try anyway."
            )
        return []

    def in_window(self, options: Options, shot: PlannedShot, window: Window) -> Options:
        check_images(options, shot)
        return vace_in(options, shot, window, self.latent_format)


def cost_of(model: ModelPatcher) -> Cost:
    network = model.model.diffusion_model
    return Cost(network.dim * (6 * network.dim + 2 * network.ffn_dim), network.dim)
