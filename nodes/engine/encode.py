"""A canvas bound to a model family and a VAE: what travels from Encode Conditions to the sampler."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.features import loosened_opening
from videocanvas_core.compose.frames import Frame
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import check_picture
from videocanvas_core.render.decoding import decode_frames
from videocanvas_core.render.report import describe, refuse_lost
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.usage import survey
from videocanvas_core.render.windows import Window

from ..backbones import backbone_for
from ..backbones.base import Backbone, EncodedWindow, WindowContent
from ..backbones.stills import StillRecipe, with_stills_compressed, with_whole_stills_prepared
from ..host.codec import Codec, decode


@dataclass(frozen=True, eq=False)
class Conditions:
    """The `timeline` holds the `canvas` as the model is to see it, where stills are compressed at `crf`.

    `base` is the finished video's streams, when only a range of it is to be redone.
    """

    canvas: Canvas
    timeline: Timeline
    backbone: Backbone
    codec: Codec
    crf: int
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
        compression: int = -1,
        first_strength: float = 1,
    ) -> "Conditions":
        """A `window` or `context` of 0 is the model's own, as is a `compression` of -1."""
        backbone = backbone_for(model, method)
        backbone.check_vae(vae)
        size = backbone.working_size(max(1, round(canvas.width * scale)), max(1, round(canvas.height * scale)))
        check_picture("The working size", *size)
        window = window or backbone.window
        # A short window or loop has no room for the model's usual context.
        room = min(window // 3, (canvas.length - backbone.grid.time.stride) // 2 if canvas.loop else window)
        context = context or max(min(backbone.context, room), 1 + backbone.grid.time.stride)
        seen = loosened_opening(canvas, first_strength)
        backbone.suit(seen)
        recipe, stills = backbone.recipe, backbone.stills
        if compression >= 0:
            stills = StillRecipe(compression, stills.lanczos)
        elif not (recipe.in_place and recipe.opening_in_place):
            stills = replace(stills, opening_filter=None)
        timeline = Timeline(
            with_whole_stills_prepared(seen, stills, size),
            backbone.grid,
            size,
            window,
            context,
            backbone.shortest,
            anchor=recipe.outside and anchor,
            ahead=recipe.outside and recipe.ahead,
            reach=(recipe.reach or window - 1) if recipe.outside else 0,
        )
        return Conditions(canvas, timeline, backbone, Codec(vae, backbone.latent_format), stills.crf)

    @property
    def for_decoding(self) -> Timeline:
        """With the stills as they were placed, for restore."""
        return replace(self.timeline, canvas=self.canvas)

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
        if self.crf and any(p.patch.is_still and not p.erases for p in self.canvas.placements):
            remarks.append(f"Stills reach the model through H.264 at CRF {self.crf}.")
        header = f"Model: {backbone.name}.", f"Method: {backbone.method}.", f"Evidence: {backbone.evidence}."
        return "\n".join([*header, *describe(timeline, found, backbone.cost), *remarks])

    def known(self, window: Window, video: Tensor) -> WindowContent:
        """What a window knows, given the whole `video` latent as made so far."""
        timeline, time = self.timeline, self.timeline.grid.time

        def made(frames: range) -> Iterator[Tensor]:
            finished = video[:, :, : window.new.start] if frames.start < window.new_frames.start else video
            return decode_frames(finished, frames, time, len(window.latents), partial(decode, self.codec.vae))

        def decoded() -> dict[int, Frame]:
            end = min(window.origin + window.length, timeline.canvas.length)
            spans = range(window.origin, window.new_frames.start), range(time.length(timeline.todo.stop), end)
            return {t - window.origin: Frame.opaque(p) for span in spans for t, p in zip(span, made(span), strict=True)}

        def latents() -> dict[int, Tensor]:
            to_model, start = self.backbone.latent_format.process_in, window.latents.start
            carried = {k - start: to_model(video[:, :, k : k + 1])[0, :, 0] for k in timeline.carried(window)}
            if start > 0 and 0 not in carried:
                # A window's first latent holds one frame, where the whole video's holds several.
                first = Frame.opaque(*made(range(window.origin, window.origin + 1)))
                carried[0] = self.codec([first], "edge")[:, 0]
            return carried

        frames = with_stills_compressed(timeline.frames(window, made), timeline.canvas, self.crf)
        return WindowContent(timeline.token_shape(window), frames, latents, decoded)

    def guide(self, known: WindowContent) -> EncodedWindow:
        return self.backbone.guide(known, self.codec, self.timeline.canvas.fps)

    @cached_property
    def opening(self) -> EncodedWindow:
        """The first window's guide, which depends on nothing generated."""
        return self.guide(self.known(self.timeline.windows[0], Tensor()))
