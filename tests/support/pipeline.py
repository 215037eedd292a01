"""A canvas through the pack's own nodes, in this process. Import the host first."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from videocanvas.nodes.backbones.sketch.nodes import VideoCanvasSketchModel
from videocanvas.nodes.sampling_nodes import DecodeVideo, EncodeConditions, VideoCanvasSampler
from videocanvas_core.canvas import Canvas


@dataclass(frozen=True)
class Pipeline:
    model: Any
    vae: Any
    conditioning: Any
    steps: int = 12

    @staticmethod
    def sketch() -> "Pipeline":
        return Pipeline(*VideoCanvasSketchModel.execute().args)

    @torch.inference_mode()
    def encode(self, canvas: Canvas, method: str = "auto", **options: Any) -> Any:
        return EncodeConditions.execute(canvas, self.model, self.vae, method, **options).args[0]

    @torch.inference_mode()
    def sample(self, conditions: Any, seed: int = 0, **options: Any) -> dict[str, Any]:
        settings = {
            "model": self.model,
            "steps": self.steps,
            "cfg": 1.0,
            "sampler_name": "euler",
            "scheduler": "simple",
            "resume": False,
        }
        prompts = {"positive": self.conditioning, "negative": self.conditioning}
        return VideoCanvasSampler.execute(conditions=conditions, seed=seed, **(settings | prompts | options)).args[0]

    @torch.inference_mode()
    def decode(self, latent: dict[str, Any], restore: str = "off", **options: Any) -> Any:
        return DecodeVideo.execute(latent, self.vae, restore, **options).args[0]

    def frames(self, latent: dict[str, Any], restore: str = "off") -> Tensor:
        return self.decode(latent, restore).get_components().images.movedim(-1, 1)

    def render(
        self, canvas: Canvas, seed: int = 0, method: str = "auto", restore: str = "off", **options: Any
    ) -> Tensor:
        """[frame, 3, H, W]. `options` go to Encode Conditions."""
        return self.frames(self.sample(self.encode(canvas, method, **options), seed), restore)
