"""The canvas: a size, a length, and what is placed on it. Immutable, because ComfyUI shares cached outputs."""

from dataclasses import dataclass, field, replace
from typing import Any

from .errors import CanvasError
from .geometry import FULL, WHOLE, Box, Fit, Key, Path, Rect, touches_canvas
from .limits import MAX_FPS, MAX_FRAMES, MAX_PLACEMENTS, MAX_SIDE, check_range
from .patch import Patch
from .placement import Pin, Placement


@dataclass(frozen=True)
class Prompt:
    """Text, or conditioning that the host has already encoded, over a range of frames."""

    frames: range
    text: str = ""
    conditioning: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"frames {self.frames[0]} to {self.frames[-1]}"


@dataclass(frozen=True)
class Canvas:
    """Later placements lie on top."""

    width: int
    height: int
    length: int
    fps: float = 24.0
    loop: bool = False
    placements: tuple[Placement, ...] = ()
    prompts: tuple[Prompt, ...] = ()

    def __post_init__(self) -> None:
        check_range("The canvas's width", self.width, 1, MAX_SIDE)
        check_range("The canvas's height", self.height, 1, MAX_SIDE)
        check_range("The canvas's length", self.length, 1, MAX_FRAMES)
        check_range("The canvas's frame rate", self.fps, 1, MAX_FPS)
        check_range("The number of placements", len(self.placements), 0, MAX_PLACEMENTS)

    @property
    def aspect(self) -> float:
        return self.width / self.height

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def label(self, index: int) -> str:
        return f"Placement {index + 1} ({self.placements[index].patch.name})"

    def resolve(self, frame: int, subject: str) -> int:
        """A frame counted from 0, or back from -1. `subject` begins the error's sentence."""
        if not -self.length <= frame < self.length:
            edge = f"ends at frame {self.length - 1}" if frame > 0 else f"is only {self.length} frames long"
            raise CanvasError(f"{subject} at frame {frame}, but the canvas {edge}. Move it, or lengthen the canvas.")
        return frame % self.length

    def place(
        self,
        patch: Patch,
        frame: int = 0,
        box: Box = FULL,
        *,
        fit: Fit = "cover",
        strength: float = 1.0,
        duration: int | None = None,
        trim: int = 0,
        crop: Rect = WHOLE,
        keys: tuple[Key, ...] = (),
        pin: Pin = "every_frame",
        erases: bool = False,
    ) -> "Canvas":
        """Add a placement on top. By default a clip plays whole, and a still lasts one frame or to its last key."""
        label = f"Placement {len(self.placements) + 1} ({patch.name})"
        frame = self.resolve(frame, f"{label} starts")
        check_range(f"The strength of {label}", strength, 0, 1)
        available = patch.length(self.fps)
        check_range(f"The trim of {label}, in frames,", trim, 0, available - 1)
        placement = Placement(patch, frame, 1, Path.fixed(box, frame), fit, strength, trim, crop, pin, erases)
        placement = replace(placement, duration=available - trim if duration is None else duration)
        check_range(f"The duration of {label}", placement.duration, 1, MAX_FRAMES * MAX_FPS)
        placement = self._keyed(placement, keys, label)
        if duration is not None and duration < placement.duration:
            raise CanvasError(f"{label} has a key at frame {placement.stop - 1}, after it ends. Make it last longer.")
        self._check_visible(placement, label)
        return replace(self, placements=(*self.placements, placement))

    def move_last(self, key: Key, pin: Pin) -> "Canvas":
        """Add a key to the newest placement, which then lasts at least until that key."""
        if not self.placements or self.placements[-1].views:
            raise CanvasError("There is nothing to move. Put this right after the placement, before any camera.")
        placement = self._keyed(replace(self.placements[-1], pin=pin), (key,), self.label(len(self.placements) - 1))
        return replace(self, placements=(*self.placements[:-1], placement))

    def prompted(self, first: int, last: int, text: str = "", conditioning: Any = None) -> "Canvas":
        first, last = self.resolve(first, "A prompt starts"), self.resolve(last, "A prompt ends")
        if last < first:
            raise CanvasError(f"A prompt ends at frame {last}, before it starts at frame {first}. Swap the two.")
        prompt = Prompt(range(first, last + 1), text, conditioning)
        for other in self.prompts:
            if first <= other.frames[-1] and other.frames[0] <= last:
                raise CanvasError(f"The prompts for {other} and {prompt} overlap. Give each frame one prompt.")
        return replace(self, prompts=(*self.prompts, prompt))

    def _keyed(self, placement: Placement, keys: tuple[Key, ...], label: str) -> Placement:
        keys = tuple(replace(key, frame=self.resolve(key.frame, f"{label} has a key")) for key in keys)
        try:
            path = Path(placement.path.keys + keys)
        except CanvasError as error:
            raise CanvasError(f"{label}: {error}") from None
        return replace(
            placement, path=path, duration=max(placement.duration, path.keys[-1].frame - placement.frame + 1)
        )

    def _check_visible(self, placement: Placement, label: str) -> None:
        # A moving patch may enter from outside, so only one that stays put is judged here.
        if len(placement.path.keys) == 1 and not touches_canvas(placement.pose(placement.frame, self.aspect)[1]):
            raise CanvasError(
                f"{label} lies wholly off the canvas. x, y, width and height are fractions of the canvas, "
                "so 0.5 is its middle."
            )
