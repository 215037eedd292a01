"""A fingerprint of everything inside a Python object, for keys that must never match by mistake."""

import dataclasses
import enum
import functools
import hashlib
import os
import types
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy
import torch

PLAIN = (str, bytes, int, float, type(None), range, slice, enum.Enum, Path, torch.dtype, torch.device)


def digest(value: object, summarise: Callable[[object], object] = lambda value: value) -> str:
    """Equal only for equal content, closures included. What cannot be looked into never equals anything.

    `summarise` may replace an object, such as a large model, with something smaller that identifies it.
    """
    state = hashlib.sha256()
    seen: dict[int, tuple[int, object]] = {}

    def feed(item: Any) -> None:
        item = summarise(item)
        state.update(f"\0{type(item).__qualname__}\0".encode())
        if isinstance(item, PLAIN):
            state.update(repr(item).encode())
        elif type(item) in (torch.Tensor, torch.nn.Parameter) and not item.is_meta:
            state.update(f"{item.dtype}{item.shape}".encode())
            state.update(tensor_bytes(item))
        elif not isinstance(item, tuple) and id(item) in seen:
            state.update(str(seen[id(item)][0]).encode())
        else:
            if not isinstance(item, tuple):
                seen[id(item)] = len(seen), item
            for part in _parts(item):
                feed(part)
            state.update(b"\1")

    feed(value)
    return state.hexdigest()


def tensor_bytes(tensor: torch.Tensor) -> memoryview:
    return tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data


def _parts(item: Any) -> Iterable[object]:
    if isinstance(item, Mapping):
        return [part for pair in item.items() for part in pair]
    if isinstance(item, list | tuple):
        return item
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if isinstance(item, numpy.ndarray | numpy.generic):
        return str(item.dtype), item.shape, item.tobytes()
    if isinstance(item, type | types.ModuleType | types.BuiltinFunctionType):
        return [getattr(item, "__qualname__", item.__name__)]
    if isinstance(item, types.MethodType):
        return item.__func__, item.__self__
    if isinstance(item, functools.partial):
        return item.func, item.args, item.keywords
    if isinstance(item, types.FunctionType):
        cells = [cell.cell_contents for cell in item.__closure__ or () if cell != types.CellType()]
        return item.__code__, item.__defaults__, item.__kwdefaults__, cells
    if isinstance(item, types.CodeType):
        return item.co_code, item.co_consts, item.co_names
    if dataclasses.is_dataclass(item):
        return [getattr(item, field.name) for field in dataclasses.fields(item)]
    if isinstance(item, torch.Tensor) or not hasattr(item, "__dict__"):
        return [uuid.uuid4().hex]
    return [vars(item)]


def file_digest(path: Path) -> str:
    """The hash of a file's bytes, read again only when the file has been touched."""
    stat = path.stat()
    return _file_digest(os.fspath(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@functools.lru_cache(4096)
def _file_digest(path: str, *_: int) -> str:
    state = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()
