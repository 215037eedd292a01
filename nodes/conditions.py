"""A canvas bound to a model family and a VAE: what travels from Encode Conditions to the sampler."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from torch import Tensor

from ..videocanvas_core.canvas import Canvas
from ..videocanvas_core.decoding import decode_frames
from ..videocanvas_core.errors import CanvasError
from ..videocanvas_core.frames import Frame
from ..videocanvas_core.limits import check_picture
from ..videocanvas_core.report import describe, refuse_lost
from ..videocanvas_core.survey import survey
from ..videocanvas_core.timeline import Timeline
from ..videocanvas_core.windows import Window
from .backbones import backbone_for
from .backbones.base import Backbone, Guide, Known
from .codec import Codec, decode


@dataclass(frozen=True, eq=False)
class Conditions:
    """`base` is the finished video's streams, when only a range of it is to be redone."""

    timeline: Timeline
    backbone: Backbone
    codec: Codec
    base: tuple[Tensor, ...] = ()

    @staticmethod
    def of(
        canvas: Canvas,
        model: ModelPatcher,
        vae: VAE,
        method: str = "auto",
        scale: float = 1,
        window: int = 0,
        context: int = 0,
        anchor: bool = True,
    ) -> "Conditions":
        """A `window` or `context` of 0 is the model's own."""
        backbone = backbone_for(model, method)
        backbone.check_vae(vae)
        size = backbone.working_size(max(1, round(canvas.width * scale)), max(1, round(canvas.height * scale)))
        check_picture("The working size", *size)
        window = window or backbone.window
        # A short window or loop has no room for the model's usual context.
        room = min(window // 3, (canvas.length - backbone.grid.time.stride) // 2 if canvas.loop else window)
        context = context or max(min(backbone.context, room), 1 + backbone.grid.time.stride)
        timeline = Timeline(canvas, backbone.grid, size, window, context, anchor)
        return Conditions(timeline, backbone, Codec(vae, backbone.latent_format))

    def redoing(self, streams: tuple[Tensor, ...], first: int, last: int) -> "Conditions":
        canvas = self.timeline.canvas
        first, last = canvas.resolve(first, "The range to redo starts"), canvas.resolve(last, "The range to redo ends")
        if last < first:
            raise CanvasError(
                f"The range to redo ends at frame {last}, before it starts at frame {first}. Swap the two."
            )
        if streams[0].shape != (1, *self.timeline.latent_shape):
            raise CanvasError("The video to redo was made from other conditions. Connect those that made it.")
        return replace(self, timeline=replace(self.timeline, redo=range(first, last + 1)), base=streams)

    @cached_property
    def report(self) -> str:
        """Raises for anything that the model cannot honour."""
        backbone, timeline = self.backbone, self.timeline
        found = survey(timeline, backbone.plan)
        remarks = backbone.review(timeline, found)
        refuse_lost(timeline, found, backbone.recipe)
        if len(timeline.windows) > 1:
            remarks.append(
                f"Each window also sees the next keyframe, brought to within {timeline.window - 1} frames of it."
                if backbone.recipe.outside
                else "This model sees nothing outside a window, so it meets a keyframe only in the window that "
                "holds it."
            )
        header = f"Model: {backbone.name}.", f"Method: {backbone.method}.", f"Evidence: {backbone.evidence}."
        return "\n".join([*header, *describe(timeline, found, backbone.cost), *remarks])

    def known(self, window: Window, video: Tensor) -> Known:
        """What a window knows, given the whole `video` latent as made so far."""
        timeline, time = self.timeline, self.timeline.grid.time

        def made(frames: range) -> Iterator[Tensor]:
            finished = video[:, :, : window.new.start] if frames.start < window.new_frames.start else video
            return decode_frames(finished, frames, time, len(window.latents), partial(decode, self.codec.vae))

        def decoded() -> dict[int, Frame]:
            end = min(window.origin + window.length, timeline.canvas.length)
            spans = range(window.origin, window.new_frames.start), range(time.length(timeline.todo.stop), end)
            return {t - window.origin: Frame.opaque(p) for span in spans for t, p in zip(span, made(span), strict=True)}

        to_model = self.backbone.latent_format.process_in
        latents = {
            k - window.latents.start: to_model(video[:, :, k : k + 1])[0, :, 0] for k in timeline.carried(window)
        }
        frames = timeline.frames(window, made, self.backbone.recipe.outside)
        return Known(timeline.token_shape(window), frames, latents, decoded)

    def guide(self, known: Known) -> Guide:
        return self.backbone.guide(known, self.codec, self.timeline.canvas.fps)

    @cached_property
    def opening(self) -> Guide:
        """The first window's guide, which depends on nothing generated."""
        return self.guide(self.known(self.timeline.windows[0], Tensor()))
