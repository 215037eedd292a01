"""A take as one safetensors file. Described in docs/takes.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..canvas.placement import Audio, Pin, Placement, Role, View
from ..errors import CanvasError
from ..geometry import Align, Fit, Rect
from ..geometry import Path as BoxPath
from ..limits import MAX_FRAMES
from ..timegrid import SoundGrid, TokenGrid
from .shots import Region, Shot
from .stored_patches import FileSource, Find, Locate, StoredPatch
from .take import Pass, Take, TakePlan
from .tensor_files import read_tensor, write_tensors
from .timeline import Timeline, end_to_end

VERSION_KEY, PLAN_KEY, VERSION = "videocanvas_take", "videocanvas_plan", 1
STREAMS = "picture", "sound"

Span = tuple[int, int]  # start and stop


class _Placement(BaseModel):
    patch: int
    frame: int
    duration: int
    path: BoxPath
    fit: Fit
    strength: float
    trim: int
    crop: Rect
    pin: Pin
    erases: bool
    views: tuple[View, ...]
    follows: int
    asked: int | None
    role: Role
    align: Align
    restore: bool
    audio: Audio
    fade_in: int
    fade_out: int
    split_off: tuple[int, int] = (0, 0)


class _Prompt(BaseModel):
    frames: Span
    text: str
    cut: bool
    origin: str


class _Shot(BaseModel):
    start: int
    shown: Span
    region: Region | None = None


class _Sound(BaseModel):
    shape: tuple[int, ...]
    rate: float
    headroom: float
    lead: float


class _Plan(BaseModel):
    version: Literal[1] = 1
    width: int
    height: int
    length: int
    fps: float
    loop: bool
    patches: list[StoredPatch]
    placements: list[_Placement]
    prompts: list[_Prompt]
    family: str
    grid: TokenGrid
    size: tuple[int, int]
    window: int = Field(ge=1, le=MAX_FRAMES)
    context: int = Field(ge=1, le=MAX_FRAMES)
    shots: list[_Shot] = Field(min_length=1)
    sound: _Sound | None
    heard: bool
    passes: tuple[Pass, ...]
    stale: list[Span]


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
            raise CanvasError(f"{name} is missing. Copy it here again, or choose another take.") from None
        except CanvasError:
            raise
        except (SafetensorError, KeyError, ValueError) as error:
            raise _damaged(name) from error

    def write(self, path: Path) -> None:
        own = {VERSION_KEY: str(VERSION), PLAN_KEY: self.plan.model_dump_json()}
        write_tensors(path, self.tensors, {**self.metadata, **own})

    @property
    def empty_canvas(self) -> Canvas:
        return Canvas(self.plan.width, self.plan.height, self.plan.length, self.plan.fps, self.plan.loop)

    def files(self) -> Iterator[FileSource]:
        """They may be changed before it is written again."""
        return (source for patch in self.plan.patches for source in patch.files())

    def take(self, find: Find, name: str) -> Take:
        try:
            take = self._take(find)
        except CanvasError:
            raise
        except (LookupError, ValueError, RuntimeError, ZeroDivisionError) as error:
            raise _damaged(name) from error
        (video, *_), plan = take.streams, take.plan
        fits = video.ndim == 5 and video.shape[1:3] == (self.plan.grid.channels, plan.latent_count)
        if not (fits and len(take.streams) == 1 + bool(plan.sound) and all(s.isfinite().all() for s in take.streams)):
            raise _damaged(name)
        return take

    def _take(self, find: Find) -> Take:
        plan, tensors = self.plan, self.tensors
        patches = [patch.opened(find, tensors) for patch in plan.patches]
        names = [field.name for field in fields(Placement) if field.name != "patch"]
        placements = (
            Placement(patches[p.patch], **{name: getattr(p, name) for name in names}) for p in plan.placements
        )
        prompts = (Prompt(range(*p.frames), p.text, cut=p.cut, origin=p.origin) for p in plan.prompts)
        canvas = replace(self.empty_canvas, placements=tuple(placements), prompts=tuple(prompts))
        shots = (Shot(shot.start, range(*shot.shown), shot.region) for shot in plan.shots)
        timelines = end_to_end(
            [Timeline(canvas, shot, plan.grid, plan.size, plan.window, plan.context) for shot in shots]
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


def _damaged(name: str) -> CanvasError:
    return CanvasError(f"{name} is damaged or cut short. Copy the take again.")
