"""Shorthand for ComfyUI's own nodes, and for small canvases."""

import zlib

import comfy.sample
import comfy.sd
import torch
from torch.nn import functional

from videocanvas.nodes.host.latents import streams_of
from videocanvas.tests.support.random_models import random_prompt
from videocanvas_core.canvas.patch import TensorPatch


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


def random_lora(model, seed):
    name, weight = next(
        (n, w) for n, w in model.model.state_dict().items() if "blocks.1." in n and w.ndim == 2 and n.endswith("weight")
    )
    stem, generator = name.removesuffix(".weight"), torch.Generator().manual_seed(seed)
    return {
        f"{stem}.lora_up.weight": torch.randn(len(weight), 2, generator=generator),
        f"{stem}.lora_down.weight": torch.randn(2, weight.shape[1], generator=generator),
    }


def lora_on(model, seed=0, strength=1.0, **metadata):
    weights = random_lora(model, seed)
    return comfy.sd.load_lora_for_models(model, None, weights, strength, 0, metadata or {"style": "any"})[0]


def chirp(seconds, rate=48_000, seed=0):
    """Stereo in which no stretch is like another."""
    generator, count = torch.Generator().manual_seed(seed), round(seconds * rate)
    notes = torch.rand(2, 2, int(seconds * 20) + 2, generator=generator).double()
    pitch, level = functional.interpolate(notes, count, mode="linear")
    return (0.5 * level * torch.sin((200 + 1500 * pitch).cumsum(1) * 2 * torch.pi / rate)).float()


class ToyText(comfy.sd.CLIP):
    """Stands in for a family's text encoder. Its output depends on the words and on every picture that it is shown."""

    layer_idx, use_clip_schedule, apply_hooks_to_conds = None, False, None

    def __init__(self, family):
        self.family = self.patcher = family
        self.seen = []

    def tokenize(self, text, images=(), minimax_ref_items=()):
        """References change the words by their order, kinds and times."""
        labels = "".join(f"<{item['type']} {item.get('timestamps', '')}>" for item in minimax_ref_items)
        return labels + text, [*images, *(frame[None] for item in minimax_ref_items for frame in item.get("data", ()))]

    def encode_from_tokens_scheduled(self, tokens):
        text, images = tokens
        self.seen.append(tokens)
        ((words, options),) = random_prompt(self.family, zlib.crc32(text.encode()))
        pictures = [functional.adaptive_avg_pool2d(image.movedim(-1, 1), 4).flatten(2) * 8 - 4 for image in images]
        if self.family == "h3":
            options["minimax_token_tags"] = torch.tensor([0] * 3 * len(pictures) + [1] * words.shape[1])
        return [[torch.cat([*pictures, words], 1), options]]
