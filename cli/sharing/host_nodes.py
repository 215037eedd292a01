"""Runs the pack's canvas nodes, and ComfyUI's own nodes that need no model, in this process."""

import asyncio
import inspect
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ..host import import_host

MEDIA = {"IMAGE", "MASK", "VIDEO", "AUDIO"}
PLAIN = {*MEDIA, "INT", "FLOAT", "STRING", "BOOLEAN"}


@cache
def _own() -> dict[str, Any]:
    import_host(cpu=True)
    from ...nodes import canvas_nodes, feature_nodes

    classes = (each for module in (canvas_nodes, feature_nodes) for _, each in inspect.getmembers(module))
    return {node.define_schema().node_id: node for node in classes if hasattr(node, "define_schema")}


@cache
def _load_extras() -> None:
    logging.disable()  # those that need a server say so, and are of no use here
    try:
        with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop of its own
            thread.submit(asyncio.run, import_module("nodes").init_builtin_extra_nodes()).result()
    finally:
        logging.disable(logging.NOTSET)


def node_class(kind: str) -> Any:
    """None for another pack's, and for one that saves or gives anything but plain values."""
    if kind in _own():
        return _own()[kind]
    if kind not in (stock := import_module("nodes").NODE_CLASS_MAPPINGS):
        _load_extras()
    node = stock.get(kind)
    if node is None or getattr(node, "INPUT_IS_LIST", False) or any(getattr(node, "OUTPUT_IS_LIST", None) or ()):
        return None
    return node if PLAIN.issuperset(map(str, node.RETURN_TYPES)) and not getattr(node, "OUTPUT_NODE", False) else None


def outputs_of(node: Any, inputs: dict[str, Any]) -> Sequence[Any]:
    made = getattr(node(), node.FUNCTION)(**inputs)
    return made["result"] if isinstance(made, dict) else getattr(made, "args", made)


@contextmanager
def reading_from(folder: Path) -> Iterator[None]:
    """The host's loaders read only its input folder."""
    paths = import_module("folder_paths")
    before = paths.get_input_directory()
    paths.set_input_directory(str(folder))
    try:
        yield
    finally:
        paths.set_input_directory(before)
