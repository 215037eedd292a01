"""The paper's Figure 4, through the nodes: does likeness to a keyframe peak on the keyframe's own frame?"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import torch

from ..cli.host import import_host
from ..videocanvas_core.canvas import Canvas
from ..videocanvas_core.metrics import Peaks, psnr, steps
from ..videocanvas_core.training.masks import random_blob, random_rectangle
from .sketch_lab import patch_of, table, unseen_scene


@dataclass(frozen=True)
class Figures:
    peaks: Peaks
    motion: float  # as a share of the true clips'

    @property
    def row(self) -> tuple[str, ...]:
        return (
            f"{self.peaks.within(0):.0%}",
            f"{self.peaks.within(1):.0%}",
            f"{self.peaks.decibels:.1f}",
            f"{self.motion:.2f}",
        )


def measure(pipeline: Any, clips: int, length: int, method: str = "auto", patches: bool = False) -> Figures:
    """Targets step through every frame after the first, so every offset in a slot gets an equal share."""
    curves, targets, made, true = [], [], 0.0, 0.0
    for number in range(clips):
        clip, target = unseen_scene(f"keyframes {length}", number).render(range(length)), 1 + number * 5 % (length - 1)
        mask = (random_rectangle, random_blob)[number // 4 % 2](Random(number), 64, 64) if patches else None
        video = pipeline.render(
            Canvas(64, 64, length).place(patch_of(clip[target : target + 1], mask), target), number, method
        )
        curves.append(psnr(video, clip[target], mask))
        targets.append(target)
        made, true = made + steps(video).mean().item(), true + steps(clip).mean().item()
    return Figures(Peaks(torch.stack(curves), torch.tensor(targets)), made / true)


def plot(fractional: Peaks, rounded: Peaks, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 2.8), layout="constrained")
    for target, panel in zip((5, 6, 7, 8), figure.subplots(1, 4, sharey=True), strict=True):
        panel.axvspan(4.5, 8.5, color="0.93", label="the latent's slot")
        for peaks, style, colour, label in (
            (fractional, "o-", "#d1402f", "position t/4"),
            (rounded, ".--", "#2f6fd1", "whole slots"),
        ):
            panel.plot(peaks.curves[peaks.targets == target].mean(0), style, color=colour, markersize=3, label=label)
        panel.axvline(target, color="0.3", linewidth=0.8)
        panel.set(title=f"keyframe at {target}", xlabel="frame", xticks=range(0, 17, 4))
    figure.axes[0].set_ylabel("PSNR against the keyframe, dB")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=128)
    parser.add_argument("--plot", type=Path, default=Path("keyframes.png"))
    args = parser.parse_args()
    import_host()
    from .pipeline import Pipeline

    pipeline, arms = (
        Pipeline.sketch(),
        {"whole frame": ("auto", False), "whole slots": ("whole_slots", False), "patch": ("auto", True)},
    )
    found = {
        (length, name): measure(pipeline, args.clips, length, *arm) for length in (17, 33) for name, arm in arms.items()
    }
    print(
        table(
            ("frames", "condition", "exact", "within 1", "dB", "motion"),
            [(*key, *figures.row) for key, figures in found.items()],
        )
    )
    plot(found[17, "whole frame"].peaks, found[17, "whole slots"].peaks, args.plot)


if __name__ == "__main__":
    main()
