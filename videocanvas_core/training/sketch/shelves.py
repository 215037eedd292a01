"""Encoded examples, kept on the device by their number of tokens, so that every step has the same shapes."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import torch
from torch.nn import functional

from .batches import Batch

LENGTHS = (96, 128, 168, 232, 336, 640)

Columns = list[np.ndarray]  # a Batch's fields; arrays pass between processes with no shared memory


def by_length(batches: Sequence[Batch]) -> dict[int, Columns]:
    """Each example, padded to the least of LENGTHS that holds it. The very few that none holds are left out."""
    rows: dict[int, list[list[torch.Tensor]]] = {}
    for batch in batches:
        for clean, positions, is_condition, valid, strength, prompt in zip(*astuple(batch)[:6], strict=True):
            if length := next((length for length in LENGTHS if length >= valid.sum()), None):
                more = length - len(valid)
                vectors = [functional.pad(field, (0, 0, 0, more)) for field in (clean.half(), positions)]
                flags = [functional.pad(field, (0, more)) for field in (is_condition, valid)]
                rows.setdefault(length, []).append([*vectors, *flags, strength, prompt])
    return {length: [torch.stack(field).numpy() for field in zip(*own, strict=True)] for length, own in rows.items()}


class Shelf:
    """The latest `capacity` examples of one length."""

    def __init__(self, like: Columns, capacity: int, device: torch.device) -> None:
        self.capacity, self.added = capacity, 0
        self.fields = [torch.from_numpy(field).new_empty(capacity, *field.shape[1:], device=device) for field in like]
        self.filled = torch.zeros((), dtype=torch.long, device=device)  # a tensor, which a CUDA graph reads anew

    def add(self, columns: Columns) -> None:
        count = len(columns[0])
        places = torch.arange(self.added, self.added + count, device=self.filled.device) % self.capacity
        for field, column in zip(self.fields, columns, strict=True):
            field[places] = torch.from_numpy(column).to(field.device)
        self.added += count
        self.filled.fill_(min(self.added, self.capacity))

    def draw(self, count: int) -> Batch:
        chosen = torch.randint(1 << 40, (count,), device=self.filled.device) % self.filled
        clean, *others = (field[chosen] for field in self.fields)
        return Batch(clean.float(), *others)
