"""The focus benchmark's jobs that run on a server, and ffmpeg beside them. Each takes a scratch folder."""

import resource
import subprocess
from pathlib import Path

import numpy
from PIL import Image

from ..tests.support.api import editor, node, rendering, sampler
from ..tests.support.footage import real_footage
from .served import Spent, Workflow, served

PHONE = "-c:v libx265 -x265-params log-level=0 -pix_fmt yuv420p10le -colorspace bt2020nc -color_trc arib-std-b67"


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def clip(folder: Path, height: int, frames: int, by_phone: bool = False) -> Path:
    """Real footage with its sound, repeated and scaled. A phone's is turned, and is 10-bit HEVC that is tagged HLG."""
    if (height, frames) == (720, 132):
        return real_footage()[0]
    if not (path := folder / f"{height}_{frames}{'_phone' * by_phone}.mp4").exists():
        form = PHONE if by_phone else "-colorspace bt709"
        options = f"-vf scale=-2:{height} {form} -frames:v {frames} -preset ultrafast -crf 20 -ac 2"
        _ffmpeg("-stream_loop", frames // 130, "-i", real_footage()[0], *options.split(), plain := folder / "plain.mp4")
        _ffmpeg("-i", plain, "-c", "copy", "-metadata:s:v", f"rotate={90 * by_phone}", path)
    return path


def recorded_song(folder: Path, minutes: int) -> Path:
    _ffmpeg("-f", "lavfi", "-i", f"anoisesrc=d={60 * minutes}:a=0.2", "-ac", 2, path := folder / f"song_{minutes}.mp3")
    return path


def transcode(folder: Path, height: int, frames: int, by_phone: bool = False) -> float:
    source, before = clip(folder, height, frames, by_phone), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    _ffmpeg("-i", source, "-crf", 18, "-pix_fmt", "yuv420p", folder / "transcoded.mp4")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def removal(folder: Path, name: str, focus: str, steps: int, full: bool) -> Spent:
    """With one layer. Unless `full`, the clip, its hole and the trained sizes have a sixth of their sides."""
    shrink = 1 if full else 6
    source = clip(folder, 1080 // shrink, 1510)
    Image.new("RGB", (8, 8), "white").save(white := folder / "white.png")
    box = {"x": 0.4, "y": 0.4, "width": 200 / 1920, "height": 200 / 1080}
    hole = {"file": white.name, "frame": 700, "duration": 50, "erases": True, **box}
    canvas = editor(1920 // shrink, 1080 // shrink, 1500, {"file": source.name}, hole, fps=25)
    own = {"model": node("RandomModel", name=name, shrink=shrink), "sample": sampler(0, steps=steps)}
    return served(rendering(canvas, focus=focus) | own, source, white)


def outpainting(source: Path, length: int) -> Workflow:
    """From 1280x720 to 1600x720."""
    wider = node("VideoCanvasOutpaint", canvas=["clip", 0], width=1600, height=720, scale=1, anchor_x=0.5, anchor_y=0.5)
    return rendering(wider) | {"clip": editor(1280, 720, length, {"file": source.name}, fps=25)}


def outpaint(folder: Path) -> Spent:
    return served(outpainting(source := clip(folder, 720, 132), 132), source)


def large_removal(folder: Path, frames: int, by_phone: bool) -> Spent:
    """Half a second, marked by an H.264 matte of the clip's size. The sketch model's own time is counted in."""
    source, (width, height) = clip(folder, 2160, frames, by_phone), (2160, 3840) if by_phone else (3840, 2160)
    marked = f"color=black:{width}x{height}:25,drawbox=1536:864:240:240:white:fill:enable='between(n,90,101)'"
    _ffmpeg("-f", "lavfi", "-i", marked, "-frames:v", frames, "-preset", "veryfast", matte := folder / "matte.mp4")
    holed = node("VideoCanvasInpaint", canvas=["clip", 0], mask=["matte", 0], mask_marks="generate", grow=8, feather=16)
    sources = {
        "clip": editor(width, height, frames, {"file": source.name}, fps=25),
        "matte": node("LoadCanvasPatch", file=matte.name),
    }
    return served(rendering(holed) | sources, source, matte)


def photos(folder: Path, count: int, size: tuple[int, int] = (0, 0)) -> Spent:
    files, placements = [folder / f"photo_{n}.jpg" for n in range(count)], []
    for n, file in enumerate(files):
        Image.fromarray(numpy.random.default_rng(n).integers(0, 255, (30, 40, 3), numpy.uint8)).resize(size).save(file)
        width, height = (0.3, 0.45) if count > 1 else (0.9, 0.9)
        box = {"x": n % 3 / 3, "y": n // 3 / 2, "width": width, "height": height}
        placements.append({"file": file.name, "duration": 33, **box})
    return served(rendering(editor(320, 256, 33, *placements)), *files)


def song(folder: Path, minutes: int, is_placed: bool) -> Spent:
    """Heard by a tiny LTX-2.3 in windows of 12 seconds, and saved. The picture has 2 frames a second, to be quick."""
    files = [recorded_song(folder, minutes)] if is_placed else []
    canvas = editor(64, 64, 120 * minutes, *({"file": file.name} for file in files), fps=2)
    workflow = rendering(canvas, audio_vae=["model", 3], window=25, context=9)
    return served(workflow | {"model": node("RandomModel", name="ltx2", shrink=0)}, *files)
