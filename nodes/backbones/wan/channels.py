"""Wan models that read a control video: VACE, image-to-video and first-last-frame."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from videocanvas_core.compose.frames import Frame
from videocanvas_core.errors import CanvasError
from videocanvas_core.render.encoded import EncodedWindow, WindowContent
from videocanvas_core.render.plan import RenderPlan
from videocanvas_core.render.usage import frames_text

from ...host.codec import Codec
from ...host.latents import Options
from .facts import WAN_GRID
from .route import WanRoute


class Channels(WanRoute):
    """The canvas becomes a grey-padded video and a mask. A weak placement is partly masked."""

    def adapted(self, encoded: EncodedWindow, content: Callable[[], WindowContent], codec: Codec) -> EncodedWindow:
        known = content()
        given = {**known.decoded(), **known.frames}
        frames = [given.get(t) for t in range(WAN_GRID.time.length(known.shape.latents))]
        if not any(frames):
            return encoded
        unknown = torch.ones(len(frames), *(count * WAN_GRID.token_pixels for count in known.shape[1:]))
        for t, frame in given.items():
            unknown[t] = 1 - frame.coverage * frame.strength
        return replace(encoded, channels=self.compile(frames, unknown, codec))

    @abstractmethod
    def compile(self, frames: Sequence[Frame | None], unknown: Tensor, codec: Codec) -> Options:
        """The CONDITIONING values for these frames, where `unknown` [frame, H, W] is 1 for what to generate."""


class ImageToVideo(Channels):
    def compile(self, frames: Sequence[Frame | None], unknown: Tensor, codec: Codec) -> Options:
        mask = functional.avg_pool2d(unknown, WAN_GRID.latent_pixels)
        mask = rearrange(torch.cat([mask[:1].expand(3, -1, -1), mask]), "(t c) h w -> 1 c t h w", c=4)
        return {"concat_latent_image": codec.raw(frames, "grey"), "concat_mask": mask}

    def review(self, plan: RenderPlan) -> list[str]:
        served = {t for usage in plan.usages for t in usage.served} - {0, plan.canvas.length - 1}
        return (
            ["Stock weights were trained on whole first and last frames; other frames may be followed loosely."]
            if served
            else []
        )


def sampled_frames(length: int, latent_count: int) -> Tensor:
    """The frames whose mask VACE sees: one for each latent, evenly spread."""
    frames = torch.arange(length, dtype=torch.float32).view(1, 1, -1)
    return functional.interpolate(frames, latent_count, mode="nearest-exact").flatten().long()


@dataclass(frozen=True)
class Vace(Channels):
    insisted: bool = False  # on sending pictures that its mask skips

    def compile(self, frames: Sequence[Frame | None], unknown: Tensor, codec: Codec) -> Options:
        # VACE splits its control video by the mask into a part to keep and a part to redraw.
        def part(keep: bool) -> Tensor:
            def share(frame: Frame) -> Frame | None:
                weight = frame.strength if keep else 1 - frame.strength
                return (
                    Frame(frame.rgba * weight, frame.key and (frame.key, keep))
                    if torch.as_tensor(weight).any()
                    else None
                )

            shares = {frame: share(frame) for frame in set(frames) if frame}
            if not any(shares.values()):
                return codec.encode(torch.full((*unknown.shape, 3), 0.5))
            return codec.raw([frame and shares[frame] for frame in frames], "grey")

        seen = unknown[sampled_frames(len(frames), WAN_GRID.time.latent_count(len(frames)))]
        mask = rearrange(seen, "t (h y) (w x) -> 1 (y x) t h w", y=8, x=8)
        return {"vace_frames": [torch.cat([part(True), part(False)], 1)], "vace_mask": [mask], "vace_strength": [1.0]}

    def condition(self, options: Options, encoded: EncodedWindow) -> Options:
        return {**options, **{name: [*options.get(name, []), *values] for name, values in encoded.channels.items()}}

    def review(self, plan: RenderPlan) -> list[str]:
        timeline, seen = plan.timeline, set[int]()
        for window in timeline.windows:
            seen |= set((sampled_frames(window.length, len(window.latents)) + window.origin).tolist()) & set(
                window.new_frames
            )
        ends, remarks = {0, timeline.latent_frames - 1}, []
        for index, usage in enumerate(plan.usages):
            if usage.served and not usage.served & seen:
                label, frame = timeline.canvas.label(index), min(usage.served)
                if not (self.insisted or usage.served & ends):
                    raise CanvasError(
                        f"{label} is on {frames_text(usage.served)}, which VACE's mask skips. Move it to frame "
                        f"{min(seen, key=lambda t: abs(t - frame))}, hold it for 4 frames, or set method to channels "
                        "to send its picture without the mask."
                    )
                remarks.append(
                    f"{label}: VACE's mask skips {frames_text(usage.served)}, so only its picture reaches the "
                    "model, as with ComfyUI's own VACE node."
                )
        return remarks
