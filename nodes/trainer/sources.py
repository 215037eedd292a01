"""The model, VAE and text encoder that training settings name."""

from collections.abc import Callable
from pathlib import Path

import comfy.sd
import comfy.utils
from comfy.sd import CLIP

from videocanvas_core.encode.family import Family
from videocanvas_core.errors import CanvasError
from videocanvas_core.training.settings import Settings

from ..backbones.registry import check_vae, shipped_weights, trainable_family
from ..host.latents import Conditioning
from ..host.model_files import read_header
from .examples import TextEncoder
from .trainable_model import cannot_be_trained


def own_text(family: Family) -> TextEncoder | None:
    """A model without a text encoder knows a few words; any other caption says nothing to it."""
    if (read := family.own_text) is None:
        return None

    def encode(caption: str) -> Conditioning:
        try:
            return read(caption)
        except CanvasError:
            return read("")

    return TextEncoder(family.name, lambda: encode)


def encoder_of(clip: CLIP) -> Callable[[str], Conditioning]:
    return lambda caption: clip.encode_from_tokens_scheduled(clip.tokenize(caption))


def open_sources(settings: Settings) -> tuple[Path, comfy.sd.VAE, TextEncoder]:
    model = shipped_weights(settings.model) or Path(settings.model)
    for path in (model, settings.vae, *settings.text_encoder):
        if path and not (path.is_file() and path.suffix in (".safetensors", ".sft")):
            raise CanvasError(f"{path} is missing, or is not a .safetensors file.")
    names, metadata = read_header(model)
    if (family := trainable_family(names, metadata)) is None or family.training is None:
        raise cannot_be_trained(model)
    if family.training.own_vae and (text := own_text(family)):
        return model, family.training.own_vae(), text
    if not settings.text_encoder or not (settings.vae or any(name.startswith("vae.") for name in names)):
        raise CanvasError(f"{model.name} needs its text encoder and VAE. Give them with --text-encoder and --vae.")
    vae_file = str(settings.vae or model)
    weights, metadata = comfy.utils.load_torch_file(vae_file, return_metadata=True)
    vae = comfy.sd.VAE(
        comfy.utils.state_dict_prefix_replace(weights, {"vae.": ""}, filter_keys=not settings.vae), metadata=metadata
    )
    vae.throw_exception_if_invalid()
    check_vae(vae, family)
    kind = comfy.sd.CLIPType[family.training.text_encoder]
    identity = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in settings.text_encoder], kind
    return (
        model,
        vae,
        TextEncoder(
            identity, lambda: encoder_of(comfy.sd.load_clip(list(map(str, settings.text_encoder)), clip_type=kind))
        ),
    )
