"""`videocanvas train` and `videocanvas train-sketch`."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from videocanvas_core.errors import CanvasError
from videocanvas_core.training.footage import clip_files
from videocanvas_core.training.settings import Settings
from videocanvas_core.validation import decode

from .host import import_host
from .jobs import read_bytes

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PATHS = ("model", "data", "out", "vae", "cache", "text_encoder")


def read_settings(path: Path) -> dict[str, Any]:
    """Paths in the file are taken from its own folder."""
    try:
        given = tomllib.loads(decode(read_bytes(path), path.name))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CanvasError(f"{path.name} is not TOML: {error}. Write Windows paths in 'single quotes'.") from None

    def located(value: Any) -> Any:
        if isinstance(value, str) and not value.isprintable():
            raise CanvasError(
                f"{path.name} has a backslash that TOML reads as a control character. "
                "Write Windows paths in 'single quotes'."
            )
        return (
            [located(v) for v in value]
            if isinstance(value, list)
            else str(path.parent / value.replace("\\", "/"))
            if isinstance(value, str)
            else value
        )

    return {
        name: located(value) if name in PATHS and (name, value) != ("model", "sketch") else value
        for name, value in given.items()
    }


def train(args: argparse.Namespace) -> int:
    flags = {name: value for name, value in vars(args).items() if name in Settings.model_fields}
    settings = Settings.of((read_settings(args.config) if args.config else {}) | flags)
    if settings.out.exists() and not settings.overwrite:
        raise CanvasError(f"{settings.out} exists. Choose another name, or add --overwrite.")
    clip_files(settings.data)
    if not all(map(find_spec, ("accelerate", "peft", "tensorboard"))):
        raise CanvasError('Training needs the extra `train`. In the pack\'s folder, run: pip install ".[train]"')
    if torch.cuda.is_available():
        from accelerate import PartialState

        PartialState()  # gives this process its GPU, before ComfyUI asks which one is current
    import_host()
    from ..nodes.trainer import loop
    from ..nodes.trainer.sources import open_sources

    trainable, skipped = loop.train(settings, *open_sources(settings))
    if trainable:
        weights, metadata = trainable.export()
        save_file(weights, partial := settings.folder / "result.partial", metadata)
        partial.replace(settings.out)
        print(f"Wrote {settings.out}. Skipped {len(skipped)} files.", *skipped, sep="\n  ")
    return 0


def train_sketch(args: argparse.Namespace) -> int:
    import_host(cpu=True)
    from videocanvas_core.encode.adapter import EVERY_FORM
    from videocanvas_core.training.sketch.schedule import Budget
    from videocanvas_core.training.sketch.train_autoencoder import train_autoencoder
    from videocanvas_core.training.sketch.train_transformer import mixed_batches, train_transformer
    from videocanvas_core.training.sketch.transformer import Size, Transformer

    from ..nodes.backbones.sketch.export import save_autoencoder, save_transformer
    from ..nodes.backbones.sketch.loading import AUTOENCODER, TRANSFORMER

    if (args.out / TRANSFORMER).exists():
        raise CanvasError(f"{args.out} already holds a sketch model. Choose another folder.")
    args.out.mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)
    try:
        vae = train_autoencoder(Budget(args.vae_minutes), args.out / "vae.pt")
        torch.manual_seed(0)
        model = train_transformer(
            Transformer(Size()), Budget(args.minutes), args.out / "transformer.pt", mixed_batches(vae, "default")
        )
    finally:
        torch.set_flush_denormal(False)
    save_autoencoder(vae, args.out / AUTOENCODER)
    save_transformer(model, args.out / TRANSFORMER, EVERY_FORM)
    return 0
