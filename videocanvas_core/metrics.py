"""Figures that compare a video with what was asked of it. Videos are [frame, 3, H, W] in 0..1."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

MOST_DB = 100.0


def psnr(video: Tensor, reference: Tensor, mask: Tensor | None = None) -> Tensor:
    """Decibels for each frame, within a mask [H, W] or [frame, H, W]. One reference frame serves for all."""
    error = (video - reference).square().mean(-3)
    weight = torch.ones_like(error) if mask is None else mask.expand_as(error)
    return (-10 * ((error * weight).sum((-1, -2)) / weight.sum((-1, -2))).log10()).clamp(max=MOST_DB)


def steps(video: Tensor, mask: Tensor | None = None) -> Tensor:
    """The mean absolute change from each frame to the next."""
    change = video.diff(dim=0).abs().mean(1)
    return change.mean((1, 2)) if mask is None else (change * mask).sum((1, 2)) / mask.sum()


def border(mask: Tensor, pixels: int = 4) -> Tensor:
    """The band this far to each side of a mask's edge."""
    grown, shrunk = (sign * functional.max_pool2d(sign * mask[None], 2 * pixels + 1, 1, pixels)[0] for sign in (1, -1))
    return grown - shrunk


@dataclass(frozen=True)
class Peaks:
    """How likeness to a keyframe runs over time (paper, Figure 4): `curves` [clip, frame] and `targets` [clip]."""

    curves: Tensor
    targets: Tensor

    def within(self, frames: int) -> float:
        """The share of clips whose likeness peaks no further than this from the target."""
        return ((self.curves.argmax(1) - self.targets).abs() <= frames).float().mean().item()

    @property
    def decibels(self) -> float:
        return self.curves.gather(1, self.targets[:, None]).mean().item()
