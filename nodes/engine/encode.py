"""A canvas planned for one model and VAE: what travels from Encode Conditions to the sampler."""

from dataclasses import dataclass, replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE

from videocanvas_core.canvas import Canvas
from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.outcome import outcome
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.refusals import refuse_lost, refuse_roles
from videocanvas_core.plan.render_plan import PlannedWindow, RenderPlan
from videocanvas_core.plan.report import placement_lines, render_lines, window_lines
from videocanvas_core.plan.request import Options, Request
from videocanvas_core.plan.roles.base import WindowInputs
from videocanvas_core.take.redo import Redo, asked_of
from videocanvas_core.take.take import Take

from ..backbones.base import Backbone
from ..backbones.registry import FAMILIES, backbone_for, check_audio_vae, check_vae
from ..host.codec import Codec
from ..host.take_files import load_take
from .stills import with_whole_stills_prepared


def request_for(canvas: Canvas, backbone: Backbone, **options: Any) -> Request:
    """With the takes that the canvas names."""
    refuse_roles(canvas, backbone.family, FAMILIES)
    request = Request(canvas, backbone.family, backbone.recipe, Options(**options))
    if retake := canvas.retake:
        request = replace(request, takes=list(map(load_take, retake.files)), redo=asked_of(canvas, retake))
    return replace(request, suited=backbone.route.suited, prepared=with_whole_stills_prepared)


@dataclass(frozen=True, eq=False)
class Conditions:
    """A plan that the model can honour. `opening` is its first window, if that depends on nothing generated.

    `attempt` is added to the seed, to tell apart several tries at one plan.
    """

    plan: RenderPlan
    backbone: Backbone
    codec: Codec
    report: str
    opening: EncodedWindow | None = None
    attempt: int = 0

    @staticmethod
    def of(request: Request, backbone: Backbone, codec: Codec) -> "Conditions":
        """Refuses what the model cannot honour."""
        plan = RenderPlan.of(request)
        remarks = backbone.route.review(plan)
        refuse_lost(plan)
        model = f"Model: {backbone.family.name}.", f"Method: {request.recipe}.", f"Evidence: {backbone.evidence}."
        lines = (
            *(window_lines(plan) if request.take else ()),
            *placement_lines(plan),
            *render_lines(plan),
            *remarks,
            *model,
        )
        return Conditions(plan, backbone, codec, "\n".join(lines), attempt=request.redo.attempt)

    def opened(self) -> "Conditions":
        if self.plan.request.take or not self.plan.windows:
            return self
        first = self.plan.windows[0]
        return replace(self, opening=self.encode(first, first.inputs(self.plan.blank(), self.codec)))

    def request(self, take: Take | None = None, redo: Redo | None = None) -> Request:
        """For a later node to add to, with any take that it is given."""
        request = replace(self.plan.request, unknown=self.plan.survey.unknown)
        if take and request.takes:
            raise CanvasError("These conditions already change a take. Connect those of a canvas that does not.")
        return replace(request, takes=[take], redo=redo or Redo()) if take else request

    def for_request(self, request: Request) -> "Conditions":
        """It is planned only if the plan that there is does not serve it."""
        if self.plan.serves(request):
            return replace(self, plan=replace(self.plan, request=request))
        return replace(Conditions.of(request, self.backbone, self.codec), attempt=self.attempt)

    def assumed_take(self) -> Take:
        """What a latent of this plan stands for, if Save Latent has dropped its canvas."""
        axis = self.plan.family.sound.axis if self.plan.family.sound else 0
        blank = self.plan.blank().items()
        return outcome(
            self.plan, {o: Stream.free(z) if isinstance(o, PlannedShot) else Stream.free(z, axis) for o, z in blank}
        )

    def encode(self, planned: PlannedWindow, inputs: WindowInputs) -> EncodedWindow:
        if self.opening and planned is self.plan.windows[0]:
            return self.opening
        return self.backbone.route.adapted(planned.encoded(inputs), inputs, self.codec)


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
    request = request_for(canvas, backbone, hears=bool(heard), **options)
    return Conditions.of(request, backbone, Codec(vae, backbone.latent_format, audio_vae)).opened()
