"""Denoises one window with the host's samplers and guiders."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import comfy.sample
import comfy.samplers
import comfy.utils
import torch
from comfy.model_patcher import ModelPatcher
from comfy.samplers import CFGGuider
from torch import Tensor

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError

from ..backbones.base import Backbone
from ..host.latents import Conditioning, as_latent, joined, streams_of
from ..host.memory import release_buffers
from .attach import guided_conditioning, guided_model, guided_streams

ROUNDING = 0.002  # schedulers take their sigmas from a table of 1,000


def prompts_of(guider: CFGGuider) -> dict[str, Conditioning]:
    """A guider's conditionings by name, as they were before it took them in."""
    added = ("cross_attn", "uuid")
    return {
        name: [[entry.get("cross_attn"), {k: v for k, v in entry.items() if k not in added}] for entry in entries]
        for name, entries in guider.original_conds.items()
    }


@dataclass(frozen=True, eq=False)
class Schedule:
    """Each stage is a model and the sigmas that it covers, as some have two experts. The guider lends its guidance."""

    stages: Sequence[tuple[ModelPatcher, Tensor]]
    sampler: comfy.samplers.Sampler
    guider: CFGGuider

    @staticmethod
    def of(
        model: ModelPatcher,
        steps: int,
        cfg: float,
        sampler_name: str,
        scheduler: str,
        denoise: float = 1,
        sigmas: Tensor | None = None,
        sampler: comfy.samplers.Sampler | None = None,
        low_noise_model: ModelPatcher | None = None,
        switch_at: float = 0.5,
        guider: CFGGuider | None = None,
    ) -> "Schedule":
        if guider is None:
            guider = CFGGuider(model)
            guider.set_cfg(cfg)
        model = guider.model_patcher
        if sigmas is None:
            sigmas = comfy.samplers.KSampler(model, steps, "cpu", sampler_name, scheduler, denoise).sigmas
        if len(sigmas) < 2:
            raise CanvasError("The schedule has no steps. Raise denoise, or give at least two sigmas.")
        split = len(sigmas)
        if low_noise_model:
            boundary = model.get_model_object("model_sampling").percent_to_sigma(switch_at - ROUNDING)
            split = int((sigmas > boundary).sum())
        stages = [(model, sigmas[: split + 1]), (low_noise_model, sigmas[split:])]
        return Schedule(
            [stage for stage in stages if len(stage[1]) > 1],
            sampler or comfy.samplers.sampler_object(sampler_name),
            guider,
        )

    @property
    def steps(self) -> int:
        return sum(len(sigmas) - 1 for _, sigmas in self.stages)

    def run(
        self,
        backbone: Backbone,
        encoded: EncodedWindow,
        prompts: Mapping[str, Conditioning],
        start: Sequence[Stream],
        seed: int,
        on_step: Callable[[Tensor], None],
        batch_index: list[int] | None = None,
    ) -> list[Tensor]:
        """The window's streams, denoised from `start`. Any guides still follow its picture."""
        guiders = [self._guider(model, backbone, encoded, prompts) for model, _ in self.stages]
        start = guided_streams(start, backbone, encoded)
        latent = as_latent(start)
        samples, noise = latent["samples"], comfy.sample.prepare_noise(latent["samples"], seed, batch_index)
        release_buffers()
        for guider, (_, sigmas) in zip(guiders, self.stages, strict=True):
            made = streams_of(
                guider.sample(
                    noise,
                    samples,
                    self.sampler,
                    sigmas,
                    denoise_mask=latent.get("noise_mask"),
                    callback=lambda step, x0, x, total: on_step(x0),
                    disable_pbar=not comfy.utils.PROGRESS_BAR_ENABLED,
                    seed=seed,
                )
            )
            release_buffers()
            # The next stage goes on from here, but what is to stay must reach it clean.
            samples = joined([given.latents.where(given.mask <= 0, x) for given, x in zip(start, made, strict=True)])
            noise = joined([torch.zeros_like(x) for x in made])
        return [made[0][:, :, encoded.lead :], *made[1:]]

    def _guider(
        self, model: ModelPatcher, backbone: Backbone, encoded: EncodedWindow, prompts: Mapping[str, Conditioning]
    ) -> CFGGuider:
        """A copy, as ComfyUI shares the given one. It may hold a second model, for the negative prompt."""
        guider = copy.copy(self.guider)
        if model is not guider.model_patcher:
            guider.model_patcher, guider.model_options = model, model.model_options
        for name, value in vars(guider).items():
            if isinstance(value, ModelPatcher):
                setattr(guider, name, guided_model(value, backbone, encoded))
        if encoded.model_patches:
            guider.model_options = guider.model_patcher.model_options
        guider.original_conds = {}
        guider.inner_set_conds({name: guided_conditioning(c, backbone, encoded) for name, c in prompts.items()})
        return guider
