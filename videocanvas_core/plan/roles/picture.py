"""The picture: placed frames, frames borrowed from outside the window, and latents carried over."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...compose.frames import Frame
from ...compose.parts import frame_keys
from ...encode.encoded import Codec, EncodedWindow, WindowContent
from ...encode.pieces import Footprint, Piece, plan_pieces
from ...encode.stills import with_stills_compressed
from ...encode.streams import PICTURE_AXIS, Slice
from ...encode.tokens import encode_pieces
from ...finish.decoding import decode_frames
from ...units.spans import overlap, runs, shifted
from ..planned_shot import Borrowed, PlannedShot
from ..usage import Ledger
from ..windows import Window
from .base import Made, WindowInputs

NAME = "picture"


@dataclass(frozen=True, eq=False)
class PictureCondition:
    """`placed` frames are the canvas's, and `carried` latents the shot's. The pieces count the window's frames.

    A window's first latent holds one frame, where the shot's holds several. It then `restarts` from that frame.
    Where part of the picture stays, only the `free` tokens are sampled.
    """

    window: Window
    placed: tuple[range, ...]
    borrowed: tuple[Borrowed, ...]
    carried: tuple[int, ...]
    restarts: bool
    pieces: tuple[Piece, ...]
    added_tokens: int
    free: Tensor | None
    token_latents: int

    @property
    def slice(self) -> Slice:
        latents, own = self.window.latents, shifted(self.window.new, -self.window.latents.start)
        free = None if self.free is None else _enlarged(self.free[own.start : own.stop], self.token_latents)
        return Slice(PICTURE_AXIS, tuple(latents), own, self.window.new.start, free)

    def identity(self, shot: PlannedShot) -> object:
        placed = [(shifted(span, -shot.start), frame_keys(shot.canvas, span)) for span in self.placed]
        borrowed = [
            (each.at, shifted(each.frames, -each.maker.start) if each.maker else frame_keys(shot.canvas, each.frames))
            for each in self.borrowed
        ]
        return (
            replace(self, window=replace(self.window, start=0), placed=(), borrowed=()),
            placed,
            borrowed,
            shot.length * shot.recipe.channels,
        )

    def content(self, shot: PlannedShot, made: Made, codec: Codec) -> WindowContent:
        window = self.window
        frames = {t - window.origin: frame for span in self.placed for t, frame in shot.placed(span)}
        for each in self.borrowed:
            found = (
                self._decoded(shot, each.frames, made, codec, each.maker) if each.maker else shot.placed(each.frames)
            )
            frames |= {each.at + t - each.frames.start: frame for t, frame in found}

        def decoded() -> dict[int, Frame]:
            spans, seen = map(shot.frames_of, runs(shot.existing(window))), range(window.origin, shot.shown.stop)
            return {
                t - window.origin: f for span in spans for t, f in self._decoded(shot, overlap(span, seen), made, codec)
            }

        if self.free is not None and shot.recipe.channels:
            for t, old in (pair for span in self.placed for pair in self._decoded(shot, span, made, codec)):
                free = _enlarged(self.free[window.time.latent_of(t - window.origin)], shot.grid.token_pixels)
                new = frames.get(t - window.origin) or Frame(torch.zeros(()))
                frames[t - window.origin] = Frame(
                    new.rgba.where(free, old.rgba), strength=torch.where(free, new.strength, 1.0)
                )
        return WindowContent(shot.token_shape(window), with_stills_compressed(frames, shot.canvas, shot.crf), decoded)

    def apply_to(self, window: EncodedWindow, inputs: WindowInputs) -> EncodedWindow:
        shot, recipe, codec = inputs.shot, inputs.shot.recipe, inputs.codec
        if recipe.channels:  # the family makes its own control video of the content
            return window
        content, own, first = inputs.content(), inputs.made[shot], self.window.latents.start
        tokens = encode_pieces(self.pieces, content.frames, content.shape, shot.grid, recipe, codec)
        carried = {k - first: codec.to_model(own[:, :, k : k + 1])[0, :, 0] for k in self.carried}
        if self.restarts:
            ((_, frame),) = self._decoded(shot, range(self.window.origin, self.window.origin + 1), inputs.made, codec)
            carried[0] = codec([frame], "edge")[:, 0]
        tokens = tokens.carrying(carried, shot.grid.time, recipe.in_place)
        if self.free is not None:
            opened = sorted({*self.window.latents} - {*shot.existing(self.window)})
            old = {k - first: codec.to_model(own[:, :, k : k + 1])[0, :, 0] for k in opened}
            tokens = tokens.carrying(old, shot.grid.time, recipe.in_place, ~self.free)
        return replace(window, tokens=tokens)

    def _decoded(
        self, shot: PlannedShot, frames: range, made: Made, codec: Codec, maker: PlannedShot | None = None
    ) -> Iterator[tuple[int, Frame]]:
        maker = maker or shot
        is_earlier = maker is shot and frames.start < self.window.new_frames.start
        own = made[maker][:, :, : self.window.new.start if is_earlier else None]
        pixels = decode_frames(maker, lambda span: own[:, :, span.start : span.stop], frames, codec.decode)
        return ((t, Frame.opaque(each)) for t, each in pixels)


def plan(shot: PlannedShot, window: Window, ledger: Ledger) -> PictureCondition:
    recipe, shape = shot.recipe, shot.token_shape(window)
    placed, borrowed = shot.open_frames(window), shot.borrowed(window)
    ledger.see(outlines := {t: outline for span in placed for t, outline in shot.outlines(span)})
    footprints = {t - window.origin: outline.footprint for t, outline in outlines.items()}
    whole = Footprint(*torch.ones(2, shape.rows, shape.columns))
    for each in borrowed:
        if each.maker:
            footprints |= dict.fromkeys(range(each.at, each.at + len(each.frames)), whole)
        for t, outline in () if each.maker else shot.outlines(each.frames):
            footprints[each.at + t - each.frames.start] = outline.footprint
    pieces = ledger.serve(plan_pieces(footprints, window.time, shape.latents, recipe), outlines, window)
    carried = shot.carried(window)
    restarts = window.latents.start > 0 and window.latents.start not in carried
    kept, free = (len(carried) + restarts) * shape.rows * shape.columns, shot.free(window)
    if free is not None:
        kept += int((~free).sum()) - len(shot.existing(window)) * shape.rows * shape.columns
    added = kept * (recipe.append and not recipe.in_place) + sum(piece.added_tokens for piece in pieces)
    return PictureCondition(
        window, placed, borrowed, tuple(carried), restarts, pieces, added, free, shot.grid.token_latents
    )


def _enlarged(tokens: Tensor, side: int) -> Tensor:
    return tokens.repeat_interleave(side, -1).repeat_interleave(side, -2)
