"""Trains the shipped sketch transformer further, on a GPU. Run it again to resume."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from videocanvas_core.encode.adapter import EVERY_FORM
from videocanvas_core.training.sketch.refine import refine
from videocanvas_core.training.sketch.schedule import Budget
from videocanvas_core.training.sketch.transformer import Size

from .sketch_lab import shipped_autoencoder


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the new file and its checkpoint")
    parser.add_argument("--minutes", type=float, default=15)
    args = parser.parse_args(arguments)
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    vae = shipped_autoencoder()
    from ..nodes.backbones.sketch.export import load_transformer, save_transformer
    from ..nodes.backbones.sketch.loading import TRANSFORMER, WEIGHTS

    args.out.mkdir(parents=True, exist_ok=True)
    model = load_transformer(WEIGHTS / TRANSFORMER, Size())
    refine(model, vae, Budget(args.minutes), args.out / "refined.pt")
    save_transformer(model, args.out / TRANSFORMER, EVERY_FORM)


if __name__ == "__main__":
    main()
