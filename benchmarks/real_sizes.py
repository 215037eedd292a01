"""Each family's real layer width, depth and token geometry, on random weights. Import the host before `build`."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from videocanvas_core.canvas import Canvas


@dataclass(frozen=True)
class Family:
    """`small` is a canvas that a CPU can time."""

    title: str
    key: str  # in random_models.MODELS
    widths: dict[str, int]
    depth: int
    real: Canvas
    small: Canvas

    def build(self, folder: Path, full: bool, layers: int = 1) -> Any:
        """Copies of one layer: a few in float32, or if `full` the real number, in bf16 and kept on the GPU."""
        from comfy import model_management

        from ..tests.support.random_models import load_model, save_model

        if full:
            model_management.vram_state = model_management.VRAMState.HIGH_VRAM
        path = save_model(self.key, folder, num_layers=1, **self.widths)
        model = load_model(path, torch.bfloat16 if full else torch.float32)
        network = model.model.diffusion_model
        blocks = getattr(network, "blocks", None) or network.transformer_blocks
        blocks.extend([copy.deepcopy(blocks[0]) for _ in range((self.depth if full else layers) - 1)])
        model.size = 0  # measured again when next asked for
        return model


FAMILIES = {
    "wan": Family(
        "Wan 1.3B",
        "wan",
        {"dim": 1536, "ffn_dim": 8960, "num_heads": 12},
        30,
        Canvas(672, 384, 77),
        Canvas(256, 160, 77),
    ),
    "ltxv": Family(
        "LTX-Video 2B",
        "ltxv",
        {"num_attention_heads": 32, "attention_head_dim": 64, "cross_attention_dim": 2048},
        28,
        Canvas(704, 384, 81),
        Canvas(704, 384, 81),
    ),
    "ltx2": Family(
        "LTX-2.3",
        "ltx2_3",
        {
            "num_attention_heads": 32,
            "attention_head_dim": 128,
            "cross_attention_dim": 4096,
            "audio_num_attention_heads": 32,
            "audio_attention_head_dim": 64,
            "audio_cross_attention_dim": 2048,
        },
        48,
        Canvas(704, 384, 81),
        Canvas(384, 256, 81),
    ),
    "h3": Family(
        "MiniMax H3",
        "h3",
        {
            "hidden_size": 5376,
            "num_attention_heads": 56,
            "attention_head_dim": 128,
            "ffn_hidden_size": 14336,
            "rope_inv_freq_len": 16,
        },
        50,
        Canvas(672, 384, 73),
        Canvas(256, 128, 22),
    ),
}
