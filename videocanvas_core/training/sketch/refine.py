"""Trains the sketch transformer further on a GPU, while the CPU's other cores make its examples."""

import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from ..objective import shifted
from .autoencoder import Autoencoder
from .schedule import Budget, train_for
from .shelves import Columns, Shelf, by_length
from .train_transformer import SIGMA_SHIFT, mixed_batches, optimiser_for
from .transformer import Transformer

log = logging.getLogger(__name__)

BATCH = 512
SHELF_STEPS = 768  # the shelves hold as many examples as this many steps draw: about 9 GB
FIRST_LOTS = 64  # their lengths decide each shelf's share of a step
SHAPES_A_LOT = 4
STEPS_A_DELIVERY = 32  # the GPU waits while examples are copied to it

_vae = Autoencoder().requires_grad_(False)


def _start_worker(weights: dict[str, Tensor]) -> None:
    torch.set_num_threads(1)
    _vae.load_state_dict(weights)


def _lot(seed: float) -> dict[int, Columns]:
    """Examples in the shapes and forms with which training from nothing ends."""
    rng, source = Random(f"refine {seed}"), mixed_batches(_vae, "default")
    return by_length([batch for _ in range(SHAPES_A_LOT) for batch in source(rng, 1.0)])


def _graphed(backward: Callable[[], Tensor], parameters: Sequence[Tensor]) -> Callable[[], Tensor]:
    """`backward` as one CUDA graph: the model is so small that launching its kernels outlasts running them."""
    (stream := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(2):
            backward()
    for parameter in parameters:
        parameter.grad = None
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        loss = backward()
    gradients = [parameter.grad for parameter in parameters]

    def replay() -> Tensor:
        graph.replay()
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        return loss.clone()

    return replay


def refine(model: Transformer, vae: Autoencoder, budget: Budget, checkpoint: Path) -> None:
    """A step draws from whatever examples have arrived, so no two runs are the same. Without a GPU it is very slow."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    workers, rng = max(1, (os.cpu_count() or 1) - 1), Random()
    with ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(vae.state_dict(),)) as pool:
        first = [pool.submit(_lot, rng.random()) for _ in range(FIRST_LOTS)]
        pending = [pool.submit(_lot, rng.random()) for _ in range(FIRST_LOTS * workers // 2)]
        try:
            arrivals = [item for lot in first for item in lot.result().items()]
            counts = {length: sum(len(c[0]) for own, c in arrivals if own == length) for length, _ in arrivals}
            rows = {length: max(2, round(BATCH * count / sum(counts.values()))) for length, count in counts.items()}
            shelves = {length: Shelf(c, rows[length] * SHELF_STEPS, device) for length, c in dict(arrivals).items()}

            def deliver() -> None:
                for index, lot in enumerate(pending):
                    if lot.done():
                        arrivals.extend(lot.result().items())
                        pending[index] = pool.submit(_lot, rng.random())
                while arrivals:
                    length, columns = arrivals.pop()
                    if length in shelves:
                        shelves[length].add(columns)

            def backward() -> Tensor:
                total = torch.zeros((), device=device)
                for length, count in sorted(rows.items()):
                    strata = (torch.arange(count, device=device) + torch.rand(count, device=device)) / count
                    total = (
                        total + shelves[length].draw(count).loss(model, shifted(strata, SIGMA_SHIFT)) * count / BATCH
                    )
                total.backward()
                return total.detach()

            deliver()
            model.to(device)
            one_pass: Callable[[], Tensor] = backward
            if device.type == "cuda":
                torch.set_float32_matmul_precision("high")
                for block in model.blocks:
                    block.compile(dynamic=True)
                one_pass = _graphed(backward, list(model.parameters()))

            def step(number: int, done: float) -> Tensor:
                if number % STEPS_A_DELIVERY == 0:
                    deliver()
                return one_pass()

            train_for(budget, model, optimiser_for(model), step, checkpoint)
            log.info("%d examples were made", sum(shelf.added for shelf in shelves.values()))
        finally:
            pool.shutdown(cancel_futures=True)
    model.cpu()
