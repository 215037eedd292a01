"""The values in a take's header, within the limits that a render keeps to."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ..limits import MAX_FPS, MAX_FRAMES, MAX_SIDE, MAX_STILL_PIXELS, MOST_SCALE
from ..units.spans import runs

MAX_SAMPLE_RATE = 3_072_000

Seconds = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0, le=MAX_FRAMES * MAX_FPS)]
Rate = Annotated[int, Field(ge=0, le=MAX_SAMPLE_RATE)]
Side = Annotated[int, Field(ge=1, le=MAX_STILL_PIXELS)]
CanvasSide = Annotated[int, Field(ge=1, le=MAX_SIDE)]
WorkingSide = Annotated[int, Field(ge=1, le=MOST_SCALE * MAX_SIDE)]
Frame = Annotated[int, Field(ge=0, le=2 * MAX_FRAMES)]  # a loop runs on past the canvas's end
Length = Annotated[Frame, Field(ge=1)]
Span = tuple[Frame, Frame]  # start and stop


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


def require(*conditions: object) -> None:
    if not all(conditions):
        raise ValueError("no render gives this value")


def span(frames: range) -> Span:
    return frames.start, frames.stop


def spans(frames: Iterable[int]) -> list[Span]:
    return list(map(span, runs(frames)))
