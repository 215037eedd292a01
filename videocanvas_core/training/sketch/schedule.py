"""A training loop on a budget, which resumes from its checkpoint."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from .muon import Muon

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Budget:
    """Minutes (CPU time, or the clock's on a GPU), or steps where several runs must be trained equally."""

    minutes: float = float("inf")
    steps: float = float("inf")

    def used(self, step: int, seconds: float) -> float:
        return max(seconds / 60 / self.minutes, step / self.steps)


def train_for(
    budget: Budget,
    network: nn.Module,
    optimiser: Muon,
    backward: Callable[[int, float], float | Tensor],
    checkpoint: Path,
) -> None:
    """Call `backward(step, fraction done)` until the budget is spent; the rate falls to 0 over the last 60%."""
    step, spent, device = 0, 0.0, next(network.parameters()).device
    clock = time.process_time if device.type == "cpu" else time.perf_counter
    if checkpoint.exists():
        state = torch.load(checkpoint, device)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        step, spent = state["step"], state["spent"]
    began, saved, losses = clock() - spent, spent, []
    while (done := budget.used(step, spent)) < 1:
        losses.append(backward(step, done))
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        step += 1
        optimiser.step(min(step / 50, 1, (1 - done) / 0.6))
        spent = clock() - began
        if spent - saved > CHECKPOINT_SECONDS or budget.used(step, spent) >= 1:
            # Checked only here, as a GPU would have to wait for the answer on every step.
            if not all(parameter.isfinite().all() for parameter in network.parameters()):
                raise FloatingPointError(f"{checkpoint.stem} diverged before step {step}.")
            partial = checkpoint.with_suffix(".partial")
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step, "spent": spent}
            torch.save(state, partial)
            partial.replace(checkpoint)
            log.info(
                "%s: step %d, %.0f%% done, loss %.4f", checkpoint.stem, step, 100 * done, sum(losses) / len(losses)
            )
            saved, losses = spent, []
