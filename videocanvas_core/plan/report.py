"""Tells the artist what becomes of each placement, and what the render will take."""

from collections.abc import Iterator
from math import prod

from ..canvas.placement import Placement
from ..compose.unknown import restored
from ..encode.references import LONGEST, kind_of
from ..take.redo import Redo
from ..take.shots import unknown_sound
from ..units.spans import frames_text
from .render_plan import RenderPlan
from .revision import Revision
from .usage import Usage


def window_lines(plan: RenderPlan) -> Iterator[str]:
    if not plan.windows:
        reason = "the canvas asks for nothing that the take lacks" if plan.is_revision else "nothing is unknown"
        yield f"Nothing is sampled: {reason}."
        return
    redo = next((setting.timeline.redo for setting in plan.settings if setting.timeline.redo), Redo())
    part = "" if redo.picture == redo.sound else "the sound of " if redo.sound else "the picture of "
    count = f"{len(plan.windows)} window{'s' * (len(plan.windows) > 1)}"
    yield f"Sampled: {'the masked region of ' if redo.region else part}{frames_text(plan.sampled_frames)}, in {count}."
    for number, planned in enumerate(plan.windows if plan.is_revision else (), 1):
        window, timeline = planned.window, planned.setting.timeline
        made, seen = timeline.kept_frames(window), timeline.shown(range(window.origin, window.origin + window.length))
        yield f"Window {number}: makes {frames_text(made) if made else 'the wrap'}, and sees {frames_text(seen)}."


def revision_lines(revision: Revision) -> Iterator[str]:
    yield from window_lines(revision.plan)
    seeds = ", ".join(dict.fromkeys(str(each.seed) for each in revision.earlier.passes))
    take = f"the take (seed {seeds})" if seeds else "the take"
    yield f"All else stays as in {take}, whatever the sampler's prompt and settings."
    if revision.stale:
        frames = frames_text(t for span in revision.stale for t in span)
        yield f"NOT UPDATED: the canvas has changed on {frames}, under a lock or outside what is redone."


def placement_lines(plan: RenderPlan) -> Iterator[str]:
    canvas, pairs = plan.canvas, list(enumerate(zip(plan.canvas.placements, plan.usages, strict=True)))
    unseen = {index for index, (p, usage) in pairs if plan.whole and p.is_exact and not (usage.shown or usage.served)}
    put_back = restored(canvas, unseen | {index for index, (p, _) in pairs if p.is_keyframe and p.pin == "keys"})
    for index, (placement, usage) in pairs:
        is_on = placement.strength > 0
        notes = _fate(plan, placement, usage, index in put_back) if is_on else ["switched off by its strength of 0"]
        yield f"{canvas.label(index)}: {'; '.join(notes)}."


def render_lines(plan: RenderPlan) -> Iterator[str]:
    canvas, timeline = plan.canvas, plan.timeline
    timelines, windows = [setting.timeline for setting in plan.settings], [planned.window for planned in plan.windows]
    size = f"{canvas.width}x{canvas.height}"
    if timeline.size != canvas.size and not timeline.shot.region:
        size += f", sampled at a working size of {timeline.size[0]}x{timeline.size[1]}"
    yield f"Canvas: {size}, {canvas.length} frames at {canvas.fps:g} fps{', looping' if canvas.loop else ''}."
    yield from _focus(plan)
    if cuts := [prompt.frames.start for prompt in canvas.prompts if prompt.cut]:
        yield f"Cuts: a new shot starts on {frames_text(cuts)}, and takes no picture from the one before."
    if not plan.is_revision and (
        joins := [window.new_frames.start for each in timelines for window in each.windows[1:]]
    ):
        lengths = " to ".join(map(str, sorted({pick(window.length for window in windows) for pick in (min, max)})))
        yield (
            f"Windows: {len(windows)} of {lengths} frames, overlapping by {timeline.context} or more. "
            f"They join at {frames_text(joins)}."
        )
        yield _outside(plan)
    for prompt in canvas.prompts:
        spans = [
            each.shown(each.frames_of(span)) for each in timelines for span, own in each.prompt_latents if own == prompt
        ]
        if spans:
            yield f"Prompt for {prompt}: applies to {frames_text({t for span in spans for t in span})}."
    targets = [prod(timeline.token_shape(window)) for window in windows]
    added = [planned.added_tokens for planned in plan.windows]
    share = cost_share(plan)
    yield f"Cost: {sum(added):,} tokens added to {sum(targets):,}; predicted {share:.2f} times an empty canvas."
    if (crf := plan.setting.crf) and any(p.patch.is_still and p.guides for p in canvas.placements):
        yield f"Stills reach the model through H.264 at CRF {crf}."


def cost_share(plan: RenderPlan) -> float:
    """The model's work, as a share of that for an empty canvas."""
    cost, empty = plan.setting.family.cost, plan.whole or [setting.timeline for setting in plan.settings]
    own = sum(cost(prod(plan.timeline.token_shape(each.window)) + each.added_tokens) for each in plan.windows)
    return own / max(1, sum(cost(prod(each.token_shape(window))) for each in empty for window in each.windows))


def _focus(plan: RenderPlan) -> Iterator[str]:
    canvas, shots = plan.canvas, plan.take.shots
    if plan.whole:
        frames = {t for shot in shots for t in shot.shown}
        sampled = f"only {frames_text(frames)} are" if len(frames) < canvas.length else "only part of the picture is"
        yield f"Focus: {sampled if frames else 'nothing is'} sampled. All else comes from the sources."
    for number, (shot, region) in enumerate(((shot, shot.region) for shot in shots if shot.region), 1):
        (x, y), last = region.corners[0], region.corners[-1]
        moves = ", following its hole to {}, {}".format(*last) * (len(region.corners) > 1)
        sizes = "{}x{}".format(*region.size), "{}x{}".format(*plan.timeline.size)
        yield f"Region {number}: {sizes[0]} at {x}, {y}{moves}, on {frames_text(shot.shown)}, sampled at {sizes[1]}."
    shown = {
        t for p in canvas.placements if p.restorable and not p.patch.is_still for t in p.frames(range(canvas.length))
    }
    if plan.setting.family.sound and (silent := [t for gap in unknown_sound(canvas) for t in gap if t in shown]):
        yield f"The model makes sound for a clip on {frames_text(silent)}. Mute the clip to sample less."


def _outside(plan: RenderPlan) -> str:
    timeline = plan.timeline
    near = f"brought to within {timeline.reach} frames of it"
    anchor = f"Each window also sees how its scene began, {near}. " if timeline.anchor else ""
    if not anchor and any(reference.kind != "voice" for planned in plan.windows for reference in planned.references):
        anchor = "The references keep later windows from drifting. "
    if timeline.ahead:
        return f"{anchor}Each window sees the next keyframe, {near}."
    return f"{anchor}This model meets a keyframe only in the window that holds it."


def _fate(plan: RenderPlan, placement: Placement, usage: Usage, is_restored: bool) -> Iterator[str]:
    canvas, role = plan.canvas, placement.role
    frames = frames_text(placement.frames(range(canvas.length)))
    if placement.erases:
        yield "makes what lies beneath it unknown"
        return
    if role == "overlay":
        yield f"laid over the result on {frames}, and never shown to the model"
    elif role == "sound":
        yield f"sound on {frames}"
    elif not (usage.shown or usage.served or usage.names):
        yield _unused(plan, placement, is_restored)
    elif role == "reference":
        yield from _reference(plan, placement, usage)
    elif role == "control":
        yield f"controls {frames_text(usage.served)}"
    else:
        yield from _picture(placement, usage)
    if is_restored and placement.pin == "keys":
        yield "SEEN ONLY AT ITS KEYS until you switch restore off on what lies under it"
    if placement.strength < 1:
        yield f"strength {placement.strength:g}"
    yield from _sound(plan, placement)
    if placement.stop > canvas.length and role != "reference":
        yield f"cut at frame {canvas.length - 1}, the canvas's end, leaving out {placement.stop - canvas.length} frames"


def _unused(plan: RenderPlan, placement: Placement, is_restored: bool) -> str:
    if plan.is_revision:
        return "outside the windows that are sampled"
    if is_restored:
        return "outside what is sampled, and restored as it is"
    if placement.is_heard:
        return "only its sound is used, as its picture is hidden or transparent"
    return "NOT USED: none of it shows, as it is hidden or transparent"


def _picture(placement: Placement, usage: Usage) -> Iterator[str]:
    yield frames_text(usage.served)
    forms = {"still": "as stills", "channels": "as channels"}
    yield ", ".join(f"{n:,} token{'s' * (n != 1)} {forms.get(form, form)}" for form, n in usage.tokens.items())
    if slivers := usage.shown.keys() - usage.served:
        yield f"too little of it shows to fill a token on {frames_text(slivers)}"
    if not placement.restore:
        yield "not restored"


def _reference(plan: RenderPlan, placement: Placement, usage: Usage) -> Iterator[str]:
    for name, frames in usage.names.items():
        yield f"a reference {kind_of(placement)} on {frames_text(frames)}, {name}"
    if placement.patch.length(plan.canvas.fps) - placement.trim > LONGEST * plan.canvas.fps:
        yield f"only its first {LONGEST} seconds are used"


def _sound(plan: RenderPlan, placement: Placement) -> Iterator[str]:
    makes_sound = plan.setting.family.sound is not None
    if placement.is_heard and plan.setting.hears:
        yield "the model hears it"
    elif placement.is_heard:
        reason = "until audio_vae is connected to Encode Conditions" if makes_sound else "which makes none"
        yield f"its sound is laid under the result, but NOT HEARD by the model, {reason}"
    elif placement.decides_sound:
        yield "muted"
    elif placement.role == "control" and placement.patch.sound:
        yield "its sound is not used; to hear it, place it again as a sound"
    elif placement.audio.use == "generate" and placement.role != "reference":
        yield "its sound is left to the model" if makes_sound else "its sound is left out"
