"""A patch's place in space and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..units.clocks import SourceFrame
from ..units.poses import FULL, WHOLE, Align, Fit, Matrix, Path, Rect, fitted, onto
from .patch import Patch

Pin = Literal["every_frame", "keys"]
Role = Literal["picture", "overlay", "sound", "reference", "control"]
SoundUse = Literal["play", "mute", "generate"]


@dataclass(frozen=True)
class Audio:
    """What becomes of a placement's sound. Muted, its time is silent; `generate` leaves that to the model."""

    use: SoundUse = "play"
    gain: float = 0  # decibels
    fills: bool = True  # footage is silent where it has no sound. In a take of version 1, the model's sound is there.


@dataclass(frozen=True)
class Cuts:
    """Whether the cuts in a clip `are_found`, and those that the artist has `added` and `removed`."""

    are_found: bool = True
    added: tuple[SourceFrame, ...] = ()
    removed: tuple[SourceFrame, ...] = ()


AS_IT_IS, AS_FOUND = Audio(), Cuts()


@dataclass(frozen=True)
class View:
    """A camera move or a reframing: where a whole earlier canvas, of this aspect, lies on the next."""

    path: Path
    aspect: float


@dataclass(frozen=True)
class Placement:
    """`duration` frames from `frame`, showing the patch from `trim` frames in and only its `crop`.

    A placement that erases makes unknown whatever lies beneath its coverage. A mask `follows` the placement that
    it was drawn on, which is that many before it. Fades count frames, and act on sound and on an overlay's opacity.
    A part of a longer placement has had frames `split_off` before and after it, over which its fades still run.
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
    role: Role = "picture"
    align: Align = "center"
    restore: bool = True
    audio: Audio = AS_IT_IS
    fade_in: int = 0
    fade_out: int = 0
    split_off: tuple[int, int] = (0, 0)
    cuts: Cuts = AS_FOUND

    @property
    def stop(self) -> int:
        return self.frame + self.duration

    def source_frame(self, frame: int) -> SourceFrame:
        return SourceFrame(frame - self.frame + self.trim)

    @property
    def moves(self) -> bool:
        return any(len(path.keys) > 1 for path in (self.path, *(view.path for view in self.views)))

    @property
    def is_lone(self) -> bool:
        """Whether it is one frame, and no part of a longer placement."""
        return self.duration == 1 and not any(self.split_off)

    @property
    def guides(self) -> bool:
        """Whether it is a picture that the model is shown."""
        return self.role == "picture" and self.strength > 0 and not self.erases

    @property
    def is_exact(self) -> bool:
        """Whether the result is meant to show its own pixels."""
        return self.guides and self.restore and self.strength == 1

    @property
    def restorable(self) -> bool:
        """Whether all of it is pasted over the result."""
        return self.is_exact and not self.is_lone and self.pin == "every_frame"

    @property
    def is_keyframe(self) -> bool:
        """Whether it is pasted only over what is restorable. Among generated frames it would flash."""
        return self.is_exact and not self.restorable

    @property
    def is_footage(self) -> bool:
        """Whether it plays a clip that was filmed or rendered whole, whatever masks it has been given since."""
        bare = self.patch.bare
        return self.guides and bare.opaque and not (bare.is_still or self.is_lone) and self.pin == "every_frame"

    @property
    def fills_with_silence(self) -> bool:
        """Whether it is silent for as long as its picture plays without a sound."""
        return self.is_footage and self.is_exact and self.audio.fills

    @property
    def decides_sound(self) -> bool:
        """By playing, which a clip does at any strength above 0 and under other layers, or by being silent."""
        if self.role in ("reference", "control") or self.erases or not self.strength or self.audio.use == "generate":
            return False
        plays = self.role == "sound" or (not self.is_lone and bool(self.patch.sound))
        return self.audio.use == "mute" or plays or self.fills_with_silence

    @property
    def is_heard(self) -> bool:
        return self.decides_sound and self.audio.use == "play" and bool(self.patch.sound)

    @property
    def is_whole_still(self) -> bool:
        """Whether it is one opaque picture that fills the canvas and does not move."""
        plain = self.fit != "contain" and self.crop == WHOLE and self.align == "center" and not self.views
        still = [key.box for key in self.path.keys] == [FULL] and self.role == "picture" and not self.erases
        return plain and still and self.patch.is_opaque_still

    @property
    def starts_faded(self) -> bool:
        """Whether it starts from nothing, and not with a cut."""
        return self.fade_in > 0 and not self.split_off[0]

    @property
    def ends_faded(self) -> bool:
        return self.fade_out > 0 and not self.split_off[1]

    def faded(self, frame: int, length: int) -> float:
        """How far it has faded in, and not yet out, on a canvas of this length."""
        before, after = self.split_off
        since, until = frame - self.frame + before + 1, min(self.stop + after, length) - frame
        return min(1, since / (self.fade_in + 1)) * min(1, until / (self.fade_out + 1))

    def lasting(self, frames: int) -> "Placement":
        """Or to its last key."""
        return replace(self, duration=max(frames, self.path.keys[-1].frame - self.frame + 1), asked=frames)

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
        shown, filled = fitted(self.fit, picture_aspect, own_aspect * box.width / box.height, self.align)
        matrix = box.matrix(own_aspect) @ onto(filled)
        for view, outer_aspect in zip(self.views, outer_aspects, strict=True):
            matrix = view.path.at(frame).matrix(outer_aspect) @ matrix
        return (x + shown[0] * width, y + shown[1] * height, shown[2] * width, shown[3] * height), matrix
