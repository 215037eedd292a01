"""A canvas planned for one model and VAE: what travels from Encode Conditions to the sampler."""

from dataclasses import dataclass, replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.features import loosened_opening
from videocanvas_core.conditions.stills import StillRecipe
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import check_picture
from videocanvas_core.render.encoded import EncodedWindow
from videocanvas_core.render.plan import PlannedWindow, RenderPlan
from videocanvas_core.render.redo import Redo
from videocanvas_core.render.refusals import refuse_lost, refuse_roles
from videocanvas_core.render.report import placement_lines, render_lines, revision_lines
from videocanvas_core.render.revision import Revision, revised
from videocanvas_core.render.roles.base import Setting, Sources
from videocanvas_core.render.shots import between_cuts, unknown_sound
from videocanvas_core.render.take import Take
from videocanvas_core.render.timeline import Timeline

from ..backbones.base import Backbone
from ..backbones.registry import FAMILIES, backbone_for, check_vae
from ..host.codec import Codec, check_audio_vae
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
    hears: bool = False,
) -> RenderPlan:
    """A `window` or `context` of 0 is the model's own, as is a `compression` of -1."""
    family, stride = backbone.family, backbone.family.grid.time.stride
    refuse_roles(canvas, family, FAMILIES)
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
    elif stills.filter_with_sound and hears and any(p.is_heard for p in canvas.placements):
        stills = replace(stills, opening_filter=stills.filter_with_sound)
    prepared = with_whole_stills_prepared(seen, stills, size)
    generated_sound = [] if not family.sound else unknown_sound(canvas) if hears else [range(canvas.length)]
    timelines = [
        Timeline(
            prepared,
            shot,
            family.grid,
            size,
            window,
            context,
            family.shortest,
            anchor=recipe.outside and anchor,
            ahead=recipe.outside and recipe.ahead,
            reach=(recipe.reach or window - 1) if recipe.outside else 0,
        )
        for shot in between_cuts(canvas, context, generated_sound)
    ]
    return RenderPlan.of(canvas, [Setting(timeline, family, recipe, stills.crf, hears) for timeline in timelines])


@dataclass(frozen=True, eq=False)
class Conditions:
    """A plan that the model can honour.

    `opening` is its first window, if that depends on nothing generated. With a `revision`, the plan makes only part
    of an earlier take. `seed_offset` tells apart several tries at that.
    """

    plan: RenderPlan
    backbone: Backbone
    codec: Codec
    report: str
    opening: EncodedWindow | None = None
    revision: Revision | None = None
    seed_offset: int = 0

    @staticmethod
    def of(plan: RenderPlan, backbone: Backbone, codec: Codec) -> "Conditions":
        """Refuses what the model cannot honour."""
        conditions = Conditions(plan, backbone, codec, _checked_report(plan, backbone))
        first = plan.windows[0]
        return replace(
            conditions, opening=conditions.encode(first, plan.sources(first, plan.blank(), conditions.codec))
        )

    def revising(self, take: Take, redo: Redo, follows_edits: bool) -> "Conditions":
        if self.revision:
            raise CanvasError("These conditions already change a take. Connect those of a canvas that does not.")
        revision = revised(self.plan, take, redo, follows_edits)
        report = "\n".join([*revision_lines(revision), _checked_report(revision.plan, self.backbone)])
        return replace(self, plan=revision.plan, report=report, opening=None, revision=revision)

    def encode(self, planned: PlannedWindow, sources: Sources) -> EncodedWindow:
        if self.opening and planned is self.plan.windows[0]:
            return self.opening
        return self.backbone.route.adapted(self.plan.encode(planned, sources), sources, self.codec)


def encode_conditions(
    canvas: Canvas,
    model: ModelPatcher,
    vae: VAE,
    method: str,
    files: tuple[str, ...] = (),
    audio_vae: VAE | None = None,
    control_net: ModelPatcher | None = None,
    **options: Any,
) -> Conditions:
    """`files` are the names on the way to the model."""
    check_vae(vae, backbone := backbone_for(model, method, files, control_net))
    if audio_vae and backbone.family.sound:
        check_audio_vae(audio_vae, backbone.family.sound)
    plan = plan_render(canvas, backbone, hears=bool(audio_vae and backbone.family.sound), **options)
    return Conditions.of(plan, backbone, Codec(vae, backbone.latent_format, audio_vae))


def _checked_report(plan: RenderPlan, backbone: Backbone) -> str:
    remarks = backbone.route.review(plan)
    refuse_lost(plan)
    model = f"Model: {backbone.family.name}.", f"Method: {plan.setting.recipe}.", f"Evidence: {backbone.evidence}."
    return "\n".join([*placement_lines(plan), *render_lines(plan), *remarks, *model])
