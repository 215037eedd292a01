"""The layout: a canvas as JSON, which is the editor's only state. Described in docs/layout.md."""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ..errors import CanvasError
from ..geometry import Box, Easing, Fit, Key
from ..limits import MAX_BOX, MAX_FPS, MAX_FRAMES, MAX_LAYOUT_BYTES, MAX_PLACEMENTS, MAX_SIDE
from ..validation import decode, explain
from .canvas import Canvas
from .masks import MaskedPatch
from .patch import Patch
from .placement import Pin

VERSION = 2
Socket = Literal["patch_1", "patch_2", "patch_3", "patch_4"]
# In JSON 14.0 is the same number as 14, and scripts often write it so.
Whole = BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)
FrameNumber = Annotated[int, Field(ge=-MAX_FRAMES, le=MAX_FRAMES), Whole]
FrameCount = Annotated[int, Field(ge=1, le=MAX_FRAMES), Whole]
Offset = Annotated[float, Field(ge=-MAX_BOX, le=MAX_BOX)]
Extent = Annotated[float, Field(ge=1e-4, le=MAX_BOX)]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE), Whole]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Boxed(Strict):
    x: Offset = 0
    y: Offset = 0
    width: Extent = 1
    height: Extent = 1
    rotation: float = Field(0, ge=-36_000, le=36_000)

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.width, self.height, self.rotation)


class LayoutKey(Boxed):
    frame: FrameNumber
    easing: Easing = "linear"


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
    trim: Annotated[int, Field(ge=0, le=MAX_FRAMES), Whole] = 0
    fit: Fit = "cover"
    strength: float = Field(1, ge=0, le=1)
    crop: Crop = Crop()
    keys: list[LayoutKey] = []
    pin: Pin = "every_frame"
    erases: bool = False
    matte: str | None = None
    matte_marks: Literal["keep", "generate"] = "keep"

    @model_validator(mode="after")
    def _has_one_source(self) -> "LayoutPlacement":
        if (self.file is None) == (self.socket is None):
            raise ValueError("give either a file or a socket")
        return self


class LayoutPrompt(Strict):
    first: FrameNumber = 0
    last: FrameNumber = -1
    text: str = ""


class Layout(Strict):
    """A VideoCanvas layout."""

    schema_: str | None = Field(None, alias="$schema")
    version: Literal[1, 2]
    width: Side = 832
    height: Side = 480
    length: FrameCount = 81
    fps: float = Field(24, ge=1, le=MAX_FPS)
    loop: bool = False
    placements: list[LayoutPlacement] = Field([], max_length=MAX_PLACEMENTS)
    prompts: list[LayoutPrompt] = Field([], max_length=MAX_PLACEMENTS)

    @model_validator(mode="after")
    def _fits_its_version(self) -> "Layout":
        if self.version < 2 and any(p.matte is not None for p in self.placements):
            raise ValueError('a matte needs "version": 2')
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
        return self.model_dump_json(exclude_defaults=True, by_alias=True, indent=1)

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(name for p in self.placements for name in (p.file, p.matte) if name is not None))

    def canvas(
        self, load: Callable[[str], Patch], sockets: Mapping[str, Patch] | None = None, base: Canvas | None = None
    ) -> Canvas:
        """The layout's placements and prompts, on its own canvas or on top of `base`."""
        canvas = base or Canvas(self.width, self.height, self.length, self.fps, self.loop)
        sockets, files = sockets or {}, {name: load(name) for name in self.files}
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
                patch = MaskedPatch(patch, files[p.matte], p.matte_marks == "keep", canvas.fps)
            crop = p.crop.left, p.crop.top, 1 - p.crop.left - p.crop.right, 1 - p.crop.top - p.crop.bottom
            keys = tuple(Key(key.frame, key.box, key.easing) for key in p.keys)
            options = p.model_dump(include={"fit", "strength", "duration", "trim", "pin", "erases"})
            canvas = canvas.place(patch, p.frame, p.box, crop=crop, keys=keys, **options)
        for prompt in self.prompts:
            canvas = canvas.prompted(prompt.first, prompt.last, prompt.text)
        return canvas
