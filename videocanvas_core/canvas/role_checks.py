"""Refuses the settings that mean nothing in a placement's role, as they would otherwise be ignored."""

from ..errors import CanvasError
from ..units.poses import FULL
from .placement import Placement


def check_role(placement: Placement, label: str) -> None:
    role, patch = placement.role, placement.patch
    if role not in ("sound", "reference") and not patch.has_picture:
        raise CanvasError(f"{label} is only sound, so it cannot be a {role}. Set its role to sound or reference.")
    if role == "sound" and placement.audio.use == "play" and (patch.sound is None or patch.sound.is_silent()):
        fault = "is silent throughout" if patch.sound else "has no sound"
        raise CanvasError(f"{label} {fault}. Choose another file, or to ask for silence, set its sound to mute.")
    if role == "reference" and not patch.has_picture and placement.audio.use != "play":
        raise CanvasError(
            f"{label} is a reference voice, which cannot be muted. To switch it off, set its strength to 0."
        )
    if role == "sound" and 0 < placement.strength < 1:
        raise CanvasError(f"{label} is a sound, which is either on or off. Set its strength to 1, and use its gain.")
    if role in ("sound", "reference") and [key.box for key in placement.path.keys] != [FULL]:
        raise CanvasError(f"{label} is a {role}, which has no place on the canvas. Reset its box, and remove any keys.")
    if role != "picture" and placement.erases:
        raise CanvasError(f"{label} erases, which only a picture can do. Set its role to picture.")
    if (
        (placement.fade_in or placement.fade_out)
        and role != "overlay"
        and not (patch.sound and role in ("picture", "sound"))
    ):
        raise CanvasError(f"{label} has a fade, but only sound and overlays fade. Set its fades to 0.")
