"""Runs condition tokens through Wan's own blocks, beside the target's."""

from dataclasses import dataclass
from typing import Any

import torch
from comfy.ldm.wan.model import WanModel, sinusoidal_embedding_1d
from comfy.patcher_extension import WrapperExecutor
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.tokens import Tokens
from videocanvas_core.errors import CanvasError
from videocanvas_core.units.time_grids import interpolated_time

from ...host.memory import kept_between_passes
from ..host_changes import model_internals
from ..shared_timesteps import PerToken, Sharing
from ..wrappers import Appended, Block, BlockArguments, check_latent, with_block_patches
from .facts import WAN_GRID


def rope_positions(tokens: Tokens, options: dict[str, float]) -> Tensor:
    """[token, (time, row, column)] in float32: the host's own are in the model's dtype, where 64.25 becomes 64."""
    scale, shift = (
        torch.tensor([options.get(f"{name}_{axis}", plain) for axis in "tyx"])
        for name, plain in (("scale", 1.0), ("shift", 0.0))
    )
    return torch.cat([interpolated_time(tokens.frames[:, 1:], WAN_GRID.time), tokens.cells], 1) * scale + shift


@dataclass(frozen=True, eq=False)
class _Fixed:
    """What does not change from step to step. `strength` [token] is the target's, then the appended tokens'."""

    appended: Appended | None
    rotation: Tensor | None
    strength: Tensor
    clean: tuple[Tensor, Tensor] | None  # where content is in place, and its latents


class InContext:
    """The DIFFUSION_MODEL wrapper. Tokens are embedded on every call, as a scheduled LoRA may change the weights."""

    def __init__(self, encoded: EncodedWindow) -> None:
        self.encoded = encoded
        self.fixed: dict[object, _Fixed] = {}
        self.sharing = Sharing()

    def __call__(self, executor: WrapperExecutor, x: Tensor, timestep: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        check_latent(x, self.encoded)
        network = executor.class_obj
        with model_internals("Wan", network, executor.wrappers[: executor.idx]), kept_between_passes():
            context, clip_fea, time_dim_concat, options, *rest = args
            fixed = self._fixed(network, x.device, options.get("rope_options") or {})
        count, full, shares = self.encoded.tokens.in_place.numel(), timestep, 1 - fixed.strength
        if timestep.ndim == 2:
            # On 5B the host gives each latent its mean mask times the timestep; a patch's latent needs the whole of it.
            full = options["sigmas"].repeat(len(x) // len(options["sigmas"])) * 1000
            mask = kwargs["denoise_mask"][:, 0, :, ::2, ::2].flatten(2).float()
            weak = ((mask > 0) & (mask < 1))[mask.amin(2) != mask.amax(2)].any()
            timestep = (mask.flatten(1) if weak else mask.amax(2)) * full[:, None]
            shares = torch.where(shares < 1, shares, functional.pad(mask.flatten(1), (0, len(shares) - count)))
        if fixed.clean:
            x = torch.where(fixed.clean[0], fixed.clean[1].to(x.dtype), x)
        levels = PerToken.distinct(full[:, None] * shares)
        embedded = network.time_embedding(sinusoidal_embedding_1d(network.freq_dim, levels.rows).to(x.dtype))
        modulation, conditions = levels.with_rows(network.time_projection(embedded).unflatten(1, (6, -1))), None
        if fixed.appended:
            values = rearrange(fixed.appended.at(full / 1000), "b n c y x -> b c n y x")
            conditions = (
                network.patch_embedding(values.float()).flatten(2).transpose(1, 2).to(x.dtype).expand(len(x), -1, -1)
            )

        def forward(shared: bool) -> Tensor:
            state = _Pass(count, modulation if shared else modulation.whole(), conditions, fixed.rotation)
            patched = with_block_patches(options, len(network.blocks), state.run)
            return executor(x, timestep, context, clip_fea, time_dim_concat, patched, *rest, **kwargs)

        return self.sharing.run(forward)

    def _fixed(self, network: WanModel, device: torch.device, rope: dict[str, float]) -> _Fixed:
        key, conditions = (device, tuple(rope.items())), self.encoded.tokens
        if key not in self.fixed:
            appended, rotation, strength = None, None, conditions.in_place.flatten()
            if conditions.appended:
                tokens = Tokens.join(conditions.appended)
                appended, strength = Appended.of(tokens, device), torch.cat([strength, tokens.strength])
                rotation = network.rope_embedder(rope_positions(tokens, rope)[None].to(device)).movedim(1, 2)
            is_clean = conditions.known() == 1
            clean = (is_clean.to(device), conditions.latents.to(device)) if is_clean.any() else None
            self.fixed[key] = _Fixed(appended, rotation, strength.to(device), clean)
        return self.fixed[key]


class _Pass:
    """One forward pass. Each block gets the target and the conditions; the host only ever sees the target."""

    def __init__(
        self, target_count: int, modulation: PerToken | Tensor, embedded: Tensor | None, rotation: Tensor | None
    ) -> None:
        self.count, self.modulation, self.rotation = target_count, modulation, rotation
        self.embedded = embedded  # the conditions as they enter the first block
        self.whole: Tensor | None = None  # the last block's result, of which the host has `target`
        self.target: Tensor | None = None

    def run(self, block: Block, args: BlockArguments) -> BlockArguments:
        if args["img"].shape[1] != self.count:
            raise CanvasError("Wan reference or context latents cannot be mixed with canvas conditions. Remove them.")
        if self.embedded is None or self.rotation is None:
            return block(args | {"vec": self.modulation})
        if args["img"] is not self.target:
            self.whole = torch.cat(
                [args["img"], self.embedded if self.whole is None else self.whole[:, self.count :]], 1
            )
        ours = {"vec": self.modulation, "pe": torch.cat([args["pe"], self.rotation], 1), "img": self.whole}
        self.whole = block(args | ours)["img"]
        self.target = self.whole[:, : self.count]
        return {"img": self.target}
