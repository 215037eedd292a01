"""Hands condition tokens to LTX as keyframes, without the timestep for each token that the host would then keep."""

from dataclasses import dataclass
from typing import Any

import torch
from comfy.patcher_extension import WrapperExecutor
from einops import rearrange
from torch import Tensor

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.tokens import TokenConditions, Tokens

from ...host.memory import kept_between_passes
from ..host_changes import model_internals
from ..shared_timesteps import ForAllTokens, PerToken, Sharing
from ..wrappers import Appended, Block, BlockArguments, TransformerOptions, check_latent, with_block_patches
from .guides import attention_entry, in_whole_frames

# The arguments of a block that hold a row for each picture token, and the layers that embed them.
VIDEO_ROWS = {"vec": "adaln_single"}
AUDIO_VIDEO_ROWS = {
    "v_timestep": "adaln_single",
    "v_cross_scale_shift_timestep": "av_ca_video_scale_shift_adaln_single",
}


@dataclass(frozen=True, eq=False)
class _Frames:
    """The appended tokens as whole frames, on the model's device."""

    appended: Appended
    mask: Tensor
    coordinates: Tensor

    @staticmethod
    def of(conditions: TokenConditions, device: torch.device) -> "_Frames":
        tokens, mask, coordinates = in_whole_frames(Tokens.join(conditions.appended), conditions.in_place[0].numel())
        return _Frames(Appended.of(tokens, device), mask.to(device), coordinates.to(device))


def is_soft(timesteps: Tensor, sigma: Tensor) -> bool:
    """Whether the noise mask leaves some token between clean and noisy.

    Such a token's prediction is used, and the model's head makes it with the host's own rows. So the host must then be
    given every token's timestep.
    """
    return timesteps.shape[1] > 1 and bool(((timesteps > 0) & (timesteps < sigma)).any())


class Keyframes:
    """The DIFFUSION_MODEL wrapper: appends the tokens as frames with their own coordinates, and crops the result."""

    def __init__(self, encoded: EncodedWindow) -> None:
        self.encoded = encoded
        self.frames: dict[torch.device, _Frames] = {}
        self.sharing = Sharing()

    def __call__(
        self,
        executor: WrapperExecutor,
        x: Tensor | list[Tensor],
        timestep: Tensor,
        *args: Any,
        denoise_mask: Tensor | None = None,
        **kwargs: Any,
    ) -> Tensor | list[Tensor]:
        with model_internals("LTX", executor.class_obj, executor.wrappers[: executor.idx]):
            context, attention_mask, frame_rate, options, keyframe_idxs, *rest = args
        video = x[0] if isinstance(x, list) else x
        batch, _, count, rows, columns = video.shape
        check_latent(video, self.encoded, 0 if keyframe_idxs is None else keyframe_idxs.shape[2] // (rows * columns))
        timestep = timestep.reshape(batch, -1)
        sigma = timestep.amax(1, keepdim=True)
        soft = is_soft(timestep, sigma)
        timestep = timestep.expand(-1, count * rows * columns)

        if self.encoded.tokens.appended:
            if video.device not in self.frames:
                with kept_between_passes():
                    self.frames[video.device] = _Frames.of(self.encoded.tokens, video.device)
            ours = self.frames[video.device]
            frames = rearrange(ours.appended.at(sigma), "b (t h w) c 1 1 -> b c t h w", h=rows, w=columns)
            longer = torch.cat([video, frames.to(video.dtype).expand(batch, -1, -1, -1, -1)], 2)
            x = [longer, *x[1:]] if isinstance(x, list) else longer
            timestep = torch.cat([timestep, sigma * ours.mask], 1)
            own = video.new_ones(batch, 1, count, rows, columns) if denoise_mask is None else denoise_mask[:, :1]
            mask = ours.mask.to(own.dtype).view(1, 1, -1, rows, columns)
            denoise_mask = torch.cat([own, mask.expand(batch, -1, -1, -1, -1)], 2)
            coordinates = ours.coordinates.expand(batch, -1, -1, -1)
            keyframe_idxs = coordinates if keyframe_idxs is None else torch.cat([keyframe_idxs, coordinates], 2)
            if entries := kwargs.get("guide_attention_entries"):
                kwargs["guide_attention_entries"] = [*entries, attention_entry(len(ours.mask))]

        def forward(shared: bool) -> Tensor | list[Tensor]:
            given, times = options, timestep[..., None]
            if shared and (keyframe_idxs is None or denoise_mask is None):
                given, times = _with_rows(executor, timestep, video.dtype, options), sigma[..., None]
            elif shared and denoise_mask is not None:
                given = _with_rows(executor, timestep[:, denoise_mask[0, 0].flatten() >= 0], video.dtype, options)
                times = sigma[..., None].as_subclass(ForAllTokens)
            others = context, attention_mask, frame_rate, given, keyframe_idxs, *rest
            return executor(x, times, *others, denoise_mask=denoise_mask, **kwargs)

        result = forward(False) if soft else self.sharing.run(forward)
        return result[:, :, :count] if isinstance(result, Tensor) else [result[0][:, :, :count], *result[1:]]


def _with_rows(
    executor: WrapperExecutor, timesteps: Tensor, dtype: torch.dtype, options: TransformerOptions
) -> TransformerOptions:
    """`transformer_options` under which every block gets these `timesteps` [batch, token], each embedded once."""
    levels, shared = PerToken.distinct(timesteps), {}
    network = executor.class_obj
    scaled = levels.rows * network.timestep_scale_multiplier
    for argument, layer in (AUDIO_VIDEO_ROWS if hasattr(network, "a_patchifier") else VIDEO_ROWS).items():
        rows, _ = getattr(network, layer)(scaled, batch_size=len(scaled), hidden_dtype=dtype)
        shared[argument] = levels.with_rows(rows)

    def run(block: Block, args: BlockArguments) -> BlockArguments:
        if missing := shared.keys() - args.keys():
            raise KeyError(missing)
        return block(args | shared)

    return with_block_patches(options, len(network.transformer_blocks), run)
