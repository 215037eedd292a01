"""Random instances of the host's real architectures, saved as checkpoints and read by its stock loaders."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import comfy.ops
import comfy.sd
import comfy.utils
import torch
from comfy.ldm.lightricks import av_model, latent_upsampler
from comfy.ldm.lightricks import model as ltx_model
from comfy.ldm.lightricks.vae import audio_vae, causal_video_autoencoder
from comfy.ldm.minimax import audio_vae as h3_audio
from comfy.ldm.minimax import model as h3_model
from comfy.ldm.minimax import vae as h3_vae
from comfy.ldm.wan import model as wan_model
from comfy.ldm.wan import vae as wan_vae
from comfy.ldm.wan import vae2_2
from safetensors.torch import save_file
from torch import Tensor

TEXT_WIDTH = 16
WAN = {"dim": 24, "ffn_dim": 48, "num_heads": 2, "num_layers": 2, "text_dim": TEXT_WIDTH}
LTX = {
    "num_attention_heads": 2,
    "attention_head_dim": 12,
    "cross_attention_dim": 24,
    "num_layers": 2,
    "caption_channels": TEXT_WIDTH,
    "causal_temporal_positioning": True,
}
LTX_2 = LTX | {
    "audio_num_attention_heads": 2,
    "audio_attention_head_dim": 8,
    "audio_cross_attention_dim": 16,
    "connector_attention_head_dim": 8,
    "connector_num_attention_heads": 2,
    "connector_num_layers": 1,
    "rope_type": "split",
    "use_middle_indices_grid": True,
}
LTX_2_3 = LTX_2 | {"cross_attention_adaln": True, "apply_gated_attention": True}
H3 = {
    "hidden_size": 32,
    "num_layers": 2,
    "token_refiner_num_layers": 1,
    "num_attention_heads": 2,
    "attention_head_dim": 16,
    "ffn_hidden_size": 48,
    "text_dim": TEXT_WIDTH,
    "time_embed_hidden_size": 16,
    "time_embed_dim": 16,
    "rope_inv_freq_len": 2,
}
MODELS: dict[str, tuple[Any, dict[str, Any], str]] = {
    "wan": (wan_model.WanModel, WAN, "wan"),
    "wan_i2v": (wan_model.WanModel, WAN | {"in_dim": 36, "model_type": "i2v"}, "wan"),
    "wan22_i2v": (wan_model.WanModel, WAN | {"in_dim": 36}, "wan"),
    "vace": (wan_model.VaceWanModel, WAN | {"vace_layers": 2, "vace_in_dim": 96}, "wan"),
    "wan_5b": (wan_model.WanModel, WAN | {"in_dim": 48, "out_dim": 48}, "wan_5b"),
    "ltxv": (ltx_model.LTXVModel, LTX, "ltx"),
    "ltx2": (av_model.LTXAVModel, LTX_2, "ltx"),
    "ltx2_3": (av_model.LTXAVModel, LTX_2_3, "ltx"),
    "ltx2_5": (av_model.LTXAVModel, LTX_2_3 | {"ff_bias": False, "use_keyframes_abs_pos_embedding": True}, "ltx"),
    "h3": (h3_model.MiniMaxH3Model, H3, "h3"),
    "h3_curves": (h3_model.MiniMaxH3Model, H3 | {"adaln_curve_grid": 33}, "h3"),
}


def random_weights(network: torch.nn.Module, seed: int = 0) -> dict[str, Tensor]:
    """The host's layers leave their weights uninitialised."""
    generator, weights = torch.Generator().manual_seed(seed), {}
    for name, tensor in network.state_dict().items():
        noise = torch.randn(tensor.shape, generator=generator)
        if tensor.numel() > max(tensor.shape, default=1):
            weights[name] = noise / (tensor.numel() / len(tensor)) ** 0.5
        else:
            is_scale = any(part in name.rsplit(".", 1)[-1] for part in ("weight", "gamma", "std", "inv_freq", "alpha"))
            weights[name] = is_scale + 0.1 * noise
    return weights


def save_model(family: str, folder: Path, seed: int = 0, **changes: Any) -> Path:
    kind, config, _ = MODELS[family]
    config, path = config | changes, folder / f"{family}_{seed}.safetensors"
    weights = random_weights(kind(**config, operations=comfy.ops.disable_weight_init), seed)
    save_file(weights, path, {"config": json.dumps({"transformer": config})})
    return path


def save_quantised(path: Path) -> Path:
    """A copy whose blocks' matrices are scaled fp8, as quantised checkpoints are published."""
    weights, metadata = comfy.utils.load_torch_file(str(path), return_metadata=True)
    layers = [
        name.removesuffix(".weight")
        for name, w in weights.items()
        if "blocks." in name and name.endswith(".weight") and w.ndim == 2
    ]
    for layer in layers:
        weights[f"{layer}.weight_scale"] = scale = weights[f"{layer}.weight"].abs().max() / 448
        weights[f"{layer}.weight"] = (weights[f"{layer}.weight"] / scale).to(torch.float8_e4m3fn)
    formats = json.dumps({"layers": {layer: {"format": "float8_e4m3fn"} for layer in layers}})
    save_file(weights, copy := path.with_name(f"fp8_{path.name}"), metadata | {"_quantization_metadata": formats})
    return copy


def save_upscaler(folder: Path) -> Path:
    """LTX's spatial latent upsampler."""
    config: dict[str, Any] = {"in_channels": 128, "mid_channels": 32, "num_blocks_per_stage": 1, "dims": 3}
    network = latent_upsampler.LatentUpsampler.from_config(config, comfy.ops.disable_weight_init)
    save_file(random_weights(network), path := folder / "upscaler.safetensors", {"config": json.dumps(config)})
    return path


def load_model(path: Path, dtype: torch.dtype = torch.float32) -> Any:
    return comfy.sd.load_diffusion_model(str(path), {"dtype": dtype})


def _vae(network: torch.nn.Module, config: dict[str, Any] | None = None) -> Any:
    return comfy.sd.VAE(
        random_weights(network), dtype=torch.float32, metadata=config and {"config": json.dumps(config)}
    )


def _narrowed(module: Any, name: str, **sizes: Any) -> Any:
    """The stock loader fixes these classes' widths, so it is handed the same class with narrower arguments."""
    kind = getattr(module, name)
    with patch.object(module, name, lambda **arguments: kind(**arguments | sizes)):
        return _vae(kind(**sizes))


LTX_VAE = {
    "dims": 3,
    "latent_channels": 128,
    "blocks": [["res_x", 1], *[["compress_all", 1]] * 3, ["res_x", 1]],
    "patch_size": 4,
    "norm_layer": "pixel_norm",
    "latent_log_var": "uniform",
    "encoder_base_channels": 4,
    "decoder_base_channels": 4,
}


def _ltx_vae() -> Any:
    return _vae(causal_video_autoencoder.VideoVAE(config=LTX_VAE), {"vae": LTX_VAE})


def save_ltx_vae(folder: Path) -> Path:
    weights = random_weights(causal_video_autoencoder.VideoVAE(config=LTX_VAE))
    save_file(weights, path := folder / "ltx_vae.safetensors", {"config": json.dumps({"vae": LTX_VAE})})
    return path


def _ltx_audio_vae() -> Any:
    layers: dict[str, Any] = {
        "double_z": True,
        "mel_bins": 64,
        "z_channels": 8,
        "resolution": 256,
        "in_channels": 2,
        "out_ch": 2,
        "ch": 4,
    }
    layers |= {
        "ch_mult": [1, 1, 1],
        "num_res_blocks": 1,
        "attn_resolutions": [],
        "norm_type": "pixel",
        "causality_axis": "height",
        "mid_block_add_attention": False,
    }
    vocoder = {
        "upsample_initial_channel": 32,
        "upsample_rates": [6, 5, 2, 2, 2],
        "upsample_kernel_sizes": [16, 15, 8, 4, 4],
    }
    config = {"audio_vae": {"model": {"params": {"ddconfig": layers}}}, "vocoder": vocoder}
    return _vae(audio_vae.AudioVAE({"config": config}), config)


def _h3_vae() -> Any:
    with patch.object(h3_vae, "ViT3DDecoder", partial(h3_vae.ViT3DDecoder, num_layers=1, heads=1)):
        return _narrowed(h3_vae, "MiniMaxH3VideoVAE", ch=32, ch_mult=(1,) * 6, num_res_blocks=1)


WAN_TIME = {"temperal_downsample": [False, True, True]}
VAES: dict[str, Callable[[], Any]] = {
    "wan": lambda: _vae(wan_vae.WanVAE(dim=4, z_dim=16, **WAN_TIME)),
    "wan_5b": lambda: _narrowed(vae2_2, "WanVAE", dim=4, dec_dim=4, z_dim=48, **WAN_TIME),
    "ltx": _ltx_vae,
    "ltx_audio": _ltx_audio_vae,
    "h3": _h3_vae,
    "h3_audio": lambda: _narrowed(h3_audio, "MiniMaxH3AudioVAE", encoder_dim=2, latent_dim=64, decoder_dim=128),
}


def random_prompt(family: str, seed: int = 0, width: int = TEXT_WIDTH, tokens: int = 5) -> list[list[Any]]:
    text = torch.randn(
        1, tokens, width * (2 if family.startswith("ltx2") else 1), generator=torch.Generator().manual_seed(seed)
    )
    return [[text, {"attention_mask": torch.ones(1, tokens, dtype=torch.long)} if family == "ltxv" else {}]]
