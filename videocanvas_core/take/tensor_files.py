"""Safetensors files, a block at a time. The library copies all at once, which for gigabytes holds up Cancel."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..blocks import in_blocks, mapped
from ..digest import tensor_bytes

DTYPES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> None:
    """The widest come first, so that each is aligned."""
    header: dict[str, object] = {"__metadata__": dict(metadata)}
    ordered, at = sorted(tensors.items(), key=lambda pair: -pair[1].itemsize), 0
    for name, tensor in ordered:
        header[name] = {"dtype": DTYPES[tensor.dtype], "shape": tensor.shape, "data_offsets": (at, at + tensor.nbytes)}
        at += tensor.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for block in (block for _, tensor in ordered for block in in_blocks(tensor)):
            file.write(tensor_bytes(block))


def read_tensor(file: Any, name: str) -> Tensor:
    """A copy from what `safe_open` gave, which does not keep the file open."""
    return mapped(stored := file.get_tensor(name), lambda block: block, stored.dtype)
