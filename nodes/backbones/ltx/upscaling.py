"""Upscales a first stage with LTX's latent upsampler, a window at a time."""

from dataclasses import replace

import comfy.model_management
import comfy.utils
import torch
from comfy.sd import VAE
from nodes import NODE_CLASS_MAPPINGS

from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError

from ...host.latents import KEY, Latent, latent_of, take_of
from ...host.memory import release_buffers
from ..registry import check_vae, family_of
from .facts import LTX_GRID

MARGIN = 8  # latents upsampled on each side of a chunk and thrown away


def upscaled(latent: Latent, upscale_model: object, vae: VAE) -> Latent:
    """The sound comes through as it is, with its noise mask. The picture's mask is dropped, as by the stock node."""
    take = take_of(latent) if KEY in latent else None
    if take is None or take.grid != LTX_GRID:
        raise CanvasError("This latent was not sampled from a canvas on LTX. Upscale it with ComfyUI's own nodes.")
    check_vae(vae, family_of(take))
    network = getattr(upscale_model, "model", None)
    if not getattr(network, "spatial_upsample", False) or getattr(network, "temporal_upsample", False):
        raise CanvasError("The upscale model is not LTX's spatial upscaler. Load the one that comes with this model.")
    progress, shots = comfy.utils.ProgressBar(sum(shot.count for shot in take.shots)), []
    for shot in take.shots:
        chunk, parts = LTX_GRID.time.latent_count(shot.window), []
        for start in range(0, shot.count, chunk):
            comfy.model_management.throw_exception_if_processing_interrupted()
            first = max(0, start - MARGIN)
            given = {"samples": shot.latents(range(first, start + chunk + MARGIN))}
            larger = NODE_CLASS_MAPPINGS["LTXVLatentUpsampler"].execute(given, upscale_model, vae)[0]["samples"]
            parts.append(larger[:, :, start - first :][:, :, :chunk].float().cpu())
            release_buffers()
            progress.update(parts[-1].shape[2])
        shots.append(replace(shot, picture=Stream.free(torch.cat(parts, 2)), frozen=()))
    return latent_of(replace(take, shots=tuple(shots)))
