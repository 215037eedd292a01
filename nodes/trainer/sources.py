"""The model, VAE and text encoder that training settings name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import comfy.sd
import comfy.utils

from videocanvas_core.errors import CanvasError
from videocanvas_core.training.settings import Settings
from videocanvas_core.training.sketch.scenes import PROMPTS

from ..backbones.sketch.loading import TRANSFORMER, WEIGHTS, load_sketch, sketch_conditioning
from ..engine.attach import Conditioning
from ..host.model_files import SKETCH_KEY, read_header
from .examples import TextEncoder


def sketch_text() -> TextEncoder:
    """The sketch model knows a few words; any other caption says nothing to it."""
    return TextEncoder(
        "sketch", lambda: lambda caption: sketch_conditioning(caption if caption.lower() in PROMPTS else "")
    )


def encoder_of(clip: Any) -> Callable[[str], Conditioning]:
    return lambda caption: clip.encode_from_tokens_scheduled(clip.tokenize(caption))


def open_sources(settings: Settings) -> tuple[Path, comfy.sd.VAE, TextEncoder]:
    model = WEIGHTS / TRANSFORMER if settings.model == "sketch" else Path(settings.model)
    for path in (model, settings.vae, *settings.text_encoder):
        if path and not (path.is_file() and path.suffix in (".safetensors", ".sft")):
            raise CanvasError(f"{path} is missing, or is not a .safetensors file.")
    names, metadata = read_header(model)
    if SKETCH_KEY in metadata:
        return model, load_sketch()[1], sketch_text()
    if not settings.text_encoder or not (settings.vae or any(name.startswith("vae.") for name in names)):
        raise CanvasError(f"{model.name} needs its text encoder and VAE. Give them with --text-encoder and --vae.")
    vae_file = str(settings.vae or model)
    weights, metadata = comfy.utils.load_torch_file(vae_file, return_metadata=True)
    vae = comfy.sd.VAE(
        comfy.utils.state_dict_prefix_replace(weights, {"vae.": ""}, filter_keys=not settings.vae), metadata=metadata
    )
    vae.throw_exception_if_invalid()
    kind = comfy.sd.CLIPType.WAN if any(name.endswith("head.modulation") for name in names) else comfy.sd.CLIPType.LTXV
    identity = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in settings.text_encoder], kind
    return (
        model,
        vae,
        TextEncoder(
            identity, lambda: encoder_of(comfy.sd.load_clip(list(map(str, settings.text_encoder)), clip_type=kind))
        ),
    )
