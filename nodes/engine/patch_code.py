"""What identifies the functions, classes and objects that other nodes put on a model.

Installed libraries and ComfyUI are taken to keep their settings in closures and objects. Other code may also keep them
in its module or its classes, so there those are read too.
"""

import logging
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType

import folder_paths

import videocanvas_core

HOST = Path(folder_paths.__file__).resolve().parent
SETTLED = (
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
    *HOST.glob("comfy*"),
    *HOST.glob("*.py"),
    Path(videocanvas_core.__file__).resolve().parent,
    Path(__file__).resolve().parents[1],
)
CALLED_LATER = ("__call__", "__getattr__", "__getitem__")


@cache
def _is_settled(file: str | None) -> bool:
    if file is None:
        return True
    path = Path(file).resolve()
    return "site-packages" in path.parts or any(path.is_relative_to(folder) for folder in SETTLED)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else ()


def _function(function: FunctionType, from_a_graph: bool) -> Iterator[object]:
    code, settled = function.__code__, _is_settled(function.__globals__.get("__file__", function.__code__.co_filename))
    yield code, function.__defaults__, function.__kwdefaults__
    captured = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    if settled and from_a_graph:  # a stock patch may keep its running state there, so it counts as it was first seen
        captured = vars(function).setdefault("__videocanvas_captured", captured)
    yield captured
    if not settled:
        names = sorted(set(_names(code)))
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        yield used, {name: value for name, value in vars(function).items() if not name.startswith("__")}
        for module in (part for part in used + captured if isinstance(part, ModuleType)):
            if not _is_settled(getattr(module, "__file__", None)):
                yield [vars(module)[name] for name in names if name in vars(module)]


def _class(kind: type) -> Iterator[object]:
    yield kind.__module__, kind.__qualname__
    module = sys.modules.get(kind.__module__)
    if "<locals>" in kind.__qualname__ or module is None or not _is_settled(getattr(module, "__file__", None)):
        members = vars(kind).items()
        own = {name: value for name, value in members if not name.startswith(("__", "_abc_")) or name in CALLED_LATER}
        yield kind.__bases__, own


def code_parts(item: object, from_a_graph: bool) -> Iterable[object] | None:
    """None for plain containers, and for what cannot be looked into."""
    if isinstance(item, FunctionType):
        return _function(item, from_a_graph)
    if isinstance(item, type):
        return _class(item)
    if isinstance(item, CodeType):
        return item.co_code, item.co_consts, item.co_names
    if isinstance(item, MethodType):
        return item.__func__, item.__self__
    if isinstance(item, partial):
        return item.func, item.args, item.keywords
    if isinstance(item, staticmethod | classmethod):
        return [item.__func__]
    if isinstance(item, property):
        return [item.fget]
    if isinstance(item, ModuleType | BuiltinFunctionType):
        return [item.__name__]
    if isinstance(item, logging.Logger):
        return []
    if isinstance(item, dict | list | tuple | set) or not hasattr(item, "__dict__"):
        return None
    return type(item), vars(item)
