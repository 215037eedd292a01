"""Refuses what a model cannot honour, before anything is sampled."""

from collections.abc import Sequence
from math import ceil

from ..canvas import Canvas
from ..compose.unknown import restored
from ..encode.family import Family
from ..encode.recipe import COVERED
from ..encode.references import kind_of
from ..errors import CanvasError
from ..units.poses import touches_canvas
from ..units.spans import frames_text
from .render_plan import RenderPlan


def refuse_roles(canvas: Canvas, family: Family, families: Sequence[Family]) -> None:
    """Names those of the `families` that would do."""
    for index, placement in enumerate(canvas.placements):
        if placement.role == "reference":
            what, able = (
                f"reference {kind_of(placement)}",
                [f for f in families if kind_of(placement) in f.reference_kinds],
            )
        else:
            what, able = "control video", [f for f in families if "control" in f.roles]
        if (
            placement.role in ("reference", "control")
            and placement.strength > 0
            and family.name not in [f.name for f in able]
        ):
            raise CanvasError(
                f"{canvas.label(index)} is a {what}, which {family.name} cannot take. Remove it, or load one of "
                f"these: {'; '.join(f.name for f in able)}."
            )


def refuse_lost(plan: RenderPlan) -> None:
    canvas, recipe = plan.canvas, plan.request.recipe
    if plan.all_known and not plan.request.take and any(p.erases and p.strength > 0 for p in canvas.placements):
        raise CanvasError(
            "The inpainting leaves nothing to generate: later placements cover all that it makes unknown. "
            "Inpaint after placing them."
        )
    for reference in (each for planned in plan.windows for each in planned.references if each.has_voice):
        if not plan.request.options.hears:
            raise CanvasError(
                f"{canvas.label(reference.index)} is a reference with a voice. Connect audio_vae to Encode Conditions."
            )
    for index, (placement, usage) in enumerate(zip(canvas.placements, plan.usages, strict=True)):
        label, frames = canvas.label(index), placement.frames(range(canvas.length))
        if not (usage.shown or usage.served) and not any(
            touches_canvas(placement.pose(t, canvas.aspect)[1]) for t in frames
        ):
            raise CanvasError(f"{label} lies wholly off the canvas on every frame. Move it, or the camera.")
        if lost := [t for t, cover in usage.shown.items() if cover >= COVERED and t not in usage.served]:
            own = next(shot for shot in plan.shots if lost[0] in shot.shown)
            slot = own.frames_of(range(own.latent_of(lost[0]), own.latent_of(lost[0]) + 1))
            raise CanvasError(
                f"{label} cannot be honoured on {frames_text(lost)}: this model takes only whole slots, such as "
                f"{frames_text(slot)}. Make the placement start and end with a slot, or load a VideoCanvas adapter."
            )
        # With its edge extended, a speck would come out as large as its token.
        speck = recipe.prune and recipe.fill == "edge" and usage.area < COVERED
        if usage.shown and (speck or not usage.served):
            if not plan.is_whole and restored(canvas, {index}):  # focus may leave only a sliver of it in view
                continue
            # In place, it must cover a token wherever it lies.
            shot = next(shot for shot in plan.shots if min(usage.shown) in shot.shown)
            side = shot.grid.token_pixels * (1 if recipe.append else 2)
            width, height = (
                ceil(side * full / working) for full, working in zip(shot.canvas.size, shot.size, strict=True)
            )
            raise CanvasError(
                f"{label} is too small or thin for one of this model's {shot.grid.token_pixels} px tokens. "
                f"Make it at least {width}x{height} px on the canvas, "
                "sample at a larger size, or if it is a logo or a title, make its role overlay."
            )
