"""The note in an adapter's safetensors metadata that says how it was trained."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..errors import CanvasError
from ..frames import Fill
from .recipe import Recipe

KEY = "videocanvas"


class Adapter(BaseModel, frozen=True):
    version: Literal[1] = 1
    prune: bool = False
    pack: bool = False
    in_place: bool = False
    outside: bool = False
    fill: Fill = "grey"

    @property
    def recipe(self) -> Recipe:
        return Recipe(**self.model_dump(exclude={"version"}))

    @property
    def metadata(self) -> dict[str, str]:
        return {KEY: self.model_dump_json()}

    @staticmethod
    def of(metadata: Mapping[str, str]) -> "Adapter | None":
        try:
            return Adapter.model_validate_json(metadata[KEY]) if KEY in metadata else None
        except ValidationError as error:
            raise CanvasError("This adapter was made by a newer VideoCanvas, or is damaged. Update the pack.") from error


EVERY_FORM = Adapter(prune=True, pack=True, in_place=True, outside=True)
