"""Lets tokens share their rows of timestep modulation, which at a row a token would take gigabytes.

A window has only a few distinct timesteps. Each is embedded once, and a model's block is handed a `PerToken` where it
expects a row for every token. That leans on how the host's blocks are written, so `Sharing` can do without it.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import torch
from comfy.model_management import is_oom
from torch import Tensor
from torch.nn import functional

from videocanvas_core.errors import CanvasError

EVERY_TOKEN = slice(None), slice(None)
# Operations in which no token affects another. The last two are ComfyUI's fused kernels.
TOKENWISE = frozenset({"mul", "add", "add_", "addcmul", "addcmul_", "adaln", "rms_adaln"})
FEW_RUNS = 4

Run = tuple[int, slice]
Result = TypeVar("Result")


class Sharing:
    """Runs a forward pass with shared timesteps, or with plain ones once the host has shown that it differs."""

    works = True

    def run(self, forward: Callable[[bool], Result]) -> Result:
        if self.works:
            try:
                return forward(True)
            except CanvasError:
                raise
            except (AttributeError, LookupError, TypeError, ValueError, RuntimeError) as error:
                if is_oom(error):
                    raise
                logging.warning("VideoCanvas gives each token its own timestep, which takes more memory: %r", error)
                self.works = False
        return forward(False)


class ForAllTokens(Tensor):
    """A timestep [batch, 1, 1] that is still itself after the host has picked the kept tokens' from it."""

    def __getitem__(self, index: Any) -> Tensor:
        if isinstance(index, tuple) and isinstance(index[-1], Tensor) and index[-1].dtype == torch.bool:
            return self.as_subclass(Tensor)
        return super().__getitem__(index)


@dataclass(eq=False)
class PerToken:
    """Stands for the tensor [batch, token, ...] in which each token has the row of `rows` that `choice` names.

    Adding a table and splitting by kind are done on the rows, and modulating run by run if there are few `runs`.
    Anything else gets the true tensor, made for that one operation, so the result never depends on what a block does.
    It is no Tensor subclass, so that code which reads memory directly fails rather than misreads it.
    """

    rows: Tensor
    choice: Tensor
    runs: tuple[Run, ...] = ()  # each a row and its tokens, the longest first

    @staticmethod
    def distinct(timesteps: Tensor) -> "PerToken":
        """From [batch, token]."""
        levels, choice = timesteps.unique(return_inverse=True)
        rows, counts = choice[0].unique_consecutive(return_counts=True)
        if len(rows) > FEW_RUNS or not (choice == choice[:1]).all():
            return PerToken(levels, choice)
        runs = zip(rows.tolist(), pairwise([0, *accumulate(counts.tolist())]), strict=True)
        by_length = sorted(runs, key=lambda run: run[1][0] - run[1][1])
        return PerToken(levels, choice, tuple((row, slice(*span)) for row, span in by_length))

    def with_rows(self, rows: Tensor) -> "PerToken":
        return PerToken(rows, self.choice, self.runs)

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
        return self.with_rows(self.rows.reshape(len(self.rows), *shape[2:]))

    def unbind(self, dim: int = 0) -> "tuple[PerToken | Tensor, ...]":
        if dim < 2 or self.rows.ndim < 3:
            return self.whole().unbind(dim)
        return tuple(self.with_rows(rows) for rows in self.rows.unbind(dim - 1))

    def __getitem__(self, index: Any) -> "PerToken | Tensor":
        if isinstance(index, tuple) and all(isinstance(part, slice) for part in index) and index[:2] == EVERY_TOKEN:
            return self.with_rows(self.rows[index[1:]])
        return self.whole()[index]

    def __add__(self, other: Any) -> "PerToken | Tensor":
        if isinstance(other, int | float):
            return self.with_rows(self.rows + other)
        if isinstance(other, Tensor) and other.ndim == self.ndim and other.shape[:2] == (1, 1):
            return self.with_rows(self.rows + other[0])
        return _apply(torch.add, (self, other), {})

    def __mul__(self, other: Any) -> Any:
        return _apply(torch.mul, (self, other), {})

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
        return _apply(function, args, kwargs or {})


def _apply(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    shared = [part for part in args if isinstance(part, PerToken)]
    shapes = [part.shape for part in args if isinstance(part, Tensor)]
    if shared and shapes and shared[0].runs and not kwargs and function.__name__ in TOKENWISE:
        alike = all(part.choice is shared[0].choice for part in shared)
        if alike and all(shape == shapes[0] for shape in shapes + [part.shape for part in shared]):
            return _run_by_run(function, args, shared[0].runs)
    return function(*_made_whole(args), **{name: _made_whole(value) for name, value in kwargs.items()})


def _run_by_run(function: Callable[..., Tensor], args: Sequence[Any], runs: Sequence[Run]) -> Tensor:
    def on(row: int, tokens: slice) -> Tensor:
        return function(
            *[
                part.rows[row] if isinstance(part, PerToken) else part[:, tokens] if isinstance(part, Tensor) else part
                for part in args
            ]
        )

    if function.__name__.endswith("_"):
        for run in runs:
            on(*run)
        return args[0]
    # Writing over the short runs is cheaper than joining all of them.
    result = on(runs[0][0], slice(None))
    for row, tokens in runs[1:]:
        result[:, tokens] = on(row, tokens)
    return result


def _made_whole(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)([_made_whole(part) for part in value])
    return value.whole() if isinstance(value, PerToken) else value
