"""The condition sampler: what a training example is told about its clip, and in which form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from ..compose.frames import Frame
from ..encode.pieces import Footprint, plan_pieces
from ..encode.recipe import Recipe
from ..encode.tokens import Encoder, TokenConditions, distant, encode_pieces
from ..units.time_grids import TokenGrid, TokenShape
from .masks import random_blob, random_rectangle

Drawn = tuple[dict[int, Frame], Recipe]
MOST_DENSE_STILLS = 13


@dataclass(frozen=True)
class Clip:
    """A training window [frame, 3, H, W] within a longer source; `read` takes any frames of `available`."""

    pixels: Tensor
    available: range
    read: Callable[[Sequence[int]], Tensor]
    grid: TokenGrid
    reach: int

    @property
    def length(self) -> int:
        return len(self.pixels)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[-1], self.pixels.shape[-2]


def _frame(pixels: Tensor, mask: Tensor | None = None, strength: float = 1.0) -> Frame:
    rgba = Frame.opaque(pixels).rgba
    return Frame(rgba if mask is None else rgba * mask, strength=strength)


def _method(rng: Random, **weights: float) -> Recipe:
    return Recipe().limited_to(rng.choices(list(weights), list(weights.values()))[0])


def _anchors(rng: Random, clip: Clip, count: int) -> list[int]:
    return rng.sample(range(clip.length), min(count, clip.length))


def nothing(rng: Random, clip: Clip) -> Drawn:
    return {}, Recipe()


def paper(rng: Random, clip: Clip) -> Drawn:
    """Appendix B: three random anchors, each cropped to between 20% and 100% of the frame."""
    return {t: _frame(clip.pixels[t], random_rectangle(rng, *clip.size)) for t in _anchors(rng, clip, 3)}, Recipe()


def slot_ends(rng: Random, clip: Clip) -> Drawn:
    """Stills only on the frames that every paradigm can address: the last of each slot (appendix B)."""
    ends = [clip.grid.time.origin(k) for k in range(clip.grid.time.latent_count(clip.length))]
    chosen = rng.sample(ends, rng.randint(1, min(3, len(ends) - 1) or 1))
    return {
        t: _frame(clip.pixels[t], random_rectangle(rng, *clip.size) if rng.random() < 0.6 else None) for t in chosen
    }, Recipe()


def whole_frames(rng: Random, clip: Clip) -> Drawn:
    return {t: _frame(clip.pixels[t]) for t in _anchors(rng, clip, rng.choice((1, 1, 2, 3)))}, Recipe()


def stills(rng: Random, clip: Clip) -> Drawn:
    """Whole frames, crops and cut-outs, padded or pruned, and now and then weak."""
    strength = rng.uniform(0.3, 1) if rng.random() < 0.08 else 1.0
    frames = {}
    for t in _anchors(rng, clip, rng.choice((1, 1, 2, 2, 3))):
        region = rng.choices((None, random_rectangle, random_blob), (5, 3, 2))[0]
        frames[t] = _frame(clip.pixels[t], region(rng, *clip.size) if region else None, strength)
    return frames, _method(rng, in_context=1, pruned=2)


def clips(rng: Random, clip: Clip) -> Drawn:
    """A clip anywhere, or one at each end as in a transition."""
    count = min(rng.randint(2, 2 * clip.grid.time.stride + 3), max(1, clip.length // 2))
    starts = rng.choice(([0], [0, clip.length - count], [rng.randint(0, clip.length - count)]))
    frames = {t: _frame(clip.pixels[t]) for start in starts for t in range(start, start + count)}
    return frames, _method(rng, in_place=5, packed=3, pruned=len(frames) <= MOST_DENSE_STILLS)


def painting(rng: Random, clip: Clip) -> Drawn:
    """A region, or all but a region, on every frame; it may slide, as under a camera move."""
    width, height = clip.size
    mask = rng.choice((random_rectangle, random_rectangle, random_blob))(rng, width, height)
    if rng.random() < 0.4 and mask.mean() < 0.7:
        mask = 1 - mask
    dx, dy = (rng.uniform(-2, 2), rng.uniform(-2, 2)) if rng.random() < 0.35 else (0, 0)
    frames = {}
    for t in range(clip.length):
        x, y = (round(speed * t) % side for speed, side in ((dx, width), (dy, height)))
        frames[t] = _frame(clip.pixels[t], mask.roll((y, x), (0, 1)))
    few = clip.length <= MOST_DENSE_STILLS
    return frames, _method(rng, in_place=6, packed=2, pruned=few, in_context=few)


def run_up(rng: Random, clip: Clip) -> Drawn:
    """Motion just before or just after the window."""
    count = 1 + clip.grid.time.stride * rng.randint(1, 2)
    span = rng.choice((range(-count, 0), range(clip.length, clip.length + count)))
    if span[0] not in clip.available or span[-1] not in clip.available:
        return stills(rng, clip)
    return {t: _frame(pixels) for t, pixels in zip(span, clip.read(span), strict=True)}, _method(rng, packed=1)


def continuation(rng: Random, clip: Clip) -> Drawn:
    """A later window of a long video: motion in place, distant frames, and sometimes a known ending."""
    stride = clip.grid.time.stride
    count = stride * min(rng.choice((1, 2, 2, 2)), (clip.length - 1) // (2 * stride))
    if count == 0:
        return stills(rng, clip)
    frames, context = {}, clip.pixels[1 : 1 + count]
    before, after = range(clip.available.start, 0), range(clip.length, clip.available.stop)
    for side, chance in ((before[::-1], 0.65), (after, 0.3)):
        if side and rng.random() < chance:
            t = rng.choice(side if rng.random() < 0.6 else side[: clip.reach])
            frames[distant(t, clip.length, clip.reach)] = _frame(clip.read([t])[0])
    if frames and rng.random() < 0.7:
        context = _drifted(rng, context, clip.pixels)
    frames |= {1 + t: _frame(pixels) for t, pixels in enumerate(context)}
    ending = rng.random()
    if ending < 0.25:
        known = range(max(count + 3, clip.length - rng.randint(stride, 2 * stride + 3)), clip.length)
        frames |= {t: _frame(clip.pixels[t]) for t in known}
    elif ending < 0.5:
        t = rng.randrange(count + 1, clip.length)
        frames[t] = _frame(clip.pixels[t])
    return frames, _method(rng, in_place=1)


def _drifted(rng: Random, context: Tensor, window: Tensor) -> Tensor:
    """Tint and fade the context as many windows of generation would, so that the model learns to undo it."""
    spread = rng.uniform(0, 0.03)
    knots = torch.tensor([rng.gauss(0, spread) for _ in range(27)]).view(1, 3, 3, 3)
    tint = functional.interpolate(knots, context.shape[-2:], mode="bicubic", align_corners=True)
    return (context.lerp(window[::4].median(0).values, rng.uniform(0, 0.25)) + tint).clamp(0, 1)


Mix = Mapping[Callable[[Random, Clip], Drawn], float]
MIXES: dict[str, Mix] = {
    "default": {nothing: 4, stills: 46, clips: 11, painting: 11, run_up: 3, continuation: 25},
    "paper": {paper: 1},
    "slot_ends": {slot_ends: 1},
    "stills": {stills: 1},
    "whole_frames": {whole_frames: 19, nothing: 1},
    "none": {nothing: 1},
}


def sample_conditions(
    rng: Random, clip: Clip, mix: Mix, encode: Encoder, forced: Recipe | None = None
) -> TokenConditions:
    """Draw one form from the mix and encode it exactly as sampling would."""
    frames, recipe = rng.choices(list(mix), list(mix.values()))[0](rng, clip)
    return encode_frames(frames, forced or recipe, clip, encode)


def encode_frames(frames: Mapping[int, Frame], recipe: Recipe, clip: Clip, encode: Encoder) -> TokenConditions:
    side, (width, height) = clip.grid.token_pixels, clip.size
    shape = TokenShape(clip.grid.time.latent_count(clip.length), height // side, width // side)
    footprints = {t: Footprint.of(frame, side) for t, frame in frames.items()}
    pieces = plan_pieces(footprints, clip.grid.time, shape.latents, recipe)
    return encode_pieces(pieces, frames, shape, clip.grid, recipe, encode)
