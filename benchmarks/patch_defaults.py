"""How should a patch reach weights that only ever saw whole frames? Tried on a stand-in that was trained so."""

import argparse
from dataclasses import replace
from pathlib import Path
from random import Random

import torch

from videocanvas_core.compose.frames import Frame
from videocanvas_core.encode.pieces import Footprint, plan_pieces
from videocanvas_core.encode.recipe import COVERED, Recipe
from videocanvas_core.encode.tokens import TokenConditions, encode_pieces
from videocanvas_core.metrics import Peaks, border, psnr, steps
from videocanvas_core.training.masks import random_blob, random_rectangle
from videocanvas_core.training.sketch import SKETCH_GRID
from videocanvas_core.training.sketch.autoencoder import Autoencoder
from videocanvas_core.training.sketch.batches import SketchEncoder
from videocanvas_core.units.time_grids import TokenShape

from ..tests.support.footage import unseen_scene
from .sketch_lab import complete, shipped_autoencoder, small_model, table

EDGE = Recipe(prune=True, fill="edge")
LEAST_COVER = {"the same, less tokens under a quarter covered": 0.25, "the same, less all border tokens": COVERED}
ARMS = {
    "zero padding": Recipe(),
    "dropped tokens, zero fill": Recipe(prune=True),
    "dropped tokens, edge extended": EDGE,
    **dict.fromkeys(LEAST_COVER, EDGE),
    "in place, held for its slot": Recipe(in_place=True, append=False),
}


def conditions(vae: Autoencoder, recipe: Recipe, frame: Frame, t: int, least_cover: float) -> TokenConditions:
    frames = dict.fromkeys(SKETCH_GRID.time.frames_of(SKETCH_GRID.time.latent_of(t)) if recipe.in_place else [t], frame)
    footprint = Footprint.of(frame, 16)
    trimmed = replace(footprint, cover=footprint.cover * (footprint.cover >= least_cover))
    pieces = plan_pieces(dict.fromkeys(frames, trimmed), SKETCH_GRID.time, 5, recipe)
    return encode_pieces(pieces, frames, TokenShape(5, 4, 4), SKETCH_GRID, recipe, SketchEncoder(vae))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("output/lab"))
    parser.add_argument("--clips", type=int, default=128)
    args = parser.parse_args()
    vae, rng = shipped_autoencoder(), Random("patches")
    model = small_model("whole_frames", 12, vae, args.work)
    clips = [unseen_scene("patches", number).render(range(17)) for number in range(args.clips)]
    targets, masks = [1 + number % 16 for number in range(args.clips)], list[torch.Tensor]()
    while len(masks) < args.clips:
        if (mask := (random_rectangle, random_blob)[len(masks) % 2](rng, 64, 64)).mean() < 0.7:
            masks.append(mask)
    frames = [Frame(Frame.opaque(clip[t]).rgba * mask) for clip, t, mask in zip(clips, targets, masks, strict=True)]
    rows = []
    for name, recipe in ARMS.items():
        videos = complete(
            model,
            vae,
            [
                conditions(vae, recipe, frame, t, LEAST_COVER.get(name, 0))
                for frame, t in zip(frames, targets, strict=True)
            ],
        )
        cases = list(zip(videos, clips, targets, masks, strict=True))
        peaks = Peaks(
            torch.stack([psnr(video, clip[t], mask) for video, clip, t, mask in cases]), torch.tensor(targets)
        )
        halo = sum(
            ((video[t] - clip[t]).abs().mean(0) * border(mask)).sum() / border(mask).sum()
            for video, clip, t, mask in cases
        )
        made, true = torch.tensor([[steps(x, 1 - mask).mean() for x in (v, c)] for v, c, _, mask in cases]).sum(0)
        rows.append(
            (
                name,
                f"{peaks.decibels:.1f}",
                f"{peaks.within(0):.0%}",
                f"{255 * halo / len(cases):.1f}",
                f"{made / true:.2f}",
            )
        )
    print(table(("form", "dB inside", "exact peak", "error at the border, /255", "motion outside"), rows))


if __name__ == "__main__":
    main()
