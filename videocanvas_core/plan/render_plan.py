"""The one plan of a render. The report, the refusals, the encoding and the resume keys all read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..encode.encoded import Codec, EncodedWindow, WindowContent
from ..encode.references import Reference
from ..encode.streams import Slice
from ..encode.tokens import TokenConditions
from ..take.take import TakePlan
from ..units.spans import runs
from .planned_shot import PlannedShot, end_to_end
from .roles import ROLES, picture, reference
from .roles.base import Condition, Setting, WindowInputs
from .usage import Ledger, Usage
from .windows import Window


@dataclass(frozen=True, eq=False)
class PlannedWindow:
    setting: Setting
    window: Window
    prompt: Prompt | None
    parts: Mapping[str, Condition]  # by role

    @property
    def cuts(self) -> list[Slice]:
        """One for each stream."""
        return [part.cut for part in self.parts.values() if part.cut]

    @property
    def references(self) -> tuple[Reference, ...]:
        part = self.parts.get(reference.NAME)
        return part.references if isinstance(part, reference.ReferenceCondition) else ()

    @property
    def added_tokens(self) -> int:
        return sum(part.added_tokens for part in self.parts.values())


@dataclass(frozen=True, eq=False)
class RenderPlan:
    """`canvas` is as the artist made it. Each shot has a setting, whose timeline holds it as the model is to see it."""

    canvas: Canvas
    settings: tuple[Setting, ...]
    windows: tuple[PlannedWindow, ...]
    usages: tuple[Usage, ...]  # one for each placement
    all_known: bool
    whole: tuple[PlannedShot, ...] = ()  # an empty canvas's, if focus leaves part of this one out

    @staticmethod
    def of(canvas: Canvas, settings: Sequence[Setting], whole: tuple[PlannedShot, ...] = ()) -> "RenderPlan":
        timelines = end_to_end([setting.timeline for setting in settings])
        end = max(canvas.length, *(timeline.end for timeline in timelines))
        settings = [
            replace(each, timeline=timeline, end=end) for each, timeline in zip(settings, timelines, strict=True)
        ]
        ledger = Ledger(len(canvas.placements), timelines[0].grid.token_pixels, torch.ones(end, dtype=torch.bool))

        def note(frames: range, is_unmade: bool) -> None:
            ledger.unmade[frames.start : frames.stop] = is_unmade

        for timeline in timelines:
            note(timeline.sounding(range(timeline.latent_shape.latents), end), False)
        for timeline in timelines:
            for run in runs(timeline.todo if timeline.redo is None or timeline.redo.sound else ()):
                note(timeline.sounding(run, end), True)
        windows = []
        for setting in settings:
            for window in setting.timeline.windows:
                parts = {name: ROLES[name].plan(setting, window, ledger) for name in setting.family.roles}
                windows.append(PlannedWindow(setting, window, setting.timeline.prompt(window), parts))
                note(setting.timeline.sounding(window.new, end), False)
        all_known = len(ledger.whole_frames) == canvas.length or not timelines[0].shot.shown
        return RenderPlan(canvas, tuple(settings), tuple(windows), tuple(ledger.usages), all_known, whole)

    @property
    def setting(self) -> Setting:
        """For what all shots share."""
        return self.settings[0]

    @property
    def is_revision(self) -> bool:
        return any(setting.timeline.redo for setting in self.settings)

    @property
    def timeline(self) -> PlannedShot:
        return self.setting.timeline

    @property
    def take(self) -> TakePlan:
        timelines, family = tuple(setting.timeline for setting in self.settings), self.setting.family
        return TakePlan(self.canvas, family.name, timelines, family.sound, self.setting.hears)

    @property
    def sampled_frames(self) -> list[int]:
        return sorted({t for each in self.windows for t in each.setting.timeline.kept_frames(each.window)})

    def blank(self, batch: int = 1) -> dict[str, Tensor]:
        """Each stream of the whole video, by its role, as zeros that take no memory and cannot be written."""
        shapes = {
            name: shape(self.settings[-1]) for name in self.setting.family.roles if (shape := ROLES[name].stream_shape)
        }
        return {name: torch.zeros(()).expand(batch, *shape) for name, shape in shapes.items()}

    def identity(self, planned: PlannedWindow) -> object:
        """All that a window takes from the canvas, without reading a pixel."""
        setting = planned.setting
        shared = setting.family.name, setting.recipe, setting.crf, self.canvas.fps, self.timeline.size
        return shared, [part.identity(setting) for part in planned.parts.values()]

    def sources(self, planned: PlannedWindow, made: Mapping[str, Tensor], codec: Codec) -> WindowInputs:
        """Drop it once the window is encoded: it keeps the window's frames, which may take gigabytes."""
        part = planned.parts[picture.NAME]
        assert isinstance(part, picture.PictureCondition)

        @cache
        def content() -> WindowContent:
            return part.content(planned.setting, made[picture.NAME], codec)

        return WindowInputs(planned.setting, codec, made, content)

    def encode(self, planned: PlannedWindow, sources: WindowInputs) -> EncodedWindow:
        nothing = TokenConditions.empty(self.timeline.token_shape(planned.window), self.timeline.grid)
        encoded = EncodedWindow(nothing, self.canvas.fps)
        for part in planned.parts.values():
            encoded = part.apply_to(encoded, sources)
        return encoded
