"""A canvas planned for one model and VAE: what travels from Encode Conditions to the sampler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.features import loosened_opening
from videocanvas_core.conditions.stills import StillRecipe
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import check_picture
from videocanvas_core.render.encoded import EncodedWindow
from videocanvas_core.render.plan import PlannedWindow, RenderPlan
from videocanvas_core.render.report import describe, refuse_lost
from videocanvas_core.render.roles.base import Setting, Sources
from videocanvas_core.render.timeline import Timeline

from ..backbones.base import Backbone
from ..backbones.registry import backbone_for, check_vae
from ..host.codec import Codec
from .stills import with_whole_stills_prepared


def plan_render(
    canvas: Canvas,
    backbone: Backbone,
    scale: float = 1,
    window: int = 0,
    context: int = 0,
    anchor: bool = True,
    compression: int = -1,
    first_strength: float = 1,
) -> RenderPlan:
    """A `window` or `context` of 0 is the model's own, as is a `compression` of -1."""
    family, stride = backbone.family, backbone.family.grid.time.stride
    size = family.working_size(max(1, round(canvas.width * scale)), max(1, round(canvas.height * scale)))
    check_picture("The working size", *size)
    window = window or family.window
    # A short window or loop has no room for the model's usual context.
    room = min(window // 3, (canvas.length - stride) // 2 if canvas.loop else window)
    context = context or max(min(family.context, room), 1 + stride)
    seen = loosened_opening(canvas, first_strength)
    recipe, stills = backbone.route.suited(backbone.recipe, seen), family.stills
    if compression >= 0:
        stills = StillRecipe(compression, stills.lanczos)
    elif not (recipe.in_place and recipe.opening_in_place):
        stills = replace(stills, opening_filter=None)
    timeline = Timeline(
        with_whole_stills_prepared(seen, stills, size),
        family.grid,
        size,
        window,
        context,
        family.shortest,
        anchor=recipe.outside and anchor,
        ahead=recipe.outside and recipe.ahead,
        reach=(recipe.reach or window - 1) if recipe.outside else 0,
    )
    return RenderPlan.of(canvas, Setting(timeline, family, recipe, stills.crf))


@dataclass(frozen=True, eq=False)
class Conditions:
    """A plan that the model can honour.

    `opening` is its first window, if that depends on nothing generated. `base` is the finished video's streams, when
    only a range of it is to be redone.
    """

    plan: RenderPlan
    backbone: Backbone
    codec: Codec
    report: str
    opening: EncodedWindow | None = None
    base: tuple[Tensor, ...] = ()

    @staticmethod
    def of(plan: RenderPlan, backbone: Backbone, vae: VAE) -> "Conditions":
        """Refuses what the model cannot honour."""
        conditions = Conditions(plan, backbone, Codec(vae, backbone.latent_format), _checked_report(plan, backbone))
        first = plan.windows[0]
        return replace(
            conditions, opening=conditions.encode(first, plan.sources(first, plan.blank(), conditions.codec))
        )

    def redoing(self, streams: Sequence[Tensor], first: int, last: int) -> "Conditions":
        plan = self.plan.redoing(first, last)
        if [stream.shape for stream in streams] != [stream.shape for stream in plan.blank().values()]:
            raise CanvasError("The video to redo was made from other conditions. Connect those that made it.")
        return replace(self, plan=plan, report=_checked_report(plan, self.backbone), opening=None, base=tuple(streams))

    def encode(self, planned: PlannedWindow, sources: Sources) -> EncodedWindow:
        if self.opening and planned is self.plan.windows[0]:
            return self.opening
        return self.backbone.route.adapted(self.plan.encode(planned, sources), sources.content, self.codec)


def encode_conditions(canvas: Canvas, model: ModelPatcher, vae: VAE, method: str, **options: Any) -> Conditions:
    check_vae(vae, backbone := backbone_for(model, method))
    return Conditions.of(plan_render(canvas, backbone, **options), backbone, vae)


def _checked_report(plan: RenderPlan, backbone: Backbone) -> str:
    remarks = backbone.route.review(plan)
    refuse_lost(plan)
    header = f"Model: {backbone.family.name}.", f"Method: {plan.setting.recipe}.", f"Evidence: {backbone.evidence}."
    return "\n".join([*header, *describe(plan), *remarks])
