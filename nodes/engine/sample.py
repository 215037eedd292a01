"""Makes a whole video window by window, saving each so that an interrupted render resumes."""

from dataclasses import replace

import comfy.utils
import latent_preview
import torch
from comfy.model_patcher import ModelPatcher
from torch import Tensor

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.clip_reader import reading_on
from videocanvas_core.plan.outcome import outcome
from videocanvas_core.plan.planned_shot import PlannedShot, PlannedTrack
from videocanvas_core.plan.render_plan import PlannedWindow
from videocanvas_core.plan.roles.base import Made
from videocanvas_core.take.take import Pass
from videocanvas_core.units.spans import runs

from ..host.latents import KEY, LEAD, Conditioning, Latent, as_latent, latent_of
from .attach import guided_conditioning, guided_model, guided_streams
from .denoise import Schedule
from .encode import Conditions
from .prompts import Prompts
from .resume import Resume
from .starting_latent import Start

SEED_STRIDE = 0x9E3779B97F4A7C15  # keeps one seed's later windows clear of the next seed's first
TWIN_STRIDE = 1 << 20  # latents; more than any shot has


def _prepared(
    conditions: Conditions, prompts: Prompts, planned: PlannedWindow, made: Made
) -> tuple[EncodedWindow, dict[str, Conditioning]]:
    inputs = planned.inputs(made, conditions.codec)
    return conditions.encode(planned, inputs), prompts.of(planned, inputs)


def apply(
    model: ModelPatcher, conditions: Conditions, prompts: Prompts, latent: Latent | None
) -> tuple[ModelPatcher, Conditioning, Conditioning, Latent]:
    """The model, both conditionings and the latent for a canvas of one window."""
    plan, backbone = conditions.plan, conditions.backbone
    if len(plan.windows) > 1 or plan.request.take:
        raise CanvasError(
            f"This canvas takes {len(plan.windows)} windows or is a redo, and a stock sampler runs only once. "
            "Use VideoCanvas Sampler, or raise window on Encode Conditions."
        )
    (planned,), start = plan.windows, Start.of(conditions, latent, prompts.options)
    encoded, own = _prepared(conditions, prompts, planned, plan.blank())
    positive, negative = (guided_conditioning(own[name], backbone, encoded) for name in ("positive", "negative"))
    guided = as_latent(guided_streams(start.window(planned), backbone, encoded))
    guided |= {KEY: outcome(plan, start.streams), LEAD: encoded.lead}
    batch = {"batch_index": start.batch_index} if start.batch_index else {}
    return guided_model(model, backbone, encoded), positive, negative, guided | batch


class _Progress:
    """One bar and one live preview over all windows."""

    def __init__(self, schedule: Schedule, windows: int) -> None:
        model, self.step = schedule.stages[0][0], 0
        self.previewer = latent_preview.get_previewer(model.load_device, model.model.latent_format)
        self.bar = comfy.utils.ProgressBar(schedule.steps * windows)

    def __call__(self, x0: Tensor) -> None:
        video = x0.unbind()[0] if x0.is_nested else x0
        self.reach(self.step + 1, self.previewer and self.previewer.decode_latent_to_preview_image("JPEG", video))

    def reach(self, step: int, preview: object = None) -> None:
        self.step = step
        self.bar.update_absolute(step, preview=preview)


def _as_kept(owner: PlannedShot | PlannedTrack, blank: Tensor) -> Tensor:
    """Its latents before any are made: as many as the take has, and zeros after those."""
    if isinstance(owner, PlannedTrack):
        old = owner.earlier.stream if owner.earlier else None
    else:
        old = owner.change.earlier.picture if owner.change else None
    latents = blank.clone(memory_format=torch.contiguous_format)
    if old:
        count = min(len(old), latents.shape[old.axis])
        latents.narrow(old.axis, 0, count).copy_(old.part(range(count)).latents)
    return latents


@reading_on()
def render(
    conditions: Conditions,
    schedule: Schedule,
    prompts: Prompts,
    seed: int,
    latent: Latent | None,
    resume: Resume,
    made_by: dict[str, str],
) -> Latent:
    """The whole video as one LATENT. It keeps any noise mask, so that a second stage holds the same parts."""
    plan, start = conditions.plan, Start.of(conditions, latent, prompts.options)
    seed, progress = (seed + conditions.attempt) % 2**64, _Progress(schedule, len(plan.windows))
    blank = plan.blank(max((len(stream.latents) for stream in start.streams.values()), default=1))
    openings = (
        each for shot in plan.shots if shot.opening and shot.todo for each in (shot.opening, shot.opening.track)
    )
    made = {owner: _as_kept(owner, blank[owner]) for owner in (*start.streams, *openings) if owner}
    models = conditions.codec.vae, conditions.codec.audio_vae, conditions.backbone.control_net
    resume.begin(schedule, models, start.batch_index)
    for number, planned in enumerate(plan.windows, 1):
        shot, slices, streams = planned.shot, planned.slices, start.window(planned)
        if planned.window is shot.windows[0]:
            before = shot, shot.track, *((shot.opening, shot.opening.track) if shot.opening else ())
            resume.begin_shot([made[owner] for owner in before if owner and made[owner].any()])
        own_seed = (seed + (planned.window.new.start + shot.twin * TWIN_STRIDE) * SEED_STRIDE) % 2**64
        places = [each.place_in(made[owner]) for owner, each in slices.items()]
        new = resume.next(places, planned.identity, prompts.identity(planned), streams, own_seed)
        if new is None:
            encoded, own = _prepared(conditions, prompts, planned, made)
            sampled = schedule.run(conditions.backbone, encoded, own, streams, own_seed, progress, start.batch_index)
            new = [each.kept(stream) for each, stream in zip(slices.values(), sampled, strict=True)]
            if not all(stream.isfinite().all() for stream in new):
                raise CanvasError("The model gave values that are not numbers. Try another precision, sampler or cfg.")
            resume.save(new)
        for (owner, each), part in zip(slices.items(), new, strict=True):
            each.write(made[owner], part)
        progress.reach(number * schedule.steps)
    finished = {owner: replace(stream, latents=made[owner]) for owner, stream in start.streams.items()}
    this = Pass(tuple((span.start, span.stop) for span in runs(plan.sampled_frames)), seed, made_by)
    return latent_of(outcome(plan, finished, this))
