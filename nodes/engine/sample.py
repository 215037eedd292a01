"""Makes a whole video window by window, saving each so that an interrupted render resumes."""

from collections.abc import Mapping
from dataclasses import replace

import comfy.utils
import latent_preview
import torch
from comfy.model_patcher import ModelPatcher
from torch import Tensor

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.clip_reader import reading_on
from videocanvas_core.plan.render_plan import PlannedWindow
from videocanvas_core.take.take import Pass
from videocanvas_core.units.spans import runs

from ..host.latents import KEY, Conditioning, Latent, as_latent, plan_of
from .attach import guided_conditioning, guided_model, guided_streams
from .denoise import Schedule
from .encode import Conditions
from .prompts import Prompts
from .resume import Resume
from .starting_latent import Start

SEED_STRIDE = 0x9E3779B97F4A7C15  # keeps one seed's later windows clear of the next seed's first


def _prepared(
    conditions: Conditions, prompts: Prompts, planned: PlannedWindow, made: Mapping[str, Tensor]
) -> tuple[EncodedWindow, dict[str, Conditioning]]:
    sources = conditions.plan.sources(planned, made, conditions.codec)
    return conditions.encode(planned, sources), prompts.of(planned, sources)


def apply(
    model: ModelPatcher, conditions: Conditions, prompts: Prompts, latent: Latent | None
) -> tuple[ModelPatcher, Conditioning, Conditioning, Latent]:
    """The model, both conditionings and the latent for a canvas of one window."""
    plan, backbone = conditions.plan, conditions.backbone
    if len(plan.windows) > 1 or conditions.revision:
        raise CanvasError(
            f"This canvas takes {len(plan.windows)} windows or is a redo, and a stock sampler runs only once. "
            "Use VideoCanvas Sampler, or raise window on Encode Conditions."
        )
    (planned,), start = plan.windows, Start.of(conditions, latent, prompts.options)
    encoded, own = _prepared(conditions, prompts, planned, plan.blank())
    positive, negative = (guided_conditioning(own[name], backbone, encoded) for name in ("positive", "negative"))
    guided = {
        **as_latent(guided_streams(start.window(planned), backbone, encoded)),
        KEY: replace(plan.take, lead=encoded.lead),
    }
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
    plan, revision, whole = conditions.plan, conditions.revision, Start.of(conditions, latent, prompts.options)
    base, seed = revision.base if revision else (), (seed + conditions.seed_offset) % 2**64
    streams = [stream.clone() for stream in base] or [torch.zeros_like(s.latents) for s in whole.streams]
    made, progress = dict(zip(plan.blank(), streams, strict=True)), _Progress(schedule, len(plan.windows))
    models = conditions.codec.vae, conditions.codec.audio_vae, conditions.backbone.control_net
    resume.begin(schedule, models, base, whole.batch_index)
    for number, planned in enumerate(plan.windows, 1):
        cuts = planned.cuts
        start, own_seed = whole.window(planned), (seed + cuts[0].at * SEED_STRIDE) % 2**64
        places = [cut.place_in(stream) for cut, stream in zip(cuts, streams, strict=True)]
        new = resume.next(places, plan.identity(planned), prompts.identity(planned), start, own_seed)
        if new is None:
            encoded, own = _prepared(conditions, prompts, planned, made)
            sampled = schedule.run(conditions.backbone, encoded, own, start, own_seed, progress, whole.batch_index)
            new = [cut.kept(stream) for cut, stream in zip(cuts, sampled, strict=True)]
            if not all(stream.isfinite().all() for stream in new):
                raise CanvasError("The model gave values that are not numbers. Try another precision, sampler or cfg.")
            resume.save(new)
        for cut, stream, part in zip(cuts, streams, new, strict=True):
            cut.write(stream, part)
        progress.reach(number * schedule.steps)
    finished = [replace(stream, latents=latents) for stream, latents in zip(whole.streams, streams, strict=True)]
    earlier = revision.earlier if revision else latent and plan_of(latent)
    this = Pass(tuple((span.start, span.stop) for span in runs(plan.sampled_frames)), seed, made_by)
    passes = (*(earlier.passes if earlier else ()), *([this] if plan.windows else ()))
    return {**as_latent(finished), KEY: replace(plan.take, passes=passes, stale=revision.stale if revision else ())}
