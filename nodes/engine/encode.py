"""A canvas planned for one model and VAE: what travels from Encode Conditions to the sampler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.features import loosened_opening
from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.stills import StillRecipe
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import check_picture
from videocanvas_core.plan.focus import Focus
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.refusals import refuse_lost, refuse_roles
from videocanvas_core.plan.render_plan import PlannedWindow, RenderPlan
from videocanvas_core.plan.report import placement_lines, render_lines, revision_lines
from videocanvas_core.plan.revision import Revision, revised
from videocanvas_core.plan.roles.base import Setting, WindowInputs
from videocanvas_core.take.redo import Redo, asked_of
from videocanvas_core.take.shots import Shot, between_cuts, unknown_sound
from videocanvas_core.take.take import Take, TakePlan

from ..backbones.base import Backbone
from ..backbones.registry import FAMILIES, backbone_for, check_audio_vae, check_vae
from ..host.codec import Codec
from ..host.take_files import load_take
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
    focus: str = "auto",
    earlier: Sequence[Shot] = (),
) -> RenderPlan:
    """A `window` or `context` of 0 is the model's own, as is a `compression` of -1. `earlier` are a take's shots."""
    family, stride = backbone.family, backbone.family.grid.time.stride
    refuse_roles(canvas, family, FAMILIES)
    window = window or family.window
    # A short window or loop has no room for the model's usual context.
    room = min(window // 3, (canvas.length - stride) // 2 if canvas.loop else window)
    context = context or max(min(family.context, room), 1 + stride)
    generated_sound = [] if not family.sound else unknown_sound(canvas) if hears else [range(canvas.length)]
    seen = loosened_opening(canvas, first_strength)
    recipe, stills = backbone.route.suited(backbone.recipe, seen), family.stills
    shots = scenes = between_cuts(canvas, context, generated_sound)
    size = whole = family.working_size(canvas.width * scale, canvas.height * scale)
    if focus == "auto":
        shots = Focus(canvas, family, context, min(window, family.shortest), recipe.append).shots(scenes, earlier)
        size, whole = (family.trained_size(each.size, scale) for each in (shots[0].region or canvas, canvas))
    check_picture("The working size", *size)
    if compression >= 0:
        stills = StillRecipe(compression, stills.lanczos)
    elif not (recipe.in_place and recipe.opening_in_place):
        stills = replace(stills, opening_filter=None)
    elif stills.filter_with_sound and hears and any(p.is_heard for p in canvas.placements):
        stills = replace(stills, opening_filter=stills.filter_with_sound)
    prepared = seen if shots[0].region else with_whole_stills_prepared(seen, stills, size)
    timeline = partial(
        PlannedShot,
        grid=family.grid,
        window=window,
        context=context,
        shortest=family.shortest,
        anchor=recipe.outside and anchor,
        ahead=recipe.outside and recipe.ahead,
        reach=(recipe.reach or window - 1) if recipe.outside else 0,
    )
    settings = [Setting(timeline(s.seen(prepared), s, size=size), family, recipe, stills.crf, hears) for s in shots]
    empty = tuple(timeline(canvas, scene, size=whole) for scene in scenes if shots != scenes)
    return RenderPlan.of(canvas, settings, empty)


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
    options: Mapping[str, Any] = field(default_factory=dict)  # of `plan_render`
    opening: EncodedWindow | None = None
    revision: Revision | None = None
    seed_offset: int = 0

    @staticmethod
    def of(canvas: Canvas, backbone: Backbone, codec: Codec, **options: Any) -> "Conditions":
        """Refuses what the model cannot honour."""
        plan = plan_render(canvas, backbone, **options)
        return Conditions(plan, backbone, codec, _checked_report(plan, backbone), options)

    def retaken(self) -> "Conditions":
        """Changing the take that the canvas names, if it names one."""
        canvas = self.plan.canvas
        if (retake := canvas.retake) is None:
            return self
        takes = [load_take(name) for name in retake.files]
        take = min(takes, key=lambda each: abs(each.streams[0].shape[-1] - self.plan.timeline.latent_shape.width))
        return replace(self.revising(take, asked_of(canvas, retake), follows_edits=True), seed_offset=retake.attempt)

    def opened(self) -> "Conditions":
        if self.revision or not self.plan.windows:
            return self
        first = self.plan.windows[0]
        return replace(self, opening=self.encode(first, self.plan.sources(first, self.plan.blank(), self.codec)))

    @property
    def is_focused(self) -> bool:
        """Whether its latents are not those of the whole canvas at its scale."""
        family, scale = self.backbone.family, self.options.get("scale", 1)
        plain = family.working_size(*(side * scale for side in self.plan.canvas.size))
        return bool(self.plan.whole) or self.plan.timeline.size != plain

    def unfocused(self) -> "Conditions":
        """For latents and conditionings that other nodes make or read, which are of the whole canvas."""
        return self._with(focus="off") if self.is_focused and not self.revision else self

    def following(self, take: TakePlan, video: Tensor) -> "Conditions":
        """With a take's shots, as far as they serve. One that was made without focus is followed without."""
        if self.revision or self.options.get("focus") == "off":
            return self
        if take.is_whole and video.shape[3:] != self.plan.timeline.latent_shape[2:]:
            plain = self.unfocused()
            if video.shape[3:] == plain.plan.timeline.latent_shape[2:]:
                return plain
        if take.shots == self.plan.take.shots or take.has_regions_off(self.plan.canvas):
            return self
        return self._with(earlier=take.shots)

    def _with(self, **options: Any) -> "Conditions":
        return Conditions.of(self.plan.canvas, self.backbone, self.codec, **{**self.options, **options})

    def revising(self, take: Take, redo: Redo, follows_edits: bool) -> "Conditions":
        if self.revision:
            raise CanvasError("These conditions already change a take. Connect those of a canvas that does not.")
        revision = revised(self.following(take.plan, take.streams[0]).plan, take, redo, follows_edits)
        report = "\n".join([*revision_lines(revision), _checked_report(revision.plan, self.backbone)])
        return replace(self, plan=revision.plan, report=report, opening=None, revision=revision)

    def encode(self, planned: PlannedWindow, sources: WindowInputs) -> EncodedWindow:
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
    backbone = backbone_for(model, method, files, control_net)
    check_vae(vae, backbone.family)
    if heard := audio_vae and backbone.family.sound:
        check_audio_vae(audio_vae, backbone.family)
    codec = Codec(vae, backbone.latent_format, audio_vae)
    return Conditions.of(canvas, backbone, codec, hears=bool(heard), **options).retaken().opened()


def _checked_report(plan: RenderPlan, backbone: Backbone) -> str:
    remarks = backbone.route.review(plan)
    refuse_lost(plan)
    model = f"Model: {backbone.family.name}.", f"Method: {plan.setting.recipe}.", f"Evidence: {backbone.evidence}."
    return "\n".join([*placement_lines(plan), *render_lines(plan), *remarks, *model])
