"""Tells the artist what becomes of each placement, and what the render will take."""

from collections.abc import Iterator
from math import prod

from ..canvas.placement import Placement
from ..compose.mixing import unknown_sound
from ..compose.unknown import restored
from ..encode.references import LONGEST, kind_of
from ..units.spans import frames_text, overlap, shifted
from .cuts import set_cuts
from .render_plan import RenderPlan
from .usage import Usage


def window_lines(plan: RenderPlan) -> Iterator[str]:
    take, redo = plan.request.take, plan.request.redo
    if not plan.windows:
        reason = "the canvas asks for nothing that the take lacks" if take else "nothing is unknown"
        yield f"Nothing is sampled: {reason}."
    else:
        part = "" if redo.picture == redo.sound else "the sound of " if redo.sound else "the picture of "
        part, count = "the masked region of " if redo.region else part, len(plan.windows)
        yield f"Sampled: {part}{frames_text(plan.sampled_frames)}, in {count} window{'s' * (count > 1)}."
    if not take:
        return
    for number, planned in enumerate(plan.windows, 1):
        window, shot = planned.window, planned.shot
        made, seen = shot.kept_frames(window), shot.showing(range(window.origin, window.origin + window.length))
        yield f"Window {number}: makes {frames_text(made) if made else 'the wrap'}, and sees {frames_text(seen)}."
    for shot, change in ((shot, shot.change) for shot in plan.shots if shot.change and shot.change.shift):
        if kept := overlap(shot.shown, change.earlier.shown):
            yield f"Moved: {frames_text(shifted(kept, -change.shift))} of the take to {frames_text(kept)}."
    seeds = ", ".join(dict.fromkeys(str(each.seed) for each in take.passes))
    seeds = seeds and f" (seed {seeds})"
    yield f"All else stays as in the take{seeds}, whatever the sampler's prompt and settings."
    if stale := {t for s in plan.shots if s.change for own in s.change.stale if (t := s.start + own) in s.shown}:
        yield f"NOT UPDATED: the canvas has changed on {frames_text(stale)}, under a lock or outside what is redone."


def placement_lines(plan: RenderPlan) -> Iterator[str]:
    canvas, pairs = plan.canvas, list(enumerate(zip(plan.canvas.placements, plan.usages, strict=True)))
    is_whole = plan.is_whole
    unseen = {index for index, (p, usage) in pairs if not is_whole and p.is_exact and not (usage.shown or usage.served)}
    put_back = restored(canvas, unseen | {index for index, (p, _) in pairs if p.is_keyframe and p.pin == "keys"})
    for index, (placement, usage) in pairs:
        is_on = placement.strength > 0
        notes = _fate(plan, placement, usage, index in put_back) if is_on else ["switched off by its strength of 0"]
        yield f"{canvas.label(index)}: {'; '.join(notes)}."


def render_lines(plan: RenderPlan) -> Iterator[str]:
    canvas, windows = plan.canvas, [planned.window for planned in plan.windows]
    sizes = " and ".join(
        dict.fromkeys("{}x{}".format(*s.size) for s in plan.shots if not s.region and s.size != canvas.size)
    )
    size = f"{canvas.width}x{canvas.height}{f', sampled at a working size of {sizes}' * bool(sizes)}"
    yield f"Canvas: {size}, {canvas.length} frames at {canvas.fps:g} fps{', looping' if canvas.loop else ''}."
    yield from _focus(plan)
    yield from _cuts(plan)
    if not plan.request.take and (joins := {each.new_frames.start for shot in plan.shots for each in shot.windows[1:]}):
        lengths = " to ".join(map(str, sorted({pick(window.length for window in windows) for pick in (min, max)})))
        yield (
            f"Windows: {len(windows)} of {lengths} frames, overlapping by {plan.request.context} or more. "
            f"They join at {frames_text(joins)}."
        )
        yield _outside(plan)
    for prompt in (each for each in canvas.prompts if each.has_words):
        spans = [s.showing(s.frames_of(span)) for s in plan.shots for span, own in s.prompt_latents if own == prompt]
        frames = {t for span in spans for t in span}
        fate = f"applies to {frames_text(frames)}" if frames else "NOT USED, as nothing is generated there"
        yield f"Prompt for {prompt}: {fate}."
    targets = sum(prod(planned.shot.token_shape(planned.window)) for planned in plan.windows)
    added = sum(planned.added_tokens for planned in plan.windows)
    yield f"Cost: {added:,} tokens added to {targets:,}; predicted {cost_share(plan):.2f} times an empty canvas."
    if any(p.patch.is_still and p.guides for p in canvas.placements):
        yield from {f"Stills reach the model through H.264 at CRF {shot.crf}." for shot in plan.shots if shot.crf}


def cost_share(plan: RenderPlan) -> float:
    """The model's work, as a share of that for an empty canvas."""
    cost = plan.family.cost
    own = sum(cost(prod(each.shot.token_shape(each.window)) + each.added_tokens) for each in plan.windows)
    return own / max(1, sum(cost(prod(shot.token_shape(each))) for shot in plan.unfocused for each in shot.windows))


def _cuts(plan: RenderPlan) -> Iterator[str]:
    canvas, survey = plan.canvas, plan.survey
    if cuts := set_cuts(canvas):
        yield f"Cuts: a new shot starts on {frames_text(cuts)}, and takes no picture from the one before."
    if plan.family.sound and (carried := [p.frames.start for p in canvas.prompts if p.cut and p.carries_sound]):
        yield f"The model's sound is carried across the cut on {frames_text(carried)}."
    edges = {t for shot in plan.shots for t in (shot.shown.start, shot.shown.stop)}
    if found := edges.intersection(survey.cuts).difference(survey.set_cuts):
        yield f"The footage cuts on {frames_text(found)}, so the model sees nothing across that."


def _focus(plan: RenderPlan) -> Iterator[str]:
    canvas = plan.canvas
    if not plan.is_whole:
        frames = {t for shot in plan.shots for t in shot.shown}
        sampled = f"only {frames_text(frames)} are" if len(frames) < canvas.length else "only part of the picture is"
        yield f"Focus: {sampled if frames else 'nothing is'} sampled. All else comes from the sources."
    for number, (shot, region) in enumerate(((shot, shot.region) for shot in plan.shots if shot.region), 1):
        (x, y), last = (region.at(shot.own(t))[:2] for t in (shot.shown[0], shot.shown[-1]))
        moves = ", following its hole to {}, {}".format(*last) * (len(region.corners) > 1)
        sizes = "{}x{}".format(*region.size), "{}x{}".format(*shot.size)
        yield f"Region {number}: {sizes[0]} at {x}, {y}{moves}, on {frames_text(shot.shown)}, sampled at {sizes[1]}."
    clips = (p for p in canvas.placements if p.restorable and not p.patch.is_still)
    shown = {t for p in clips for t in p.frames(range(canvas.length))}
    if plan.family.sound and (silent := [t for gap in unknown_sound(canvas) for t in gap if t in shown]):
        yield f"The model makes sound for a clip on {frames_text(silent)}. Set its sound to mute to sample less."


def _outside(plan: RenderPlan) -> str:
    shot = plan.shots[0]
    near = f"brought to within {shot.reach} frames of it"
    anchor = f"Each window also sees how its scene began, {near}. " if shot.anchors and shot.reach else ""
    if not anchor and any(reference.kind != "voice" for planned in plan.windows for reference in planned.references):
        anchor = "The references keep later windows from drifting. "
    if shot.reach and shot.recipe.ahead:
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
    if plan.request.take:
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
    makes_sound = plan.family.sound is not None
    if placement.is_heard and plan.request.options.hears:
        yield "the model hears it"
    elif placement.is_heard:
        reason = "until audio_vae is connected to Encode Conditions" if makes_sound else "which makes none"
        yield f"its sound is laid under the result, but NOT HEARD by the model, {reason}"
    elif placement.decides_sound and placement.audio.use == "mute":
        yield "muted"
    elif placement.decides_sound:
        yield from ["silent, as it has no sound; set its sound to generate to have the model make some"] * makes_sound
    elif placement.role == "control" and placement.patch.sound:
        yield "its sound is not used; to hear it, place it again as a sound"
    elif placement.audio.use == "generate" and placement.role != "reference":
        yield "its sound is left to the model" if makes_sound else "its sound is left out"
