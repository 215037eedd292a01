"""For files that people type: strict reading, and messages that say what is wrong, and where."""

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from .errors import CanvasError

MOST_SHOWN = 5
# In JSON 14.0 is the same number as 14, and scripts often write it so.
Whole = BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)


class Strict(BaseModel):
    """A default has its field's type too, so that it gives the same key once it has been saved and read."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, validate_default=True)


def decode(data: bytes, subject: str, encoding: str = "UTF-8") -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise CanvasError(f"{subject} is not {encoding} text. Save it again with the encoding UTF-8.") from None


def explain(error: ValidationError, subject: str) -> str:
    """Such as "The layout has a mistake at placements[2].frmae: unknown key"."""
    lines = []
    for problem in error.errors()[:MOST_SHOWN]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
        reason = "unknown key; check its spelling" if problem["type"] == "extra_forbidden" else problem["msg"]
        lines.append(
            f"{subject} has a mistake{f' at {place}' if place else ''}: {reason.removeprefix('Value error, ')}."
        )
    return "\n".join(lines)
