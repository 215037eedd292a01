"""The focus benchmark's cases that need no server. Each takes a scratch folder. Import the host first."""

from collections import deque
from functools import partial
from math import prod
from pathlib import Path

import torch

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.masks import Eraser, TensorMask
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.canvas.placement import Audio
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.plan.report import cost_share
from videocanvas_core.units.poses import Box

from ..nodes.backbones.registry import backbone_for
from ..nodes.engine.encode import request_for
from ..tests.support.random_models import load_model, save_model
from .cancel_cases import longest_waits
from .meter import seconds
from .whole_jobs import clip, recorded_song

WHITE, MUTED = TensorPatch(torch.ones(1, 8, 8, 3)), Audio("mute")


def _plan(folder: Path, family: str, canvas: Canvas, focus: str = "auto", window: int = 0) -> RenderPlan:
    model = load_model(save_model(family, folder))
    return RenderPlan.of(request_for(canvas, backbone_for(model, "auto"), focus=focus, window=window))


def _with_hole(canvas: Canvas, frames: range, side: float) -> Canvas:
    box = Box(0.4, 0.4, side / canvas.width, side / canvas.height)
    return canvas.place(WHITE, frames.start, box, duration=len(frames), erases=True)


def gap(folder: Path, family: str) -> float:
    canvas = Canvas(768, 512, 980).place(WHITE, duration=480, audio=MUTED).place(WHITE, 500, duration=480, audio=MUTED)
    return cost_share(_plan(folder, family, canvas, window=97))


def hole(folder: Path, family: str, focus_of_empty: str) -> float:
    def tokens(plan: RenderPlan) -> int:
        return sum(prod(each.shot.token_shape(each.window)) + each.added_tokens for each in plan.windows)

    empty = Canvas(2560, 1440, 73)
    canvas = _with_hole(empty.place(WHITE, duration=73, audio=MUTED), range(73), 160)
    return tokens(_plan(folder, family, canvas)) / tokens(_plan(folder, family, empty, focus_of_empty))


def feather(folder: Path) -> float:
    def time_at(height: int) -> float:
        mask = torch.zeros(8, height, height * 16 // 9)
        mask[:, height // 4 : height // 2, height // 2 : height] = 1
        shaped = Eraser(TensorMask(mask), range(8), (mask.shape[2], height), False, height // 40, height // 20)
        return min(seconds(partial(deque, shaped.read(range(8)), 0)) for _ in range(3))

    return time_at(1518) / time_at(480)


def cancel(folder: Path) -> dict[str, float]:
    return longest_waits(clip(folder, 720, 132), recorded_song(folder, 10))
