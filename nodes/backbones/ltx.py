"""LTX-Video and LTX-2, which read clean tokens at whole pixel frames."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import torch
from comfy.ldm.lightricks.vae.audio_vae import AudioVAE
from comfy.model_patcher import ModelPatcher
from einops import rearrange
from torch import Tensor

from ...videocanvas_core.conditions.tokens import Tokens
from ...videocanvas_core.soundtrack import SoundGrid
from ...videocanvas_core.timegrid import LTX_GRID
from .base import Appended, Backbone, Guide, check_latent, host_internals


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
        return Keyframes(guide, whole_frames=self.sound is not None) if guide.tokens.appended else None


def pseudo_frames(strength: Tensor, per_frame: int, whole_frames: bool) -> tuple[Tensor, Tensor]:
    """Which token fills each place of the appended frames, and whether the place is kept.

    LTX-2 stores one timestep a frame as long as no frame is partly dropped, which saves about 1.5 GB at 720p. So
    there, the tokens of each strength are rounded up to whole frames by repeating some; elsewhere the rest is dropped.
    """
    groups = (
        [(strength == value).nonzero().flatten() for value in strength.unique()]
        if whole_frames
        else [torch.arange(len(strength))]
    )
    order = torch.cat([group[torch.arange(len(group) + -len(group) % per_frame) % len(group)] for group in groups])
    return order, torch.arange(len(order)) < (len(order) if whole_frames else len(strength))


class Keyframes:
    """The DIFFUSION_MODEL wrapper: appends the tokens as frames with their own coordinates, and crops the result."""

    def __init__(self, guide: Guide, whole_frames: bool) -> None:
        self.guide, tokens = guide, Tokens.join(guide.tokens.appended)
        _, self.rows, self.columns = guide.tokens.in_place.shape
        order, kept = pseudo_frames(tokens.strength, self.rows * self.columns, whole_frames)
        self.tokens = tokens = Tokens(*(part[order] for part in vars(tokens).values()))
        self.mask = torch.where(kept, 1 - tokens.strength, -1)
        side = LTX_GRID.token_pixels
        starts = torch.cat([tokens.frames[:, :1], tokens.cells * side], 1)
        stops = torch.cat([tokens.frames[:, 1:] + 1, (tokens.cells + 1) * side], 1)
        self.coordinates = torch.stack([starts.T, stops.T], -1)[None]
        self.fixed: dict[torch.device, tuple[Appended, Tensor, Tensor]] = {}

    def __call__(
        self, executor: Any, x: Any, timestep: Tensor, *args: Any, denoise_mask: Tensor | None = None, **kwargs: Any
    ) -> Any:
        with host_internals("LTX"):
            context, attention_mask, frame_rate, options, keyframe_idxs, *rest = args
        video = x[0] if isinstance(x, list) else x
        batch, _, count, rows, columns = video.shape
        check_latent(video, self.guide, 0 if keyframe_idxs is None else keyframe_idxs.shape[2] // (rows * columns))
        if video.device not in self.fixed:
            self.fixed[video.device] = (
                Appended(self.tokens, video.device),
                self.mask.to(video.device),
                self.coordinates.to(video.device),
            )
        appended, mask, coordinates = self.fixed[video.device]

        sigma = timestep.reshape(batch, -1).amax(1)
        frames = rearrange(appended.at(sigma), "b (t h w) c 1 1 -> b c t h w", h=rows, w=columns)
        longer = torch.cat([video, frames.to(video.dtype).expand(batch, -1, -1, -1, -1)], 2)
        own = timestep.reshape(batch, -1).expand(-1, count * rows * columns)
        timestep = torch.cat([own, sigma[:, None] * mask.clamp(min=0)], 1)[..., None]
        own = video.new_ones(batch, 1, count, rows, columns) if denoise_mask is None else denoise_mask[:, :1]
        denoise_mask = torch.cat(
            [own, mask.to(own.dtype).view(1, 1, -1, rows, columns).expand(batch, -1, -1, -1, -1)], 2
        )
        coordinates = coordinates.expand(batch, -1, -1, -1)
        keyframe_idxs = coordinates if keyframe_idxs is None else torch.cat([keyframe_idxs, coordinates], 2)
        if entries := kwargs.get("guide_attention_entries"):
            ours = {
                "pre_filter_count": len(mask),
                "strength": 1.0,
                "pixel_mask": None,
                "latent_shape": list(frames.shape[2:]),
            }
            kwargs["guide_attention_entries"] = [*entries, ours]

        x = [longer, *x[1:]] if isinstance(x, list) else longer
        result = executor(
            x,
            timestep,
            context,
            attention_mask,
            frame_rate,
            options,
            keyframe_idxs,
            *rest,
            denoise_mask=denoise_mask,
            **kwargs,
        )
        return result[:, :, :count] if isinstance(result, Tensor) else [result[0][:, :, :count], *result[1:]]


def create(model: ModelPatcher, method: str) -> Backbone:
    return Ltx(model, method)
