"""Nodes that encode a canvas, sample it and decode the result."""

from dataclasses import replace
from functools import partial
from typing import Any

import comfy.samplers
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy_api.latest import io
from comfyui_version import __version__ as host_version

from videocanvas_core import __version__
from videocanvas_core.canvas import Canvas
from videocanvas_core.encode.recipe import METHODS
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import LEAST_SCALE, MAX_FRAMES, MOST_SCALE
from videocanvas_core.plan.cuts import is_one_video
from videocanvas_core.plan.report import window_lines
from videocanvas_core.plan.request import Request
from videocanvas_core.take.redo import Redo, typed_ranges

from .backbones.base import Backbone, Loaded
from .engine.decode import video_of
from .engine.denoise import Schedule, prompts_of
from .engine.encode import Conditions, encode_conditions
from .engine.other_readers import (
    advice_for_later,
    advice_for_readers,
    advised,
    other_readers,
    readers_fingerprint,
    refuse_decoders,
)
from .engine.prompts import Prompts, runs_along_the_video
from .engine.resume import Resume, window_store
from .engine.sample import apply, render
from .host import sockets
from .host.finished_video import FinishedVideo
from .host.graph import files_behind, readers, running_prompt, upstream
from .host.latents import KEY, Conditioning, Latent, streams_of, take_of
from .host.lines import announce
from .host.rewriting import note_written, written_fingerprint
from .host.sockets import CATEGORY, ConditionsSocket

CODE_INPUTS = ("model", "low_noise_model", "guider", "sampler", "clip")  # what comes through these may hold code
REVISED = {("VideoCanvasRedo", "latent"), ("VideoCanvasSampler", "take")}


def _made_by(hidden: Any, settings: dict[str, Any]) -> dict[str, str]:
    files = (
        name
        for socket in CODE_INPUTS
        for name in (files_behind(hidden.dynprompt, hidden.unique_id, socket) if hidden else ())
    )
    plain = {name: str(value) for name, value in settings.items() if isinstance(value, str | int | float)}
    return {"videocanvas": __version__, "comfyui": host_version, "files": ", ".join(dict.fromkeys(files)), **plain}


def _sampled(hidden: Any, socket: str, model: ModelPatcher, conditions: Conditions) -> Loaded:
    """Outside a workflow, its files are taken to be those that Encode Conditions was told of."""
    files = files_behind(hidden.dynprompt, hidden.unique_id, socket) if hidden else conditions.backbone.files
    return Loaded(model, files=files)


def _for_other_nodes(
    request: Request, backbone: Backbone, given: dict[str, Conditioning], latent: Latent | None, model: ModelPatcher
) -> tuple[Request, str]:
    """With what a latent and other nodes' guidance add to it, and the reason if they rule out focus.

    They know nothing of focus, and are as large as the canvas unless their own size says otherwise.
    """
    if latent and KEY not in latent:
        grid, width = request.family.grid, streams_of(latent["samples"])[0].shape[-1]
        is_capped = width * grid.latent_pixels == grid.pad(request.sizes(request.canvas.size)[0].width)
        return replace(request, as_one_video=True, at_full_size=not is_capped), "the latent input is of"
    request = replace(request, draft=take_of(latent) if latent else None)
    if runs_along_the_video(given.values()) or backbone.route.is_bound(model):
        return replace(request, as_one_video=True, at_full_size=True), "another node has attached guidance for"
    return request, ""


def _guided_inputs() -> list[io.Input]:
    return [
        io.Model.Input("model", tooltip="The video model, with any LoRAs. Of two experts, the high-noise one."),
        ConditionsSocket.Input("conditions", tooltip="From Encode Conditions."),
        io.Conditioning.Input("positive", tooltip="What the video should show."),
        io.Conditioning.Input("negative", tooltip="What it should not. Unused at cfg 1."),
    ]


def _optional_inputs() -> list[io.Input]:
    return [
        io.Latent.Input(
            "latent",
            optional=True,
            tooltip="A video to start from instead of nothing, such as an upscaled first stage.",
        ),
        io.Clip.Input(
            "clip", optional=True, tooltip="The text encoder, for prompt and for ranges typed in the editor."
        ),
        io.String.Input(
            "prompt",
            optional=True,
            force_input=True,
            tooltip="Replaces positive's text. Needed where the text encoder sees a window's frames too.",
        ),
    ]


class EncodeConditions(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="EncodeConditions",
            display_name="Encode Conditions",
            category=CATEGORY,
            description="Turns a canvas into what this model reads, and reports how. "
            "Anything that the model cannot honour is refused here.",
            search_aliases=["encode canvas", "condition tokens"],
            inputs=[
                sockets.canvas_input("The finished canvas."),
                io.Model.Input("model", tooltip="The video model, after any VideoCanvas adapter."),
                io.Vae.Input("vae", tooltip="That model's video VAE."),
                io.Combo.Input(
                    "method",
                    options=list(METHODS),
                    default="auto",
                    tooltip="auto is the cheapest form that the model honours. in_context is the paper's method.",
                ),
                io.Float.Input(
                    "scale",
                    default=1.0,
                    min=LEAST_SCALE,
                    max=MOST_SCALE,
                    step=0.05,
                    optional=True,
                    tooltip="The working size, as a share of the canvas's. The video still comes back at full size.",
                ),
                io.Int.Input(
                    "window",
                    default=0,
                    min=0,
                    max=MAX_FRAMES,
                    optional=True,
                    advanced=True,
                    tooltip="The most frames to sample at once. 0 is the model's own; lower saves memory.",
                ),
                io.Int.Input(
                    "context",
                    default=0,
                    min=0,
                    max=MAX_FRAMES,
                    optional=True,
                    advanced=True,
                    tooltip="Frames of motion that a window takes from the one before. 0 is the model's own.",
                ),
                io.Boolean.Input(
                    "anchor",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Remind later windows how the scene began, against drift. "
                    "Switch off if it should travel far.",
                ),
                io.Int.Input(
                    "compression",
                    default=-1,
                    min=-1,
                    max=51,
                    optional=True,
                    advanced=True,
                    tooltip="The H.264 CRF that stills pass through, as in some models' training. "
                    "Higher gives more motion; -1 is the model's own, and 0 is none.",
                ),
                io.Float.Input(
                    "first_strength",
                    default=1.0,
                    min=0.01,
                    max=1,
                    step=0.01,
                    optional=True,
                    advanced=True,
                    tooltip="Multiplies the strength of a whole still on frame 0. "
                    "Some official templates use 0.7 in the first of two stages.",
                ),
                io.Vae.Input("audio_vae", optional=True, tooltip="Lets a model that makes sound hear the canvas's."),
                io.ModelPatch.Input(
                    "control_net",
                    optional=True,
                    tooltip="For a model that follows control videos through a ControlNet.",
                ),
                sockets.choice(
                    "focus",
                    ["auto", "off"],
                    "auto samples only the frames and regions around what is unknown, at a size that the model was "
                    "trained on. off samples everything.",
                ),
            ],
            outputs=sockets.conditions_outputs(),
            hidden=[io.Hidden.dynprompt, io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls, canvas: Canvas, model: ModelPatcher, vae: VAE, method: str = "auto", **options: Any
    ) -> io.NodeOutput:
        files = files_behind(cls.hidden.dynprompt, cls.hidden.unique_id, "model") if cls.hidden else ()
        conditions = encode_conditions(canvas, model, vae, method, files, **options)
        return sockets.reported(conditions, conditions.report)


class VideoCanvasSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasSampler",
            display_name="VideoCanvas Sampler",
            category=CATEGORY,
            description="Fills in the canvas with ComfyUI's own samplers, in as many windows as it takes. "
            "An interrupted render resumes.",
            search_aliases=["canvas sampler", "extend video", "long video sampler"],
            inputs=[
                *_guided_inputs(),
                io.Int.Input(
                    "seed",
                    default=0,
                    min=0,
                    max=2**64 - 1,
                    control_after_generate=io.ControlAfterGenerate.fixed,
                    tooltip="The noise. Keep it fixed to resume an interrupted render.",
                ),
                io.Int.Input("steps", default=20, min=1, max=10000, tooltip="Denoising steps for each window."),
                io.Float.Input(
                    "cfg",
                    default=1.0,
                    min=0,
                    max=100,
                    step=0.1,
                    round=0.01,
                    tooltip="Prompt guidance. 1 for distilled models and the sketch model.",
                ),
                io.Combo.Input("sampler_name", options=comfy.samplers.KSampler.SAMPLERS, tooltip="As in KSampler."),
                io.Combo.Input("scheduler", options=comfy.samplers.KSampler.SCHEDULERS, tooltip="As in KSampler."),
                io.Float.Input(
                    "denoise",
                    default=1.0,
                    min=0.01,
                    max=1,
                    step=0.01,
                    optional=True,
                    advanced=True,
                    tooltip="Below 1 keeps some of the latent input.",
                ),
                io.Float.Input(
                    "switch_at",
                    default=0.5,
                    min=0,
                    max=1,
                    step=0.05,
                    optional=True,
                    advanced=True,
                    tooltip="The low-noise model takes over at the noise level this far through a whole schedule.",
                ),
                io.Boolean.Input(
                    "resume",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Keep finished windows on disk, and reuse them when nothing that affects them has changed.",
                ),
                io.Model.Input("low_noise_model", optional=True, tooltip="The second expert, of a model that has two."),
                io.Sigmas.Input("sigmas", optional=True, tooltip="Replaces steps, scheduler and denoise."),
                io.Sampler.Input("sampler", optional=True, tooltip="Replaces sampler_name."),
                *_optional_inputs(),
                io.Guider.Input("guider", optional=True, tooltip="Replaces model, positive, negative and cfg."),
                io.Latent.Input(
                    "take",
                    optional=True,
                    tooltip="An earlier take to update. Only the windows that the canvas's edits touch are sampled.",
                ),
                io.String.Input(
                    "locked",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip="Frames of the take that must stay, such as: 0-48, 100 to -1",
                ),
            ],
            outputs=[
                io.Latent.Output("latent", "latent", tooltip="The whole video, with no condition frames to crop."),
                io.String.Output("report", "report", tooltip="Which windows were sampled, and which were resumed."),
            ],
            hidden=[io.Hidden.dynprompt, io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> object:
        return readers_fingerprint(cls.hidden)

    @classmethod
    def execute(
        cls,
        conditions: Conditions,
        positive: Conditioning,
        negative: Conditioning,
        seed: int,
        resume: bool = True,
        latent: Latent | None = None,
        clip: CLIP | None = None,
        prompt: str = "",
        guider: comfy.samplers.CFGGuider | None = None,
        take: Latent | None = None,
        locked: str = "",
        **settings: Any,
    ) -> io.NodeOutput:
        if (kept := typed_ranges(conditions.plan.canvas, locked, "A locked range")) and take is None:
            raise CanvasError(
                "Frames are locked, but there is no take to keep them from. Connect take, or empty locked."
            )
        given = {"positive": positive, "negative": negative} if guider is None else prompts_of(guider)
        schedule = Schedule.of(guider=guider, **settings)
        here = cls.hidden and (cls.hidden.dynprompt, cls.hidden.unique_id)
        after, others = (readers(*here), other_readers(*here)) if here else ([], [])
        before, request = conditions.plan, conditions.request(take_of(take) if take else None, Redo(locked=kept))
        request, need = _for_other_nodes(request, conditions.backbone, given, latent, schedule.guider.model_patcher)
        # Work that is kept is not thrown away for the sake of a reader.
        if others and not need and all(map(is_one_video, filter(None, (request.take, request.draft)))):
            request, need = replace(request, as_one_video=True), f"{others[0]} expects a latent of"
        conditions = conditions.for_request(request)
        notes = [f"Focus is off, as {need} the whole canvas."] * bool(need and not before.suits_other_nodes(request))
        refuse_decoders(conditions.plan.is_whole, others)
        sampled = _sampled(cls.hidden, "guider" if guider else "model", schedule.guider.model_patcher, conditions)
        prompts = Prompts(conditions, given, prompt, clip, sampled)
        graph = here and upstream(cls.hidden.dynprompt, cls.hidden.unique_id, CODE_INPUTS)
        saved = Resume(window_store() if resume else None, graph)
        lines = [*window_lines(conditions.plan), *notes, f"Seed: {seed + conditions.attempt}."]
        if not request.take and any((kind, name) in REVISED for _, kind, name in after):
            lines.append("This is the whole video again, before any redo. To change an earlier render, use Load Take.")
        announce(cls.hidden, "\n".join(lines))
        result = render(conditions, schedule, prompts, seed, latent, saved, _made_by(cls.hidden, settings))
        lines += [f"Resumed: {saved.resumed} of them."] * bool(saved.resumed) + [saved.doubt] * bool(saved.doubt)
        report = "\n".join([*(advice := advice_for_readers(take_of(result), cls.hidden)), *lines])
        return advised(advice, result, report, report=report)


class VideoCanvasApply(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasApply",
            display_name="Apply Canvas",
            category=CATEGORY,
            description="Hands a canvas of one window to any stock sampler. Connect all four outputs.",
            search_aliases=["canvas to ksampler", "custom sampler"],
            inputs=[*_guided_inputs(), *_optional_inputs()],
            outputs=[
                io.Model.Output("model", "model", tooltip="Carries the condition tokens."),
                io.Conditioning.Output(
                    "positive", "positive", tooltip="Carries the frame rate and any control channels."
                ),
                io.Conditioning.Output("negative", "negative", tooltip="The same, for the negative prompt."),
                io.Latent.Output(
                    "guided_latent", "latent", tooltip="The latent to sample, with known content in place."
                ),
            ],
            hidden=[io.Hidden.dynprompt, io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        conditions: Conditions,
        positive: Conditioning,
        negative: Conditioning,
        latent: Latent | None = None,
        clip: CLIP | None = None,
        prompt: str = "",
    ) -> io.NodeOutput:
        given = {"positive": positive, "negative": negative}
        request, _ = _for_other_nodes(conditions.request(), conditions.backbone, given, latent, model)
        conditions = conditions.for_request(replace(request, as_one_video=True))
        sampled = _sampled(cls.hidden, "model", model, conditions)
        prompts = Prompts(conditions, given, prompt, clip, sampled)
        *guided, latent = apply(model, conditions, prompts, latent)
        return advised(advice_for_later(take_of(latent), cls.hidden), *guided, latent)


class DecodeVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="DecodeVideo",
            display_name="Decode Video",
            category=CATEGORY,
            description="Decodes a canvas's latent at the canvas's exact size, length and frame rate, a chunk at "
            "a time.",
            search_aliases=["decode canvas", "vae decode video", "restore"],
            inputs=[
                io.Latent.Input("latent", tooltip="From VideoCanvas Sampler, or a stock sampler after Apply Canvas."),
                io.Vae.Input("vae", tooltip="The model's video VAE."),
                io.Combo.Input(
                    "restore",
                    options=["auto", "off"],
                    default="auto",
                    tooltip="auto puts back the own pixels and sound of clips and held stills, "
                    "and of keyframes that lie over those.",
                ),
                io.Vae.Input("audio_vae", optional=True, tooltip="For a model that makes sound, to decode it."),
            ],
            outputs=[io.Video.Output("video", "video", tooltip="For Save Video or Get Video Components.")],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> object:
        """Save Video does not notice that its file has gone, but runs again if this node does. So would all else that
        reads this node, which may be hours of work."""
        kinds = [kind for _, kind, _ in readers(running_prompt(), cls.hidden.unique_id)]
        return written_fingerprint(cls.hidden) if kinds == ["SaveVideo"] else 0

    @classmethod
    def execute(cls, latent: Latent, vae: VAE, restore: str = "auto", audio_vae: VAE | None = None) -> io.NodeOutput:
        video = video_of(take_of(latent), vae, restore == "auto", audio_vae)
        return io.NodeOutput(FinishedVideo(video, partial(note_written, cls.hidden)))
