"""Whose frames a number counts, and whose pixels. A plain `int` or `range` counts the canvas's."""

from typing import NamedTuple, NewType

# From the start of a placement's source, at the canvas's rate.
SourceFrame = NewType("SourceFrame", int)
# From the first frame that the model made of a shot. It stays the same when the shot moves on the canvas.
ShotFrame = NewType("ShotFrame", int)


class WorkingSize(NamedTuple):
    """In the pixels that a model sees."""

    width: int
    height: int
