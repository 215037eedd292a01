"""One file for each role: the condition that it gives a window, and how that is encoded."""

from collections.abc import Callable

from ..planned_shot import PlannedShot
from ..usage import Ledger
from ..windows import Window
from . import control, picture, reference, sound
from .base import Condition

ROLES: dict[str, Callable[[PlannedShot, Window, Ledger], Condition]] = {
    "picture": picture.plan,
    "sound": sound.plan,
    "reference": reference.plan,
    "control": control.plan,
}
