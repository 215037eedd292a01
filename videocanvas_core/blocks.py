"""Work on tensors of gigabytes, such as a batch of images, with a look for Cancel between blocks."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from . import cancelling

BLOCK_VALUES = 4 << 20


def in_blocks(tensor: Tensor) -> Iterator[Tensor]:
    """Views that hold its values in order."""
    if tensor.numel() <= BLOCK_VALUES:
        yield tensor
        return
    for block in tensor.split(rows) if (rows := BLOCK_VALUES // tensor[0].numel()) else tensor:
        cancelling.check()
        yield from in_blocks(block)


def mapped(tensor: Tensor, change: Callable[[Tensor], Tensor], dtype: torch.dtype) -> Tensor:
    """A copy on the CPU, with each value changed."""
    result = torch.empty(tensor.shape, dtype=dtype)
    for target, block in zip(in_blocks(result), in_blocks(tensor), strict=True):
        target.copy_(change(block))
    return result
