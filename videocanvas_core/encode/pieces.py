"""Decides, from coverage alone, which tokens go in place, which are packed and which are stills."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from ..compose.frames import Frame
from ..units.spans import runs
from ..units.time_grids import TimeGrid
from .recipe import COVERED, TOUCHED, Recipe

Form = Literal["still", "packed", "in place", "channels"]


@dataclass(frozen=True, eq=False)
class Footprint:
    """A frame at token resolution: mean coverage and strength, each [rows, columns]."""

    cover: Tensor
    strength: Tensor

    @staticmethod
    def of(frame: Frame, token_pixels: int) -> "Footprint":
        cover = functional.avg_pool2d(frame.coverage[None], token_pixels)[0]
        if isinstance(frame.strength, Tensor):
            return Footprint(cover, functional.max_pool2d(frame.strength[None], token_pixels)[0])
        return Footprint(cover, torch.full_like(cover, frame.strength))


@dataclass(frozen=True, eq=False)
class Slot:
    """One latent's worth of conditions. `strength` [rows, columns] is 0 at the tokens that are left out."""

    frames: range
    strength: Tensor

    @property
    def tokens(self) -> int:
        return int(self.strength.count_nonzero())


@dataclass(frozen=True, eq=False)
class Piece:
    """One call of the VAE: the frames to encode, and the slots that its latents fill from `skip` on."""

    frames: tuple[int, ...]
    skip: int
    slots: tuple[Slot, ...]
    form: Form

    @property
    def added_tokens(self) -> int:
        return sum(slot.tokens for slot in self.slots) if self.form in ("still", "packed") else 0


def plan_pieces(footprints: Mapping[int, Footprint], time: TimeGrid, latent_count: int, recipe: Recipe) -> list[Piece]:
    """The cheapest frame-exact cover that the recipe allows. Frames may lie outside the window."""
    if recipe.channels:
        slots = (Slot(range(t, t + 1), f.strength * (f.cover > TOUCHED)) for t, f in footprints.items())
        return [Piece(tuple(footprints), 0, tuple(slots), "channels")]
    footprints = {t: f for t, f in footprints.items() if f.cover.max() > TOUCHED}
    wanted = {t: _wanted(footprint, recipe) for t, footprint in footprints.items()}
    pieces: list[Piece] = []

    def take(found: Iterable[Piece]) -> None:
        for piece in found:
            pieces.append(piece)
            for slot in piece.slots:
                for t in slot.frames:
                    wanted[t] = wanted[t] * (slot.strength == 0)

    if recipe.in_place:
        solid = {t: f.strength * (f.cover >= COVERED) for t, f in footprints.items()}
        if recipe.append:
            whole = [t for t in (0, 1) if t in solid and solid[t].all()]
            opening = {0: solid[0]} if recipe.opening_in_place and whole == [0] else {}
            # Any other lone keyframe or weak condition stays beside the target, which keeps the freedom to move.
            solid = {t: s * (s == 1) for t, s in solid.items() if t - 1 in solid or t + 1 in solid} | opening
        take(_video_pieces(solid, time, 0, range(latent_count), "in place"))
    if not recipe.append:
        return pieces
    if recipe.pack:
        # Off the grid, a run is cheaper but less exact, so `auto` and `in_place` give it stills at its ends.
        own_slots = recipe.own_slots and not recipe.in_place
        for run in runs(t for t in wanted if wanted[t].any()):
            if len(run) >= time.stride:
                take(_packed({t: wanted[t] for t in run}, run, time, own_slots))
    stills = (Slot(range(t, t + 1), strength) for t, strength in sorted(wanted.items()))
    return pieces + [Piece((slot.frames[0],), 0, (slot,), "still") for slot in stills if slot.tokens]


def _wanted(footprint: Footprint, recipe: Recipe) -> Tensor:
    if recipe.prune:
        return footprint.strength * (footprint.cover >= TOUCHED)
    return torch.where(footprint.cover > TOUCHED, footprint.strength, footprint.strength.max())


def _packed(wanted: Mapping[int, Tensor], run: range, time: TimeGrid, own_slots: bool) -> list[Piece]:
    """A run on the target's slots, or on slots of its own where that saves more tokens."""
    # Slots before the window do not continue into it: frame 0 is always a lone frame.
    origins = (run.start,) if run.start < 0 else (0, run.start) if own_slots else (0,)
    options = []
    for origin in dict.fromkeys(origins):
        latents = range(time.latent_of(run.start - origin), time.latent_of(run[-1] - origin) + 1)
        options.append(list(_video_pieces(wanted, time, origin, latents, "packed")))
    return max(options, key=lambda pieces: sum(s.tokens * (len(s.frames) - 1) for p in pieces for s in p.slots))


def _video_pieces(
    wanted: Mapping[int, Tensor], time: TimeGrid, origin: int, latents: range, form: Form
) -> Iterator[Piece]:
    """Pieces for the tokens that are wanted, at one strength, in every frame of a slot."""
    slots = {}
    for latent_index in latents:
        own = time.frames_of(latent_index)
        frames = range(origin + own.start, origin + own.stop)
        if all(t in wanted for t in frames):
            low, high = torch.stack([wanted[t] for t in frames]).aminmax(dim=0)
            if (strength := low * (low == high)).any():
                slots[latent_index] = Slot(frames, strength)
    for run in runs(slots):
        clip, skip = time.clip_around(run)
        first, last = slots[run.start].frames[0], slots[run[-1]].frames[-1]
        shown = tuple(min(max(origin + t, first), last) for t in clip) if first < last else (first,)
        yield Piece(shown, skip, tuple(slots[k] for k in run), form)
