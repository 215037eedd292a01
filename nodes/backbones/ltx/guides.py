"""Guides as ComfyUI's own LTX nodes make them: frames after the end of the latent, which the conditioning describes."""

from dataclasses import replace

import torch
from einops import rearrange
from torch import Tensor

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.streams import Stream
from videocanvas_core.encode.tokens import Tokens
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.windows import Window

from ...host.latents import Options
from .facts import COORDINATES, ENTRIES, LTX_GRID


def in_whole_frames(tokens: Tokens, frame_tokens: int) -> tuple[Tokens, Tensor, Tensor]:
    """The tokens filled up to whole frames as the host asks, their mask, and their [1, axis, token, (start, stop)].

    The host drops the spare places, whose mask is -1.
    """
    count, side = len(tokens), LTX_GRID.token_pixels
    places = torch.arange(count + -count % frame_tokens)
    tokens = tokens.select(places % count)
    starts = torch.cat([tokens.frames[:, :1], tokens.cells * side], 1)
    stops = torch.cat([tokens.frames[:, 1:] + 1, (tokens.cells + 1) * side], 1)
    return tokens, torch.where(places < count, 1 - tokens.strength, -1), torch.stack([starts.T, stops.T], -1)[None]


def attention_entry(tokens: int, strength: float = 1.0) -> Options:
    return {"pre_filter_count": tokens, "strength": strength, "pixel_mask": None, "latent_shape": None}


def with_weak_tokens_as_guides(encoded: EncodedWindow) -> EncodedWindow:
    """In LTXVAddGuide, a strength under 1 lets the sampler change a guide, and lowers the attention paid to it."""
    appended, (_, rows, columns) = encoded.tokens.appended, encoded.tokens.in_place.shape
    if all(part.strength.min() >= 1 for part in appended):
        return encoded
    everything = Tokens.join(appended)
    weak, firm = everything.select(everything.strength < 1), everything.select(everything.strength >= 1)
    tokens, mask, coordinates = in_whole_frames(weak, rows * columns)
    strengths, counts = tokens.strength.unique_consecutive(return_counts=True)
    entries = list(map(attention_entry, counts.tolist(), strengths.tolist()))
    latents = rearrange(tokens.values, "(t h w) c 1 1 -> 1 c t h w", h=rows, w=columns)
    tail = Stream(latents, mask.view(1, 1, -1, rows, columns))
    firm_only = replace(encoded, tokens=replace(encoded.tokens, appended=(firm,) if firm else ()))
    return with_guides(firm_only, tail, coordinates, entries)


def with_guides(encoded: EncodedWindow, tail: Stream, coordinates: Tensor, entries: list[Options]) -> EncodedWindow:
    """After any that it has."""
    options = joined_options(encoded.channels, {COORDINATES: coordinates, ENTRIES: entries})
    return replace(
        encoded, channels={**encoded.channels, **options}, tail=encoded.tail.followed_by(tail) if encoded.tail else tail
    )


def joined_options(theirs: Options, ours: Options) -> Options:
    """Our guides follow those of other nodes."""
    if COORDINATES not in ours or (before := theirs.get(COORDINATES)) is None:
        return ours
    return {
        **ours,
        COORDINATES: torch.cat([before, ours[COORDINATES].expand(len(before), -1, -1, -1)], 2),
        ENTRIES: [*(theirs.get(ENTRIES) or [attention_entry(before.shape[2])]), *ours[ENTRIES]],
    }


def _by_latent(options: Options, shot: PlannedShot) -> Tensor:
    """Other nodes' coordinates, as [batch, axis, latent, token, (start, stop)]."""
    *_, rows, columns = shot.latent_shape
    coordinates = options[COORDINATES]
    far_corner = [(side - 1) * LTX_GRID.token_pixels for side in (rows, columns)]
    if coordinates.shape[2] % (rows * columns) or coordinates[0, 1:, :, 0].amax(1).tolist() != far_corner:
        raise CanvasError(
            "The conditioning holds LTXVAddGuide guides of another size than the canvas is sampled at. Add them to a "
            "latent of {}x{}, or remove them with LTXVCropGuides.".format(*shot.padded_size)
        )
    return coordinates.unflatten(2, (-1, rows * columns))


def latent_count(options: Options, shot: PlannedShot) -> int:
    return 0 if options.get(COORDINATES) is None else _by_latent(options, shot).shape[2]


def latents_in(options: Options, shot: PlannedShot, window: Window) -> list[int]:
    """A guide before frame 0 is a reference, which every window gets. One past the end goes to the last."""
    if options.get(COORDINATES) is None:
        return []
    last = shot.end - 1
    starts = _by_latent(options, shot)[0, 0, :, 0, 0].tolist()
    return [k for k, t in enumerate(starts) if t < 0 or 0 <= min(t, last) - window.origin < window.length]


def options_in(options: Options, shot: PlannedShot, window: Window) -> Options:
    if options.get(COORDINATES) is None:
        return {}
    kept = latents_in(options, shot, window)
    coordinates = _by_latent(options, shot)[:, :, kept]
    coordinates[:, 0] -= window.origin * (coordinates[:, 0, ..., :1] >= 0)
    frame_tokens, entries, first = coordinates.shape[3], [], 0
    for entry in options.get(ENTRIES) or []:
        count = entry["pre_filter_count"] // frame_tokens
        inside = [k - first for k in kept if first <= k < first + count]
        first += count
        if len(inside) == count:
            entries.append(entry)
        elif inside:
            entries.append(_cut(entry, len(inside), frame_tokens))
    return {COORDINATES: coordinates.flatten(2, 3) if kept else None, ENTRIES: entries or None}


def _cut(entry: Options, latents: int, frame_tokens: int) -> Options:
    if entry.get("pixel_mask") is not None and entry["pixel_mask"].shape[2] > 1:
        raise CanvasError(
            "An LTXVAddGuide clip with a moving attention mask spans more than one window. Place the clip on the "
            "canvas with its mask, or raise window on Encode Conditions."
        )
    shape = entry["latent_shape"] and [latents, *entry["latent_shape"][1:]]
    return {**entry, "pre_filter_count": latents * frame_tokens, "latent_shape": shape}
