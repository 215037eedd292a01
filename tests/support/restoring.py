"""Finishes a take whose latents are the pixels that stand for a model's."""

import torch

from videocanvas_core.compose.unknown import unknown_bounds
from videocanvas_core.encode.streams import Stream
from videocanvas_core.finish.finished_frame import FinishedFrame
from videocanvas_core.finish.finishing import finished_frames
from videocanvas_core.take.take import FinishedShot, Take
from videocanvas_core.units.clocks import WorkingSize
from videocanvas_core.units.time_grids import TimeGrid, TokenGrid

PIXELS = TokenGrid(TimeGrid(1), latent_pixels=1, token_latents=1, channels=3)


def finished_over(canvas, generated):
    video, frames = torch.stack(list(generated), 1)[None], range(canvas.length)
    extent = 0, frames, PIXELS, WorkingSize(*video.shape[:2:-1]), len(frames), len(frames), 1
    shot = FinishedShot(*extent, holes=unknown_bounds(canvas), picture=Stream.free(video), decoded=frames)
    return finished_frames(Take(canvas, "pixels", PIXELS, (shot,)), lambda x: x[0].movedim(1, 0), True, frames)


def restore_frames(canvas, generated):
    return map(FinishedFrame.whole, finished_over(canvas, generated))
