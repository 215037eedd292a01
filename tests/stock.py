"""Shorthand for ComfyUI's own nodes, and for small canvases."""

import comfy.sample
import comfy.sd
import torch

from videocanvas.nodes.guidance import streams_of
from videocanvas.videocanvas_core.patch import TensorPatch


def picture(frames=1, height=64, width=96, seed=0):
    return torch.rand(frames, height, width, 3, generator=torch.Generator().manual_seed(seed))


def patch(*args, **kwargs):
    return TensorPatch(picture(*args, **kwargs))


def ksampler(model, positive, negative, latent, seed=0, steps=2, cfg=1.0):
    import nodes

    return nodes.KSampler().sample(model, seed, steps, cfg, "euler", "simple", positive, negative, latent)[0]


def with_noise(model, positive, negative, latent, noise, cfg=1.0):
    samples = comfy.sample.sample(
        model,
        noise,
        2,
        cfg,
        "euler",
        "simple",
        positive,
        negative,
        latent["samples"],
        noise_mask=latent.get("noise_mask"),
        seed=0,
        disable_pbar=True,
    )
    return {**latent, "samples": samples}


def distance(a, b):
    """The largest difference between two LATENTs, over picture and sound."""
    pairs = list(zip(streams_of(a["samples"]), streams_of(b["samples"]), strict=True))
    assert all(x.shape == y.shape and x.isfinite().all() and x.std() > 0.01 for x, y in pairs)
    return max((x - y).abs().max().item() for x, y in pairs)


def lora_on(model, seed=0):
    name, weight = next(
        (n, w) for n, w in model.model.state_dict().items() if "blocks.1." in n and w.ndim == 2 and n.endswith("weight")
    )
    stem, generator = name.removesuffix(".weight"), torch.Generator().manual_seed(seed)
    lora = {
        f"{stem}.lora_up.weight": torch.randn(len(weight), 2, generator=generator),
        f"{stem}.lora_down.weight": torch.randn(2, weight.shape[1], generator=generator),
    }
    return comfy.sd.load_lora_for_models(model, None, lora, 1.0, 0, lora_metadata={"style": "any"})[0]
