"""Whether a video moves, and whether a join shows. Videos are [frame, 3, H, W] in 0..1."""

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from videocanvas_core.metrics import steps

from .flow import farneback, fastest, texture

WIDTH = 256  # flow is taken at this width, so that the figure does not depend on the video's size
APART = 0.25  # seconds
FITS = 2
NEIGHBOURS = 17  # steps on each side of a join, which hold other edges of latents on every model


def own_motion(video: Tensor, fps: float) -> float:
    """How fast things move within the picture, in widths a second.

    One zoom, pan or roll of the whole picture does not count: it is what a model does with a still it cannot animate.
    """
    apart = min(max(1, round(APART * fps)), len(video) - 1)
    height = max(16, round(video.shape[2] * WIDTH / video.shape[3]))
    frames = functional.interpolate(video[::apart], (height, WIDTH), mode="bilinear", antialias=True)
    speeds = [_after_the_camera(a, b) for a, b in zip(frames, frames[1:], strict=False)]
    return float(numpy.median(speeds)) / WIDTH * fps / apart


def _after_the_camera(a: Tensor, b: Tensor) -> float:
    """The fastest flow that is left, in pixels, once `b` is laid over `a` by the affine map that fits best."""
    size = torch.tensor(a.shape[:0:-1])
    places = functional.affine_grid(torch.eye(2, 3)[None], [1, *a.shape], align_corners=False)[0]
    # Flow cannot be told in flat areas or along straight lines, and at the edges things come into view.
    detail = torch.from_numpy(texture(a))
    used = (detail >= detail.quantile(0.6)) & (places.abs().amax(-1) < 0.85)
    affine, grid = functional.pad(places, (0, 1), value=1.0), places
    for _ in range(FITS + 1):
        laid = functional.grid_sample(b[None], grid[None], padding_mode="border", align_corners=False)[0]
        flow = torch.from_numpy(farneback(a, laid))[used]
        grid = grid + affine @ torch.linalg.lstsq(affine[used], 2 * flow / size).solution
    return fastest(flow.numpy())


def join_step(video: Tensor, frame: int) -> float:
    """The change into a window's first new frame, over the largest of the changes around it."""
    change, at = steps(video), frame - 1
    others = [*change[max(0, at - NEIGHBOURS) : at], *change[at + 1 : at + 1 + NEIGHBOURS]]
    return float(change[at] / max(others).clamp(min=0.25 / 255))
