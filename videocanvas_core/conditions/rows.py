"""Lets tokens share their rows of timestep modulation, which at a row a token would take gigabytes.

A window has only a few distinct timesteps. Each is embedded once, and a model's block is handed a `PerToken` where it
expects a row for every token.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

EVERY_TOKEN = slice(None), slice(None)


@dataclass(eq=False)
class PerToken:
    """Stands for the tensor [batch, token, ...] in which each token has the row of `rows` that `choice` names.

    Adding a table and splitting by kind are done on the rows. Anything else gets the true tensor, made for that one
    operation, so the result never depends on what a block does. It is no Tensor subclass, so that code which reads
    memory directly fails rather than misreads it.
    """

    rows: Tensor
    choice: Tensor

    def whole(self) -> Tensor:
        # Unlike indexing, an embedding sums its gradient in float32.
        return functional.embedding(self.choice, self.rows.flatten(1)).view(self.shape)

    @property
    def shape(self) -> torch.Size:
        return self.choice.shape + self.rows.shape[1:]

    @property
    def ndim(self) -> int:
        return self.rows.ndim + 1

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def reshape(self, *shape: Any) -> "PerToken | Tensor":
        if shape[:2] != self.choice.shape or len(shape) < 3:
            return self.whole().reshape(*shape)
        return PerToken(self.rows.reshape(len(self.rows), *shape[2:]), self.choice)

    def unbind(self, dim: int = 0) -> "tuple[PerToken | Tensor, ...]":
        if dim < 2 or self.rows.ndim < 3:
            return self.whole().unbind(dim)
        return tuple(PerToken(rows, self.choice) for rows in self.rows.unbind(dim - 1))

    def __getitem__(self, index: Any) -> "PerToken | Tensor":
        if isinstance(index, tuple) and all(isinstance(part, slice) for part in index) and index[:2] == EVERY_TOKEN:
            return PerToken(self.rows[index[1:]], self.choice)
        return self.whole()[index]

    def __add__(self, other: Any) -> "PerToken | Tensor":
        if isinstance(other, int | float):
            return PerToken(self.rows + other, self.choice)
        if isinstance(other, Tensor) and other.ndim == self.ndim and other.shape[:2] == (1, 1):
            return PerToken(self.rows + other[0], self.choice)
        return self.whole() + other

    def __mul__(self, other: Any) -> Tensor:
        return self.whole() * other

    __radd__, __rmul__ = __add__, __mul__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.rows if name in ("dtype", "device") else self.whole(), name)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is Tensor.add and not kwargs and isinstance(args[1], PerToken):
            return cls.__add__(args[1], args[0])
        return function(*_made_whole(args), **{name: _made_whole(value) for name, value in (kwargs or {}).items()})


def _made_whole(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)([_made_whole(part) for part in value])
    return value.whole() if isinstance(value, PerToken) else value
