"""The picture: placed frames, frames borrowed from outside the window, and latents carried over."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...compose.frames import Frame
from ...compose.layers import frame_keys
from ...encode.encoded import Codec, EncodedWindow, WindowContent
from ...encode.pieces import Footprint, Piece, plan_pieces
from ...encode.stills import with_stills_compressed
from ...encode.streams import PICTURE_AXIS, Slice
from ...encode.tokens import encode_pieces
from ...finish.decoding import shot_frames
from ...units.spans import runs
from ..planned_shot import Borrowed, PlannedShot
from ..usage import Ledger
from ..windows import Window
from .base import Role, Setting, WindowInputs

NAME = "picture"


@dataclass(frozen=True, eq=False)
class PictureCondition:
    """`placed` frames are the canvas's, and `carried` latents the shot's. The pieces count its own frames.

    A window's first latent holds one frame, where the shot's holds several. It then `restarts` from that frame.
    Where a redo keeps part of the picture, only its `free` tokens are sampled.
    """

    window: Window
    offset: int
    placed: tuple[range, ...]
    borrowed: tuple[Borrowed, ...]
    carried: tuple[int, ...]
    restarts: bool
    pieces: tuple[Piece, ...]
    added_tokens: int
    free: Tensor | None
    token_latents: int

    @property
    def cut(self) -> Slice:
        latents, new = self.window.latents, self.window.new
        own = range(new.start - latents.start, new.stop - latents.start)
        free = None if self.free is None else _enlarged(self.free[own.start : own.stop], self.token_latents)
        return Slice(PICTURE_AXIS, tuple(self.offset + k for k in latents), own, self.offset + new.start, free)

    def identity(self, setting: Setting) -> object:
        spans = [*self.placed, *(each.frames for each in self.borrowed if not each.made)]
        return self, [list(frame_keys(setting.timeline.canvas, span)) for span in spans]

    def content(self, setting: Setting, video: Tensor, codec: Codec) -> WindowContent:
        timeline, window = setting.timeline, self.window
        frames = {t - window.origin: frame for span in self.placed for t, frame in timeline.placed(span)}
        for each in self.borrowed:
            # Only a loop's start lies before the shot.
            maker = timeline.opening if each.frames.start < timeline.shot.shown.start else timeline
            found = (
                self._made(maker, each.frames, video, codec) if each.made and maker else timeline.placed(each.frames)
            )
            frames |= {each.at + t - each.frames.start: frame for t, frame in found}

        def decoded() -> dict[int, Frame]:
            spans = map(timeline.frames_of, runs(timeline.existing(window)))
            inside = (range(max(span.start, window.origin), min(span.stop, timeline.shot.shown.stop)) for span in spans)
            return {t - window.origin: f for span in inside for t, f in self._made(timeline, span, video, codec)}

        if self.free is not None and setting.recipe.channels:
            for t, frame in (pair for span in self.placed for pair in self._made(timeline, span, video, codec)):
                kept = ~_enlarged(self.free[window.time.latent_of(t - window.origin)], timeline.grid.token_pixels)
                frames[t - window.origin] = Frame(frame.rgba * kept)
        compressed = with_stills_compressed(frames, timeline.canvas, setting.crf)
        return WindowContent(timeline.token_shape(window), compressed, decoded)

    def apply_to(self, window: EncodedWindow, sources: WindowInputs) -> EncodedWindow:
        recipe, grid = sources.setting.recipe, sources.setting.timeline.grid
        if recipe.channels:  # the family makes its own control video of the content
            return window
        content = sources.content()
        tokens = encode_pieces(self.pieces, content.frames, content.shape, grid, recipe, sources.codec)
        tokens = tokens.carrying(self._latents(sources), grid.time, recipe.in_place)
        if self.free is not None:
            old = sources.codec.to_model(sources.made[NAME][:, :, list(self.cut.latents)])[0]
            opened = [
                k - self.window.latents.start
                for k in self.window.latents
                if k not in sources.setting.timeline.existing(self.window)
            ]
            tokens = tokens.carrying({k: old[:, k] for k in opened}, grid.time, recipe.in_place, ~self.free)
        return replace(window, tokens=tokens)

    def _latents(self, sources: WindowInputs) -> dict[int, Tensor]:
        timeline, video, codec, window = sources.setting.timeline, sources.made[NAME], sources.codec, self.window
        own = timeline.own(video)
        latents = {k - window.latents.start: codec.to_model(own[:, :, k : k + 1])[0, :, 0] for k in self.carried}
        if self.restarts:
            ((_, first),) = self._made(timeline, range(window.origin, window.origin + 1), video, codec)
            latents[0] = codec([first], "edge")[:, 0]
        return latents

    def _made(self, timeline: PlannedShot, frames: range, video: Tensor, codec: Codec) -> Iterator[tuple[int, Frame]]:
        window, own = self.window, timeline.own(video)
        is_earlier = timeline.offset == self.offset and frames.start < window.new_frames.start
        pixels = shot_frames(timeline, own[:, :, : window.new.start] if is_earlier else own, frames, codec.decode)
        return zip(frames, map(Frame.opaque, pixels), strict=True)


def plan(setting: Setting, window: Window, ledger: Ledger) -> PictureCondition:
    """From coverage alone: no picture is decoded unless it has an alpha channel."""
    timeline, recipe = setting.timeline, setting.recipe
    placed, borrowed, shape = timeline.open_frames(window), timeline.borrowed(window), timeline.token_shape(window)
    footprints, owners = ledger.see((pair for span in placed for pair in timeline.placed(span, True)), window.origin)
    whole = Footprint(*torch.ones(2, shape.rows, shape.columns))
    for each in borrowed:
        if each.made:
            footprints |= dict.fromkeys(range(each.at, each.at + len(each.frames)), whole)
        for t, frame in () if each.made else timeline.placed(each.frames, outline=True):
            footprints[each.at + t - each.frames.start] = Footprint.of(frame, timeline.grid.token_pixels)
    pieces = ledger.serve(plan_pieces(footprints, window.time, shape.latents, recipe), owners, window)
    carried = timeline.carried(window)
    restarts = window.latents.start > 0 and window.latents.start not in carried
    kept, free = (len(carried) + restarts) * shape.rows * shape.columns, timeline.free(window)
    if free is not None:
        kept += int((~free).sum()) - len(timeline.existing(window)) * shape.rows * shape.columns
    added = kept * (recipe.append and not recipe.in_place) + sum(piece.added_tokens for piece in pieces)
    return PictureCondition(
        window,
        timeline.offset,
        placed,
        borrowed,
        tuple(carried),
        restarts,
        pieces,
        added,
        free,
        timeline.grid.token_latents,
    )


def _enlarged(tokens: Tensor, side: int) -> Tensor:
    return tokens.repeat_interleave(side, -1).repeat_interleave(side, -2)


def stream_shape(setting: Setting) -> tuple[int, ...]:
    shape = setting.timeline.latent_shape
    return shape._replace(latents=setting.timeline.offset + shape.latents)


ROLE = Role(plan, stream_shape)
