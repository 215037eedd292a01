"""Control videos and reference sheets, which LTX reads as guides once an in-context LoRA has taught it to."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import torch
from torch import Tensor

from videocanvas_core.compose.frames import Frame
from videocanvas_core.encode.encoded import Control, EncodedWindow
from videocanvas_core.encode.references import Reference, panels, sheet
from videocanvas_core.encode.streams import Stream
from videocanvas_core.units.time_grids import TokenShape

from ...host.adapters import lora_notes
from ...host.codec import Codec
from ...host.weightless import lora_metadata
from ..base import Loaded
from .facts import LTX_GRID
from .guides import attention_entry, with_guides

BLACK = 0.0  # what the official template pads a reference sheet with


def stated_shrink(loaded: Loaded) -> int | None:
    """By how much the sides of its guides are divided, if a LoRA's metadata says that it is an in-context one.

    Lightricks' own loader leaves no metadata on the model, so the files on the way to it are asked too.
    """
    notes = *lora_notes(loaded.model), *lora_metadata(loaded.files)
    values = (v for note in notes for name, v in note.items() if name.endswith("reference_downscale_factor"))
    return next((max(1, round(float(value))) for value in values if re.fullmatch(r"\d+(\.\d*)?", value)), None)


def is_named(kind: str, files: Sequence[str]) -> bool:
    """Lightricks' files have "ic-lora" or "id-lora" in their names."""
    return any(re.search(rf"(?<![a-z]){kind}[-_. ]?lora", name, re.IGNORECASE) for name in files)


def pictures_of(references: Sequence[Reference]) -> list[Reference]:
    return [reference for reference in references if reference.kind == "picture"]


def reference_names(references: Sequence[Reference]) -> list[str]:
    pictures = pictures_of(references)
    places = {
        picture: f"in row {round(box.y / box.height) + 1}, column {round(box.x / box.width) + 1} of the reference sheet"
        for picture, box in zip(pictures, panels(len(pictures)) if pictures else (), strict=True)
    }
    return [
        f"{places[each]}, where the prompt should describe it" if each in places else "as the speaker's voice"
        for each in references
    ]


def sheet_tokens(shrink: int, references: Sequence[Reference], shape: TokenShape, size: tuple[int, int]) -> int:
    return bool(pictures_of(references)) * shape.latents * ceil(shape.rows / shrink) * ceil(shape.columns / shrink)


def _sheet_as_control(pictures: Sequence[Reference], shape: TokenShape, shrink: int) -> Control:
    """It is held for the whole window."""
    rows, columns = ceil(shape.rows / shrink), ceil(shape.columns / shrink)
    frame = sheet(pictures, (columns * LTX_GRID.token_pixels, rows * LTX_GRID.token_pixels), BLACK)
    cells = torch.ones(shape.latents, rows, columns, dtype=torch.bool)
    return Control(pictures[0].placement.strength, cells, lambda: [frame] * LTX_GRID.time.length(shape.latents))


def _held(frames: Sequence[Frame | None]) -> list[Frame]:
    """A slot that a control only partly fills shows its nearest frame."""
    shown = [(t, frame) for t, frame in enumerate(frames) if frame]
    after = (bisect_left(shown, t, key=lambda pair: pair[0]) for t in range(len(frames)))
    return [min(shown[max(0, n - 1) : n + 1], key=lambda pair: abs(pair[0] - t))[1] for t, n in enumerate(after)]


def _coordinates(latents: Sequence[int], shape: TokenShape, shrink: int) -> Tensor:
    """[1, axis, token, (start, stop)]. A token of a shrunk guide spans several of the target's."""
    side, slots = LTX_GRID.token_pixels, [LTX_GRID.time.frames_of(k) for k in latents]
    slot, row, column = torch.cartesian_prod(*map(torch.arange, (len(slots), shape.rows, shape.columns))).T
    times = torch.tensor([[frames.start, frames.stop] for frames in slots])[slot]
    span = torch.tensor([0, shrink * side])
    return torch.stack([times, row[:, None] * side + span, column[:, None] * side + span])[None]


def with_controls_as_guides(encoded: EncodedWindow, shrink: int, codec: Codec) -> EncodedWindow:
    """As LTXVAddGuide lays them: spread over whole frames, whose places the host drops where the mask is negative."""
    shape, pictures = TokenShape(*encoded.tokens.in_place.shape), pictures_of(encoded.references)
    for control in (*encoded.controls, *([_sheet_as_control(pictures, shape, shrink)] if pictures else ())):
        if not (used := control.cells.flatten(1).any(1).nonzero().flatten().tolist()):
            continue
        small = codec.raw(_held(control.frames()), "edge")[:, :, used]
        latents = small.new_zeros(1, LTX_GRID.channels, len(used), shape.rows, shape.columns)
        mask = torch.full_like(latents[:, :1], -1)
        latents[..., ::shrink, ::shrink] = small
        mask[..., ::shrink, ::shrink] = torch.where(control.cells[used], 1 - control.strength, -1)
        entry = attention_entry(mask.numel(), control.strength)
        encoded = with_guides(
            encoded, Stream(codec.to_model(latents), mask), _coordinates(used, shape, shrink), [entry]
        )
    return replace(encoded, controls=())
