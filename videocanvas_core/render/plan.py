"""The one plan of a render. The report, the refusals, the encoding and the resume keys all read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..conditions.tokens import TokenConditions
from ..errors import CanvasError
from .encoded import EncodedWindow, PictureCodec, WindowContent
from .roles import ROLES, picture
from .roles.base import Part, Setting, Sources
from .streams import Cut
from .timeline import Timeline
from .usage import Ledger, Usage
from .windows import Window


@dataclass(frozen=True, eq=False)
class PlannedWindow:
    window: Window
    prompt: Prompt | None
    parts: Mapping[str, Part]  # by role

    @property
    def cuts(self) -> list[Cut]:
        """One for each stream."""
        return [part.cut for part in self.parts.values() if part.cut]

    @property
    def added_tokens(self) -> int:
        return sum(part.added_tokens for part in self.parts.values())


@dataclass(frozen=True, eq=False)
class RenderPlan:
    """`canvas` is as the artist made it. The setting's timeline holds it as the model is to see it."""

    canvas: Canvas
    setting: Setting
    windows: tuple[PlannedWindow, ...]
    usages: tuple[Usage, ...]  # one for each placement
    all_known: bool

    @staticmethod
    def of(canvas: Canvas, setting: Setting) -> "RenderPlan":
        timeline, ledger = setting.timeline, Ledger(len(canvas.placements), setting.timeline.grid.token_pixels)
        windows = tuple(
            PlannedWindow(
                window,
                timeline.prompt(window),
                {name: ROLES[name].plan(setting, window, ledger) for name in setting.family.roles},
            )
            for window in timeline.windows
        )
        return RenderPlan(canvas, setting, windows, tuple(ledger.usages), len(ledger.whole_frames) == canvas.length)

    @property
    def timeline(self) -> Timeline:
        return self.setting.timeline

    def redoing(self, first: int, last: int) -> "RenderPlan":
        canvas = self.canvas
        first, last = canvas.resolve(first, "The range to redo starts"), canvas.resolve(last, "The range to redo ends")
        if last < first:
            raise CanvasError(
                f"The range to redo ends at frame {last}, before it starts at frame {first}. Swap the two."
            )
        return RenderPlan.of(
            canvas, replace(self.setting, timeline=replace(self.timeline, redo=range(first, last + 1)))
        )

    def blank(self, batch: int = 1) -> dict[str, Tensor]:
        """Each stream of the whole video, by its role, as zeros that take no memory and cannot be written."""
        shapes = {
            name: shape(self.setting) for name in self.setting.family.roles if (shape := ROLES[name].stream_shape)
        }
        return {name: torch.zeros(()).expand(batch, *shape) for name, shape in shapes.items()}

    def identity(self, planned: PlannedWindow) -> object:
        """All that a window takes from the canvas, without reading a pixel."""
        setting = self.setting
        shared = setting.family.name, setting.recipe, setting.crf, self.canvas.fps, self.timeline.size
        return shared, [part.identity(setting) for part in planned.parts.values()]

    def sources(self, planned: PlannedWindow, made: Mapping[str, Tensor], codec: PictureCodec) -> Sources:
        """Drop it once the window is encoded: it keeps the window's frames, which may take gigabytes."""
        part = planned.parts[picture.NAME]
        assert isinstance(part, picture.PicturePart)

        @cache
        def content() -> WindowContent:
            return part.content(self.setting, made[picture.NAME], codec)

        return Sources(self.setting, codec, made, content)

    def encode(self, planned: PlannedWindow, sources: Sources) -> EncodedWindow:
        nothing = TokenConditions.empty(self.timeline.token_shape(planned.window), self.timeline.grid)
        encoded = EncodedWindow(nothing, self.canvas.fps)
        for part in planned.parts.values():
            encoded = part.encoded(encoded, sources)
        return encoded
