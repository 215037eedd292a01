"""The paper's Figure 4, through the nodes: does likeness to a keyframe peak on the keyframe's own frame?"""

from dataclasses import dataclass
from random import Random
from typing import Any

import torch

from videocanvas.tests.support.footage import patch_of, unseen_scene
from videocanvas_core.canvas import Canvas
from videocanvas_core.metrics import Peaks, psnr, steps
from videocanvas_core.training.masks import random_blob, random_rectangle


@dataclass(frozen=True)
class KeyframeFigures:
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


def measure(pipeline: Any, clips: int, length: int, method: str = "auto", patches: bool = False) -> KeyframeFigures:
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
    return KeyframeFigures(Peaks(torch.stack(curves), torch.tensor(targets)), made / true)
