"""The layout: a canvas as JSON, which is the editor's only state. Described in docs/layout.md."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Final, Literal

from pydantic import (
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import core_schema

from ..errors import CanvasError
from ..limits import LEAST_GAIN, MAX_BOX, MAX_FPS, MAX_FRAMES, MAX_LAYOUT_BYTES, MAX_PLACEMENTS, MAX_SIDE, MOST_GAIN
from ..units.clocks import SourceFrame
from ..units.poses import Align, Box, Easing, Fit, Key
from ..validation import Strict, Whole, decode, explain
from .canvas import Canvas, Retake
from .features import camera_box, viewed
from .masks import MaskedPatch
from .paint import Moment, Offset, Paint, Painted
from .patch import Patch
from .placement import Audio, Cuts, Pin, Role, SoundUse

VERSION: Final = 3
# The keys that each version added.
ADDED = {
    2: "align camera cut fade_in fade_out gain hidden like locked markers matte paint restore role sound take",
    3: "carry_sound cuts ease_from ease_to find_cuts held held_for not_cuts split_after split_before",
}
SINCE = {name: version for version, names in ADDED.items() for name in names.split()}
SOCKETS = [f"patch_{number}" for number in range(1, 25)]
Socket = Annotated[str, Field(pattern=r"^patch_([1-9]|1[0-9]|2[0-4])$")]
SECONDS = r"^\s*-?([0-9]{1,6}(\.[0-9]*)?|\.[0-9]+)\s*s\s*$"


def _time(least: int) -> GetPydanticSchema:
    """A number of frames, or of seconds as in "2.5s". A union's errors would name each of its sides."""
    frames: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=least, le=MAX_FRAMES, strict=True), Whole])

    def check(value: object) -> int | str:
        if not isinstance(value, str):
            return frames.validate_python(value)
        if not re.match(SECONDS, value) or ("-" in value and least >= 0):
            raise ValueError('give a whole number of frames with no quotes, or seconds such as "2.5s"')
        return value

    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(check),
        lambda *_: {"anyOf": [frames.json_schema(), {"type": "string", "pattern": SECONDS}]},
    )


def in_frames(time: int | str, fps: float) -> int:
    return time if isinstance(time, int) else math.floor(float(time.strip()[:-1]) * fps + 0.5)


FrameNumber = Annotated[int | str, _time(-MAX_FRAMES)]
FrameCount = Annotated[int | str, _time(1)]
FrameSpan = Annotated[int | str, _time(0)]
Extent = Annotated[float, Field(ge=1e-4, le=MAX_BOX)]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE), Whole]


class Boxed(Strict):
    x: Offset = 0
    y: Offset = 0
    width: Extent = 1
    height: Extent = 1
    rotation: float = Field(0, ge=-36_000, le=36_000)

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.width, self.height, self.rotation)


class Eased(Strict):
    frame: FrameNumber
    easing: Easing = "linear"
    ease_from: float = Field(0, ge=0, le=1)
    ease_to: float = Field(1, ge=0, le=1)

    def key(self, frame: int, box: Box) -> Key:
        return Key(frame, box, self.easing, part=(self.ease_from, self.ease_to))


class LayoutKey(Eased, Boxed):
    pass


class Crop(Strict):
    """Fractions to cut from each side of the source."""

    left: float = Field(0, ge=0, le=0.999)
    top: float = Field(0, ge=0, le=0.999)
    right: float = Field(0, ge=0, le=0.999)
    bottom: float = Field(0, ge=0, le=0.999)

    @model_validator(mode="after")
    def _leaves_something(self) -> "Crop":
        if max(self.left + self.right, self.top + self.bottom) > 0.9995:
            raise ValueError("the crop leaves nothing")
        return self


class LayoutPlacement(Boxed):
    file: str | None = None
    socket: Socket | None = None
    frame: FrameNumber = 0
    duration: FrameCount | None = None
    trim: FrameSpan = 0
    fit: Fit = "cover"
    strength: float = Field(1, ge=0, le=1)
    crop: Crop = Crop()
    keys: list[LayoutKey] = Field([])
    pin: Pin = "every_frame"
    erases: bool = False
    matte: str | None = None
    matte_marks: Literal["keep", "generate"] = "keep"
    role: Role | None = None
    align: Align = "center"
    restore: bool = True
    sound: SoundUse = "play"
    gain: float = Field(0, ge=LEAST_GAIN, le=MOST_GAIN)
    fade_in: FrameSpan = 0
    fade_out: FrameSpan = 0
    paint: Paint = Paint()
    hidden: bool = False
    locked: bool = False
    held: bool = False
    held_for: FrameCount | None = None
    split_before: FrameSpan = 0
    split_after: FrameSpan = 0
    find_cuts: bool = True
    cuts: list[Moment] = Field([], max_length=MAX_FRAMES)
    not_cuts: list[Moment] = Field([], max_length=MAX_FRAMES)

    @model_validator(mode="after")
    def _has_one_source(self) -> "LayoutPlacement":
        if (self.file is None) == (self.socket is None):
            raise ValueError("give either a file or a socket")
        return self


class Frames(Strict):
    first: FrameNumber = 0
    last: FrameNumber = -1


class LayoutPrompt(Frames):
    text: str = ""
    cut: bool = False
    carry_sound: bool = False


class CameraKey(Eased):
    """As on the Camera Move node."""

    pan: float = Field(0, ge=-20, le=20)
    tilt: float = Field(0, ge=-20, le=20)
    zoom: float = Field(1, ge=0.05, le=20)
    roll: float = Field(0, ge=-3600, le=3600)


class LayoutTake(Strict):
    """`files` has one take for each stage of the workflow. `attempt` is added to the sampler's seed."""

    files: list[str] = Field([], max_length=8)
    redo: list[Frames] = Field([])
    locked: list[Frames] = Field([])
    attempt: Annotated[int, Field(ge=0, le=MAX_FRAMES), Whole] = 0


class Layout(Strict):
    """A VideoCanvas layout."""

    model_config = ConfigDict(json_schema_extra={"since": {**SINCE}})

    schema_: str | None = Field(None, alias="$schema")
    version: Literal[1, 2, 3]
    width: Side = 832
    height: Side = 480
    length: FrameCount = 81
    fps: float = Field(24, ge=1, le=MAX_FPS)
    loop: bool = False
    like: str | None = None
    placements: list[LayoutPlacement] = Field([], max_length=MAX_PLACEMENTS)
    prompts: list[LayoutPrompt] = Field([], max_length=MAX_PLACEMENTS)
    camera: list[CameraKey] = Field([], max_length=MAX_PLACEMENTS)
    markers: list[FrameNumber] = Field([], max_length=MAX_FRAMES)
    take: LayoutTake = LayoutTake()

    @model_validator(mode="after")
    def _fits_its_version(self) -> "Layout":
        keys = (key for placement in self.placements for key in placement.keys)
        for part in (self, *self.placements, *self.prompts, *self.camera, *keys) if self.version < VERSION else ():
            for name in part.model_fields_set:
                if SINCE.get(name, 1) > self.version and getattr(part, name) != type(part).model_fields[name].default:
                    raise ValueError(f'{name} needs "version": {SINCE[name]}')
        return self

    @staticmethod
    def read(text: str | bytes) -> "Layout":
        data = text.encode(errors="replace") if isinstance(text, str) else text
        if len(data) > MAX_LAYOUT_BYTES:
            raise CanvasError(
                f"The layout is past the limit of {MAX_LAYOUT_BYTES // 10**6} MB. Split it over several editors."
            )
        try:
            return Layout.model_validate_json(decode(data, "The layout"))
        except ValidationError as error:
            versions = [p["input"] for p in error.errors() if p["loc"] == ("version",)]
            if versions and isinstance(versions[0], int) and versions[0] > VERSION:
                raise CanvasError(
                    f"The layout is version {versions[0]}, from a newer VideoCanvas. Update the pack."
                ) from None
            raise CanvasError(explain(error, "The layout")) from None

    def write(self) -> str:
        # A size that is written wins over that of `like`, even if it is the default.
        own = self.like is None
        return self.model_dump_json(exclude_defaults=own, exclude_unset=not own, by_alias=True, indent=1)

    @property
    def files(self) -> list[str]:
        names = [*(name for p in self.placements for name in (p.file, p.matte)), self.like]
        return list(dict.fromkeys(name for name in names if name is not None))

    def empty(self, like: Patch | None = None) -> Canvas:
        canvas = Canvas(self.width, self.height, 1, self.fps, self.loop)
        if like:
            canvas = canvas.like(like, keep=self.model_fields_set)
        if like and not like.is_still and "length" not in self.model_fields_set:
            return canvas
        return replace(canvas, length=in_frames(self.length, canvas.fps))

    def canvas(
        self, load: Callable[[str], Patch], sockets: Mapping[str, Patch] | None = None, base: Canvas | None = None
    ) -> Canvas:
        """The layout's placements and prompts, on its own canvas or on top of `base`."""
        sockets, files = sockets or {}, {name: load(name) for name in self.files}
        canvas = base or self.empty(None if self.like is None else files[self.like])
        fps, length = canvas.fps, canvas.length

        def moment(time: int | str) -> int:
            """In seconds, the canvas's very end means its last frame."""
            return -1 if isinstance(time, str) and in_frames(time, fps) == length else in_frames(time, fps)

        for socket in sockets.keys() - {p.socket for p in self.placements}:
            raise CanvasError(f"{socket} is connected, but not placed. Add it in the editor, or disconnect it.")
        for p in self.placements:
            patch = files[p.file] if p.file is not None else sockets.get(p.socket or "")
            if patch is None:
                raise CanvasError(
                    f"Placement {len(canvas.placements) + 1} uses {p.socket}, which is not connected. "
                    "Connect it, or delete the placement."
                )
            if p.matte is not None:
                patch = MaskedPatch(patch, files[p.matte], p.matte_marks == "keep", canvas.fps).checked()
            crop = p.crop.left, p.crop.top, 1 - p.crop.left - p.crop.right, 1 - p.crop.top - p.crop.bottom
            keys = tuple(key.key(moment(key.frame), key.box) for key in p.keys)
            options = p.model_dump(include={"fit", "strength", "pin", "erases", "role", "align", "restore"})
            times = p.model_dump(include={"duration", "trim", "fade_in", "fade_out"}, exclude_none=True)
            options |= {name: in_frames(time, fps) for name, time in times.items()}
            options["strength"] *= not p.hidden
            options["cuts"] = Cuts(p.find_cuts, tuple(map(SourceFrame, p.cuts)), tuple(map(SourceFrame, p.not_cuts)))
            canvas = canvas.place(
                patch, moment(p.frame), p.box, crop=crop, keys=keys, audio=Audio(p.sound, p.gain), **options
            )
            *earlier, placed = canvas.placements
            placed = replace(placed, split_off=(in_frames(p.split_before, fps), in_frames(p.split_after, fps)))
            if p.held and self.camera:
                placed = placed.to_the_end(length) if p.held_for is None else placed.lasting(in_frames(p.held_for, fps))
            if p.paint.shapes:  # after placing, as a still stays a still for its default duration
                placed = replace(
                    placed, patch=MaskedPatch(patch, Painted.on(patch, p.paint, fps), marks_kept=False).checked()
                )
            canvas = replace(canvas, placements=(*earlier, placed))

        def ends(frames: Frames) -> tuple[int, int]:
            """A range in seconds ends where the next may start."""
            return in_frames(frames.first, fps), in_frames(frames.last, fps) - isinstance(frames.last, str)

        for prompt in self.prompts:
            carries_sound = prompt.carry_sound or (prompt.cut and self.version < 3)  # before that, every cut did
            canvas = canvas.prompted(*ends(prompt), prompt.text, cut=prompt.cut, carries_sound=carries_sound)
        if self.camera:
            views = (k.key(moment(k.frame), camera_box(k.pan, k.tilt, k.zoom, k.roll)) for k in self.camera)
            canvas = viewed(canvas, canvas.path(tuple(views), "The camera"), canvas.size, fixed="overlay")
        if (take := self.take).files:
            retake = Retake(tuple(take.files), tuple(map(ends, take.redo)), tuple(map(ends, take.locked)), take.attempt)
            canvas = replace(canvas, retake=retake)
        return canvas
