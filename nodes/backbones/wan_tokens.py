"""Runs condition tokens through Wan's own blocks, beside the target's."""

from collections.abc import Callable
from typing import Any

import torch
from comfy.ldm.wan.model import sinusoidal_embedding_1d
from einops import rearrange
from torch import Tensor

from ...videocanvas_core.conditions.rows import Rows, share_rows
from ...videocanvas_core.conditions.tokens import Tokens
from ...videocanvas_core.errors import CanvasError
from ...videocanvas_core.timegrid import wan_rope_time
from .base import Appended, Guide, check_latent, host_internals, with_block_patches

Block = Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]]


def rope_positions(tokens: Tokens, options: dict[str, float]) -> Tensor:
    """[token, (time, row, column)] in float32: the host's own are in the model's dtype, where 64.25 becomes 64."""
    scale, shift = (
        torch.tensor([options.get(f"{name}_{axis}", plain) for axis in "tyx"])
        for name, plain in (("scale", 1.0), ("shift", 0.0))
    )
    return torch.cat([wan_rope_time(tokens.frames[:, 1:]), tokens.cells], 1) * scale + shift


class InContext:
    """The DIFFUSION_MODEL wrapper. What does not change from step to step is worked out once for each device."""

    def __init__(self, guide: Guide) -> None:
        self.guide = guide
        self.tokens = Tokens.join(guide.tokens.appended) if guide.tokens.appended else None
        self.fixed: dict[object, tuple[Appended | None, Tensor, Tensor, Tensor]] = {}
        self.rows: dict[int, tuple[Tensor, Rows]] = {}

    def __call__(self, executor: Any, x: Tensor, timestep: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        check_latent(x, self.guide)
        with host_internals("Wan"):
            context, clip_fea, time_dim_concat, options, *rest = args
            network = executor.class_obj
            appended, rotation, clean, is_clean = self._fixed(network, x.device, options.get("rope_options") or {})
        # On 5B the host gives each latent its mean mask times the timestep; a patch's latent needs the whole of it.
        full = timestep if timestep.ndim == 1 else options["sigmas"].repeat(len(x) // len(options["sigmas"])) * 1000
        if timestep.ndim == 2:
            mask = kwargs["denoise_mask"][:, 0, :, ::2, ::2].flatten(2).float()
            uneven = mask.amin(2) != mask.amax(2)
            weak = ((mask > 0) & (mask < 1))[uneven].any()
            timestep = (mask.flatten(1) if weak else mask.amax(2)) * full[:, None]
        if is_clean.any():
            x = torch.where(is_clean, clean.to(x.dtype), x)
        shares, rows = self._rows(timestep[0].flatten())
        state = _Pass(
            rows,
            len(self.guide.tokens.in_place.flatten()),
            rotation,
            _timestep_rows(network, full[:, None] * shares.to(x.device), x.dtype),
        )
        if appended:
            values = rearrange(appended.at(full / 1000), "b n c y x -> b c n y x")
            state.extra = (
                network.patch_embedding(values.float()).flatten(2).transpose(1, 2).to(x.dtype).expand(len(x), -1, -1)
            )
        options = with_block_patches(options, len(network.blocks), state.around)
        return executor(x, timestep, context, clip_fea, time_dim_concat, options, *rest, **kwargs)

    def _fixed(
        self, network: Any, device: torch.device, rope: dict[str, float]
    ) -> tuple[Appended | None, Tensor, Tensor, Tensor]:
        key = device, tuple(rope.items())
        if key not in self.fixed:
            positions = rope_positions(self.tokens, rope) if self.tokens else torch.zeros(0, 3)
            rotation = network.rope_embedder(positions[None].to(device)).movedim(1, 2) if self.tokens else positions
            conditions = self.guide.tokens
            clean = conditions.latents.to(device), (conditions.known() == 1).to(device)
            self.fixed[key] = Appended(self.tokens, device) if self.tokens else None, rotation, *clean
        return self.fixed[key]

    def _rows(self, host_timesteps: Tensor) -> tuple[Tensor, Rows]:
        """Our shares of the timestep, and which row each token takes: one of the host's, or one of ours after them."""
        count = len(host_timesteps)
        if count not in self.rows:
            in_place = self.guide.tokens.in_place.flatten()
            strengths = torch.cat([in_place, self.tokens.strength]) if self.tokens else in_place
            distinct, ours = strengths.unique(return_inverse=True)
            # Equal rows of the host's count as one, so that the target stays a single run.
            values, same = host_timesteps.cpu().unique(return_inverse=True)
            first = torch.zeros(len(values), dtype=torch.long).scatter_(0, same, torch.arange(count))[same]
            theirs = first[(torch.arange(len(strengths)) * count // len(in_place)).clamp(max=count - 1)]
            self.rows[count] = 1 - distinct, share_rows(torch.where(strengths > 0, count + ours, theirs))
        return self.rows[count]


def _timestep_rows(network: Any, timesteps: Tensor, dtype: torch.dtype) -> Tensor:
    embedded = network.time_embedding(sinusoidal_embedding_1d(network.freq_dim, timesteps.flatten()).to(dtype))
    return network.time_projection(embedded).view(*timesteps.shape, 6, -1)


class _Pass:
    """One forward pass. Each block gets the target and the conditions; the host only ever sees the target."""

    def __init__(self, rows: Rows, target_count: int, rotation: Tensor, timestep_rows: Tensor) -> None:
        self.rows, self.count, self.rotation, self.timestep_rows = rows, target_count, rotation, timestep_rows
        self.extra: Tensor | None = None
        self.shared: dict[str, Tensor] = {}
        self.whole = self.target = Tensor()

    def around(self, inner: Block | None) -> Block:
        def block(args: dict[str, Any], host: dict[str, Any]) -> dict[str, Any]:
            if not self.shared:
                self._begin(args)
            if args["img"] is not self.target:
                self.whole = args["img"] if self.extra is None else torch.cat([args["img"], self.extra], 1)
            args = {**args, **self.shared, "img": self.rows.arrange(self.whole)}
            self.whole = Tensor()  # so that no third copy of the tokens is alive while the block runs
            self.whole = self.rows.restore((inner(args, host) if inner else host["original_block"](args))["img"])
            self.target, self.extra = self.whole[:, : self.count], self.whole[:, self.count :]
            return {"img": self.target}

        return block

    def _begin(self, args: dict[str, Any]) -> None:
        if args["img"].shape[1] != self.count:
            raise CanvasError("Wan reference or context latents cannot be mixed with canvas conditions. Remove them.")
        vec = args["vec"] if args["vec"].ndim == 4 else args["vec"][:, None]
        rotation = args["pe"] if self.extra is None else torch.cat([args["pe"], self.rotation], 1)
        self.shared = {
            "vec": torch.cat([vec, self.timestep_rows], 1)[:, self.rows.choice],
            "pe": self.rows.arrange(rotation),
        }
