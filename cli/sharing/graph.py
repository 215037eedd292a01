"""How a workflow's nodes are linked."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from videocanvas_core.canvas.layout import Crop, Layout

from ..jobs import EDITOR, FILE_INPUTS, Job, Workflow

LOAD, PATCH, PLACE, INPAINT = "LoadCanvasPatch", "VideoCanvasPatch", "PlaceOnTimeline", "VideoCanvasInpaint"
FEATURES = ("Empty", "Move", "Inpaint", "Outpaint", "Camera", "Transition", "Prompt")
CANVASES = {EDITOR, PLACE, *(f"VideoCanvas{name}" for name in FEATURES)}
BUILDERS = {LOAD, PATCH, *CANVASES}


class Graph:
    def __init__(self, workflow: Workflow) -> None:
        self.nodes = workflow

    def kind(self, key: str) -> str:
        return self.nodes[key]["class_type"]

    def label(self, key: str) -> str:
        return f"{self.kind(key)} (node {key})"

    def links(self, key: str) -> dict[str, tuple[str, int]]:
        values: Iterable[tuple[str, Any]] = self.nodes[key]["inputs"].items()
        return {
            name: (v[0], v[1]) for name, v in values if isinstance(v, list) and len(v) == 2 and str(v[0]) in self.nodes
        }

    def behind(self, keys: Iterable[str], but: str = "") -> set[str]:
        """These nodes and all that they are made from, except through inputs of one name."""
        found, waiting = set[str](), list(keys)
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                waiting += [source for name, (source, _) in self.links(key).items() if name != but]
        return found

    @cached_property
    def live(self) -> set[str]:
        """Those that lead to more than a preview, if any does."""
        ends = self.nodes.keys() - {source for key in self.nodes for source, _ in self.links(key).values()}
        idle = {key for key in ends if "Preview" in self.kind(key) or self.kind(key) in (*BUILDERS, *FILE_INPUTS)}
        return self.behind((ends - idle) | {key for key in self.nodes if "Save" in self.kind(key)}) or set(self.nodes)

    def readers(self, key: str) -> Iterator[tuple[str, str, int]]:
        """Each live node with its input, and the output that goes there."""
        for reader in sorted(self.live):
            yield from ((reader, name, slot) for name, (source, slot) in self.links(reader).items() if source == key)

    @cached_property
    def finished(self) -> list[str]:
        """The nodes whose canvas is used as it stands."""
        kinds = {key: {self.kind(reader) for reader, *_ in self.readers(key)} for key in sorted(self.live)}
        return [key for key, read in kinds.items() if self.kind(key) in CANVASES and not (read and read <= CANVASES)]

    def files(self, keys: Iterable[str]) -> list[str]:
        return Job({key: self.nodes[key] for key in sorted(keys)}).names

    def layout(self, key: str) -> Layout | None:
        text = self.nodes[key]["inputs"].get("layout")
        return Layout.read(text) if self.kind(key) == EDITOR and isinstance(text, str) else None

    def pictures(self, keys: set[str]) -> set[str | None]:
        """The files that these nodes load, but for a layout's mattes."""
        layouts = {key: layout for key in keys if (layout := self.layout(key))}
        return {*self.files(keys - layouts.keys()), *(p.file for each in layouts.values() for p in each.placements)}

    def removes(self, key: str) -> bool:
        """Whether a node masks, paints, erases or crops."""
        if layout := self.layout(key):
            return any(p.matte or p.paint.shapes or p.erases or p.crop != Crop() for p in layout.placements)
        return "mask" in self.links(key) or "Crop" in self.kind(key)
