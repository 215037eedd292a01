"""Serves the editor its pictures and sound through the readers that render them, so the two cannot disagree."""

import asyncio
import io
import math
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import torch
from aiohttp import web

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.compose.warp import resized
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import MAX_FPS, MAX_FRAMES, MAX_SOUND_SECONDS, check_range
from videocanvas_core.units.frame_rates import exact_rate
from videocanvas_core.waveform import Reader

from .inputs import load_patch
from .jobs import Outdated, in_a_job, is_outdated
from .paintable import paintable
from .previews import CanvasView, pillow_image, shared
from .runs import Runs

STILL_SIDE, CLIP_SIDE, SHEET_FRAMES = 1024, 640, 8
SOUND_RATE, SOUND_SECONDS, PEAKS = 24_000, 10, 100  # PEAKS a second

Query = Mapping[str, Any]


def _requested(query: Query) -> tuple[Patch, float]:
    fps = float(query.get("fps", 24))
    check_range("The frame rate", fps, 1, MAX_FPS)
    fps, name, matte, token = float(exact_rate(fps)), query.get("file"), query.get("matte"), query.get("token", "")
    found = load_patch(name) if name else shared(token)
    if found is None:
        raise CanvasError("Run the workflow to see this patch.")
    patch = CanvasView(found, token) if isinstance(found, Canvas) else found
    if matte:
        patch = MaskedPatch(patch, load_patch(matte), query.get("matte_marks", "keep") == "keep", fps).checked()
    return patch, fps


def _info(query: Query) -> web.Response:
    patch, fps = _requested(query)
    return web.json_response(
        {
            "size": patch.size,
            "length": patch.length(fps),
            "fps": (own := patch.fps and float(exact_rate(patch.fps))),
            "ownLength": patch.length(own or fps),
            "key": patch.key,
            "sheet": 0 if not patch.has_picture else 1 if patch.is_still else SHEET_FRAMES,
            "sound": patch.sound and {"piece": SOUND_SECONDS, "seconds": patch.sound.seconds},
        }
    )


def _sheet(query: Query) -> web.Response:
    """A run of frames from `start`, one above the other."""
    patch, fps = _requested(query)
    start = int(query.get("start", 0))
    check_range("The frame", start, 0, MAX_FRAMES)
    patch.require_picture()
    indices = [patch.index_at(start + step, fps) for step in range(1 if patch.is_still else SHEET_FRAMES)]
    scale, stored = min(1, (STILL_SIDE if patch.is_still else CLIP_SIDE) / max(patch.size)), sorted(set(indices))
    size = math.ceil(patch.size[0] * scale), math.ceil(patch.size[1] * scale)
    pictures = patch.read_smaller(stored, max(1, int(0.75 / scale)))
    small = {index: resized(rgba, *size) for index, rgba in zip(stored, pictures, strict=True)}
    image = pillow_image(torch.cat([small[index] for index in indices], 1))
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return web.Response(body=buffer.getvalue(), content_type="image/png")


def _sound(query: Query) -> web.Response:
    """In mono floats: the seconds from `start`, or without that, the peaks of it all."""
    if (sound := _requested(query)[0].sound) is None:
        raise CanvasError("It has no sound.")
    sound = sound.at(SOUND_RATE)
    if "start" in query:
        check_range("The time", start := int(query["start"]), 0, MAX_SOUND_SECONDS)
        wave = sound.read(start * SOUND_RATE, SOUND_SECONDS * SOUND_RATE).mean(0)
    else:
        reader, seconds = Reader(sound.blocks()), range(math.ceil(sound.seconds))
        wave = torch.cat([reader.take(SOUND_RATE).abs().view(2, PEAKS, -1).amax((0, 2)) for _ in seconds])
    return web.Response(body=wave.numpy().tobytes(), content_type="application/octet-stream")


def _paintable(query: Query) -> web.Response:
    return web.json_response({"image": paintable(query["file"])})


def _as_json(answer: Callable[[Query], object], query: Query) -> web.Response:
    return web.json_response(answer(query))


_latest: dict[object, Query] = {}  # by editor, the question that is being answered


def _unless_asked_again(answer: Callable[[Query], object], query: Query) -> object:
    _latest[editor := (query.get("asker"), query["editor"])] = query
    is_outdated.set(lambda: _latest.get(editor) is not query)
    try:
        return answer(query)
    except Outdated:
        return {"outdated": True}
    finally:
        if _latest.get(editor) is query:
            _latest.pop(editor, None)


def _threaded(handler: Callable[[Query], web.Response]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def respond(request: web.Request) -> web.Response:
        in_a_job.set(False)
        try:
            return await asyncio.to_thread(handler, await request.json() if request.can_read_body else request.query)
        except ValueError as error:
            # Not an error status: a missing file is an ordinary state, which the editor shows.
            return web.json_response({"problem": str(error)})

    return respond


def add_routes(about_a_canvas: Mapping[str, Callable[[Query], object]]) -> None:
    from server import PromptServer

    routes, runs = PromptServer.instance.routes, Runs(PromptServer.instance.prompt_queue)
    PromptServer.instance.add_on_prompt_handler(runs.on_prompt)
    answers: dict[str, Callable[[Query], object]] = {"takes": runs.takes, "line": runs.line}
    answers |= {name: partial(_unless_asked_again, answer) for name, answer in about_a_canvas.items()}
    for name, answer in answers.items():
        routes.post(f"/videocanvas/{name}")(_threaded(partial(_as_json, answer)))
    for name, handler in (("info", _info), ("sheet", _sheet), ("sound", _sound), ("paintable", _paintable)):
        routes.get(f"/videocanvas/{name}")(_threaded(handler))
