"""A take as one safetensors file. Described in docs/takes.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..canvas.placement import Audio, Pin, Placement, Role, View
from ..errors import CanvasError
from ..limits import LEAST_GAIN, MAX_FPS, MAX_FRAMES, MAX_SIDE, MOST_GAIN, MOST_SCALE
from ..plan.planned_shot import PlannedShot, end_to_end
from ..units.bounds import Bounds
from ..units.poses import Align, Fit, Rect
from ..units.poses import Path as BoxPath
from ..units.time_grids import SoundGrid, TokenGrid
from ..waveform import SAMPLE_RATE
from .shots import Region, Shot
from .sources import Count, FileSource, Find, Locate, Record, StoredPatch
from .take import Pass, Take, TakePlan
from .tensor_files import read_tensor, write_tensors

VERSION_KEY, PLAN_KEY, VERSION = "videocanvas_take", "videocanvas_plan", 1
STREAMS = "picture", "sound"


Frame = Annotated[int, Field(ge=0, le=MAX_FRAMES)]
Span = tuple[Frame, Frame]  # start and stop
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
WorkingSide = Annotated[int, Field(ge=1, le=MOST_SCALE * MAX_SIDE)]


def _require(*conditions: object) -> None:
    if not all(conditions):
        raise ValueError("no render gives this value")


class _Placement(Record):
    patch: Count
    frame: Frame
    duration: Count = Field(ge=1)
    path: BoxPath
    fit: Fit
    strength: float = Field(ge=0, le=1)
    trim: Count
    crop: Rect
    pin: Pin
    erases: bool
    views: tuple[View, ...]
    follows: Count
    asked: int | None
    role: Role
    align: Align
    restore: bool
    audio: Audio
    fade_in: Count
    fade_out: Count
    split_off: tuple[Count, Count] = (0, 0)

    @model_validator(mode="after")
    def _can_be_drawn(self) -> "_Placement":
        _require(self.path.keys, LEAST_GAIN <= self.audio.gain <= MOST_GAIN)
        _require(*(view.path.keys and 1 / MAX_SIDE <= view.aspect <= MAX_SIDE for view in self.views))
        _require(min(self.crop[:2]) >= 0, min(self.crop[2:]) > 0, max(self.crop) <= 1)
        return self


class _Prompt(Record):
    frames: Span
    text: str
    cut: bool
    origin: str


class _Shot(Record):
    start: Frame
    shown: Span
    region: Region | None = None


class _Sound(Record):
    shape: tuple[int, ...]
    rate: float = Field(gt=0, le=SAMPLE_RATE)
    headroom: float = Field(ge=0)
    lead: float = Field(ge=0, le=MAX_FPS)


class _Plan(Record):
    version: Literal[1] = 1
    width: Side
    height: Side
    length: Frame = Field(ge=1)
    fps: float = Field(ge=1, le=MAX_FPS)
    loop: bool
    patches: list[StoredPatch]
    placements: list[_Placement]
    prompts: list[_Prompt]
    family: str
    grid: TokenGrid
    size: tuple[WorkingSide, WorkingSide]
    window: int = Field(ge=1, le=MAX_FRAMES)
    context: int = Field(ge=1, le=MAX_FRAMES)
    shots: list[_Shot] = Field(min_length=1)
    sound: _Sound | None
    heard: bool
    passes: tuple[Pass, ...]
    stale: list[Span]

    @model_validator(mode="after")
    def _is_one_render(self) -> "_Plan":
        grid, canvas = self.grid, Bounds.of((self.width, self.height))
        steps = grid.time.stride, grid.latent_pixels, grid.token_latents, grid.channels
        _require(min(steps) >= 1, max(steps) <= MAX_SIDE, grid.time.chunk is None or grid.time.chunk >= 2)
        _require(*(p.frame < self.length and p.patch < len(self.patches) for p in self.placements))
        _require(*(start < stop <= self.length for start, stop in (p.frames for p in self.prompts)))
        _require(self.sound is None or self.sound.shape.count(0) == 1)
        for shot in self.shots:
            _require(shot.start <= shot.shown[0] <= shot.shown[1] <= self.length)
            if region := shot.region:
                _require(region.corners, *(canvas.within(at := region.at(t)) == at for t in range(len(region.corners))))
        return self


def _span(frames: range) -> Span:
    return frames.start, frames.stop


@dataclass(frozen=True, eq=False)
class TakeFile:
    """`metadata` is any beside the take's own, such as the workflow."""

    plan: _Plan
    tensors: Mapping[str, Tensor]
    metadata: Mapping[str, str]

    @staticmethod
    def of(take: Take, locate: Locate, metadata: Mapping[str, str]) -> "TakeFile":
        plan, canvas, first = take.plan, take.plan.canvas, take.plan.timelines[0]
        tensors = dict(zip(STREAMS, take.streams, strict=False)) | {"sound_marks": plan.marks()}
        tensors |= {f"{name}_mask": mask for name, mask in zip(STREAMS, take.masks, strict=False)}
        patches = {patch: index for index, patch in enumerate(dict.fromkeys(p.patch for p in canvas.placements))}
        stored = _Plan(
            **{name: getattr(canvas, name) for name in ("width", "height", "length", "fps", "loop")},
            **{name: getattr(first, name) for name in ("grid", "size", "window", "context")},
            patches=[StoredPatch.of(patch, locate, tensors) for patch in patches],
            placements=[_Placement(**vars(p) | {"patch": patches[p.patch]}) for p in canvas.placements],
            prompts=[_Prompt(frames=_span(p.frames), text=p.text, cut=p.cut, origin=p.origin) for p in canvas.prompts],
            family=plan.family,
            shots=[_Shot(**vars(each.shot) | {"shown": _span(each.shot.shown)}) for each in plan.timelines],
            sound=plan.sound and _Sound(**vars(plan.sound)),
            heard=plan.heard,
            passes=plan.passes,
            stale=list(map(_span, plan.stale)),
        )
        return TakeFile(stored, tensors, metadata)

    @staticmethod
    def read(path: Path, name: str, with_tensors: bool = True) -> "TakeFile":
        try:
            with safe_open(path, "pt") as file:
                metadata = dict(file.metadata() or {})
                if VERSION_KEY not in metadata:
                    raise CanvasError(f"{name} is not a take. Choose a file that Save Take wrote.")
                if (version := int(metadata.pop(VERSION_KEY))) > VERSION:
                    raise CanvasError(
                        f"{name} is a take of version {version}, from a newer VideoCanvas. Update the pack."
                    )
                plan = _Plan.model_validate_json(metadata.pop(PLAN_KEY))
                keys = file.keys() if with_tensors else ()
                return TakeFile(plan, {key: read_tensor(file, key) for key in keys}, metadata)
        except FileNotFoundError:
            raise CanvasError(
                f"{name} is missing. Put it back in ComfyUI's output or input folder, or choose another take."
            ) from None
        except CanvasError:
            raise
        except (SafetensorError, KeyError, ValueError) as error:
            raise _damaged(name) from error

    def write(self, path: Path) -> None:
        own = {VERSION_KEY: str(VERSION), PLAN_KEY: self.plan.model_dump_json()}
        write_tensors(path, self.tensors, {**self.metadata, **own})

    def files(self) -> Iterator[FileSource]:
        """They may be changed before it is written again."""
        return (source for patch in self.plan.patches for source in patch.files())

    def take(self, find: Find, name: str) -> Take:
        try:
            take = self._take(find)
            _check(take)
        except CanvasError:
            raise
        except (LookupError, ValueError, RuntimeError, ArithmeticError) as error:
            raise _damaged(name) from error
        return take

    def _take(self, find: Find) -> Take:
        plan, tensors = self.plan, self.tensors
        patches = [patch.opened(find, tensors) for patch in plan.patches]
        names = [field.name for field in fields(Placement) if field.name != "patch"]
        placements = (
            Placement(patches[p.patch], **{name: getattr(p, name) for name in names}) for p in plan.placements
        )
        prompts = (Prompt(range(*p.frames), p.text, cut=p.cut, origin=p.origin) for p in plan.prompts)
        canvas = Canvas(plan.width, plan.height, plan.length, plan.fps, plan.loop, tuple(placements), tuple(prompts))
        shots = (Shot(shot.start, range(*shot.shown), shot.region) for shot in plan.shots)
        timelines = end_to_end(
            [PlannedShot(canvas, shot, plan.grid, plan.size, plan.window, plan.context) for shot in shots]
        )
        rate = plan.sound.rate if plan.sound else 0
        sound = (
            SoundGrid(**dict(plan.sound), count=lambda frames, fps: round(frames / fps * rate)) if plan.sound else None
        )
        stale, marks = tuple(range(*span) for span in plan.stale), tensors["sound_marks"]
        return Take(
            TakePlan(canvas, plan.family, timelines, sound, plan.heard, plan.passes, stale, sound_marks=marks),
            (tensors["picture"], *(tensors[name] for name in STREAMS[1:] if name in tensors)),
            tuple(tensors[f"{name}_mask"] for name in STREAMS if f"{name}_mask" in tensors),
        )


def _check(take: Take) -> None:
    plan, (video, *sound) = take.plan, take.streams
    _require(video.ndim == 5, video.shape[1:3] == (plan.timelines[0].grid.channels, plan.latent_count))
    _require(len(sound) == bool(plan.sound))
    for p in plan.canvas.placements:
        _require(p.patch.sound or not p.is_heard, p.patch.has_picture or p.role in ("sound", "reference"))
    # An upscaler enlarges the latents, and leaves the size that they were sampled at.
    _require(
        video.shape[3] >= plan.timelines[0].latent_shape.height, video.shape[4] >= plan.timelines[0].latent_shape.width
    )
    _require(plan.marks().shape == (plan.canvas.length,), *(stream.isfinite().all() for stream in take.streams))
    _require(not plan.sound or sound[0].shape[1:] == plan.sound.shape_of(sound[0].shape[plan.sound.axis]))


def _damaged(name: str) -> CanvasError:
    return CanvasError(f"{name} is damaged or cut short. Copy the take again.")
