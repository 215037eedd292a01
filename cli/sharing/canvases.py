"""A job's canvases, built by the code that builds them on a server."""

import inspect
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import VERSION, Layout, LayoutPlacement
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import Patch, TensorPatch
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import MAX_FRAMES
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.sequences import media_digest

from ..jobs import EDITOR, FILE_INPUTS, Job
from .graph import BUILDERS, INPAINT, LOAD, PATCH, PLACE, Graph
from .host_nodes import MEDIA, node_class, outputs_of, reading_from

STAND_IN = TensorPatch(torch.full((1, 1, 1, 4), 0.1), "a patch that a model makes")  # too faint to hide anything
COVERING = (None, "auto", "picture", "overlay")
WHERE = {"frame", "x", "y", "width", "height", "rotation", "strength", "role", "keys", "pin", "erases", "hidden"}
UNKNOWN_WORDS = "\0"


class Unknown(Exception):
    """What the node with this key gives depends on a model, or on another pack."""


def _stood_in(given: Mapping[str, Any], socket: str | None) -> LayoutPlacement:
    """Wherever it may lie: in all of its box, and for as long as any clip."""
    if given.get("role") not in COVERING:
        return LayoutPlacement(socket=socket, strength=0)
    where = {name: value for name, value in given.items() if name in WHERE and value != "auto"}
    return LayoutPlacement(socket=socket, fit="stretch", duration=given.get("duration") or MAX_FRAMES, **where)


class Canvases:
    """`loaded` has the digest of the file behind each patch that a stock loader made, by the patch's key, and
    `pictures` has such files as that loader read them. `unplaced` files lie behind a patch that is unknown.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.graph = job, Graph(job.workflow)
        self.loaded, self.pictures, self.unplaced = dict[str, str](), dict[str, Tensor](), set[str]()
        self.is_exact = True  # its patches have the keys that they will have on any server
        self.open = cache(lambda name: open_patch(job.files[name], name))
        self._made: dict[str, Sequence[Any] | None] = {}

    def outputs(self, key: str) -> Sequence[Any]:
        if self._made.get(key, ()) is None:
            raise CanvasError(f"{self.graph.label(key)} is connected to itself. Break the loop.")
        if key not in self._made:
            self._made[key] = None
            try:
                with torch.inference_mode():
                    self._made[key] = self._run(key)
            except BaseException:
                del self._made[key]
                raise
        return self._made[key] or ()

    def value(self, key: str, name: str, default: Any = None) -> Any:
        if link := self.graph.links(key).get(name):
            return self.outputs(link[0])[link[1]]
        return self.job.workflow[key]["inputs"].get(name, default)

    def _run(self, key: str) -> Sequence[Any]:
        kind, names = self.graph.kind(key), self.job.workflow[key]["inputs"]
        if kind == EDITOR:
            return [self._editor(key)]
        if kind == LOAD:
            if "file" in self.graph.links(key):
                raise Unknown(key)
            patch, mask = self.open(names["file"]), self.value(key, "mask")
            return [
                patch if mask is None else MaskedPatch(patch, mask, self.value(key, "mask_marks") == "keep").checked()
            ]
        if kind == PLACE and self._patch(key, "patch") is STAND_IN:
            given = {name: self.value(key, name) for name in WHERE.intersection(names) | {"duration"}}
            layout = Layout(version=VERSION, placements=[_stood_in(given, "patch_1")])
            return [layout.canvas(self.open, {"patch_1": STAND_IN}, self.value(key, "canvas"))]
        if (node := node_class(kind)) is None:
            raise Unknown(key)
        inputs = {
            name: self._words(key, name) if kind == "VideoCanvasPrompt" else self.value(key, name) for name in names
        }
        if kind not in BUILDERS:
            return self._stock(key, node, inputs)
        wanted = inspect.signature(node.execute).parameters.items()
        for name in (name for name, each in wanted if each.default is each.empty and each.kind != each.VAR_KEYWORD):
            if name not in inputs:
                raise CanvasError(f"{self.graph.label(key)} has nothing on its input {name}. Connect it.")
        if kind == INPAINT and any(p.patch is STAND_IN for p in inputs["canvas"].placements):
            raise Unknown(key)  # the mask may belong to that patch
        (made,) = outputs_of(node, inputs)
        if kind == PATCH:
            self._trace(key, made.patch if isinstance(made, MaskedPatch) else made)
        return [made]

    def _stock(self, key: str, node: Any, inputs: dict[str, Any]) -> Sequence[Any]:
        try:
            if (name := FILE_INPUTS.get(self.graph.kind(key))) is None:
                self.is_exact &= MEDIA.isdisjoint(map(str, node.RETURN_TYPES))
                return outputs_of(node, inputs)
            with reading_from((path := self.job.files[inputs[name]].resolve()).parent):
                return outputs_of(node, inputs | {name: path.name})
        except Exception as error:  # many need more of a server than their inputs
            raise Unknown(key) from error

    def _trace(self, key: str, patch: Patch) -> None:
        loader, _ = self.graph.links(key)["source"]
        if (name := FILE_INPUTS.get(self.graph.kind(loader))) and self.graph.kind(loader) != "LoadVideo":
            self.loaded[patch.key] = digest = media_digest(self.job.files[self.value(loader, name)])
            if isinstance(patch, TensorPatch):
                colours, mask = self.outputs(loader)[:2]
                has_alpha = mask.shape == colours.shape[:3] and bool(mask.any())
                self.pictures[digest] = torch.cat([colours, 1 - mask[..., None]], -1) if has_alpha else colours

    def _words(self, key: str, name: str) -> Any:
        """What a prompt says has no bearing on what shows."""
        if name == "conditioning":
            return [[torch.zeros(1), {}]]
        try:
            return self.value(key, name)
        except Unknown:
            if name != "text":
                raise
            return UNKNOWN_WORDS

    def _patch(self, key: str, name: str) -> Patch:
        try:
            return self.value(key, name)
        except Unknown:
            self.unplaced.update(self.graph.files(self.graph.behind([self.graph.links(key)[name][0]])))
            self.is_exact = False
            return STAND_IN

    def _editor(self, key: str) -> Canvas:
        if "layout" in self.graph.links(key):
            raise Unknown(key)
        layout = Layout.read(self.value(key, "layout", '{"version": 1}'))
        sockets = {name: self._patch(key, name) for name in self.graph.links(key) if name != "canvas"}
        for index, p in enumerate(layout.placements):
            if sockets.get(p.socket or "") is STAND_IN:
                self.unplaced.update([p.matte] if p.matte else ())
                layout.placements[index] = _stood_in(vars(p), p.socket)
        return layout.canvas(self.open, sockets, self.value(key, "canvas"))
