"""The canvas: a size, a length, and what is placed on it. Immutable, because ComfyUI shares cached outputs."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import CanvasError
from ..limits import LEAST_GAIN, MAX_FPS, MAX_FRAMES, MAX_PLACEMENTS, MAX_SIDE, MOST_GAIN, check_range
from ..units.frame_rates import exact_rate
from ..units.poses import FULL, WHOLE, Align, Box, Fit, Key, Path, Rect, touches_canvas
from .patch import Patch
from .placement import AS_FOUND, AS_IT_IS, Audio, Cuts, Pin, Placement, Role
from .role_checks import check_role


@dataclass(frozen=True)
class Prompt:
    """Text, or conditioning that the host has already encoded, over a range of frames. It may start with a `cut`,
    across which the model's sound goes on only if it `carries_sound`.

    `origin` identifies the conditioning on any machine.
    """

    frames: range
    text: str = ""
    conditioning: Any = field(default=None, compare=False)
    from_end: tuple[bool, bool] = False, False  # whether its first and last frames were counted back from -1
    cut: bool = False
    origin: str = ""
    carries_sound: bool = False

    @property
    def has_words(self) -> bool:
        """A cut with none keeps the sampler's own prompt."""
        return bool(self.conditioning or self.text.strip() or not self.cut)

    def __str__(self) -> str:
        return f"frames {self.frames[0]} to {self.frames[-1]}"


@dataclass(frozen=True)
class Retake:
    """A saved take to keep, but for the canvas's edits and the ranges to `redo`. A range is its first and last frame.

    Of the `files`, each stage of a workflow takes the one of its own size.
    """

    files: tuple[str, ...]
    redo: tuple[tuple[int, int], ...] = ()
    locked: tuple[tuple[int, int], ...] = ()
    attempt: int = 0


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
    retake: Retake | None = None

    def __post_init__(self) -> None:
        check_range("The canvas's width", self.width, 1, MAX_SIDE)
        check_range("The canvas's height", self.height, 1, MAX_SIDE)
        check_range("The canvas's length", self.length, 1, MAX_FRAMES)
        check_range("The canvas's frame rate", self.fps, 1, MAX_FPS)
        object.__setattr__(self, "fps", float(exact_rate(self.fps)))
        check_range("The number of placements", len(self.placements), 0, MAX_PLACEMENTS)

    def like(self, patch: Patch, keep: Container[str] = ()) -> "Canvas":
        """With a clip's size, length and frame rate, a picture's size, or a sound's length, but for those to `keep`."""
        fps = self.fps if "fps" in keep else float(exact_rate(patch.fps or self.fps))
        taken: dict[str, Any] = dict(zip(("width", "height"), patch.size, strict=True)) if patch.has_picture else {}
        taken |= {} if patch.is_still else {"length": patch.length(fps)}
        return replace(self, fps=fps, **{name: value for name, value in taken.items() if name not in keep})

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
        role: Role | None = None,
        align: Align = "center",
        restore: bool = True,
        audio: Audio = AS_IT_IS,
        fade_in: int = 0,
        fade_out: int = 0,
        cuts: Cuts = AS_FOUND,
    ) -> "Canvas":
        """Add a placement on top. By default a clip or a sound plays whole, and a still picture lasts one frame or to
        its last key. A reference, and a still in any other role, lasts to the end.
        """
        role = role or ("picture" if patch.has_picture else "sound")
        label = f"Placement {len(self.placements) + 1} ({patch.name})"
        start = Key(self.resolve(frame, f"{label} starts"), box, from_end=frame < 0)
        check_range(f"The strength of {label}", strength, 0, 1)
        available = patch.length(self.fps)
        check_range(f"The trim of {label}, in frames,", trim, 0, available - 1)
        asked = available - trim if duration is None else duration
        check_range(f"The duration of {label}", asked, 1, MAX_FRAMES * MAX_FPS)
        check_range(f"The gain of {label}, in decibels,", audio.gain, LEAST_GAIN, MOST_GAIN)
        placement = Placement(
            patch, start.frame, asked, Path((start,)), fit, strength, trim, crop, pin, erases, asked=asked
        )
        placement = replace(
            placement,
            role=role,
            align=align,
            restore=restore,
            audio=audio,
            fade_in=fade_in,
            fade_out=fade_out,
            cuts=cuts,
        )
        if duration is None and (role == "reference" or (role != "picture" and patch.is_still)):
            placement = placement.to_the_end(self.length)
        placement = self._keyed(placement, keys, label)
        if duration is not None and duration < placement.duration:
            raise CanvasError(f"{label} has a key at frame {placement.stop - 1}, after it ends. Make it last longer.")
        check_role(placement, label)
        self._check_visible(placement, label)
        return replace(self, placements=(*self.placements, placement))

    def move_last(self, key: Key, pin: Pin) -> "Canvas":
        """Add a key to the newest placement, which then lasts at least until that key. Its masks move with it."""
        if not self.placements or self.placements[-1].views:
            raise CanvasError("There is nothing to move. Put this right after the placement, before any camera.")
        moved = len(self.placements) - 1 - self.placements[-1].follows
        placements = (
            self._keyed(replace(p, pin=pin), (key,), self.label(moved)) if index - p.follows == moved else p
            for index, p in enumerate(self.placements)
        )
        canvas = replace(self, placements=tuple(placements))
        check_role(canvas.placements[moved], self.label(moved))
        return canvas

    def lasting(self, length: int) -> "Canvas":
        """At another length. What was counted back from the end, or lasted to it, follows the end."""
        resized = replace(self, length=length, placements=(), prompts=())

        def written(frame: int, from_end: bool) -> int:
            return frame - self.length * from_end

        def path(old: Path, label: str) -> Path:
            keys = (replace(key, frame=written(key.frame, key.from_end)) for key in old.keys)
            return resized.path(tuple(keys), label)

        placements = []
        for index, old in enumerate(self.placements):
            label, own = self.label(index), path(old.path, self.label(index))
            if (
                old.erases
                and old.asked is None
                and not old.follows
                and not old.patch.is_still
                and length != self.length
            ):
                raise CanvasError(
                    f"{label} was made for a canvas of {self.length} frames. Inpaint after the transition."
                )
            first, last = own.keys[0].frame, own.keys[-1].frame
            views = tuple(replace(view, path=path(view.path, "A camera move")) for view in old.views)
            duration = max(length - first if old.asked is None else old.asked, last - first + 1)
            placements.append(replace(old, frame=first, duration=duration, path=own, views=views))
        for prompt in self.prompts:
            first, last = map(written, (prompt.frames[0], prompt.frames[-1]), prompt.from_end)
            words = prompt.text, prompt.conditioning
            resized = resized.prompted(first, last, *words, prompt.cut, prompt.origin, prompt.carries_sound)
        return replace(resized, placements=tuple(placements))

    def prompted(
        self,
        first: int,
        last: int,
        text: str = "",
        conditioning: Any = None,
        cut: bool = False,
        origin: str = "",
        carries_sound: bool = False,
    ) -> "Canvas":
        from_end = first < 0, last < 0
        first, last = self.resolve(first, "A prompt starts"), self.resolve(last, "A prompt ends")
        if last < first:
            raise CanvasError(f"A prompt ends at frame {last}, before it starts at frame {first}. Swap the two.")
        prompt = Prompt(range(first, last + 1), text, conditioning, from_end, cut, origin, carries_sound)
        for other in self.prompts:
            if first <= other.frames[-1] and other.frames[0] <= last:
                raise CanvasError(f"The prompts for {other} and {prompt} overlap. Give each frame one prompt.")
        return replace(self, prompts=(*self.prompts, prompt))

    def path(self, keys: tuple[Key, ...], label: str) -> Path:
        """From keys that may count back from -1."""
        resolved = tuple(
            replace(key, frame=self.resolve(key.frame, f"{label} has a key"), from_end=key.from_end or key.frame < 0)
            for key in keys
        )
        try:
            return Path(resolved)
        except CanvasError as error:
            raise CanvasError(f"{label}: {error}") from None

    def _keyed(self, placement: Placement, keys: tuple[Key, ...], label: str) -> Placement:
        path = self.path(placement.path.keys + keys, label)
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
