"""Control videos, through ComfyUI's own node for H3's ControlNet."""

from collections.abc import Callable

import torch
from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from nodes import NODE_CLASS_MAPPINGS

from videocanvas_core.encode.encoded import Control
from videocanvas_core.errors import CanvasError

NODE = "MiniMaxH3FunControlNetApply"


def require(label: str, control_net: ModelPatcher | None) -> None:
    if NODE not in NODE_CLASS_MAPPINGS:
        raise CanvasError(
            f"{label} is a control, and this ComfyUI has no ControlNet for H3. Update it to 0.35 or later, or load "
            "Wan VACE, or LTX with an IC-LoRA."
        )
    if control_net is None:
        raise CanvasError(
            f"{label} is a control, which H3 follows only with its ControlNet. Load that with Load Model Patch, and "
            "connect it to control_net on Encode Conditions."
        )


def is_applied(model: ModelPatcher) -> bool:
    """By that node, whose control video starts again in every window."""
    patches = model.model_options.get("transformer_options", {}).get("patches_replace", {}).get("dit", {})
    return any(hasattr(patch, "control_patch") for patch in patches.values())


def applying(control: Control, control_net: ModelPatcher | None, vae: VAE) -> Callable[[ModelPatcher], ModelPatcher]:
    def apply(model: ModelPatcher) -> ModelPatcher:
        frames = control.frames()
        black = torch.zeros_like(next(frame for frame in frames if frame).rgba[:3])
        video = torch.stack([frame.rgba[:3] if frame else black for frame in frames]).movedim(1, -1)
        return NODE_CLASS_MAPPINGS[NODE].execute(model, control_net, vae, control.strength, 0, 1, control_video=video)[
            0
        ]

    return apply
