"""The host's VAE, speaking in frames and model-space latents, with a memory of what it has encoded."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import comfy.model_management
import torch
from comfy.latent_formats import LatentFormat
from comfy.sd import VAE
from torch import Tensor

from videocanvas_core.compose.frames import Fill, Frame, filled
from videocanvas_core.units.time_grids import SoundGrid, TokenGrid
from videocanvas_core.waveform import Sound

CACHE_BYTES = 64 << 20
SMALLEST_TILE = 256  # pixels
SHORTEST_TILE = 8  # latents

_encoded: WeakKeyDictionary[VAE, OrderedDict[object, Tensor]] = WeakKeyDictionary()


def fits_grid(vae: VAE, grid: TokenGrid) -> bool:
    shape = vae.latent_dim, vae.latent_channels, vae.spacial_compression_encode()
    return shape == (3, grid.channels, grid.latent_pixels)


def fits_sound(vae: VAE, grid: SoundGrid) -> bool:
    return (vae.latent_dim, vae.latent_channels, vae.output_channels) == (2, grid.shape[0], 2)


def video_of(frames: Sequence[Frame | None], fill: Fill) -> Tensor:
    """[frame, H, W, 3], grey where there is no frame. At least one must be given."""
    shape = next(frame for frame in frames if frame).rgba.shape[1:]
    pixels = torch.full((len(frames), 3, *shape), 0.5)
    for index, frame in enumerate(frames):
        if frame:
            held = index and frame is frames[index - 1]
            pixels[index] = pixels[index - 1] if held else filled(frame.rgba[None], fill)[0]
    return pixels.movedim(1, -1)


def decode(vae: VAE, latents: Tensor) -> Tensor:
    """[frame, 3, H, W], in tiles if the host's estimate does not fit.

    The host waits to run out of memory first, but on Windows the driver spills into RAM instead, and crawls.
    """
    comfy.model_management.throw_exception_if_processing_interrupted()
    needed = vae.memory_used_decode(latents.shape, vae.vae_dtype)
    comfy.model_management.load_models_gpu([vae.patcher], needed, force_full_load=vae.disable_offload)
    if needed <= (free := vae.patcher.get_free_memory(vae.device)):
        pixels = vae.decode(latents)
    else:
        count, side = _tile(vae, latents.shape, free)
        pixels = vae.decode_tiled(latents, side, side, side // 4, count, max(1, min(2, count // 4)))
    return pixels[0].movedim(-1, 1).float().cpu()


def _tile(vae: VAE, shape: Sequence[int], free: float) -> tuple[int, int]:
    """The latents that a tile lasts, and its side. Seams in time show more than seams in space, so time is cut last."""
    batch, channels, count, height, width = shape
    side, least = max(height, width), SMALLEST_TILE // vae.spacial_compression_decode()
    while vae.memory_used_decode((batch, channels, count, min(side, height), min(side, width)), vae.vae_dtype) > free:
        if side > least:
            side = max(least, side * 3 // 4)
        elif count > SHORTEST_TILE:
            count = max(SHORTEST_TILE, count * 3 // 4)
        else:
            break
    return count, max(side, least)


@dataclass(frozen=True)
class Codec:
    vae: VAE
    latent_format: LatentFormat
    audio_vae: VAE | None = None

    def __call__(self, frames: Sequence[Frame], fill: Fill) -> Tensor:
        """Model-space latents [channel, latent, H, W]."""
        return self.to_model(self.raw(frames, fill))[0]

    def to_model(self, latents: Tensor) -> Tensor:
        return self.latent_format.process_in(latents)

    def decode(self, latents: Tensor) -> Tensor:
        return decode(self.vae, latents)

    @property
    def sound_rate(self) -> int:
        return int(self._audio_vae().audio_sample_rate)

    def sound(self, sound: Sound, seconds: float) -> Tensor:
        """In whole strides: the host would cut both ends to those, and so move the sound."""
        vae, count = self._audio_vae(), round(seconds * sound.rate)
        return vae.encode(sound.read(0, count + -count % vae.spacial_compression_encode()).T[None]).float().cpu()

    def _audio_vae(self) -> VAE:
        assert self.audio_vae
        return self.audio_vae

    def raw(self, frames: Sequence[Frame | None], fill: Fill) -> Tensor:
        """As the VAE gives them: [1, channel, latent, H, W]."""
        cache = _encoded.setdefault(self.vae, OrderedDict())
        key = fill, *(frame and frame.key for frame in frames)
        if any(frame and frame.key is None for frame in frames):
            return self.encode(video_of(frames, fill))
        if key not in cache:
            cache[key] = self.encode(video_of(frames, fill))
        cache.move_to_end(key)
        while len(cache) > 1 and (len(cache) > 512 or sum(latents.nbytes for latents in cache.values()) > CACHE_BYTES):
            cache.popitem(last=False)
        return cache[key]

    def encode(self, pixels: Tensor) -> Tensor:
        comfy.model_management.throw_exception_if_processing_interrupted()
        return self.vae.encode(pixels).float().cpu()
