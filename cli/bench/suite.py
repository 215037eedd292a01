"""A benchmark folder: `cases/` holds the layouts and their media, `suite.json` describes them, `runs/` the videos."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import inside, open_patch
from videocanvas_core.validation import explain

from ..jobs import read_bytes

Task = Literal["AnyI2V", "AnyP2V", "AnyV2V"]


class Case(BaseModel):
    """`truth` is the whole source clip, where the case has just one."""

    name: str
    task: Task
    kind: str
    sources: list[str]
    caption: str
    truth: str | None = None


class Suite(BaseModel):
    version: Literal[1] = 1
    cases: list[Case]
    left_out: list[str] = []

    @staticmethod
    def read(folder: Path) -> "Suite":
        try:
            return Suite.model_validate_json(read_bytes(folder / "suite.json"))
        except ValidationError as error:
            raise CanvasError(explain(error, "suite.json")) from None


def layout_path(folder: Path, case: Case) -> Path:
    return inside(folder / "cases", f"{case.name}.json")


def canvas_of(layout: Path) -> Canvas:
    return Layout.read(read_bytes(layout)).canvas(lambda name: open_patch(inside(layout.parent, name), name))
