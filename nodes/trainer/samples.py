"""Sample videos during training, with the paper's peak-frame figure."""

from pathlib import Path

import torch
from comfy.sd import VAE

from videocanvas_core.media.writer import write_playable
from videocanvas_core.metrics import Peaks, psnr
from videocanvas_core.training.objective import shifted
from videocanvas_core.training.paradigms import under

from ..host.codec import decode
from .examples import Example
from .trainable_model import TrainableModel

STEPS, SHIFT = 12, 8.0


@torch.no_grad()
def write_samples(
    trainable: TrainableModel, vae: VAE, samples: list[tuple[Path, Path]], device: torch.device, stem: Path
) -> dict[str, float]:
    """Each sample starts from the same noise every time, so that rounds can be compared."""
    peaks, sigmas = [], shifted(torch.linspace(1, 0, STEPS + 1, device=device), SHIFT)[:, None]
    stem.parent.mkdir(parents=True, exist_ok=True)
    for number, (path, caption) in enumerate(samples):
        example, prompt = Example.load(path), torch.load(caption)
        assert example.keyframe
        x = torch.randn(1, *example.latents.shape, generator=torch.Generator().manual_seed(number)).to(device)
        for sigma, following in zip(sigmas, sigmas[1:], strict=False):
            velocity, is_target = trainable.velocity(x, sigma, example, prompt)
            x = x + (following - sigma) * velocity
        x = (
            under(trainable.settings.paradigm, example.conditions, trainable.backbone.family.grid.time)[0]
            .latents.to(x)
            .lerp(x, is_target)
        )
        with torch.inference_mode():  # as when the VAE encoded
            video, (keyframe, t) = decode(vae, trainable.backbone.latent_format.process_out(x)), example.keyframe
        write_playable(
            stem.with_name(f"{stem.name}_{number}.mp4"), video, (video.shape[3], video.shape[2]), example.fps
        )
        peaks.append(Peaks(psnr(video, keyframe)[None], torch.tensor([t])))
    return {
        "exact_peak": sum(p.within(0) for p in peaks) / len(peaks),
        "keyframe_psnr": sum(p.decibels for p in peaks) / len(peaks),
    }
