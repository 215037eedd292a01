"""How long each node that can take a while goes without looking for Cancel. Import the host first."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import comfy.model_management
import folder_paths
import numpy
import torch
from comfy_extras.nodes_hunyuan import LatentUpscaleModelLoader
from nodes import init_builtin_extra_nodes

from videocanvas_core import cancelling
from videocanvas_core.canvas import Canvas

from ..nodes import canvas_nodes, take_nodes
from ..nodes.backbones.ltx.nodes import VideoCanvasUpscale
from ..nodes.feature_nodes import VideoCanvasInpaint
from ..nodes.training_node import VideoCanvasTrainLoRA
from ..tests.support.pipeline import Pipeline
from ..tests.support.random_models import VAES, load_model, random_prompt, save_model, save_upscaler

FRAMES = 132


def longest_waits(clip: Path, song: Path) -> dict[str, float]:
    """In seconds by the clock, for a 720p clip as a file and as 1.5 GB of images, with a large hole and a song."""
    looks, waits = list[float](), dict[str, float]()

    def look() -> None:
        looks.append(time.perf_counter())

    def watched(name: str, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        looks[:] = [time.perf_counter()]
        result = work(*arguments, **options)
        waits[name] = max(waits.get(name, 0), float(numpy.diff([*looks, time.perf_counter()]).max()))
        return result

    def run(node: Any, *arguments: Any, **options: Any) -> Any:
        output = watched(node.define_schema().display_name, node.execute, *arguments, **options)
        return output.args[0] if output.args else output.ui

    comfy.model_management.throw_exception_if_processing_interrupted = look
    cancelling.checks.append(look)
    (folder := Path(folder_paths.get_input_directory(), "cancel")).mkdir(exist_ok=True)
    for path in (clip, song):
        (folder / path.name).write_bytes(path.read_bytes())
    pipeline, mask = Pipeline.sketch(), torch.zeros(FRAMES, 720, 1280)
    mask[:, 80:640, 240:1040] = 1
    footage, music = (run(canvas_nodes.LoadCanvasPatch, f"cancel/{path.name}") for path in (clip, song))
    empty = Canvas(1280, 720, FRAMES, 25)
    canvas = run(VideoCanvasInpaint, empty.place(footage).place(music), mask, grow=16, feather=16)
    images = run(canvas_nodes.VideoCanvasPreview, empty.place(footage))
    in_memory = empty.place(run(canvas_nodes.VideoCanvasPatch, images, mask))
    for each in (in_memory, canvas):
        conditions = watched("Encode Conditions", pipeline.encode, each)
        latent = watched("VideoCanvas Sampler", pipeline.sample, conditions, steps=1)
        (file,) = run(take_nodes.VideoCanvasSaveTake, latent, "cancel")["takes"]
        take = run(take_nodes.VideoCanvasLoadTake, file["filename"])
    (again,) = run(take_nodes.VideoCanvasRedo, conditions, take, 40, 60, mask=mask)
    run(take_nodes.VideoCanvasPickTake, [pipeline.sample(again, steps=1)], [pipeline.vae], [1])
    video = watched("Decode Video", pipeline.decode, latent, "auto")
    watched("Save Video", video.save_to, str(folder / "saved.mp4"))
    watched("Get Video Components", video.get_components)
    for form in ("prores", "png", "webm"):
        run(take_nodes.VideoCanvasSave, video, "cancel", form)
    asyncio.run(init_builtin_extra_nodes())  # Upscale Draft calls one of them
    ltx = Pipeline(load_model(save_model("ltx2_3", folder)), VAES["ltx"](), random_prompt("ltx2_3"), 1)
    (models := Path(folder_paths.get_folder_paths("latent_upscale_models")[0])).mkdir(parents=True, exist_ok=True)
    upscaler = LatentUpscaleModelLoader.execute(save_upscaler(models).name)[0]
    run(VideoCanvasUpscale, ltx.sample(ltx.encode(empty, scale=0.5)), upscaler, ltx.vae)
    with torch.inference_mode(False):
        run(VideoCanvasTrainLoRA, pipeline.model, pipeline.vae, "cancel", steps=3, rank=4)
    return waits
