"""LTX-Video and LTX-2, which read clean tokens at whole pixel frames."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from comfy.ldm.lightricks.vae.audio_vae import AudioVAE
from comfy.model_patcher import ModelPatcher

from videocanvas_core.canvas import Canvas
from videocanvas_core.render.soundtrack import SoundGrid
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.windows import Window
from videocanvas_core.timegrid import LTX_GRID

from ...host.codec import Codec
from ..base import STOCK_RECIPE, Backbone, EncodedWindow, WindowContent
from ..stills import StillRecipe
from . import guides as ltx_guides
from .tokens import Keyframes

# As in each version's image-to-video template. LTX-Video's has no compression, so it gets Lightricks' own.
STILLS = {
    "LTX-Video": StillRecipe(33),
    "LTX-2": StillRecipe(33, True, "area", opening_cropped=True),
    "LTX-2.3": StillRecipe(18, True, "area", opening_cropped=True),
    "LTX-2.5": StillRecipe(18, True, "lanczos"),
}


class Ltx(Backbone):
    name, grid, window, shortest, context = "LTX-Video", LTX_GRID, 257, 97, 25
    # Lightricks' own long-video sampler shows each window one reference, a latent before its start.
    stock_recipe = replace(STOCK_RECIPE, opening_in_place=True, outside=True, ahead=False, reach=LTX_GRID.time.stride)
    reads = frozenset({"keyframe_idxs", "generated_keyframes"})
    describes_latent = ltx_guides.OPTIONS

    def __init__(self, model: ModelPatcher, method: str) -> None:
        network = model.model.diffusion_model
        self.attention_width, self.weights_per_token = network.inner_dim, 14 * network.inner_dim**2
        if type(model.model).__name__ == "LTXAV":
            patchifier = network.a_patchifier
            clock = SimpleNamespace(
                latents_per_second=patchifier.sample_rate
                / patchifier.hop_length
                / patchifier.audio_latent_downsample_factor
            )
            self.name, self.window = "LTX-2.3" if network.cross_attention_adaln else "LTX-2", 241
            if getattr(network, "keyframes_abs_pos_embedding", None) is not None:
                self.name = "LTX-2.5"
            # The host's own count, which rounds up in some versions and to the nearest in others.
            self.sound = SoundGrid(
                (network.num_audio_channels, 0, network.audio_frequency_bins),
                clock.latents_per_second,
                lambda frames, fps: max(1, AudioVAE.num_of_latents_from_frames(clock, frames, fps)),
            )
        self.stills = STILLS[self.name]
        super().__init__(model, method)

    def suit(self, canvas: Canvas) -> None:
        """The first-last templates append both frames, each under full strength."""
        shown = [p for p in canvas.placements if p.strength > 0]
        loose = sorted(p.frame for p in shown if p.is_whole_still and p.duration == 1 and p.strength < 1)
        if len(shown) == 2 and loose == [0, canvas.length - 1]:
            self.recipe = replace(self.recipe, opening_in_place=False)

    def guide(self, known: WindowContent, codec: Codec, fps: float) -> EncodedWindow:
        guide = super().guide(known, codec, fps)
        # An adapter was taught weak conditions as noisy tokens.
        return guide if self.adapter else ltx_guides.with_weak_tokens_as_guides(guide)

    def guide_latents(self, options: Mapping[str, Any], timeline: Timeline) -> int:
        return ltx_guides.latent_count(options, timeline)

    def guide_latents_in(self, options: Mapping[str, Any], timeline: Timeline, window: Window) -> list[int]:
        return ltx_guides.latents_in(options, timeline, window)

    def in_window(self, options: Mapping[str, Any], timeline: Timeline, window: Window) -> dict[str, Any]:
        return ltx_guides.options_in(options, timeline, window)

    def condition(self, options: Mapping[str, Any], guide: EncodedWindow) -> dict[str, Any]:
        return {**options, **ltx_guides.joined_options(options, guide.channels), "frame_rate": guide.fps}

    def wrapper(self, guide: EncodedWindow) -> Callable[..., Any] | None:
        return Keyframes(guide) if guide.has_content else None


def create(model: ModelPatcher, method: str) -> Backbone:
    return Ltx(model, method)
