"""MiniMax H3, which packs text, conditions, sound and picture into one sequence."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import comfy.model_management
import torch
from comfy.ldm.minimax.model import FRAME_PER_TOKEN, FRAME_RESCALE, VISUAL_COND_TIMESTEP
from comfy.model_patcher import ModelPatcher
from einops import rearrange
from torch import Tensor

from ...videocanvas_core.conditions.tokens import Tokens
from ...videocanvas_core.soundtrack import SoundGrid
from ...videocanvas_core.survey import Survey
from ...videocanvas_core.timegrid import H3_GRID
from ...videocanvas_core.timeline import Timeline
from .base import Appended, Backbone, Block, Guide, check_latent, host_internals, with_block_patches

NATIVE_FPS = 24
SOUND_RATE = 40  # also the units a second of the time axis
MODALITIES, SOUND_TAG = 3, 2  # a timestep has one row of modulation for each of picture, text and sound
NAME = "MiniMax H3"


class H3(Backbone):
    name, grid, window, context = NAME, H3_GRID, 243, 22
    trainable = False  # the host's fused norm-and-RoPE kernel has no backward pass

    def __init__(self, model: ModelPatcher, method: str) -> None:
        super().__init__(model, method)
        if tuple(FRAME_PER_TOKEN) != (1, 4, 4, 4, 4) or FRAME_RESCALE != SOUND_RATE / NATIVE_FPS:
            raise AttributeError("another time grid")
        network = model.model.diffusion_model
        block = network.blocks[0]
        self.attention_width = block.attn.heads * block.attn.head_dim
        self.weights_per_token = network.hidden_size * (4 * self.attention_width + 3 * block.mlp.fc2.in_features)
        self.sound = SoundGrid(
            (network.audio_latents_dim, 2, 0), SOUND_RATE, lambda frames, fps: round(frames / fps * SOUND_RATE)
        )

    def review(self, timeline: Timeline, survey: Survey) -> list[str]:
        fps = timeline.canvas.fps
        return (
            []
            if fps == NATIVE_FPS
            else [f"H3 was trained at {NATIVE_FPS} fps; its time axis is stretched to {fps:g} fps."]
        )

    def wrapper(self, guide: Guide) -> Callable[..., Any] | None:
        has_sound = guide.sound is not None and bool(guide.sound.known.any())
        needed = guide.tokens.appended or guide.tokens.in_place.any() or has_sound or guide.fps != NATIVE_FPS
        return Packer(guide) if needed else None


def extended_layout(layout: Any, tokens: Tokens | None, columns: int, fps: float) -> Any:
    """A copy of the host's layout with our tokens as condition rows, just before the target's sound and picture."""
    *earlier, (at, _, sound), (start, stop, picture) = layout.segments
    if (sound, picture) != ("audio", "video"):
        raise AttributeError("another order of segments")
    new, positions = copy.copy(layout), layout.position_ids.clone()
    origin, count = positions[start, 0].item(), len(tokens) if tokens else 0
    for first, last, kind in layout.segments:
        if kind in ("cond", "video") and fps != NATIVE_FPS:
            positions[first:last, 0] = origin + (positions[first:last, 0] - origin) * NATIVE_FPS / fps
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


def _time_embedding(network: Any, times: Tensor) -> Tensor:
    """Some checkpoints hold the embedding as a table over 0..1, in place of the network that makes it."""
    if not network.use_adaln_curves:
        return network.time_embedder(times)
    table = comfy.model_management.cast_to(network.adaln_t_table, device=times.device)
    place = times * (len(table) - 1)
    below = place.long().clamp(max=len(table) - 2)
    return table[below].lerp(table[below + 1], (place - below)[:, None])


@dataclass(frozen=True, eq=False)
class _Fixed:
    """What does not change from step to step.

    The host gives a segment one timestep, and content in place and weak conditions need their own. `levels` are their
    strengths. `rows` holds, by its place from the end, each such segment's row of ours for each token, or else -1.
    """

    appended: Appended | None
    sound: tuple[Tensor, Tensor] | None  # where it is known, and its latents
    levels: Tensor
    rows: dict[int, Tensor]

    @staticmethod
    def of(guide: Guide, tokens: Tokens | None, device: torch.device) -> "_Fixed":
        strengths, sound = {}, None
        if guide.tokens.in_place.any():
            strengths[-1] = guide.tokens.in_place.flatten(), 0
        if guide.sound and guide.sound.known.any():
            strengths[-2] = guide.sound.known.repeat(2).float(), SOUND_TAG
            sound = guide.sound.known.to(device), guide.sound.latents.to(device)
        if tokens and tokens.strength.min() < 1:
            strengths[-3] = tokens.strength, 0
        levels = torch.cat([torch.zeros(0), *(strength for strength, _ in strengths.values())]).unique()
        rows = {
            place: torch.where(strength > 0, torch.bucketize(strength, levels) * MODALITIES + tag, -1).to(device)
            for place, (strength, tag) in strengths.items()
        }
        return _Fixed(Appended(tokens, device) if tokens else None, sound, levels.to(device), rows)


class Packer:
    """The DIFFUSION_MODEL wrapper."""

    def __init__(self, guide: Guide) -> None:
        self.guide = guide
        self.tokens = Tokens.join(guide.tokens.appended) if guide.tokens.appended else None
        self.layouts: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        self.fixed: dict[torch.device, _Fixed] = {}

    def __call__(
        self,
        executor: Any,
        x: list[Tensor],
        timestep: Tensor,
        context: Tensor,
        options: dict[str, Any],
        *rest: Any,
        minimax_payload: dict[str, Any],
        **kwargs: Any,
    ) -> Any:
        video, sound = x
        check_latent(video, self.guide)
        if video.device not in self.fixed:
            self.fixed[video.device] = _Fixed.of(self.guide, self.tokens, video.device)
        fixed, payload, sigma = self.fixed[video.device], dict(minimax_payload), timestep.flatten()[:1] / 1000
        with host_internals(NAME):
            layout = payload["layout"]
            if layout not in self.layouts:
                self.layouts[layout] = extended_layout(layout, self.tokens, video.shape[-1] // 2, self.guide.fps)
            payload["layout"] = self.layouts[layout]
        if fixed.appended:
            # One entry for each piece, as the host restarts its noise augmentation for each.
            pieces = rearrange(fixed.appended.at(sigma), "1 n c y x -> 1 c n y x").split(
                [len(part) for part in self.guide.tokens.appended], 2
            )
            payload["cond_video_latents"] = [*payload.get("cond_video_latents", []), *pieces]
        if fixed.sound:
            sound = torch.where(fixed.sound[0], fixed.sound[1].to(sound.dtype), sound)
        if fixed.rows:
            options = _with_timesteps(executor.class_obj, fixed, payload, sigma, options)
        return executor([video, sound], timestep, context, options, *rest, minimax_payload=payload, **kwargs)


def _with_timesteps(
    network: Any, fixed: _Fixed, payload: dict[str, Any], sigma: Tensor, options: dict[str, Any]
) -> dict[str, Any]:
    by_start = {payload["layout"].segments[place][0]: rows for place, rows in fixed.rows.items()}
    clean = payload.get("visual_cond_noise_aug", VISUAL_COND_TIMESTEP)
    times = (1 - (1 - fixed.levels) * sigma).clamp(max=clean).maximum(1 - sigma)
    shared: dict[str, Any] = {}

    def run(block: Block, args: dict[str, Any]) -> dict[str, Any]:
        if not shared:
            with host_internals(NAME):
                first = len(args["t_emb"]) * MODALITIES
                shared["t_emb"] = torch.cat([args["t_emb"], _time_embedding(network, times).to(args["t_emb"])])
                shared["mod_segments"] = [
                    (
                        start,
                        stop,
                        row if (ours := by_start.get(start)) is None else (first + ours).where(ours >= 0, row),
                    )
                    for start, stop, row in args["mod_segments"]
                ]
        return block(args | shared)

    return with_block_patches(options, len(network.blocks), run)


def create(model: ModelPatcher, method: str) -> Backbone:
    return H3(model, method)
