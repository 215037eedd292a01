"""Prints the figures for each feature, over more seeds than the tests take."""

import argparse
from collections.abc import Callable
from typing import Any

import torch

from ..cli.host import import_host
from ..tests.support.feature_figures import Figures, focus, long_video, loop, over_seeds, painting, pan, savings
from ..tests.support.shape_figures import shapes
from .sketch_lab import table

MEASURES: dict[str, tuple[Callable[[Any, int], Figures], int]] = {
    "shapes": (shapes, 128),
    "long_video": (long_video, 6),
    "loop": (loop, 32),
    "pan": (pan, 18),
    "painting": (painting, 32),
    "focus": (focus, 48),
    "savings": (savings, 48),
}


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MEASURES), help=", ".join(MEASURES))
    parser.add_argument("--seeds", type=int)
    args = parser.parse_args()
    import_host()
    from ..tests.support.pipeline import Pipeline

    for name in args.names:
        measure, seeds = MEASURES[name]
        found = over_seeds(measure, Pipeline.sketch(), args.seeds or seeds)
        rows = [(figure, len(v), f"{v.mean():.2f}", f"{v.min():.2f} to {v.max():.2f}") for figure, v in found.items()]
        print(table((name, "seeds", "mean", "range"), rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
