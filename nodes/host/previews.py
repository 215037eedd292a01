"""Serves the editor its pictures through the reader that renders them, so that the two cannot disagree."""

import asyncio
import io
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import lru_cache
from weakref import WeakValueDictionary

import torch
from aiohttp import web
from PIL import Image
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.compose import compose
from videocanvas_core.compose.warp import resized
from videocanvas_core.digest import digest
from videocanvas_core.errors import CanvasError
from videocanvas_core.frame_rates import exact_rate
from videocanvas_core.limits import MAX_FPS, MAX_FRAMES, check_range

from .inputs import file_fingerprint, load_patch
from .jobs import in_a_job

STILL_SIDE, CLIP_SIDE, SHEET_FRAMES = 1024, 480, 12

# What the host's cache still holds from the last runs.
_shared: WeakValueDictionary[str, Patch] = WeakValueDictionary()
_canvases: WeakValueDictionary[str, Canvas] = WeakValueDictionary()


def _preview_size(size: tuple[int, int], is_still: bool) -> tuple[int, int]:
    scale = min(1, (STILL_SIDE if is_still else CLIP_SIDE) / max(size))
    return math.ceil(size[0] * scale), math.ceil(size[1] * scale)


class _CanvasView(Patch):
    """An upstream canvas as a clip."""

    def __init__(self, canvas: Canvas, key: str) -> None:
        self.canvas, self.name, self.size, self.count, self.key = canvas, "canvas", canvas.size, canvas.length, key

    def read(self, indices: Sequence[int]) -> Iterator[Tensor]:
        frames = range(indices[0], indices[-1] + 1)
        for t, frame in zip(frames, compose(self.canvas, frames, _preview_size(self.size, self.is_still)), strict=True):
            if t in indices:
                yield frame.rgba if frame else torch.zeros(4, 1, 1)


def share(patch: Patch) -> str:
    _shared[patch.key] = patch
    return patch.key


def share_canvas(canvas: Canvas) -> dict[str, object]:
    settings = {name: getattr(canvas, name) for name in ("width", "height", "length", "fps", "loop")}
    token = digest((settings, canvas.placements), lambda value: [value.key] if isinstance(value, Patch) else None)
    _canvases[token] = canvas
    return {**settings, "token": token}


@lru_cache(64)
def _file(name: str, fingerprint: str) -> Patch:
    return load_patch(name)


def _requested(request: web.Request) -> tuple[Patch, float]:
    fps = float(request.query.get("fps", 24))
    check_range("The frame rate", fps, 1, MAX_FPS)
    fps, name, matte = float(exact_rate(fps)), request.query.get("file"), request.query.get("matte")
    token = request.query.get("token", "")
    patch = _file(name, file_fingerprint(name)) if name else _shared.get(token)
    if canvas := _canvases.get(token):
        patch = _CanvasView(canvas, token)
    if patch is None:
        raise CanvasError("Run the workflow to see this patch.")
    if matte:
        marks_kept = request.query.get("matte_marks", "keep") == "keep"
        patch = MaskedPatch(patch, _file(matte, file_fingerprint(matte)), marks_kept, fps)
    return patch, fps


def _info(request: web.Request) -> web.Response:
    patch, fps = _requested(request)
    return web.json_response(
        {
            "size": patch.size,
            "length": patch.length(fps),
            "key": patch.key,
            "sheet": 1 if patch.is_still else SHEET_FRAMES,
        }
    )


def _sheet(request: web.Request) -> web.Response:
    """A run of frames from `start`, one above the other."""
    patch, fps = _requested(request)
    start = int(request.query.get("start", 0))
    check_range("The frame", start, 0, MAX_FRAMES)
    indices = [patch.index_at(start + step, fps) for step in range(1 if patch.is_still else SHEET_FRAMES)]
    stored, size = sorted(set(indices)), _preview_size(patch.size, patch.is_still)
    pictures = patch.read_smaller(stored, max(1, patch.size[0] // size[0] // 2))
    small = {index: resized(rgba, *size) for index, rgba in zip(stored, pictures, strict=True)}
    pixels = torch.cat([small[index] for index in indices], 1).mul(255).round().clamp(0, 255).byte().permute(1, 2, 0)
    image = Image.frombytes("RGBa", (pixels.shape[1], pixels.shape[0]), pixels.numpy().tobytes()).convert("RGBA")
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return web.Response(body=buffer.getvalue(), content_type="image/png")


def _threaded(handler: Callable[[web.Request], web.Response]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def respond(request: web.Request) -> web.Response:
        in_a_job.set(False)
        try:
            return await asyncio.to_thread(handler, request)
        except ValueError as error:
            # Not an error status: a missing file is an ordinary state, which the editor shows.
            return web.json_response({"problem": str(error)})

    return respond


def add_routes(families: object) -> None:
    from server import PromptServer

    PromptServer.instance.routes.get("/videocanvas/families")(_threaded(lambda _: web.json_response(families)))
    PromptServer.instance.routes.get("/videocanvas/info")(_threaded(_info))
    PromptServer.instance.routes.get("/videocanvas/sheet")(_threaded(_sheet))
