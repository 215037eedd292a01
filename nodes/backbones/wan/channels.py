"""Wan's image-to-video and first-last-frame models, which read the canvas as a video and a mask."""

from dataclasses import replace

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from videocanvas_core.compose.frames import Frame
from videocanvas_core.encode.encoded import EncodedWindow, WindowContent
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.plan.roles.base import WindowInputs

from ...host.codec import Codec
from .facts import WAN_GRID
from .route import WanRoute


def video_and_mask(known: WindowContent) -> tuple[list[Frame | None], Tensor]:
    """Each frame, and [frame, H, W] which is 1 for what to generate. A weak placement is partly masked."""
    given = {**known.decoded(), **known.frames}
    frames = [given.get(t) for t in range(WAN_GRID.time.length(known.shape.latents))]
    unknown = torch.ones(len(frames), *(count * WAN_GRID.token_pixels for count in known.shape[1:]))
    for t, frame in given.items():
        unknown[t] = 1 - frame.coverage * frame.strength
    return frames, unknown


class ImageToVideo(WanRoute):
    def adapted(self, encoded: EncodedWindow, inputs: WindowInputs, codec: Codec) -> EncodedWindow:
        frames, unknown = video_and_mask(inputs.content())
        if not any(frames):
            return encoded
        mask = functional.avg_pool2d(unknown, WAN_GRID.latent_pixels)
        mask = rearrange(torch.cat([mask[:1].expand(3, -1, -1), mask]), "(t c) h w -> 1 c t h w", c=4)
        return replace(encoded, channels={"concat_latent_image": codec.raw(frames, "grey"), "concat_mask": mask})

    def review(self, plan: RenderPlan) -> list[str]:
        ends = {t for shot in plan.shots for t in (shot.start, *shot.shown[-1:])}
        if {t for usage in plan.usages for t in usage.served} - ends:
            return ["Stock weights were trained on whole first and last frames; other frames may be followed loosely."]
        return []
