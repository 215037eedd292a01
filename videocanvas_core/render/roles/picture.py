"""The picture: placed frames, frames borrowed from outside the window, and latents carried over."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...compose.frames import Frame
from ...compose.layers import frame_keys
from ...conditions.plan import Footprint, Piece, plan_pieces
from ...conditions.stills import with_stills_compressed
from ...conditions.tokens import encode_pieces
from ..decoding import decode_frames
from ..encoded import EncodedWindow, PictureCodec, WindowContent
from ..streams import PICTURE_AXIS, Cut
from ..timeline import Borrowed
from ..usage import Ledger
from ..windows import Window
from .base import Role, Setting, Sources

NAME = "picture"


@dataclass(frozen=True, eq=False)
class PicturePart:
    """`placed` frames are the canvas's, and `carried` latents the whole video's. The pieces count its own frames.

    A window's first latent holds one frame, where the whole video's holds several. It then `restarts` from that frame.
    """

    window: Window
    placed: range
    borrowed: tuple[Borrowed, ...]
    carried: tuple[int, ...]
    restarts: bool
    pieces: tuple[Piece, ...]
    added_tokens: int

    @property
    def cut(self) -> Cut:
        latents, new = self.window.latents, self.window.new
        return Cut(PICTURE_AXIS, tuple(latents), range(new.start - latents.start, new.stop - latents.start), new.start)

    def identity(self, setting: Setting) -> object:
        spans = [self.placed, *(each.frames for each in self.borrowed if not each.made)]
        return self, [frame_keys(setting.timeline.canvas, span) for span in spans]

    def content(self, setting: Setting, video: Tensor, codec: PictureCodec) -> WindowContent:
        timeline, window = setting.timeline, self.window
        frames = {t - window.origin: frame for t, frame in timeline.placed(self.placed)}
        for each in self.borrowed:
            found = self._made(each.frames, video, codec) if each.made else timeline.placed(each.frames)
            frames |= {each.at + t - each.frames.start: frame for t, frame in found}

        def decoded() -> dict[int, Frame]:
            end = min(window.origin + window.length, timeline.canvas.length)
            spans = range(window.origin, window.new_frames.start), range(window.time.length(timeline.todo.stop), end)
            return {t - window.origin: frame for span in spans for t, frame in self._made(span, video, codec)}

        compressed = with_stills_compressed(frames, timeline.canvas, setting.crf)
        return WindowContent(timeline.token_shape(window), compressed, decoded)

    def encoded(self, window: EncodedWindow, sources: Sources) -> EncodedWindow:
        recipe, grid = sources.setting.recipe, sources.setting.timeline.grid
        if recipe.channels:  # the family makes its own control video of the content
            return window
        content = sources.content()
        tokens = encode_pieces(self.pieces, content.frames, content.shape, grid, recipe, sources.codec)
        return replace(window, tokens=tokens.carrying(self._latents(sources), grid.time, recipe.in_place))

    def _latents(self, sources: Sources) -> dict[int, Tensor]:
        video, codec, window = sources.made[NAME], sources.codec, self.window
        latents = {k - window.latents.start: codec.to_model(video[:, :, k : k + 1])[0, :, 0] for k in self.carried}
        if self.restarts:
            ((_, first),) = self._made(range(window.origin, window.origin + 1), video, codec)
            latents[0] = codec([first], "edge")[:, 0]
        return latents

    def _made(self, frames: range, video: Tensor, codec: PictureCodec) -> Iterator[tuple[int, Frame]]:
        window = self.window
        finished = video[:, :, : window.new.start] if frames.start < window.new_frames.start else video
        pixels = decode_frames(finished, frames, window.time, len(window.latents), codec.decode)
        return zip(frames, map(Frame.opaque, pixels), strict=True)


def plan(setting: Setting, window: Window, ledger: Ledger) -> PicturePart:
    """From coverage alone: no picture is decoded unless it has an alpha channel."""
    timeline, recipe = setting.timeline, setting.recipe
    placed, borrowed, shape = timeline.open_frames(window), timeline.borrowed(window), timeline.token_shape(window)
    footprints, owners = ledger.see(timeline.placed(placed, outline=True), window.origin)
    whole = Footprint(*torch.ones(2, shape.rows, shape.columns))
    for each in borrowed:
        if each.made:
            footprints |= dict.fromkeys(range(each.at, each.at + len(each.frames)), whole)
        for _, frame in () if each.made else timeline.placed(each.frames, outline=True):
            footprints[each.at] = Footprint.of(frame, timeline.grid.token_pixels)
    pieces = ledger.serve(plan_pieces(footprints, window.time, shape.latents, recipe), owners, window)
    carried = timeline.carried(window)
    restarts = window.latents.start > 0 and window.latents.start not in carried
    appended = (len(carried) + restarts) * shape.rows * shape.columns if recipe.append and not recipe.in_place else 0
    added = appended + sum(piece.added_tokens for piece in pieces)
    return PicturePart(window, placed, borrowed, tuple(carried), restarts, pieces, added)


ROLE = Role(plan, lambda setting: setting.timeline.latent_shape)
