"""LTX-Video and LTX-2, which read clean tokens at whole pixel frames."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from comfy.ldm.lightricks.vae.audio_vae import AudioVAE
from comfy.model_patcher import ModelPatcher

from ...videocanvas_core.soundtrack import SoundGrid
from ...videocanvas_core.timegrid import LTX_GRID
from .base import Backbone, Guide
from .ltx_tokens import Keyframes


class Ltx(Backbone):
    name, grid, window, context = "LTX-Video", LTX_GRID, 257, 25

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
            self.name, self.window = "LTX-2", 241
            # The host's own count, which rounds up in some versions and to the nearest in others.
            self.sound = SoundGrid(
                (network.num_audio_channels, 0, network.audio_frequency_bins),
                clock.latents_per_second,
                lambda frames, fps: max(1, AudioVAE.num_of_latents_from_frames(clock, frames, fps)),
            )
        super().__init__(model, method)

    def condition(self, options: Mapping[str, Any], guide: Guide) -> dict[str, Any]:
        return {**options, "frame_rate": guide.fps}

    def wrapper(self, guide: Guide) -> Callable[..., Any] | None:
        return Keyframes(guide) if guide.tokens.appended or guide.tokens.in_place.any() else None


def create(model: ModelPatcher, method: str) -> Backbone:
    return Ltx(model, method)
