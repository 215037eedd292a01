"""Which seconds of each clip and sound a workflow uses. When in doubt, all of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import Layout, LayoutPlacement, in_frames
from videocanvas_core.conditions.references import LONGEST
from videocanvas_core.media.files import open_patch

from ..jobs import EDITOR, FILE_INPUTS, Job, inputs_of

RUN_ON = 2  # seconds of sound past the canvas's end, which a model still hears


class _Unsure(Exception):
    """A number comes from another node."""


@dataclass(frozen=True)
class Use:
    """From `start` to `stop` frames of a canvas at `fps`, counted back from the source's end if they are negative."""

    start: float = 0
    stop: float = math.inf
    fps: float = 1
    runs_on: bool = False
    is_seen: bool = True
    is_heard: bool = True

    def seconds(self, length: int) -> tuple[float, float]:
        """Of a source that lasts `length` such frames."""
        start = max(0, length + self.start) if self.start < 0 else self.start
        return start / self.fps, self.stop / self.fps


ALL = Use()


def _number(inputs: dict[str, Any], name: str, default: float = 0) -> Any:
    if isinstance(value := inputs.get(name, default), list):
        raise _Unsure
    return value


def _canvas(job: Job, node: dict[str, Any]) -> Canvas:
    """The empty one at the start of a node's chain."""
    inputs = node["inputs"]
    if isinstance(link := inputs.get("canvas"), list):
        return _canvas(job, job.workflow[link[0]])
    if node["class_type"] == EDITOR:
        layout = Layout.read(_number(inputs, "layout"))
        return layout.empty(None if layout.like is None else open_patch(job.files[layout.like]))
    if node["class_type"] != "VideoCanvasEmpty":
        raise _Unsure
    canvas = Canvas(1, 1, _number(inputs, "length"), _number(inputs, "fps", 24))
    if not (like := inputs.get("like")):
        return canvas
    return canvas.like(open_patch(job.files[_number(job.workflow[like[0]]["inputs"], "file")]))


def placed(canvas: Canvas, frame: int, trim: int, duration: float, role: str | None, is_final: bool = True) -> Use:
    """Unless its length `is_final`, the canvas may grow."""
    if role == "reference":
        return Use(trim, trim + LONGEST * canvas.fps + 1, canvas.fps)
    room = canvas.length - frame % canvas.length if is_final else math.inf
    return Use(trim, trim + min(duration, room), canvas.fps, runs_on=duration > room)


def as_set(use: Use, role: str | None, is_on: bool, sound: str) -> Use:
    """Less what its placement's settings leave out."""
    is_heard = sound == "play" and role != "control"
    return replace(use, is_seen=is_on and role != "sound", is_heard=is_on and is_heard)


def _in_layout(job: Job, editor: dict[str, Any], p: LayoutPlacement) -> Use:
    canvas = _canvas(job, editor)
    frame, trim = in_frames(p.frame, canvas.fps), in_frames(p.trim, canvas.fps)
    duration = (
        math.inf
        if p.duration is None or inputs_of(job.workflow, "VideoCanvasMove")
        else in_frames(p.duration, canvas.fps)
    )
    use = placed(canvas, frame, trim, duration, p.role, not inputs_of(job.workflow, "VideoCanvasTransition"))
    return as_set(use, p.role, p.strength > 0 and not p.hidden, p.sound)


def _of_output(job: Job, node_id: str) -> Iterator[Use]:
    for key, node in job.workflow.items():
        kind, inputs = node["class_type"], node["inputs"]
        for name in (name for name, value in inputs.items() if isinstance(value, list) and value[:1] == [node_id]):
            if (kind, name) == ("VideoCanvasPatch", "source"):
                yield from _of_output(job, key)
            elif kind == "PlaceOnTimeline":
                lengthened = inputs_of(job.workflow, "VideoCanvasMove", "VideoCanvasCamera")
                frame, trim, duration = (_number(inputs, each) for each in ("frame", "trim", "duration"))
                moved = any(each.get("canvas", [None])[0] == key for each in lengthened)
                is_final = not inputs_of(job.workflow, "VideoCanvasTransition")
                duration = math.inf if moved or (duration == 1 and lengthened) else duration or math.inf
                use = placed(_canvas(job, node), frame, trim, duration, role := _number(inputs, "role"), is_final)
                yield as_set(use, role, inputs.get("strength") != 0, _number(inputs, "sound") or "play")
            elif kind == EDITOR:
                layout = Layout.read(_number(inputs, "layout"))
                yield from (_in_layout(job, node, p) for p in layout.placements if p.socket == name)
            elif kind == "VideoCanvasTransition" and (context := _number(inputs, "context")):
                fps = _canvas(job, node).fps
                yield Use(-context, math.inf, fps) if name == "first" else Use(0, context, fps)
            elif (kind, name) != ("VideoCanvasEmpty", "like"):
                yield ALL


def uses(job: Job, name: str) -> list[Use]:
    found: list[Use] = []
    try:
        for key, node in job.workflow.items():
            if node["inputs"].get(FILE_INPUTS.get(node["class_type"], "")) == name:
                found += _of_output(job, key)
            if node["class_type"] == EDITOR:
                for p in Layout.read(_number(node["inputs"], "layout")).placements:
                    found += [ALL] if p.matte == name else [_in_layout(job, node, p)] if p.file == name else []
    except (_Unsure, KeyError):
        return [ALL]
    # A camera move holds a placement of one frame to the end, and a clip then plays on.
    held = inputs_of(job.workflow, "VideoCanvasCamera")
    return [replace(use, stop=math.inf, runs_on=False) if held and use.stop - use.start == 1 else use for use in found]
