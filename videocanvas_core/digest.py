"""A fingerprint of plain data, for keys that must never match by mistake."""

import dataclasses
import enum
import functools
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy
import torch

from . import cancelling
from .blocks import in_blocks

PLAIN = (str, bytes, int, float, type(None), range, slice, enum.Enum, Path, torch.dtype, torch.device)


class Unidentifiable(Exception):
    """Its argument says what could not be looked into."""


def digest(value: object, describe: Callable[[object], Iterable[object] | None] = lambda _: None) -> str:
    """Equal only for equal content. `describe` may give the parts that identify an object which is not plain data."""
    state = hashlib.sha256()
    seen: dict[int, tuple[int, object]] = {}

    def feed(item: object) -> None:
        state.update(f"\0{type(item).__qualname__}\0".encode())
        if isinstance(item, PLAIN):
            state.update(repr(item).encode())
        elif isinstance(item, torch.Tensor):
            if not is_readable(item):
                raise Unidentifiable(f"a tensor of the class {type(item).__name__} on the device {item.device}")
            state.update(f"{item.dtype}{item.shape}".encode())
            for block in in_blocks(item):
                state.update(tensor_bytes(block))
        elif not isinstance(item, tuple) and id(item) in seen:
            state.update(str(seen[id(item)][0]).encode())
        else:
            if not isinstance(item, tuple):
                seen[id(item)] = len(seen), item
            described = describe(item)
            for part in _parts(item) if described is None else described:
                feed(part)
            state.update(b"\1")

    feed(value)
    return state.hexdigest()


def is_readable(tensor: torch.Tensor) -> bool:
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta


def tensor_bytes(tensor: torch.Tensor) -> memoryview:
    return tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data


def _parts(item: object) -> Iterable[object]:
    if isinstance(item, Mapping):
        return [part for pair in item.items() for part in pair]
    if isinstance(item, list | tuple):
        return item
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if isinstance(item, numpy.ndarray | numpy.generic):
        return str(item.dtype), item.shape, item.tobytes()
    if dataclasses.is_dataclass(item):
        return [getattr(item, field.name) for field in dataclasses.fields(item)]
    raise Unidentifiable(f"an object of the class {type(item).__name__}")


def file_digest(path: Path) -> str:
    """The hash of a file's bytes, read again only when the file has been touched."""
    stat = path.stat()
    return _file_digest(os.fspath(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@functools.lru_cache(4096)
def _file_digest(path: str, *_: int) -> str:
    state = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            cancelling.check()
            state.update(block)
    return state.hexdigest()
