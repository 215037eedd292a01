"""What to make again of a finished video."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Redo:
    frames: tuple[range, ...]
