"""Wan models that read a control video: VACE, image-to-video and first-last-frame."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from videocanvas_core.compose.frames import Frame
from videocanvas_core.conditions.plan import Footprint, Piece, Slot
from videocanvas_core.conditions.recipe import TOUCHED, Recipe
from videocanvas_core.conditions.tokens import encode_pieces
from videocanvas_core.errors import CanvasError
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.usage import Survey, frames_text

from ...host.codec import Codec
from ..base import EncodedWindow, WindowContent
from .backbone import Wan


class Channels(Wan):
    """The canvas becomes a grey-padded video and a mask. A weak placement is partly masked."""

    def choose(self, method: str) -> Recipe:
        if method not in ("auto", "channels"):
            raise CanvasError(f"{self.name} takes the canvas through its control channels only. Set method to auto.")
        self.insisted = method == "channels"
        return Recipe(append=False, outside=False)

    @property
    def method(self) -> str:
        return "channels (a control video and its mask)"

    @property
    def evidence(self) -> str:
        return super(Wan, self).evidence

    def plan(self, footprints: Mapping[int, Footprint], latent_count: int) -> Sequence[Piece]:
        slots = [Slot(range(t, t + 1), f.strength * (f.cover > TOUCHED)) for t, f in footprints.items()]
        return [Piece(tuple(footprints), 0, tuple(slots), "channels")]

    def guide(self, known: WindowContent, codec: Codec, fps: float) -> EncodedWindow:
        tokens = encode_pieces([], {}, known.shape, self.grid, self.recipe, codec)
        given = {**known.decoded(), **known.frames}
        frames = [given.get(t) for t in range(self.grid.time.length(known.shape[0]))]
        if not any(frames):
            return EncodedWindow(tokens, fps)
        unknown = torch.ones(len(frames), *(count * self.grid.token_pixels for count in known.shape[1:]))
        for t, frame in given.items():
            unknown[t] = 1 - frame.coverage * frame.strength
        return EncodedWindow(tokens, fps, self.compile(frames, unknown, codec))

    @abstractmethod
    def compile(self, frames: Sequence[Frame | None], unknown: Tensor, codec: Codec) -> dict[str, Any]:
        """The CONDITIONING values for these frames, where `unknown` [frame, H, W] is 1 for what to generate."""

    def wrapper(self, guide: EncodedWindow) -> None:
        return None


class ImageToVideo(Channels):
    name = "Wan image-to-video"

    def compile(self, frames: Sequence[Frame | None], unknown: Tensor, codec: Codec) -> dict[str, Any]:
        mask = functional.avg_pool2d(unknown, self.grid.latent_pixels)
        mask = rearrange(torch.cat([mask[:1].expand(3, -1, -1), mask]), "(t c) h w -> 1 c t h w", c=4)
        return {"concat_latent_image": codec.raw(frames, "grey"), "concat_mask": mask}

    def review(self, timeline: Timeline, survey: Survey) -> list[str]:
        served = {t for usage in survey.usages for t in usage.served} - {0, timeline.canvas.length - 1}
        return (
            ["Stock weights were trained on whole first and last frames; other frames may be followed loosely."]
            if served
            else []
        )


def sampled_frames(length: int, latent_count: int) -> Tensor:
    """The frames whose mask VACE sees: one for each latent, evenly spread."""
    frames = torch.arange(length, dtype=torch.float32).view(1, 1, -1)
    return functional.interpolate(frames, latent_count, mode="nearest-exact").flatten().long()


class Vace(Channels):
    name = "Wan VACE"

    def compile(self, frames: Sequence[Frame | None], unknown: Tensor, codec: Codec) -> dict[str, Any]:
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

        seen = unknown[sampled_frames(len(frames), self.grid.time.latent_count(len(frames)))]
        mask = rearrange(seen, "t (h y) (w x) -> 1 (y x) t h w", y=8, x=8)
        return {"vace_frames": [torch.cat([part(True), part(False)], 1)], "vace_mask": [mask], "vace_strength": [1.0]}

    def condition(self, options: Mapping[str, Any], guide: EncodedWindow) -> dict[str, Any]:
        return {**options, **{name: [*options.get(name, []), *values] for name, values in guide.channels.items()}}

    def review(self, timeline: Timeline, survey: Survey) -> list[str]:
        seen: set[int] = set()
        for window in timeline.windows:
            seen |= set((sampled_frames(window.length, len(window.latents)) + window.origin).tolist()) & set(
                window.new_frames
            )
        ends, remarks = {0, timeline.grid.time.length(timeline.latent_shape[1]) - 1}, []
        for index, usage in enumerate(survey.usages):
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
