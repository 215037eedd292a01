"""Packs condition tokens into H3's one sequence, each with its own position and timestep."""

import copy
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import comfy.model_management
import torch
from comfy.ldm.minimax.model import VISUAL_COND_TIMESTEP, MiniMaxH3Model, PackedLayout
from comfy.patcher_extension import WrapperExecutor
from einops import rearrange
from torch import Tensor

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.tokens import Tokens

from ...host.memory import kept_between_passes
from ..host_changes import model_internals
from ..wrappers import Appended, Block, BlockArguments, TransformerOptions, check_latent, with_block_patches
from .facts import H3, NATIVE_FPS, SOUND_RATE
from .keyframes import segment_frames

MODALITIES, SOUND_TAG = 3, 2  # a timestep has one row of modulation for each of picture, text and sound


def extended_layout(
    layout: PackedLayout, starts: list[float], tokens: Tokens | None, columns: int, fps: float
) -> PackedLayout:
    """A copy of the host's layout with our tokens as condition rows, just before the target's sound and picture.

    Each of the host's own condition segments is moved on by its number of frames in `starts`.
    """
    *earlier, (at, _, sound), (start, stop, picture) = layout.segments
    if (sound, picture) != ("audio", "video"):
        raise ValueError("another order of segments")
    new, positions = copy.copy(layout), layout.position_ids.clone()
    origin, count = positions[start, 0].item(), len(tokens) if tokens else 0
    for first, last, kind in layout.segments:
        if kind in ("cond", "video") and fps != NATIVE_FPS:
            positions[first:last, 0] = origin + (positions[first:last, 0] - origin) * NATIVE_FPS / fps
    keyframes = [segment for segment in earlier if segment[2] in ("cond", "cond_audio")]
    for (first, last, _), frame in zip(keyframes, starts, strict=True):
        positions[first:last, 0] += frame * SOUND_RATE / fps
    new.position_ids = positions
    if tokens:
        ours = positions[start + tokens.cells[:, 0] * columns + tokens.cells[:, 1]]
        ours[:, 0] = origin + tokens.frames[:, 0].double() * SOUND_RATE / fps
        new.position_ids = torch.cat([positions[:at], ours, positions[at:]])
        split = len(layout.img_update) - (stop - start)
        new.img_update = torch.cat(
            [layout.img_update[:split], torch.zeros(count, dtype=torch.bool), layout.img_update[split:]]
        )
        new.img_pos = torch.cat([layout.img_pos[:split], at + torch.arange(count), layout.img_pos[split:] + count])
        new.audio_pos = layout.audio_pos + count * (layout.audio_pos >= at)
        new.segments = [
            *earlier,
            (at, at + count, "cond"),
            (at + count, start + count, sound),
            (start + count, stop + count, picture),
        ]
        new.seq_len = layout.seq_len + count
    return new


@dataclass(frozen=True, eq=False)
class _Fixed:
    """What does not change from step to step.

    Weak conditions need timesteps of their own, as does content in place where the host has no masks. `levels` are
    their strengths. `rows` holds, by its place from the end, each such segment's row of ours for each token, or -1.
    """

    appended: Appended | None
    sound: tuple[Tensor, Tensor] | None  # where it is known, and its latents
    levels: Tensor
    rows: dict[int, Tensor]

    @staticmethod
    def of(encoded: EncodedWindow, tokens: Tokens | None, device: torch.device, host_has_masks: bool) -> "_Fixed":
        strengths, sound = {}, None
        if encoded.tokens.in_place.any() and not host_has_masks:
            strengths[-1] = encoded.tokens.in_place.flatten(), 0
        if encoded.sound and encoded.sound.known.any() and not host_has_masks:
            strengths[-2] = encoded.sound.known.repeat(2).float(), SOUND_TAG
            sound = encoded.sound.known.to(device), encoded.sound.latents.to(device)
        if tokens and tokens.strength.min() < 1:
            strengths[-3] = tokens.strength, 0
        levels = torch.cat([torch.zeros(0), *(strength for strength, _ in strengths.values())]).unique()
        rows = {
            place: torch.where(strength > 0, torch.bucketize(strength, levels) * MODALITIES + tag, -1).to(device)
            for place, (strength, tag) in strengths.items()
        }
        return _Fixed(Appended.of(tokens, device) if tokens else None, sound, levels.to(device), rows)


class Packer:
    """The DIFFUSION_MODEL wrapper."""

    def __init__(self, encoded: EncodedWindow) -> None:
        self.encoded = encoded
        self.tokens = Tokens.join(encoded.tokens.appended) if encoded.tokens.appended else None
        self.layouts: WeakKeyDictionary[PackedLayout, PackedLayout] = WeakKeyDictionary()
        self.fixed: dict[torch.device, _Fixed] = {}

    def __call__(
        self,
        executor: WrapperExecutor,
        x: list[Tensor],
        timestep: Tensor,
        context: Tensor,
        options: TransformerOptions,
        *rest: Any,
        minimax_payload: dict[str, Any],
        **kwargs: Any,
    ) -> list[Tensor]:
        (video, sound), payload, sigma = x, dict(minimax_payload), timestep.flatten()[:1] / 1000
        starts, fps = segment_frames(payload.get("keyframes") or []), self.encoded.fps
        if self.encoded.has_content:
            check_latent(video, self.encoded)
        with kept_between_passes():
            if video.device not in self.fixed:
                self.fixed[video.device] = _Fixed.of(
                    self.encoded, self.tokens, video.device, host_has_masks="audio_denoise_mask" in kwargs
                )
            if self.tokens or any(starts) or fps != NATIVE_FPS:
                with model_internals(H3.name, executor.class_obj, executor.wrappers[: executor.idx]):
                    if (layout := payload["layout"]) not in self.layouts:
                        self.layouts[layout] = extended_layout(layout, starts, self.tokens, video.shape[-1] // 2, fps)
                payload["layout"] = self.layouts[layout]
        fixed = self.fixed[video.device]
        if fixed.appended:
            # One entry for each piece, as the host restarts its noise augmentation for each.
            pieces = rearrange(fixed.appended.at(sigma), "1 n c y x -> 1 c n y x").split(
                [len(part) for part in self.encoded.tokens.appended], 2
            )
            payload["cond_video_latents"] = [*payload.get("cond_video_latents", []), *pieces]
        if fixed.sound:
            sound = torch.where(fixed.sound[0], fixed.sound[1].to(sound.dtype), sound)
        if fixed.rows:
            options = _with_timesteps(executor, fixed, payload, sigma, options)
        return executor([video, sound], timestep, context, options, *rest, minimax_payload=payload, **kwargs)


def _time_embedding(network: MiniMaxH3Model, times: Tensor) -> Tensor:
    """Some checkpoints hold the embedding as a table over 0..1, in place of the network that makes it."""
    if not network.use_adaln_curves:
        return network.time_embedder(times)
    table = comfy.model_management.cast_to(network.adaln_t_table, device=times.device)
    place = times * (len(table) - 1)
    below = place.long().clamp(max=len(table) - 2)
    return table[below].lerp(table[below + 1], (place - below)[:, None])


def _with_timesteps(
    executor: WrapperExecutor, fixed: _Fixed, payload: dict[str, Any], sigma: Tensor, options: TransformerOptions
) -> TransformerOptions:
    """`transformer_options` under which every block also gets our timesteps, embedded before the first."""
    network, before = executor.class_obj, executor.wrappers[: executor.idx]
    clean = payload.get("visual_cond_noise_aug", VISUAL_COND_TIMESTEP)
    with model_internals(H3.name, network, before):
        by_start = {payload["layout"].segments[place][0]: rows for place, rows in fixed.rows.items()}
        embedded = _time_embedding(network, (1 - (1 - fixed.levels) * sigma).clamp(max=clean).maximum(1 - sigma))

    def run(block: Block, args: BlockArguments) -> BlockArguments:
        with model_internals(H3.name, network, before):
            first = len(args["t_emb"]) * MODALITIES
            segments = [
                (start, stop, row if (ours := by_start.get(start)) is None else (first + ours).where(ours >= 0, row))
                for start, stop, row in args["mod_segments"]
            ]
        return block(args | {"t_emb": torch.cat([args["t_emb"], embedded.to(args["t_emb"])]), "mod_segments": segments})

    return with_block_patches(options, len(network.blocks), run)
