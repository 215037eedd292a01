"""How well a video keeps what its canvas made known."""

from pathlib import Path

import torch
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.compose import compose
from videocanvas_core.encode.recipe import COVERED
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.metrics import psnr


def read_video(path: Path, canvas: Canvas) -> Tensor:
    patch = open_patch(path)
    if (patch.size, patch.count) != (canvas.size, canvas.length):
        raise CanvasError(
            f"{path.name} has {patch.count} frames of {patch.size}, not {canvas.length} of {canvas.size}."
        )
    return torch.stack([rgba[:3] for rgba in patch.read(range(patch.count))])


def fidelity(video: Tensor, canvas: Canvas) -> dict[str, float]:
    """PSNR where known, and for lone keyframes how many frames away the likeness to them peaks."""
    decibels, errors = [], []
    lone = {placement.frame for placement in canvas.placements if placement.duration == 1}
    for t, frame in enumerate(compose(canvas, range(canvas.length))):
        if frame and (known := (frame.coverage >= COVERED).float()).any():
            decibels.append(psnr(video[t], frame.rgba[:3], known).item())
            if t in lone:
                errors.append(abs(int(psnr(video, frame.rgba[:3], known).argmax()) - t))
    return {name: sum(values) / len(values) for name, values in (("psnr", decibels), ("peak_error", errors)) if values}
