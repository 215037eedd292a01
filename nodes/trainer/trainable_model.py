"""A private copy of a host model, made trainable, and the flow-matching loss on it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import comfy.sd
import comfy.utils
import torch
from comfy.patcher_extension import WrappersMP
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.errors import CanvasError
from videocanvas_core.training.objective import flow_loss, noised
from videocanvas_core.training.paradigms import under
from videocanvas_core.training.settings import Settings

from ..backbones.registry import FAMILIES, backbone_for
from ..host.latents import KEY, Conditioning
from ..host.model_files import file_metadata
from .examples import Example


def cannot_be_trained(path: Path) -> CanvasError:
    names = "; ".join(family.name for family in FAMILIES if family.training)
    return CanvasError(f"{path.name} cannot be trained. Use the unquantised weights of one of these: {names}.")


def _recomputed(forward: Callable[..., Any]) -> Callable[..., Any]:
    def fresh(x: Any, *args: Any, **kwargs: Any) -> Any:
        # Some blocks add to their input in place, which a second pass would then see.
        return forward(x.clone() if isinstance(x, Tensor) else tuple(part.clone() for part in x), *args, **kwargs)

    return lambda *args, **kwargs: checkpoint(fresh, *args, use_reentrant=False, **kwargs)


class TrainableModel(nn.Module):
    def __init__(self, path: Path, settings: Settings, dtype: torch.dtype) -> None:
        super().__init__()
        patcher = comfy.sd.load_diffusion_model(
            str(path), {"dtype": dtype if settings.mode == "lora" else torch.float32}, disable_dynamic=True
        )
        self.backbone, self.settings, self.metadata = (
            backbone_for(patcher, "in_place"),
            settings,
            file_metadata(patcher),
        )
        self.base, network = patcher.model, patcher.model.diffusion_model
        if self.base.model_config.quant_config or (facts := self.backbone.family.training) is None:
            raise cannot_be_trained(path)
        self.facts = facts
        if settings.paradigm != "in_context" and not facts.is_small:
            raise CanvasError(f"{settings.paradigm} is for comparison on a small model only.")
        torch.manual_seed(settings.seed)
        if settings.paradigm == "channel_concatenation":
            weight = network.patch_embedding.weight
            network.patch_embedding.weight = nn.Parameter(torch.cat([weight, torch.zeros_like(weight)], 1))
        if settings.mode == "lora":
            inject_adapter_in_model(
                LoraConfig(r=settings.rank, lora_alpha=settings.rank, target_modules=facts.lora_layers), network
            )
        for name, parameter in network.named_parameters():
            if parameter.requires_grad_(settings.mode == "full" or ".lora_" in name).requires_grad:
                parameter.data = parameter.data.float()
        if settings.gradient_checkpointing or (settings.gradient_checkpointing is None and not facts.is_small):
            for block in getattr(network, facts.blocks):
                block.forward = _recomputed(block.forward)

    @property
    def trained(self) -> dict[str, nn.Parameter]:
        return {name: p for name, p in self.base.diffusion_model.named_parameters() if p.requires_grad}

    def velocity(self, x: Tensor, sigma: Tensor, example: Example, prompt: Conditioning) -> tuple[Tensor, Tensor]:
        """The prediction at `x` [1, channel, latent, H, W], and where it counts. Content in place replaces `x`."""
        backbone, family, device = self.backbone, self.backbone.family, x.device
        conditions, side = under(self.settings.paradigm, example.conditions, family.grid.time)
        encoded, mask = EncodedWindow(conditions, example.fps), (1 - conditions.known()).to(device)[None, None]
        streams = [x.lerp(conditions.latents.to(x), 1 - mask)]
        masks = [mask.expand_as(x)]
        if family.sound:  # no sound is taught: the model gets noise at the same level, and no loss there
            count = family.sound.count(family.grid.time.length(x.shape[2]), example.fps)
            streams.append(
                sigma
                * torch.randn(family.sound.zeros(1, count).shape, generator=torch.Generator().manual_seed(0)).to(device)
            )
            masks.append(torch.ones_like(streams[1]))
        (packed, shapes), (packed_mask, _) = (
            comfy.utils.pack_latents(parts) if family.sound else (parts[0], None) for parts in (streams, masks)
        )
        embedding, options = prompt[0]
        given = {"latent_shapes": shapes} if shapes else {}
        given |= {"denoise_mask": packed_mask} if conditions.in_place.any() else {}
        conds = self.base.extra_conds(
            **backbone.route.condition(options, encoded), **given, cross_attn=embedding, noise=packed, device=device
        )
        inputs = {
            name: cond.cond.to(device) if isinstance(cond.cond, Tensor) else cond.cond for name, cond in conds.items()
        }
        if side is not None:
            inputs["c_concat"] = side[None].to(device)
        wrapper = backbone.route.wrapper(encoded)
        options = {"sigmas": sigma, "wrappers": {WrappersMP.DIFFUSION_MODEL: {KEY: [wrapper] if wrapper else []}}}
        velocity = (packed - self.base.apply_model(packed, sigma, transformer_options=options, **inputs)) / sigma
        return comfy.utils.unpack_latents(velocity, shapes)[0] if shapes else velocity, mask

    def forward(self, example: Example, prompt: Conditioning, noise: Tensor, sigma: Tensor) -> Tensor:
        latents = example.latents[None].to(noise)
        prediction, is_target = self.velocity(noised(latents, noise, sigma), sigma, example, prompt)
        return flow_loss(prediction, latents, noise, is_target)

    def export(self) -> tuple[dict[str, Tensor], dict[str, str]]:
        """The weights and metadata of a file for the stock LoRA loader, or in full mode for the model loader."""
        adapter, network = self.settings.adapter, self.base.diffusion_model
        note = adapter.metadata if adapter else {}
        if self.settings.mode == "full":
            kept = {name: value for name, value in self.metadata.items() if name != KEY}
            return {
                name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()
            }, kept | note
        weights = {
            f"diffusion_model.{name}".replace("lora_A.default", "lora_down").replace(
                "lora_B.default", "lora_up"
            ): p.detach().cpu().clone()
            for name, p in self.trained.items()
        }
        for name, layer in network.named_modules():
            if adapter and name == self.facts.marked_layer:
                empty = {
                    "lora_down.weight": torch.zeros(1, layer.in_features),
                    "lora_up.weight": torch.zeros(layer.out_features, 1),
                }
                weights |= {
                    f"diffusion_model.{name}.{part}": value
                    for part, value in (empty | {"alpha": torch.tensor(adapter.mark)}).items()
                }
        return weights, note
