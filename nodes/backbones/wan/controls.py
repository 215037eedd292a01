"""The control videos that ComfyUI's own Wan nodes put on a conditioning, cut for each window."""

import torch
from comfy.latent_formats import LatentFormat
from torch import Tensor

from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.windows import Window

from ...host.latents import Options


def vace_in(options: Options, shot: PlannedShot, window: Window, latent_format: LatentFormat) -> Options:
    if not (controls := options.get("vace_frames")):
        return {}
    time, length = shot.grid.time, shot.canvas.length
    for control in controls:
        # The stock node puts a reference before the video, with a zero latent as its part to redraw.
        redrawn = control[:, 16:, :1]
        if torch.allclose(redrawn, latent_format.process_out(torch.zeros_like(redrawn)), atol=1e-3):
            raise CanvasError(
                "The conditioning holds WanVaceToVideo's reference image, which cannot be cut into windows. "
                "Disconnect reference_image, and place the picture on the canvas as a reference."
            )
        _check_shape(control, shot, "WanVaceToVideo's control video")
    # A loop runs on past its end into its own start.
    latents = [k if k < time.latent_count(length) else time.latent_of(time.origin(k) - length) for k in window.latents]
    return {name: [part[:, :, latents] for part in options[name]] for name in ("vace_frames", "vace_mask")}


def check_images(options: Options, shot: PlannedShot) -> None:
    if (images := options.get("concat_latent_image")) is None:
        return
    if len(shot.windows) > 1 or shot.redo or any(p.guides for p in shot.canvas.placements):
        raise CanvasError("The conditioning already holds start or end images. Place those on the canvas instead.")
    _check_shape(images, shot, "the start and end images")


def _check_shape(latents: Tensor, shot: PlannedShot, what: str) -> None:
    time, (width, height) = shot.grid.time, shot.padded_size
    count = time.latent_count(shot.canvas.length)
    if not shot.is_whole:
        raise CanvasError(
            f"The conditioning holds {what}, which cannot follow a cut. Place that on the canvas instead."
        )
    if latents.shape[2:] != (count, *shot.latent_shape[2:]):
        raise CanvasError(
            f"The conditioning holds {what} at another size or length than the canvas. Set that node to "
            f"{width}x{height} and {time.length(count)} frames."
        )
