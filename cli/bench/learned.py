"""Measures that need pretrained weights. Each loader raises if its library or weights cannot be had."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .flow import farneback_motion, fastest

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
Measure = Callable[[Tensor], Any]


def _coherence(name: str, kind: str, output: str) -> Measure:
    """The mean cosine between neighbouring frames' features, in percent (paper, appendix B.1)."""
    transformers = import_module("transformers")
    network, processor = (
        getattr(transformers, kind).from_pretrained(name).to(DEVICE),
        transformers.AutoImageProcessor.from_pretrained(name),
    )

    def measure(video: Tensor) -> float:
        batches = (processor(list(part), do_rescale=False, return_tensors="pt").to(DEVICE) for part in video.split(16))
        features = torch.cat([getattr(network(**batch), output) for batch in batches])
        return 100 * functional.cosine_similarity(features[1:], features[:-1]).mean().item()

    return measure


def dynamic_degree(flows: Tensor, side: int) -> float:
    """VBench's rule on flows [pair, 2, H, W]: 100 if a quarter of the pairs move over 6 px at a 256 px side, else 0."""
    moving = sum(fastest(flow.movedim(0, -1).numpy()) > 6 * side / 256 for flow in flows)
    return 100.0 * (moving >= max(1, round((len(flows) + 1) / 4)))


def _raft() -> Measure:
    from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

    network = raft_large(weights=Raft_Large_Weights.DEFAULT).eval().to(DEVICE)

    def measure(video: Tensor) -> float:
        # Every second frame is about VBench's 8 a second. RAFT needs sides of 128 px or more, in steps of 8.
        size = [max(128, side + -side % 8) for side in video.shape[2:]]
        frames = functional.interpolate(video[::2], size, mode="bilinear").to(DEVICE) * 2 - 1
        flows = [network(a[None], b[None])[-1].cpu() for a, b in zip(frames, frames[1:], strict=False)]
        return dynamic_degree(torch.cat(flows), min(size))

    return measure


def _pyiqa(name: str, scale: float) -> Measure:
    metric = import_module("pyiqa").create_metric(name, device=DEVICE)
    return lambda video: scale * torch.cat([metric(part).flatten() for part in video.split(8)]).mean().item()


def _i3d() -> Measure:
    """Each video's Kinetics I3D logits, from which FVD is worked out over a whole task."""
    fvd = import_module("cdfvd.fvd").cdfvd("i3d", device=str(DEVICE))

    def measure(video: Tensor) -> Tensor:
        fvd.empty_fake_stats()
        fvd.add_fake_stats((video.movedim(1, -1)[None] * 255).round().byte().numpy())
        return torch.from_numpy(fvd.fake_stats.raw_mean / fvd.fake_stats.num_items)

    return measure


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """Between the Gaussians fitted to two sets of features [video, feature]."""
    (mean_a, cov_a), (mean_b, cov_b) = ((x.double().mean(0), x.double().T.cov(correction=0)) for x in (a, b))
    overlap = torch.linalg.eigvals(cov_a @ cov_b).real.clamp(min=0).sqrt().sum()
    return ((mean_a - mean_b).square().sum() + cov_a.trace() + cov_b.trace() - 2 * overlap).item()


@dataclass(frozen=True)
class Metric:
    label: str
    load: Callable[[], Measure]


METRICS = {
    "farneback": Metric("Farneback flow, px a frame (stand-in)", lambda: farneback_motion),
    "dinov2": Metric(
        "DINOv2 neighbour similarity (stand-in)",
        lambda: _coherence("facebook/dinov2-small", "AutoModel", "pooler_output"),
    ),
    "raft": Metric("Dynamic degree (RAFT)", _raft),
    "clip": Metric(
        "Temporal coherence (CLIP)",
        lambda: _coherence("openai/clip-vit-base-patch32", "CLIPVisionModelWithProjection", "image_embeds"),
    ),
    "musiq": Metric("Imaging quality (MUSIQ)", lambda: _pyiqa("musiq-spaq", 1)),
    "aesthetic": Metric("Aesthetic quality (LAION)", lambda: _pyiqa("laion_aes", 10)),
    "fvd": Metric("FVD (I3D)", _i3d),
}
