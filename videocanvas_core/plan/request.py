"""All that is asked of one render."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..canvas import Canvas
from ..encode.family import Family
from ..encode.recipe import Recipe
from ..encode.stills import StillRecipe
from ..errors import CanvasError
from ..limits import check_picture
from ..take.redo import Redo
from ..take.take import FinishedShot, Take
from ..units.clocks import WorkingSize
from .survey import Unknown

AFRESH = "To start afresh, switch Keep off or disconnect the take."


@dataclass(frozen=True)
class Options:
    """As on Encode Conditions. A `window` or `context` of 0 is the model's own, as is a `compression` of -1."""

    scale: float = 1
    window: int = 0
    context: int = 0
    anchor: bool = True
    compression: int = -1
    first_strength: float = 1
    focus: str = "auto"
    hears: bool = False  # whether it has an audio VAE


@dataclass(frozen=True, eq=False)
class Request:
    """A canvas for one family. Of the `takes`, that of this stage is kept, but for what `redo` asks.

    It starts from the latents of a `draft`. Other nodes may need it `as_one_video`, and `at_full_size`.
    A shot's recipe is `suited` to its frames, and its stills are `prepared` for its first frame and its size.
    """

    canvas: Canvas
    family: Family
    recipe: Recipe
    options: Options = field(default_factory=Options)
    takes: Sequence[Take] = ()
    redo: Redo = field(default_factory=Redo)
    draft: Take | None = None
    as_one_video: bool = False
    at_full_size: bool = False
    suited: Callable[[Recipe, Canvas, range], Recipe] = lambda recipe, *_: recipe
    prepared: Callable[[Canvas, StillRecipe, int, WorkingSize], Canvas] = lambda canvas, *_: canvas
    unknown: Unknown | None = None  # if an earlier request for this canvas has worked it out

    @property
    def window(self) -> int:
        return self.options.window or self.family.window

    @property
    def context(self) -> int:
        # A short window or loop has no room for the model's usual context.
        canvas, stride = self.canvas, self.family.grid.time.stride
        room = min(self.window // 3, (canvas.length - stride) // 2 if canvas.loop else self.window)
        return self.options.context or max(min(self.family.context, room), 1 + stride)

    @property
    def is_focused(self) -> bool:
        return self.options.focus == "auto" and not self.as_one_video

    @property
    def stage(self) -> int:
        return self.draft.stage + 1 if self.draft else 0

    def sizes(self, seen: tuple[int, int]) -> list[WorkingSize]:
        """Those at which so many of the canvas's pixels may be sampled. A new shot has the first."""
        family, scale = self.family, self.options.scale
        sizes = family.trained_size(seen, scale), family.working_size(seen[0] * scale, seen[1] * scale)
        return [WorkingSize(*size) for size in sizes[:: -1 if self.at_full_size or self.options.focus == "off" else 1]]

    def size_for(self, seen: tuple[int, int]) -> WorkingSize:
        check_picture("The working size", *(size := self.sizes(seen)[0]))
        return size

    def size_like(self, shot: FinishedShot, canvas: Canvas) -> tuple[float, WorkingSize]:
        """The nearest to a finished shot's latents, after how far off that is. It may have been made without focus."""
        grid, sides = self.family.grid, shot.picture.latents.shape[:2:-1]
        sizes = self.sizes(shot.region.size if shot.region else canvas.size)
        offs = (
            sum(
                abs(math.log(grid.pad(side) // grid.latent_pixels / have))
                for side, have in zip(size, sides, strict=True)
            )
            for size in sizes
        )
        return min(zip(offs, sizes, strict=True), key=lambda pair: pair[0])

    @cached_property
    def take(self) -> Take | None:
        """Each stage of a workflow has a take of its own."""

        def distance(take: Take) -> tuple[float, int]:
            return sum(self.size_like(shot, take.canvas)[0] for shot in take.shots[:1]), abs(take.stage - self.stage)

        take = min(self.takes, key=distance, default=None)
        if take:
            self._check(take)
        return take

    def _check(self, take: Take) -> None:
        old, canvas, family = take.canvas, self.canvas, self.family
        if (take.family, take.grid, bool(take.sound)) != (family.name, family.grid, bool(family.sound)):
            raise CanvasError(
                f"The take was made by {take.family}, and this is {family.name}. Connect the model that made it."
            )
        if old.fps != canvas.fps:
            raise CanvasError(f"The take is at {old.fps:g} fps, and the canvas at {canvas.fps:g}. Make them equal.")
        if take.has_regions_off(canvas):
            raise CanvasError(
                "The take holds parts of a canvas of {}x{}, and this one is {}x{}. ".format(*old.size, *canvas.size)
                + f"Give the canvas that size again. {AFRESH}"
            )
        for shot in take.shots:
            if (found := self.size_like(shot, canvas))[0]:
                width, height = (side * shot.grid.latent_pixels for side in shot.picture.latents.shape[:2:-1])
                raise CanvasError(
                    "The take is {}x{}, and the canvas is sampled at {}x{}. ".format(
                        width, height, *map(family.grid.pad, found[1])
                    )
                    + f"Give the canvas the size and the scale that made it. {AFRESH}"
                )
        if take.batch > 1:
            raise CanvasError(f"The take is a batch of {take.batch} videos. Pick one with Latent From Batch.")
        if not self.redo.picture and not family.sound:
            raise CanvasError(f"There is no sound to redo, as {family.name} makes none.")
