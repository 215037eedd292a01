"""Lets many tokens share one row of timestep modulation, which at a row a token would take gigabytes.

Wan spreads R rows over N tokens by repeating each ceil(N / R) times. So rows can be shared only in groups of one
size g, for which ceil(N / ceil(N / g)) == g, and no group may mix two timesteps.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

FEW_TOKENS = 1024
GROUP = 32


@dataclass(frozen=True, eq=False)
class Rows:
    """`choice` [row] names each row's timestep. If set, `order` lists the tokens to run, and `back` undoes it."""

    choice: Tensor
    order: Tensor | None = None
    back: Tensor | None = None

    def arrange(self, tokens: Tensor) -> Tensor:
        return tokens if self.order is None else tokens[:, self.order]

    def restore(self, tokens: Tensor) -> Tensor:
        return tokens if self.back is None else tokens[:, self.back]


def _spreads_evenly(count: int, group: int) -> bool:
    rows = math.ceil(count / group)
    # Where N // R is 1, the host takes it that there is a row for each token.
    return math.ceil(count / rows) == group and (group == 1 or count // rows > 1)


def share_rows(choices: Tensor, few: int = FEW_TOKENS) -> Rows:
    """Rows for tokens that each want the timestep `choices` [token]. The lowest choices are the target's.

    Tokens stay in order if they are few, or share rows well enough so. Otherwise they are sorted by timestep,
    the target last, and each run of conditions is rounded up to a whole group by repeating a few of its tokens.
    """
    count = len(choices)
    common = math.gcd(*((choices[1:] != choices[:-1]).nonzero().flatten() + 1).tolist()) or count
    group = next(g for g in range(common, 0, -1) if common % g == 0 and _spreads_evenly(count, g))
    if count <= few or 2 * group >= GROUP:
        return Rows(choices[::group])
    runs = [(choices == choice).nonzero().flatten() for choice in choices.unique().flip(0)]
    group = min(GROUP, math.isqrt(count)) if count >= 9 else 1
    filled = [run[torch.linspace(0, len(run) - 1, len(run) + -len(run) % group).round().long()] for run in runs[:-1]]
    order = torch.cat([*filled, runs[-1]])
    back = torch.empty(count, dtype=torch.long).scatter_(0, order, torch.arange(len(order)))
    return Rows(choices[order][::group], order, back)
