"""LTX reads clean tokens at whole pixel frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace

from comfy.ldm.lightricks.av_model import LTXAVModel
from comfy.ldm.lightricks.vae.audio_vae import AudioVAE
from comfy.model_patcher import ModelPatcher

from videocanvas_core.canvas import Canvas
from videocanvas_core.conditions.recipe import Recipe
from videocanvas_core.render.encoded import EncodedWindow, WindowContent
from videocanvas_core.render.family import Cost
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.windows import Window
from videocanvas_core.timegrid import SoundGrid

from ...host.adapters import find_adapter
from ...host.codec import Codec
from ...host.latents import Options
from ..base import Backbone, Route, Wrapper
from . import guides
from .facts import LTX_2, LTX_2_3, LTX_2_5, LTX_VIDEO
from .tokens import Keyframes


@dataclass(frozen=True)
class LtxRoute(Route):
    has_adapter: bool

    def wrapper(self, encoded: EncodedWindow) -> Wrapper | None:
        return Keyframes(encoded) if encoded.has_content else None

    def suited(self, recipe: Recipe, canvas: Canvas) -> Recipe:
        """The first-last templates append both frames, each under full strength."""
        shown = [p for p in canvas.placements if p.strength > 0]
        loose = sorted(p.frame for p in shown if p.is_whole_still and p.duration == 1 and p.strength < 1)
        is_first_last = len(shown) == 2 and loose == [0, canvas.length - 1]
        return replace(recipe, opening_in_place=False) if is_first_last else recipe

    def adapted(self, encoded: EncodedWindow, content: Callable[[], WindowContent], codec: Codec) -> EncodedWindow:
        # An adapter was taught weak conditions as noisy tokens.
        return encoded if self.has_adapter else guides.with_weak_tokens_as_guides(encoded)

    def condition(self, options: Options, encoded: EncodedWindow) -> Options:
        return {**options, **guides.joined_options(options, encoded.channels), "frame_rate": encoded.fps}

    def guide_latents(self, options: Options, timeline: Timeline) -> int:
        return guides.latent_count(options, timeline)

    def guide_latents_in(self, options: Options, timeline: Timeline, window: Window) -> list[int]:
        return guides.latents_in(options, timeline, window)

    def in_window(self, options: Options, timeline: Timeline, window: Window) -> Options:
        return guides.options_in(options, timeline, window)


def _sound_grid(network: LTXAVModel) -> SoundGrid:
    patchifier = network.a_patchifier
    rate = patchifier.sample_rate / patchifier.hop_length / patchifier.audio_latent_downsample_factor
    clock = SimpleNamespace(latents_per_second=rate)
    # The host's own count, which rounds up in some versions and to the nearest in others.
    return SoundGrid(
        (network.num_audio_channels, 0, network.audio_frequency_bins),
        rate,
        lambda frames, fps: max(1, AudioVAE.num_of_latents_from_frames(clock, frames, fps)),
    )


def create(model: ModelPatcher, method: str) -> Backbone:
    network, family = model.model.diffusion_model, LTX_VIDEO
    if type(model.model).__name__ in LTX_2.kinds:
        family = LTX_2_3 if network.cross_attention_adaln else LTX_2
        family = family if getattr(network, "keyframes_abs_pos_embedding", None) is None else LTX_2_5
        family = replace(family, sound=_sound_grid(network))
    family = replace(family, cost=Cost(14 * network.inner_dim**2, network.inner_dim))
    return Backbone.of(model, method, family, LtxRoute(has_adapter=find_adapter(model) is not None))
