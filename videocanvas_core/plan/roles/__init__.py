"""One file for each role: what it adds to a window, and how that is encoded."""

from . import control, picture, reference, sound
from .base import Role

ROLES: dict[str, Role] = {
    "picture": picture.ROLE,
    "sound": sound.ROLE,
    "reference": reference.ROLE,
    "control": control.ROLE,
}
