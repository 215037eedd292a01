"""Refuses what a model cannot honour, and tells the artist what becomes of everything else."""

from collections.abc import Iterator
from math import ceil, prod

from ..conditions.recipe import COVERED
from ..errors import CanvasError
from ..geometry import touches_canvas
from .plan import RenderPlan
from .timeline import Timeline
from .usage import Usage, frames_text


def refuse_lost(plan: RenderPlan) -> None:
    timeline, recipe = plan.timeline, plan.setting.recipe
    canvas, time = timeline.canvas, timeline.grid.time
    if plan.all_known and not timeline.redo and any(p.erases and p.strength > 0 for p in canvas.placements):
        raise CanvasError(
            "The inpainting leaves nothing to generate: later placements cover all that it makes unknown. "
            "Inpaint after placing them."
        )
    for index, (placement, usage) in enumerate(zip(canvas.placements, plan.usages, strict=True)):
        label, frames = canvas.label(index), placement.frames(range(canvas.length))
        if not usage.shown and not any(touches_canvas(placement.pose(t, canvas.aspect)[1]) for t in frames):
            raise CanvasError(f"{label} lies wholly off the canvas on every frame. Move it, or the camera.")
        if lost := [t for t, cover in usage.shown.items() if cover >= COVERED and t not in usage.served]:
            slot = time.frames_of(time.latent_of(lost[0]))
            raise CanvasError(
                f"{label} cannot be honoured on {frames_text(lost)}: this model takes only whole slots, such as "
                f"{frames_text(slot)}. Make the placement start and end with a slot, or load a VideoCanvas adapter."
            )
        # With its edge extended, a speck would come out as large as its token.
        speck = recipe.prune and recipe.fill == "edge" and usage.area < COVERED
        if usage.shown and (speck or not usage.served):
            side = timeline.grid.token_pixels * (
                1 if recipe.append else 2
            )  # in place, it must cover a token wherever it lies
            width, height = (
                ceil(side * full / working) for full, working in zip(canvas.size, timeline.size, strict=True)
            )
            raise CanvasError(
                f"{label} is too small or thin for one of this model's {timeline.grid.token_pixels} px tokens. "
                f"Make it at least {width}x{height} px on the canvas, or sample at a larger size."
            )


def describe(plan: RenderPlan) -> Iterator[str]:
    """The report's lines."""
    timeline, cost = plan.timeline, plan.setting.family.cost
    canvas, windows, time = timeline.canvas, timeline.windows, timeline.grid.time
    size = f"{canvas.width}x{canvas.height}"
    if timeline.size != canvas.size:
        size += f", sampled at a working size of {timeline.size[0]}x{timeline.size[1]}"
    yield f"Canvas: {size}, {canvas.length} frames at {canvas.fps:g} fps{', looping' if canvas.loop else ''}."
    if timeline.redo:
        redone = range(windows[0].new_frames.start, min(windows[-1].new_frames.stop, canvas.length))
        yield f"Redo: {frames_text(redone)}, which are whole latents."
    if len(windows) > 1:
        yield (
            f"Windows: {len(windows)} of {windows[0].length} frames, overlapping by {timeline.context} or more. "
            f"They join at {frames_text(window.new_frames.start for window in windows[1:])}."
        )
        yield _outside(timeline)
    for span, prompt in timeline.prompt_latents:
        applied = range(time.frames_of(span.start).start, min(time.length(span.stop), canvas.length))
        yield f"Prompt for {prompt}: applies to {frames_text(applied)}."
    for index, usage in enumerate(plan.usages):
        yield f"{canvas.label(index)}: {_fate(timeline, index, usage)}."
    targets = [prod(timeline.token_shape(window)) for window in windows]
    added = [planned.added_tokens for planned in plan.windows]
    ratio = sum(cost(own + more) for own, more in zip(targets, added, strict=True)) / sum(map(cost, targets))
    yield f"Cost: {sum(added):,} tokens added to {sum(targets):,}; predicted {ratio:.2f} times an empty canvas."
    if (crf := plan.setting.crf) and any(p.patch.is_still and not p.erases for p in plan.canvas.placements):
        yield f"Stills reach the model through H.264 at CRF {crf}."


def _outside(timeline: Timeline) -> str:
    near = f"brought to within {timeline.reach} frames of it"
    anchor = f"Each window also sees how its scene began, {near}. " if timeline.anchor else ""
    if timeline.ahead:
        return f"{anchor}Each window sees the next keyframe, {near}."
    return f"{anchor}This model meets a keyframe only in the window that holds it."


def _fate(timeline: Timeline, index: int, usage: Usage) -> str:
    canvas = timeline.canvas
    placement = canvas.placements[index]
    if placement.strength == 0:
        return "switched off by its strength of 0"
    if placement.erases:
        return "makes what lies beneath it unknown"
    if not usage.shown:
        if timeline.redo:
            return "outside the range to redo"
        if placement.is_heard:
            return "only its sound is used, as its picture is hidden or transparent"
        return "NOT USED: none of it shows, as it is hidden or transparent"
    forms = ", ".join(
        f"{count:,} tokens {'as stills' if form == 'still' else 'as channels' if form == 'channels' else form}"
        for form, count in usage.tokens.items()
    )
    notes = [f"{frames_text(usage.served)}; {forms}"]
    if placement.strength < 1:
        notes.append(f"strength {placement.strength:g}")
    if slivers := usage.shown.keys() - usage.served:
        notes.append(f"too little of it shows to fill a token on {frames_text(slivers)}")
    if placement.stop > canvas.length:
        notes.append(
            f"cut at frame {canvas.length - 1}, the canvas's end, leaving out {placement.stop - canvas.length} frames"
        )
    return "; ".join(notes)
