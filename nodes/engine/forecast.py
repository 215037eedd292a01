"""What a workflow would do with an editor's canvas, worked out without loading a model or queueing a job."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph import DynamicPrompt
from comfy_execution.graph_utils import is_link

from videocanvas_core.canvas import Canvas
from videocanvas_core.encode.adapter import Adapter
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import check_range
from videocanvas_core.plan.cuts import found_cuts
from videocanvas_core.plan.report import cost_share

from ..backbones.base import Backbone, Loaded
from ..backbones.registry import backbone_of, shipped_model
from ..host.codec import Codec
from ..host.graph import files_behind, upstream
from ..host.previews import described, keep, shared
from ..host.weightless import from_header, lora_metadata, weightless_model
from .encode import Conditions, request_for

ARRANGING = ("VIDEO_CANVAS", "CANVAS_PATCH")  # a node of ours that gives one of these is quick, and writes nothing
OPTIONS = ("scale", "window", "context", "anchor", "compression", "first_strength", "focus")


class _Unknown(Exception):
    """It depends on a node that has to be run."""


class Forecast:
    """`graph` is in API format. `last_run` has the tokens of what the editor's sockets were last given."""

    def __init__(self, nodes: Mapping[str, type[io.ComfyNode]], graph: Any, editor: str, last_run: Any) -> None:
        self.nodes, self.graph, self.editor, self.last_run = nodes, graph, editor, last_run
        self.made: dict[str, Any] = {}

    def answer(self, encoder: str | None) -> dict[str, Any]:
        found: dict[str, Any] = {"inputs": {}}
        for name, link in self.graph[self.editor]["inputs"].items():
            with suppress(_Unknown, CanvasError):
                found["inputs"] |= {name: described(self._input(self.editor, name))} if is_link(link) else {}
        try:
            backbone = self._backbone(encoder) if encoder else None
            found["model"] = backbone and {"name": backbone.family.name, **backbone.family.for_editor}
            own = self._output(self.editor)
            if encoder and backbone:
                found["plan"] = self._plan(encoder, backbone, own)
        except CanvasError as error:
            found["refusal"] = str(error)
        except _Unknown:
            pass
        return found

    def cuts(self) -> dict[str, Any]:
        """Those that are found in the editor's clips: each placement's place from the top, and its source's frame."""
        try:
            canvas = self._output(self.editor)
        except (_Unknown, CanvasError):
            return {}
        found, last = found_cuts(canvas, set(range(canvas.length))), len(canvas.placements) - 1
        return {"cuts": [(last - index, canvas.placements[index].source_frame(t)) for t, index in found]}

    def _input(self, node: str, name: str) -> Any:
        if not is_link(value := self.graph[node]["inputs"][name]):
            return value
        try:
            made = self._output(value[0])
        except _Unknown:
            if node == self.editor and (given := shared(self.last_run.get(name, ""))):
                return given
            raise
        return keep(made) if node == self.editor else made

    def _output(self, node: str) -> Any:
        if node not in self.made:
            kind = self.nodes.get(self.graph[node]["class_type"])
            schema = kind and kind.define_schema()
            if not (kind and schema and schema.outputs and schema.outputs[0].io_type in ARRANGING):
                raise _Unknown
            self.made[node] = kind.execute(**self._arguments(node, lambda _: True)).args[0]
        return self.made[node]

    def _arguments(self, node: str, is_wanted: Callable[[str], bool]) -> dict[str, Any]:
        given, found = self.graph[node]["inputs"], {}
        for socket in self.nodes[self.graph[node]["class_type"]].define_schema().inputs:
            if is_wanted(socket.id) and socket.id in given:
                found[socket.id] = self._input(node, socket.id)
                if isinstance(socket, io.Int.Input | io.Float.Input):
                    check_range(socket.id, found[socket.id], socket.min, socket.max)
            elif is_wanted(socket.id) and not socket.optional:
                raise _Unknown
        return found

    def _backbone(self, encoder: str) -> Backbone | None:
        prompt, inputs = DynamicPrompt(self.graph), self.graph[encoder]["inputs"]
        files, kinds = files_behind(prompt, encoder, "model"), [k for k, _ in upstream(prompt, encoder, ["model"])]
        try:
            shipped = shipped_model(kinds)
            model = from_header(shipped, 0) if shipped else weightless_model(files)
        except CanvasError:
            raise
        except Exception as error:  # the host's detection is written for real tensors
            logging.debug("VideoCanvas cannot tell the model from its header: %r", error)
            return None
        if model is None:
            return None
        stated = next(filter(None, map(Adapter.of, lora_metadata(files))), None)
        stand_in = model if "control_net" in inputs else None
        return backbone_of(Loaded(model, self._input(encoder, "method"), files, stand_in, stated))

    def _plan(self, encoder: str, backbone: Backbone, own: Canvas) -> dict[str, Any] | None:
        """Unless a later node makes another canvas of the editor's, on which the plan would not line up."""
        canvas, options = self._input(encoder, "canvas"), self._arguments(encoder, OPTIONS.__contains__)
        hears = "audio_vae" in self.graph[encoder]["inputs"] and bool(backbone.family.sound)
        codec = Codec(None, backbone.latent_format)
        conditions = Conditions.of(request_for(canvas, backbone, hears=hears, **options), backbone, codec)
        plan = conditions.plan
        if replace(canvas, placements=(), prompts=()) != replace(own, placements=(), prompts=()):
            return None
        kept = (each.shot.kept_frames(each.window) for each in plan.windows)
        return {
            "windows": sorted({(span.start, span.stop) for span in kept if span}),
            "regions": [
                {
                    "span": (shot.shown.start, shot.shown.stop),
                    "size": shot.region.size,
                    "corners": shot.region.corners[shot.own(shot.shown.start) :] or shot.region.corners[-1:],
                }
                for shot in plan.shots
                if shot.region
            ],
            "cost": cost_share(plan),
            "report": conditions.report,
        }
