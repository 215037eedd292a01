"""A take as one safetensors file. Described in docs/development.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path

import torch
from pydantic import Field, model_validator
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..canvas.placement import AS_FOUND, Audio, Cuts, Pin, Placement, Role, View
from ..errors import CanvasError
from ..limits import LEAST_GAIN, MAX_FPS, MAX_FRAMES, MAX_SIDE, MOST_GAIN
from ..units.bounds import Bounds
from ..units.clocks import ShotFrame
from ..units.poses import Align, Fit, Rect
from ..units.poses import Path as BoxPath
from ..units.time_grids import SoundGrid, TokenGrid
from ..waveform import SAMPLE_RATE
from .carried import uses_of
from .records import CanvasSide, Count, Frame, Record, Span, require, span
from .sources import FileSource, Find, Locate, StoredPatch
from .stored_shots import StoredShot, opened_shots, stored_shots
from .take import FinishedShot, Pass, Take
from .version_1 import Version1

VERSION_KEY, PLAN_KEY, VERSION = "videocanvas_take", "videocanvas_plan", 2
PRINTS = "sound_marks"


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
    cuts: Cuts = AS_FOUND

    @model_validator(mode="after")
    def _can_be_drawn(self) -> "_Placement":
        require(self.path.keys, LEAST_GAIN <= self.audio.gain <= MOST_GAIN)
        require(*(view.path.keys and 1 / MAX_SIDE <= view.aspect <= MAX_SIDE for view in self.views))
        require(min(self.crop[:2]) >= 0, min(self.crop[2:]) > 0, max(self.crop) <= 1)
        return self


class _Prompt(Record):
    frames: Span
    text: str
    cut: bool
    origin: str
    carries_sound: bool = True  # as every cut did in version 1


class _Sound(Record):
    shape: tuple[int, ...]
    rate: float = Field(gt=0, le=SAMPLE_RATE)
    headroom: float = Field(ge=0)
    lead: float = Field(ge=0, le=MAX_FPS)


class _Header(Record):
    """All but the shots."""

    width: CanvasSide
    height: CanvasSide
    length: int = Field(ge=1, le=MAX_FRAMES)
    fps: float = Field(ge=1, le=MAX_FPS)
    loop: bool
    patches: list[StoredPatch]
    placements: list[_Placement]
    prompts: list[_Prompt]
    family: str
    grid: TokenGrid
    sound: _Sound | None
    heard: bool
    passes: tuple[Pass, ...]
    stage: Count = 0

    @model_validator(mode="after")
    def _is_one_render(self) -> "_Header":
        grid = self.grid
        steps = grid.time.stride, grid.latent_pixels, grid.token_latents, grid.channels
        require(min(steps) >= 1, max(steps) <= MAX_SIDE, grid.time.chunk is None or 2 <= grid.time.chunk <= MAX_SIDE)
        require(*(p.frame < self.length and p.patch < len(self.patches) for p in self.placements))
        require(*(start < stop <= self.length for start, stop in (p.frames for p in self.prompts)))
        require(self.sound is None or self.sound.shape.count(0) == 1)
        return self


class _Plan(_Header):
    shots: list[StoredShot]


@dataclass(frozen=True, eq=False)
class TakeFile:
    """`metadata` is any beside the take's own, such as the workflow. One of version 1 has `old_shots`."""

    plan: _Plan
    tensors: Mapping[str, Tensor]
    metadata: Mapping[str, str]
    old_shots: Version1 | None = None

    @staticmethod
    def of(take: Take, locate: Locate, metadata: Mapping[str, str]) -> "TakeFile":
        canvas, tensors, uses = take.canvas, {PRINTS: take.sound_prints}, uses_of(take.canvas)
        patches = {patch: index for index, patch in enumerate(dict.fromkeys(p.patch for p in canvas.placements))}
        plan = _Plan(
            **{name: getattr(canvas, name) for name in ("width", "height", "length", "fps", "loop")},
            **{name: getattr(take, name) for name in ("family", "grid", "heard", "passes", "stage")},
            patches=[StoredPatch.of(patch, locate, uses, tensors) for patch in patches],
            placements=[_Placement(**vars(p) | {"patch": patches[p.patch]}) for p in canvas.placements],
            prompts=[_Prompt(**vars(p) | {"frames": span(p.frames)}) for p in canvas.prompts],
            sound=take.sound and _Sound(**vars(take.sound)),
            shots=[],
        )
        return TakeFile(plan, tensors, metadata).with_shots(take.shots)

    def with_shots(self, shots: tuple[FinishedShot, ...]) -> "TakeFile":
        """A copy, with no tensor that it does not name."""
        plan = self.plan.model_copy(deep=True)
        names = PRINTS, *(name for patch in plan.patches for source in patch.carried() for name in source.tensors)
        plan.shots = stored_shots(shots, tensors := {name: self.tensors[name] for name in names})
        return TakeFile(plan, tensors, self.metadata)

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
                # Copies, which do not keep the file open.
                tensors = {key: file.get_tensor(key).clone() for key in (file.keys() if with_tensors else ())}
            text = metadata.pop(PLAN_KEY)
            if version == VERSION:
                return TakeFile(_Plan.model_validate_json(text), tensors, metadata)
            plan = _Plan(**dict(_Header.model_validate_json(text)), shots=[])
            for placement in plan.placements:
                placement.audio = replace(placement.audio, fills=False)
            return TakeFile(plan, tensors, metadata, Version1.model_validate_json(text))
        except FileNotFoundError:
            raise CanvasError(
                f"{name} is missing. Put it back in ComfyUI's output or input folder, or choose another take."
            ) from None
        except CanvasError:
            raise
        except (SafetensorError, KeyError, ValueError) as error:
            raise _damaged(name) from error

    def write(self, path: Path) -> None:
        """The library's `save_file` would make it private to its owner, and hide that a disk is full."""
        assert not self.old_shots
        own = {VERSION_KEY: str(VERSION), PLAN_KEY: self.plan.model_dump_json()}
        apart = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in self.tensors.items()}
        path.write_bytes(save(apart, {**self.metadata, **own}))

    def files(self) -> Iterator[FileSource]:
        """They may be changed before it is written again."""
        return (source for patch in self.plan.patches for source in patch.files())

    def take(self, find: Find, name: str) -> Take:
        try:
            take = self._take(find)
            _check(take)
        except CanvasError:
            raise
        except (LookupError, ValueError, TypeError, RuntimeError, ArithmeticError) as error:
            raise _damaged(name) from error
        return take

    def _take(self, find: Find) -> Take:
        plan, tensors = self.plan, self.tensors
        patches = [patch.opened(find, tensors) for patch in plan.patches]
        names = [field.name for field in fields(Placement) if field.name != "patch"]
        placements = (
            Placement(patches[p.patch], **{name: getattr(p, name) for name in names}) for p in plan.placements
        )
        prompts = (Prompt(range(*p.frames), **p.model_dump(exclude={"frames"})) for p in plan.prompts)
        canvas = Canvas(plan.width, plan.height, plan.length, plan.fps, plan.loop, tuple(placements), tuple(prompts))
        for p in canvas.placements:
            require(p.patch.has_picture or p.role in ("sound", "reference"))
        rate = plan.sound.rate if plan.sound else 0
        sound = SoundGrid(**dict(plan.sound), count=lambda n, fps: round(n / fps * rate)) if plan.sound else None
        given = plan.grid, sound.axis if sound else 0, tensors
        shots = self.old_shots.opened(canvas, *given) if self.old_shots else opened_shots(plan.shots, *given)
        return Take(canvas, plan.family, plan.grid, shots, sound, plan.heard, plan.passes, plan.stage, tensors[PRINTS])


def _check(take: Take) -> None:
    canvas = take.canvas
    require(take.sound_prints.shape == (canvas.length,))
    for shot in take.shots:
        require(not shot.skipped, len(shot.picture) == shot.count, shot.length <= shot.decoded.stop)
        require(shot.shown.stop <= canvas.length, shot.shown.stop + shot.context * shot.closes_loop <= shot.end)
        require(not shot.closes_loop or (canvas.loop and shot.shown.stop == canvas.length))
        require(*(each.start == shot.start and not each.frozen for each in shot.frozen))
        for each in (shot, *shot.frozen):
            _check_shot(each, take)


def _check_shot(shot: FinishedShot, take: Take) -> None:
    video, (channels, count, height, width), length = shot.picture.latents, shot.latent_shape, shot.own(shot.end)
    require(shot.shown, 0 <= shot.decoded.start <= shot.own(shot.shown.start), shot.decoded.stop <= length)
    require(*(0 <= t < length for t in shot.holes), bool(shot.track) == bool(take.sound))
    # An upscaler enlarges the latents, and leaves the size that they were sampled at.
    require(video.ndim == 5, video.shape[1] == channels, video.shape[3] >= height, video.shape[4] >= width)
    first, last = (shot.latent_of(t) - shot.skipped for t in (shot.shown[0], shot.shown[-1]))
    require(0 <= first <= last < len(shot.picture) <= count - shot.skipped, video.isfinite().all())
    if region := shot.region:
        views = (region.at(ShotFrame(t)) for t in range(len(region.corners)))
        require(region.corners, *(Bounds.of(take.canvas.size).within(view) == view for view in views))
    if shot.track and take.sound:
        sound = shot.track.stream.latents
        require(sound.shape[1:] == take.sound.shape_of(len(shot.track.stream)), sound.isfinite().all())


def _damaged(name: str) -> CanvasError:
    return CanvasError(f"{name} is damaged or cut short. Copy the take again.")
