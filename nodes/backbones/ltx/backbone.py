"""LTX reads clean tokens at whole pixel frames."""

from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

from comfy.ldm.lightricks.av_model import LTXAVModel
from comfy.ldm.lightricks.vae.audio_vae import AudioVAE

from videocanvas_core.canvas import Canvas
from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.family import Cost
from videocanvas_core.encode.recipe import Recipe
from videocanvas_core.encode.references import ReferenceRecipe, kind_of
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.render_plan import PlannedWindow, RenderPlan
from videocanvas_core.plan.roles.base import WindowInputs
from videocanvas_core.plan.windows import Window
from videocanvas_core.units.time_grids import SoundGrid

from ...host.codec import Codec
from ...host.latents import Options
from ..base import Backbone, Loaded, Route, Wrapper
from . import guides, in_context
from .facts import LTX_2, LTX_2_3, LTX_2_5, LTX_VIDEO
from .tokens import Keyframes
from .voice import with_voice


@dataclass(frozen=True)
class LtxRoute(Route):
    """An in-context LoRA is known by its metadata, which states a `shrink`, or by its name among the `files`."""

    has_adapter: bool
    shrink: int | None
    files: tuple[str, ...]

    def wrapper(self, encoded: EncodedWindow) -> Wrapper | None:
        return Keyframes(encoded) if encoded.has_content else None

    def suited(self, recipe: Recipe, canvas: Canvas, frames: range) -> Recipe:
        """The first-last templates append both frames, each under full strength."""
        shown = [p for p in canvas.placements if p.strength > 0 and p.role == "picture" and p.frames(frames)]
        loose = sorted(p.frame for p in shown if p.is_whole_still and p.is_lone and p.strength < 1)
        is_first_last = len(shown) == 2 and loose == [frames[0], frames[-1]]
        return replace(recipe, opening_in_place=False) if is_first_last else recipe

    def review(self, plan: RenderPlan) -> list[str]:
        remarks = set()
        for index, placement in enumerate(plan.canvas.placements):
            if placement.role not in ("reference", "control") or not placement.strength:
                continue
            label, is_voice = plan.canvas.label(index), kind_of(placement) == "voice"
            if is_voice and not in_context.is_named("id", self.files):
                raise CanvasError(
                    f"{label} is a reference voice, which LTX follows only with an ID-LoRA. Load one before Encode "
                    "Conditions, with id-lora in its file's name."
                )
            if not (is_voice or self.shrink or in_context.is_named("ic", self.files)):
                raise CanvasError(
                    f"{label} is a {placement.role}, which LTX follows only with an IC-LoRA for it. Load one before "
                    "Encode Conditions. It is known by its metadata, or by ic-lora in its file's name."
                )
            if not is_voice and not self.shrink:
                remarks.add("The IC-LoRA states no size for its guides, so they are at full size.")
            elif not is_voice and self.shrink != 1:
                remarks.add(f"The IC-LoRA takes its guides at 1/{self.shrink} of the size.")
        for planned in plan.windows:
            pictures, frames = in_context.pictures_of(planned.references), planned.window.new_frames
            if len(planned.references) > len(pictures) + 1:
                raise CanvasError(f"LTX takes one reference voice at a time, but has several on frame {frames.start}.")
            if len({picture.placement.strength for picture in pictures}) > 1:
                raise CanvasError("LTX takes its reference pictures as one sheet. Give them all the same strength.")
        return list(remarks)

    def check_window(self, planned: PlannedWindow, sampled: Loaded, has_text: bool) -> None:
        if self.shrink and planned.added_tokens and in_context.stated_shrink(sampled) != self.shrink:
            raise CanvasError(
                "The model on Encode Conditions has an IC-LoRA that the sampler's lacks. Connect the same."
            )

    def adapted(self, encoded: EncodedWindow, inputs: WindowInputs, codec: Codec) -> EncodedWindow:
        # An adapter was taught weak conditions as noisy tokens.
        encoded = encoded if self.has_adapter else guides.with_weak_tokens_as_guides(encoded)
        return with_voice(in_context.with_controls_as_guides(encoded, self.shrink or 1, codec), codec)

    def condition(self, options: Options, encoded: EncodedWindow) -> Options:
        return {**options, **guides.joined_options(options, encoded.channels), "frame_rate": encoded.fps}

    def guide_latents(self, options: Options, shot: PlannedShot) -> int:
        return guides.latent_count(options, shot)

    def guide_latents_in(self, options: Options, shot: PlannedShot, window: Window) -> list[int]:
        return guides.latents_in(options, shot, window)

    def in_window(self, options: Options, shot: PlannedShot, window: Window) -> Options:
        return guides.options_in(options, shot, window)


def _sound_grid(network: LTXAVModel) -> SoundGrid:
    patchifier = network.a_patchifier
    rate = patchifier.sample_rate / patchifier.hop_length / patchifier.audio_latent_downsample_factor
    clock = SimpleNamespace(latents_per_second=rate)
    # The host's own count, which rounds up in some versions and to the nearest in others.
    return SoundGrid(
        (network.num_audio_channels, 0, network.audio_frequency_bins),
        rate,
        lambda frames, fps: max(1, AudioVAE.num_of_latents_from_frames(clock, frames, fps)),
        lead=1 - 1 / patchifier.audio_latent_downsample_factor,
    )


def create(loaded: Loaded) -> Backbone:
    model, shrink = loaded.model, in_context.stated_shrink(loaded)
    network, family = model.model.diffusion_model, LTX_VIDEO
    if type(model.model).__name__ in LTX_2.kinds:
        family = LTX_2_3 if network.cross_attention_adaln else LTX_2
        family = family if getattr(network, "keyframes_abs_pos_embedding", None) is None else LTX_2_5
        family = replace(family, sound=_sound_grid(network))
    family = replace(family, cost=Cost(14 * network.inner_dim**2, network.inner_dim))
    references = ReferenceRecipe(in_context.reference_names, partial(in_context.sheet_tokens, shrink or 1))
    family = replace(family, control_shrink=shrink or 1, references=references)
    return Backbone.of(loaded, family, LtxRoute(loaded.adapter is not None, shrink, loaded.files))
