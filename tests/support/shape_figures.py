"""Do the shapes of a keyframe keep their colour and number in the frames that the model makes?"""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from videocanvas.tests.support.footage import patch_of, unseen_scene
from videocanvas_core.canvas import Canvas
from videocanvas_core.training.sketch.scenes import Scene

LEAST_BLOB = 16  # pixels; the smallest shape has 78
SAME_COLOUR = 20  # levels of 255, in the channel that is furthest off
NEAR = 4  # frames from the keyframe that are left out, as being too easy


def blobs(frame: Tensor, scene: Scene) -> list[list[float]]:
    """For each of the scene's shapes, the colour error of each blob that is more like it than like anything else."""
    background = replace(scene, shapes=()).render([0])[0]
    colours = [torch.tensor(shape.colour).view(3, 1, 1) for shape in scene.shapes]
    nearest = torch.stack([(frame - other).square().sum(0) for other in (background, *colours)]).argmin(0).numpy()
    found = []
    for number, colour in enumerate(colours, 1):
        # Opening removes the rims, where one shape's blend with the background may look like another.
        labels, total = ndimage.label(ndimage.binary_opening(nearest == number, np.ones((3, 3))))
        insides = (torch.from_numpy(labels == label) for label in range(1, total + 1))
        errors = ((frame - colour)[:, inside].median(1).values for inside in insides if inside.sum() >= LEAST_BLOB)
        found.append([255 * float(error.abs().max()) for error in errors])
    return found


def kept(video: Tensor, scene: Scene) -> dict[str, float]:
    """The share of frames with one blob a shape, of shapes with a blob of their colour, and of frames with both."""
    frames = [blobs(frame, scene) for frame in video]
    number = np.array([[len(errors) == 1 for errors in frame] for frame in frames]).all(1)
    colour = np.array([[min(errors, default=255) <= SAME_COLOUR for errors in frame] for frame in frames])
    return {"number": number.mean(), "colour": colour.mean(), "both": (number & colour.all(1)).mean()}


def clear_scene(seed: int, frame: int) -> Scene:
    """An unseen scene in which that frame shows every shape."""
    scenes = (unseen_scene(f"shapes {seed}", attempt) for attempt in count())
    return next(scene for scene in scenes if kept(scene.render([frame]), scene)["both"])


def shapes(pipeline: Any, seed: int, length: int = 33) -> dict[str, float]:
    """From one keyframe. Shapes hide each other and the VAE blurs them, so the true clip through it sets the mark."""
    keyframe = seed * 5 % length
    scene = clear_scene(seed, keyframe)
    truth, far = scene.render(range(length)), (torch.arange(length) - keyframe).abs() > NEAR
    videos = {
        "made": pipeline.render(Canvas(64, 64, length).place(patch_of(truth[keyframe][None]), keyframe), seed),
        "true": pipeline.vae.decode(pipeline.vae.encode(truth.movedim(1, -1)))[0].movedim(-1, 1),
    }
    return {
        f"{name}: {figure} kept": value
        for name, video in videos.items()
        for figure, value in kept(video[far], scene).items()
    }
