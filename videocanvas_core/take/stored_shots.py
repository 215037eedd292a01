"""A take's shots as records, which name their tensors."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from ..encode.streams import PICTURE_AXIS, Stream
from ..limits import MAX_FRAMES
from ..units.bounds import Bounds
from ..units.clocks import ShotFrame, WorkingSize
from ..units.time_grids import TokenGrid
from .records import Count, Frame, Length, Record, Span, WorkingSide, span, spans
from .shots import Boxes, Region
from .take import FinishedShot, Track

PLAIN = "start", "count", "window", "context", "region", "closes_loop", "spans_cuts", "sound_lead", "age", "skipped"


class StoredTrack(Record):
    latents: str
    used: list[Span]


class StoredShot(Record):
    """`holes` names a table with a frame and a box on each row. An empty box stands for a frame that has none."""

    start: Annotated[int, Field(ge=-MAX_FRAMES, le=MAX_FRAMES)]
    shown: Span
    size: tuple[WorkingSide, WorkingSide]
    count: Length
    window: Length
    context: Length
    region: Region | None
    closes_loop: bool
    spans_cuts: bool
    holes: str
    latents: str
    decoded: Span
    track: StoredTrack | None
    sound_lead: Frame
    age: Count
    stale: list[Span]
    unused: list[Span]
    frozen: list["StoredShot"]
    skipped: Frame


def stored_shots(shots: Sequence[FinishedShot], tensors: dict[str, Tensor]) -> list[StoredShot]:
    """Adds to `tensors`. What several shots share is there once."""
    names: dict[Stream, str] = {}

    def named(stream: Stream, kind: str) -> str:
        name = names.setdefault(stream, f"{kind}.{len(names)}")
        tensors.update({name: stream.latents} | ({f"{name}_mask": stream.mask} if stream.mask.min() < 1 else {}))
        return name

    def stored(shot: FinishedShot) -> StoredShot:
        rows = [(t, *box) for t, boxes in shot.holes.items() for box in boxes or [(0, 0, 0, 0)]]
        tensors[holes := f"holes.{len(tensors)}"] = torch.tensor(rows, dtype=torch.int32).view(-1, 5)
        track = shot.track and StoredTrack(
            latents=named(shot.track.stream, "sound"), used=list(map(span, shot.track.used))
        )
        return StoredShot(
            **{name: getattr(shot, name) for name in PLAIN},
            shown=span(shot.shown),
            size=shot.size,
            holes=holes,
            latents=named(shot.picture, "picture"),
            decoded=span(shot.decoded),
            track=track,
            stale=spans(shot.stale),
            unused=spans(shot.unused),
            frozen=list(map(stored, shot.frozen)),
        )

    return list(map(stored, shots))


def stream_named(name: str, tensors: Mapping[str, Tensor], axis: int = PICTURE_AXIS) -> Stream:
    mask = tensors.get(f"{name}_mask")
    return Stream.free(tensors[name], axis) if mask is None else Stream(tensors[name], mask, axis)


def opened_shots(
    shots: Sequence[StoredShot], grid: TokenGrid, sound_axis: int, tensors: Mapping[str, Tensor]
) -> tuple[FinishedShot, ...]:
    pictures, tracks = dict[str, Stream](), dict[str, Track]()

    def frames(own: Sequence[Span]) -> frozenset[ShotFrame]:
        return frozenset(ShotFrame(t) for each in own for t in range(*each))

    def opened(shot: StoredShot) -> FinishedShot:
        holes: dict[ShotFrame, Boxes] = {}
        for t, *edges in tensors[shot.holes].tolist():
            holes[t] = holes.get(t, ()) + (Bounds(*edges),) * any(edges)
        if track := shot.track:
            used = tuple(range(*each) for each in track.used)
            tracks.setdefault(track.latents, Track(stream_named(track.latents, tensors, sound_axis), used))
        return FinishedShot(
            **{name: getattr(shot, name) for name in PLAIN},
            shown=range(*shot.shown),
            grid=grid,
            size=WorkingSize(*shot.size),
            holes=holes,
            picture=pictures.setdefault(shot.latents, stream_named(shot.latents, tensors)),
            decoded=range(*shot.decoded),
            track=tracks[track.latents] if track else None,
            stale=frames(shot.stale),
            unused=frames(shot.unused),
            frozen=tuple(map(opened, shot.frozen)),
        )

    return tuple(map(opened, shots))
