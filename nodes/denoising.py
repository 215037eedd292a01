"""Denoises one window with the host's samplers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import comfy.sample
import comfy.samplers
import comfy.utils
import torch
from comfy.model_patcher import ModelPatcher
from torch import Tensor

from ..videocanvas_core.errors import CanvasError
from .backbones.base import Backbone, Guide
from .guidance import Conditioning, guided_conditioning, guided_latent, guided_model, joined, streams_of


@dataclass(frozen=True, eq=False)
class Schedule:
    """Each stage is a model and the sigmas that it covers; Wan 2.2 14B has two."""

    stages: Sequence[tuple[ModelPatcher, Tensor]]
    sampler: comfy.samplers.Sampler
    cfg: float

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
    ) -> "Schedule":
        if sigmas is None:
            sigmas = comfy.samplers.KSampler(model, steps, "cpu", sampler_name, scheduler, denoise).sigmas
        if len(sigmas) < 2:
            raise CanvasError("The schedule has no steps. Raise denoise, or give at least two sigmas.")
        split = round((len(sigmas) - 1) * switch_at) if low_noise_model else len(sigmas)
        stages = [(model, sigmas[: split + 1]), (low_noise_model, sigmas[split:])]
        return Schedule(
            [stage for stage in stages if len(stage[1]) > 1],
            sampler or comfy.samplers.sampler_object(sampler_name),
            cfg,
        )

    @property
    def steps(self) -> int:
        return sum(len(sigmas) - 1 for _, sigmas in self.stages)

    def run(
        self,
        backbone: Backbone,
        guide: Guide,
        prompts: tuple[Conditioning, Conditioning],
        start: list[Tensor],
        seed: int,
        on_step: Callable[[Any], None],
    ) -> list[Tensor]:
        """The window's streams, denoised from `start`."""
        positive, negative = (guided_conditioning(prompt, backbone, guide) for prompt in prompts)
        models = [guided_model(model, backbone, guide) for model, _ in self.stages]
        noise = comfy.sample.prepare_noise(joined(start), seed)
        for model, (_, sigmas) in zip(models, self.stages, strict=True):
            latent = guided_latent(start, backbone, guide)
            samples = comfy.sample.sample_custom(
                model,
                noise,
                self.cfg,
                self.sampler,
                sigmas,
                positive,
                negative,
                latent["samples"],
                noise_mask=latent.get("noise_mask"),
                callback=lambda step, x0, x, total: on_step(x0),
                disable_pbar=not comfy.utils.PROGRESS_BAR_ENABLED,
                seed=seed,
            )
            start = streams_of(samples)
            noise = joined([torch.zeros_like(stream) for stream in start])
        return start
