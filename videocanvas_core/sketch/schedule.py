"""A training loop on a budget of CPU time, which resumes from its checkpoint."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from .muon import Muon

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 60


def train_for(
    minutes: float, network: nn.Module, optimiser: Muon, backward: Callable[[int, float], float], checkpoint: Path
) -> None:
    """Call `backward(step, fraction done)` until the CPU minutes are spent; the rate falls to 0 over the last 60%."""
    step, spent = 0, 0.0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        step, spent = state["step"], state["spent"]
    began, saved, losses = time.process_time() - spent, spent, []
    while spent < minutes * 60:
        done = spent / (minutes * 60)
        losses.append(backward(step, done))
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        step += 1
        optimiser.step(min(step / 50, 1, (1 - done) / 0.6))
        spent = time.process_time() - began
        if spent - saved > CHECKPOINT_SECONDS or spent >= minutes * 60:
            partial = checkpoint.with_suffix(".partial")
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step, "spent": spent}
            torch.save(state, partial)
            partial.replace(checkpoint)
            log.info("step %d, %.1f of %g CPU minutes, loss %.4f", step, spent / 60, minutes, sum(losses) / len(losses))
            saved, losses = spent, []
