"""One file for each model family: what it can honour, and how conditions reach it."""

from importlib import import_module

from comfy.model_patcher import ModelPatcher

from videocanvas_core.conditions.recipe import METHODS
from videocanvas_core.errors import CanvasError

from .base import Backbone
from .host_changes import host_changed, model_internals

# By exact class: the many subclasses of WAN21 have other inputs and other forward passes.
FAMILIES = {
    "WAN21": "wan",
    "WAN22": "wan",
    "WAN21_Vace": "wan",
    "LTXV": "ltx",
    "LTXAV": "ltx",
    "MiniMaxH3": "minimax_h3",
}


def backbone_for(model: ModelPatcher, method: str = "auto") -> Backbone:
    """A family is imported on first use, so a change in the host that breaks one leaves the others working."""
    kind = type(model.model).__name__
    if kind not in FAMILIES:
        raise CanvasError(
            f"VideoCanvas does not support {kind} models. Load LTX-Video, LTX-2, MiniMax H3, or Wan 2.1 or 2.2 "
            "(text-to-video, image-to-video, first-last-frame, VACE or 5B)."
        )
    if method not in METHODS:
        raise CanvasError(f"There is no method '{method}'. Choose one of {', '.join(METHODS)}.")
    try:
        family = import_module(f".{FAMILIES[kind]}.backbone", __name__)
    except ImportError as error:
        if not (error.name or "").startswith("comfy."):
            raise
        raise host_changed(kind, repr(error)) from error
    with model_internals(kind, model.model.diffusion_model):
        backbone: Backbone = family.create(model, method)
    return backbone
