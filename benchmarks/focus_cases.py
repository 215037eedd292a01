"""The sides of the focus benchmark. Each takes a scratch folder and gives one figure. Import the host first."""

import resource
import subprocess
from collections import deque
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path

import numpy
import torch
from PIL import Image

from videocanvas_core.canvas import Canvas, features
from videocanvas_core.canvas.masks import Hole, TensorMask
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.canvas.placement import Audio
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.geometry import Box
from videocanvas_core.media.files import open_patch
from videocanvas_core.render.plan import RenderPlan
from videocanvas_core.render.report import cost_share

from ..nodes.backbones.registry import backbone_for
from ..nodes.engine.encode import Conditions, plan_render
from ..nodes.host.codec import Codec
from ..tests.support.footage import real_footage
from ..tests.support.pipeline import Pipeline
from ..tests.support.random_models import MODELS, VAES, load_model, random_prompt, save_model
from .cancel_cases import longest_waits
from .meter import seconds
from .real_sizes import FAMILIES

WHITE, MUTED = TensorPatch(torch.ones(1, 8, 8, 3)), Audio("mute")
PHONE = "-c:v libx265 -x265-params log-level=0 -pix_fmt yuv420p10le -colorspace bt2020nc -color_trc arib-std-b67"


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def _clip(folder: Path, height: int, frames: int, by_phone: bool = False) -> Path:
    """Real footage with its sound, repeated and scaled. A phone's is turned, and is 10-bit HEVC that is tagged HLG."""
    if (height, frames) == (720, 132):
        return real_footage()[0]
    if not (path := folder / f"{height}_{frames}{'_phone' * by_phone}.mp4").exists():
        form = PHONE if by_phone else "-colorspace bt709"
        options = f"-vf scale=-2:{height} {form} -frames:v {frames} -preset ultrafast -crf 20 -ac 2"
        _ffmpeg("-stream_loop", frames // 130, "-i", real_footage()[0], *options.split(), plain := folder / "plain.mp4")
        _ffmpeg("-i", plain, "-c", "copy", "-metadata:s:v", f"rotate={90 * by_phone}", path)
    return path


def _plan(folder: Path, family: str, canvas: Canvas, focus: str = "auto", window: int = 0) -> RenderPlan:
    model = load_model(save_model(family, folder))
    return plan_render(canvas, backbone_for(model, "auto"), focus=focus, window=window)


def _with_hole(canvas: Canvas, frames: range, side: float) -> Canvas:
    box = Box(0.4, 0.4, side / canvas.width, side / canvas.height)
    return canvas.place(WHITE, frames.start, box, duration=len(frames), erases=True)


def _saved(pipeline: Pipeline, conditions: Conditions, folder: Path, steps: int = 1) -> None:
    pipeline.decode(pipeline.sample(conditions, steps=steps), "auto").save_to(str(folder / "saved.mp4"))


def gap(folder: Path, family: str) -> float:
    canvas = Canvas(768, 512, 980).place(WHITE, duration=480, audio=MUTED).place(WHITE, 500, duration=480, audio=MUTED)
    return cost_share(_plan(folder, family, canvas, window=97))


def hole(folder: Path, family: str, focus_of_empty: str) -> float:
    def tokens(plan: RenderPlan) -> int:
        return sum(prod(plan.timeline.token_shape(each.window)) + each.added_tokens for each in plan.windows)

    empty = Canvas(2560, 1440, 73)
    canvas = _with_hole(empty.place(WHITE, duration=73, audio=MUTED), range(73), 160)
    return tokens(_plan(folder, family, canvas)) / tokens(_plan(folder, family, empty, focus_of_empty))


def removal(folder: Path, name: str, focus: str, steps: int, full: bool) -> float:
    """With one layer. Unless `full`, the clip, its hole and the trained sizes have a sixth of their sides."""
    real, shrink = FAMILIES[name], 1 if full else 6
    model, vae = real.build(folder, False), VAES[MODELS[real.key][2]]()
    pipeline, backbone = Pipeline(model, vae, random_prompt(real.key)), backbone_for(model, "auto")
    least, most = (area // shrink**2 for area in backbone.family.areas)
    backbone = replace(backbone, family=replace(backbone.family, areas=(least, most)))
    source = _clip(folder, 1080 // shrink, 1510)

    def job() -> None:
        clip = open_patch(source)
        canvas = _with_hole(Canvas(*clip.size, 1500, 25).place(clip), range(700, 750), 200 / shrink)
        _saved(
            pipeline, Conditions.of(canvas, backbone, Codec(vae, backbone.latent_format), focus=focus), folder, steps
        )

    return seconds(job)


def transcode(folder: Path, height: int, frames: int, by_phone: bool = False) -> float:
    source, before = _clip(folder, height, frames, by_phone), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    _ffmpeg("-i", source, "-crf", 18, "-pix_fmt", "yuv420p", folder / "transcoded.mp4")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def outpaint(folder: Path) -> float:
    pipeline, source = Pipeline.sketch(), _clip(folder, 720, 132)

    def job() -> None:
        canvas = features.outpaint(Canvas(1280, 720, 132, 25).place(open_patch(source)), 1600, 720)
        _saved(pipeline, pipeline.encode(canvas), folder)

    return seconds(job)


def large_removal(folder: Path, frames: int, by_phone: bool) -> float:
    """Half a second, marked by an H.264 matte of the clip's size. The sketch model's own time is counted in."""
    pipeline, source = Pipeline.sketch(), _clip(folder, 2160, frames, by_phone)
    size = "2160x3840" if by_phone else "3840x2160"
    marked = f"color=black:{size}:25,drawbox=1536:864:240:240:white:fill:enable='between(n,90,101)'"
    _ffmpeg("-f", "lavfi", "-i", marked, "-frames:v", frames, "-preset", "veryfast", matte := folder / "matte.mp4")

    def job() -> None:
        clip = open_patch(source)
        canvas = inpaint(Canvas(*clip.size, frames, 25).place(clip), open_patch(matte), grow=8, feather=16)
        _saved(pipeline, pipeline.encode(canvas), folder)

    return seconds(job)


def take_photos(folder: Path) -> float:
    for number, (megapixels, size) in enumerate([*[(12, (4000, 3000))] * 6, (48, (8000, 6000))]):
        noise = numpy.random.default_rng(number).integers(0, 255, (30, 40, 3), numpy.uint8)
        Image.fromarray(noise).resize(size).save(folder / f"photo_{megapixels}_{number % 6}.jpg")
    return 0


def photos(folder: Path, count: int, megapixels: int) -> float:
    pipeline, canvas = Pipeline.sketch(), Canvas(320, 256, 33)
    for n in range(count):
        box = Box(n % 3 / 3, n // 3 / 2, 0.3, 0.45) if count > 1 else Box(0, 0, 0.9, 0.9)
        canvas = canvas.place(open_patch(folder / f"photo_{megapixels}_{n}.jpg"), 0, box, duration=33)
    return seconds(lambda: _saved(pipeline, pipeline.encode(canvas), folder))


def record_song(folder: Path, minutes: int) -> float:
    _ffmpeg("-f", "lavfi", "-i", f"anoisesrc=d={60 * minutes}:a=0.2", "-ac", 2, folder / f"song_{minutes}.mp3")
    return 0


def song(folder: Path, minutes: int, is_placed: bool) -> float:
    """Heard by a tiny LTX-2.3 in windows of 12 seconds, and saved. The picture has 2 frames a second, to be quick."""
    pipeline = Pipeline(load_model(save_model("ltx2_3", folder)), VAES["ltx"](), random_prompt("ltx2_3"), 1)
    canvas, audio_vae = Canvas(64, 64, 120 * minutes, 2), VAES["ltx_audio"]()
    if is_placed:
        canvas = canvas.place(open_patch(folder / f"song_{minutes}.mp3"))
    latent = pipeline.sample(pipeline.encode(canvas, audio_vae=audio_vae, window=25, context=9))
    return seconds(lambda: pipeline.decode(latent, "auto").save_to(str(folder / "saved.mp4")))


def feather(folder: Path) -> float:
    def time_at(height: int) -> float:
        mask = torch.zeros(8, height, height * 16 // 9)
        mask[:, height // 4 : height // 2, height // 2 : height] = 1
        shaped = Hole(TensorMask(mask), range(8), (mask.shape[2], height), False, height // 40, height // 20)
        return min(seconds(partial(deque, shaped.read(range(8)), 0)) for _ in range(3))

    return time_at(1518) / time_at(480)


def cancel(folder: Path) -> dict[str, float]:
    record_song(folder, 10)
    return longest_waits(_clip(folder, 720, 132), folder / "song_10.mp3")
