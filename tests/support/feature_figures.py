"""Long video, loops, camera moves, painting and the savings, measured on the sketch model with restore off."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

import cv2
import torch
from torch import Tensor
from torch.nn import functional

from videocanvas.tests.support.footage import patch_of, unseen_scene
from videocanvas_core.canvas import Canvas, features
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.encode.recipe import TOKEN_METHODS
from videocanvas_core.metrics import psnr, steps
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.training.masks import random_rectangle

Figures = dict[str, float]


def long_video(pipeline: Any, seed: int, length: int = 1200, keyframe: int = 1001) -> Figures:
    scene = unseen_scene("long", seed)
    target = scene.render([keyframe])
    conditions = pipeline.encode(
        Canvas(64, 64, length).place(patch_of(scene.render(range(9)))).place(patch_of(target), keyframe)
    )
    video = pipeline.frames(pipeline.sample(conditions, seed))
    change, part = steps(video), min(100, length // 3)
    joins = [window.new_frames.start - 1 for window in conditions.plan.shots[0].windows[1:]]
    # Shapes pass over a pixel only now and then, so its median over time is the background.
    first, *later = (stretch.median(0).values for stretch in video.split(part))
    return {
        "frames": len(video),
        "late motion / early": (change[-part:].mean() / change[:part].mean()).item(),
        "largest background drift, /255": 255 * max((background - first).abs().mean().item() for background in later),
        "step at joins / median step": (change[joins].mean() / change.median()).item(),
        "the same between any two latents": (change[::4].mean() / change.median()).item(),
        "keyframe's error, frames": abs(psnr(video, target).argmax().item() - keyframe),
    }


def motion_through(video: Tensor, frame: int, reach: int = 3) -> tuple[float, float]:
    """The cosine between the motion into a frame and out of it, and the lesser speed over the greater. It may wrap."""
    before, at, after = (
        video[(frame + step) % len(video)].mean(0).mul(255).byte().numpy() for step in (-reach, 0, reach)
    )
    back, on = (
        torch.from_numpy(cv2.calcOpticalFlowFarneback(at, other, None, 0.5, 2, 15, 3, 5, 1.2, 0)).flatten()
        for other in (before, after)
    )
    slower, faster = sorted((back.norm().item(), on.norm().item()))
    return -(back @ on).item() / (slower * faster), slower / faster


def loop(pipeline: Any, seed: int) -> Figures:
    """The control has one still at both ends, and shows it once."""
    still, length = patch_of(unseen_scene("loop", seed).render([0])), 30 + seed % 4
    looped = pipeline.render(Canvas(64, 64, length, loop=True).place(still), seed)
    naive = pipeline.render(Canvas(64, 64, length).place(still).place(still, -1), seed)[:-1]
    places = {"wrap": (looped, 0), "middle": (looped, length // 2), "control's wrap": (naive, 0)}
    return {
        f"{place}: {name}": value
        for place, arguments in places.items()
        for name, value in zip(("direction kept", "speed kept"), motion_through(*arguments), strict=True)
    }


def shift_between(a: Tensor, b: Tensor, most: int = 16) -> float:
    """How far the picture moves left from a to b, to a fraction of a pixel, by the parabola through the best match."""
    errors = [
        (a[..., most + d : -most + d or None] - b[..., most:-most]).square().mean().item()
        for d in range(-most, most + 1)
    ]
    best = min(range(1, len(errors) - 1), key=errors.__getitem__)
    before, at, after = errors[best - 1 : best + 2]
    return best - most + (before - after) / (2 * (before - 2 * at + after))


def pan(pipeline: Any, seed: int) -> Figures:
    request = (0.25, -0.3, 0.4)[seed % 3]
    canvas = features.camera(Canvas(64, 64, 33).place(patch_of(unseen_scene("pan", seed).render([0]))), pan=request)
    video = pipeline.render(canvas, seed)
    return {
        "measured shift / request": sum(shift_between(video[t], video[t + 8]) for t in range(0, 32, 8)) / (64 * request)
    }


def painted(seed: int, kind: str, length: int = 17) -> tuple[Canvas, Tensor, Tensor]:
    """A canvas, its true clip and the mask of what is known. The borders do not follow the tokens."""
    rng, clip, known = Random(seed), unseen_scene(kind, seed).render(range(length)), torch.zeros(64, 64)
    side = rng.randint(14, 32) if kind == "inpainting" else rng.randint(30, 44)
    x, y = rng.randint(4, 60 - side), rng.randint(4, 60 - side)
    known[y : y + side, x : x + side] = 1
    known = 1 - known if kind == "inpainting" else known
    return inpaint(Canvas(64, 64, length).place(patch_of(clip)), known, marks_kept=True), clip, known


def painting(pipeline: Any, seed: int) -> Figures:
    figures = {}
    for kind in ("inpainting", "outpainting"):
        canvas, clip, known = painted(seed, kind)
        figures[f"{kind}, dB where known"] = psnr(pipeline.render(canvas, seed), clip, known).mean().item()
    return figures


def focus(pipeline: Any, seed: int) -> Figures:
    """A hole for 9 frames of a clip of 80, on a canvas 2.5 times as wide as the model draws."""
    rng, clip = Random(seed), unseen_scene("focus", seed, 160).render(range(80))
    x, y, side = rng.randint(20, 120), rng.randint(20, 120), rng.randint(12, 24)
    hole = torch.zeros(80, 160, 160)
    hole[36:45, y : y + side, x : x + side] = 1
    ring = functional.max_pool2d(hole, 3, 1, 1) + functional.max_pool2d(-hole, 3, 1, 1) > 0
    canvas, figures = inpaint(Canvas(160, 160, 80).place(patch_of(clip)), hole), {}
    for mode in ("auto", "off"):
        latent = pipeline.sample(pipeline.encode(canvas, focus=mode), seed)
        own, error = (pipeline.frames(latent, restore) - clip for restore in ("off", "auto"))
        step = sum(error.diff(dim=axis, append=error.narrow(axis, 159, 1)).abs() for axis in (2, 3)).mean(1)
        for name, each in (("", own), (", restored", error)):
            figures[f"{mode}: levels from the true clip{name}"] = 255 * float(each.abs().mean(1)[hole > 0].mean())
        figures[f"{mode}: levels of false edge at the seam"] = 255 * float(step[ring].mean())
    return figures


def savings(pipeline: Any, seed: int) -> Figures:
    """A cropped clip that starts off the grid. Each method adds one saving to the one before."""
    clip, start = unseen_scene("savings", seed).render(range(13)), 2 + seed % 3
    known, span = random_rectangle(Random(seed), 64, 64), slice(start, start + 9)
    canvas, figures = Canvas(64, 64, 13).place(patch_of(clip[span], known), start), {}
    arms = {method: pipeline.encode(canvas, method) for method in TOKEN_METHODS}
    packed = arms["packed"]
    off_grid = replace(packed.plan.request, recipe=replace(packed.plan.request.recipe, own_slots=True))
    arms["packed off the grid"] = replace(packed, plan=RenderPlan.of(off_grid), opening=None)
    for method, conditions in arms.items():
        video = pipeline.frames(pipeline.sample(conditions, seed))
        figures[f"{method}, dB where known"] = psnr(video[span], clip[span], known).mean().item()
        exact = [psnr(video, clip[t], known).argmax().item() == t for t in range(span.start, span.stop)]
        figures[f"{method}, share of frames that peak in place"] = sum(exact) / len(exact)
    return figures


def over_seeds(measure: Callable[[Any, int], Figures], pipeline: Any, seeds: int) -> dict[str, Tensor]:
    runs = [measure(pipeline, seed) for seed in range(seeds)]
    return {name: torch.tensor([float(run[name]) for run in runs]) for name in runs[0]}
