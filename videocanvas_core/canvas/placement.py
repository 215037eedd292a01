"""A patch's place in space and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..geometry import FULL, WHOLE, Fit, Matrix, Path, Rect, fitted, onto
from .patch import Patch

Pin = Literal["every_frame", "keys"]


@dataclass(frozen=True)
class View:
    """A camera move or a reframing: where a whole earlier canvas, of this aspect, lies on the next."""

    path: Path
    aspect: float


@dataclass(frozen=True)
class Placement:
    """`duration` frames from `frame`, showing the patch from `trim` frames in and only its `crop`.

    A placement that erases makes unknown whatever lies beneath its coverage. A mask `follows` the placement that
    it was drawn on, which is that many before it.
    """

    patch: Patch
    frame: int
    duration: int
    path: Path
    fit: Fit = "cover"
    strength: float = 1.0
    trim: int = 0
    crop: Rect = WHOLE
    pin: Pin = "every_frame"
    erases: bool = False
    views: tuple[View, ...] = ()
    follows: int = 0
    asked: int | None = 1  # its duration but for its keys, or None if it lasts to the canvas's end

    @property
    def stop(self) -> int:
        return self.frame + self.duration

    @property
    def restorable(self) -> bool:
        """Whether its pixels may be pasted over the result. A lone keyframe would flash."""
        return self.duration > 1 and self.pin == "every_frame" and self.strength == 1 and not self.erases

    @property
    def is_heard(self) -> bool:
        """A clip plays its sound at any strength above 0, and under other layers."""
        return self.patch.has_sound and self.duration > 1 and self.strength > 0 and not self.erases

    @property
    def is_whole_still(self) -> bool:
        """Whether it is one opaque picture that fills the canvas and does not move."""
        plain = self.fit != "contain" and self.crop == WHOLE and not (self.views or self.erases)
        return plain and [key.box for key in self.path.keys] == [FULL] and self.patch.is_opaque_still

    def to_the_end(self, length: int) -> "Placement":
        return replace(self, duration=length - self.frame, asked=None)

    def frames(self, within: range) -> Sequence[int]:
        """The frames on which it is known."""
        span = range(max(self.frame, within.start), min(self.stop, within.stop))
        return span if self.pin == "every_frame" else [key.frame for key in self.path.keys if key.frame in span]

    def pose(self, frame: int, aspect: float) -> tuple[Rect, Matrix]:
        """The part of the patch that shows, and the matrix from that part's unit square to the canvas's."""
        own_aspect, *outer_aspects = [view.aspect for view in self.views] + [aspect]
        box, (x, y, width, height) = self.path.at(frame), self.crop
        picture_aspect = self.patch.size[0] * width / (self.patch.size[1] * height)
        shown, filled = fitted(self.fit, picture_aspect, own_aspect * box.width / box.height)
        matrix = box.matrix(own_aspect) @ onto(filled)
        for view, outer_aspect in zip(self.views, outer_aspects, strict=True):
            matrix = view.path.at(frame).matrix(outer_aspect) @ matrix
        return (x + shown[0] * width, y + shown[1] * height, shown[2] * width, shown[3] * height), matrix
