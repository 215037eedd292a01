"""The optimiser for both sketch networks: Muon on hidden matrices, AdamW on everything else."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Push the singular values of [n, rows, columns] towards 1 by Jordan's Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, steps).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon:
    """`torch.optim.Muon` iterates in bfloat16, which most CPUs emulate slowly, and refuses convolutions."""

    def __init__(self, matrices: Sequence[Tensor], others: Sequence[Tensor], rate: float, adam_rate: float) -> None:
        self.rate, self.adam_rate = rate, adam_rate
        self.groups: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for matrix in matrices:
            self.groups[matrix.flatten(1).shape].append(matrix)
        self.momenta = [group[0].new_zeros(len(group), *shape) for shape, group in self.groups.items()]
        self.adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, scale: float) -> None:
        """Apply and clear the gradients, at `scale` times the full rates."""
        for (shape, group), momentum in zip(self.groups.items(), self.momenta, strict=True):
            gradient = torch.stack([matrix.grad.flatten(1) for matrix in group if matrix.grad is not None])
            updates = orthogonalise(gradient.lerp(momentum.lerp_(gradient, 0.07), 0.93))
            rate = self.rate * scale
            for matrix, update in zip(group, updates, strict=True):
                matrix.mul_(1 - 0.02 * rate)
                matrix.add_(update.view(matrix.shape), alpha=-rate * max(1, shape[0] / shape[1]) ** 0.5)
                matrix.grad = None
        self.adam.param_groups[0]["lr"] = self.adam_rate * scale
        self.adam.step()
        self.adam.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self.momenta, "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.momenta = state["momenta"]
        self.adam.load_state_dict(state["adam"])
