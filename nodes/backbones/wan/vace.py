"""VACE, which reads pictures, control videos and references through one kind of context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from videocanvas_core.compose.frames import Frame
from videocanvas_core.compose.unknown import restored
from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.references import sheet
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.plan.roles.base import WindowInputs
from videocanvas_core.units.spans import frames_text

from ...host.codec import Codec
from ...host.latents import Options
from .channels import video_and_mask
from .facts import WAN_GRID
from .route import WanRoute

WHITE = 1.0  # what VACE's authors pad a reference with


def sampled_frames(length: int, latent_count: int) -> Tensor:
    """The frames whose mask VACE sees: one for each latent, evenly spread."""
    frames = torch.arange(length, dtype=torch.float32).view(1, 1, -1)
    return functional.interpolate(frames, latent_count, mode="nearest-exact").flatten().long()


class _Context(NamedTuple):
    latents: Tensor  # the part to keep, and then the part to redraw, as channels
    mask: Tensor
    strength: float


def _context(
    frames: Sequence[Frame | None], unknown: Tensor, control: Sequence[Frame | None], strength: float, codec: Codec
) -> _Context:
    """The mask splits a video into a part to keep and a part to redraw. A control shows in the second."""

    def kept(frame: Frame | None) -> Frame | None:
        return frame and Frame(frame.rgba * frame.strength, frame.key and (frame.key, True))

    def redrawn(frame: Frame | None, guide: Frame | None) -> Frame | None:
        if frame is None:
            return guide
        if guide is None and not torch.as_tensor(1 - frame.strength).any():
            return None
        rgba = frame.rgba * (1 - frame.strength) + (guide.rgba * (1 - frame.coverage) if guide else 0)
        return Frame(rgba, frame.key and (frame.key, False, guide and guide.key))

    def encoded(part: list[Frame | None]) -> Tensor:
        return codec.raw(part, "grey") if any(part) else codec.encode(torch.full((*unknown.shape, 3), 0.5))

    pairs = list(zip(frames, control, strict=True))
    keep, redraw = {frame: kept(frame) for frame in set(frames)}, {pair: redrawn(*pair) for pair in set(pairs)}
    latents = torch.cat([encoded([keep[frame] for frame in frames]), encoded([redraw[pair] for pair in pairs])], 1)
    seen = unknown[sampled_frames(len(frames), WAN_GRID.time.latent_count(len(frames)))]
    return _Context(latents, rearrange(seen, "t (h y) (w x) -> 1 (y x) t h w", y=8, x=8), strength)


@dataclass(frozen=True)
class Vace(WanRoute):
    insisted: bool = False  # on sending pictures that its mask skips

    def adapted(self, encoded: EncodedWindow, inputs: WindowInputs, codec: Codec) -> EncodedWindow:
        """A context has one strength, so a weaker control gets one of its own."""
        frames, unknown = video_and_mask(inputs.content())
        controls, nothing = {control.strength: control.frames for control in encoded.controls}, [None] * len(frames)
        contexts = []
        if any(frames) or encoded.references or 1 in controls:
            contexts.append(_context(frames, unknown, controls.pop(1, lambda: nothing)(), 1.0, codec))
        for strength, control in controls.items():
            contexts.append(_context(nothing, torch.ones_like(unknown), control(), strength, codec))
        if not contexts:
            return encoded
        if encoded.references:
            size = inputs.shot.padded_size
            stills = torch.cat([codec.raw([sheet([each], size, WHITE)], "grey") for each in encoded.references], 2)
            lead = torch.cat([stills, self.latent_format.process_out(torch.zeros_like(stills))], 1)
            before = 0, 0, 0, 0, lead.shape[2], 0
            contexts = [
                _Context(torch.cat([lead, latents], 2), functional.pad(mask, before), strength)
                for latents, mask, strength in contexts
            ]
        names = "vace_frames", "vace_mask", "vace_strength"
        channels = dict(zip(names, map(list, zip(*contexts, strict=True)), strict=True))
        return replace(encoded, channels=channels, lead=len(encoded.references))

    def condition(self, options: Options, encoded: EncodedWindow) -> Options:
        if encoded.lead and options.get("vace_frames"):
            raise CanvasError(
                "A reference cannot be mixed with WanVaceToVideo's control video. Place that as a control."
            )
        return {**options, **{name: [*options.get(name, []), *values] for name, values in encoded.channels.items()}}

    def review(self, plan: RenderPlan) -> list[str]:
        seen, remarks = set[int](), []
        for window in (planned.window for planned in plan.windows):
            sampled = sampled_frames(window.length, len(window.latents)) + window.origin
            seen |= set(sampled.tolist()) & set(window.new_frames)
        ends = {t for shot in plan.shots for t in (shot.start, shot.end - 1)}
        for index, (placement, usage) in enumerate(zip(plan.canvas.placements, plan.usages, strict=True)):
            label = plan.canvas.label(index)
            if placement.role == "reference" and 0 < placement.strength < 1:
                raise CanvasError(f"{label} is a reference, which has no strength on VACE. Set it to 1.")
            if placement.guides and usage.served and not usage.served & seen:
                frame = min(usage.served)
                if not (
                    self.insisted or usage.served & ends or (placement.is_keyframe and restored(plan.canvas, {index}))
                ):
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
