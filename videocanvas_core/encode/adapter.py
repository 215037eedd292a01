"""The note in an adapter's safetensors metadata that says how it was trained."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..compose.frames import Fill
from ..errors import CanvasError
from .recipe import Recipe

KEY = "videocanvas"
FIRST_MARK = 741_000


class Adapter(BaseModel, frozen=True):
    version: Literal[1] = 1
    prune: bool = False
    pack: bool = False
    in_place: bool = False
    outside: bool = False
    fill: Fill = "grey"

    @property
    def recipe(self) -> Recipe:
        # Off the grid, a packed run loses about 2 dB on the sketch model, so an adapter gets stills at its ends.
        return Recipe(**self.model_dump(exclude={"version"}), own_slots=False)

    @property
    def metadata(self) -> dict[str, str]:
        return {KEY: self.model_dump_json()}

    @staticmethod
    def of(metadata: Mapping[str, str]) -> "Adapter | None":
        try:
            return Adapter.model_validate_json(metadata[KEY]) if KEY in metadata else None
        except ValidationError as error:
            raise CanvasError(
                "This adapter was made by a newer VideoCanvas, or is damaged. Update the pack."
            ) from error

    @property
    def mark(self) -> float:
        """The same note as one number.

        Save LoRA drops metadata, so a LoRA also holds this as an empty layer's alpha.
        """
        flags = self.prune, self.pack, self.in_place, self.outside, self.fill == "edge"
        return float(FIRST_MARK + sum(flag << bit for bit, flag in enumerate(flags)))

    @staticmethod
    def of_mark(alpha: float) -> "Adapter | None":
        if alpha - FIRST_MARK not in range(32):
            return None
        prune, pack, in_place, outside, edge = (bool(int(alpha - FIRST_MARK) >> bit & 1) for bit in range(5))
        return Adapter(prune=prune, pack=pack, in_place=in_place, outside=outside, fill="edge" if edge else "grey")


EVERY_FORM = Adapter(prune=True, pack=True, in_place=True, outside=True)
