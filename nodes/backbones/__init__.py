"""One file for each model family: what it can honour, and how conditions reach it."""

from importlib import import_module

from comfy.model_patcher import ModelPatcher

from ...videocanvas_core.errors import CanvasError
from .base import Backbone, host_internals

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
    with host_internals(kind):
        backbone: Backbone = import_module(f".{FAMILIES[kind]}", __name__).create(model, method)
    return backbone
