"""Trains the sketch transformer further on a GPU, in large batches, while the CPU's cores draw the examples."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import torch
from torch.utils.data import DataLoader, IterableDataset

from ..training.sampler import MIXES, sample_conditions
from .autoencoder import Autoencoder
from .batches import Batch, SketchEncoder
from .schedule import Budget, train_for
from .train_transformer import fresh_example, growing_shape, muon_for, stratified_sigmas
from .transformer import Transformer

BATCH = 256
LENGTHS = 4  # batches drawn at once and sorted by their number of tokens, so that each holds little padding
SHELF = 600  # batches kept on the GPU, about 8 GB: it learns much faster than the cores draw


@dataclass(eq=False)
class _Batches(IterableDataset[Batch]):
    vae: Autoencoder
    size: int

    def __iter__(self) -> Iterator[Batch]:
        rng = Random(torch.initial_seed())
        draw = partial(sample_conditions, mix=MIXES["default"], encode=SketchEncoder(self.vae))
        while True:
            examples = [fresh_example(rng, growing_shape(rng, 1), self.vae, draw) for _ in range(LENGTHS * self.size)]
            examples.sort(key=lambda example: example[1].in_place.numel() + example[1].token_count)
            for start in range(0, len(examples), self.size):
                yield Batch.of(examples[start : start + self.size])


def refine(
    model: Transformer, vae: Autoencoder, minutes: float, checkpoint: Path, device: str = "cuda", batch: int = BATCH
) -> Transformer:
    workers = max(1, (os.cpu_count() or 1) - 2)
    fresh = iter(DataLoader(_Batches(vae, batch), None, num_workers=workers, prefetch_factor=2 * LENGTHS))
    model.to(device).requires_grad_(True)
    for block in model.blocks:
        block.compile(dynamic=True)
    rng, finished = Random("refine"), threading.Event()
    shelf: deque[Batch] = deque(maxlen=SHELF)

    def stock() -> None:
        shelf.append(Batch(*(part.to(device) for part in vars(next(fresh)).values() if part is not None)))

    def keep_stocked() -> None:
        while not finished.is_set():
            stock()

    def backward(step: int, done: float) -> float:
        if stocking.done():
            stocking.result()
        with torch.autocast(device, torch.bfloat16):
            loss = rng.choice(shelf).loss(model, stratified_sigmas(batch, torch.device(device)))
        loss.backward()
        return loss.item()

    for _ in range(LENGTHS * workers):
        stock()
    with ThreadPoolExecutor(1) as pool:
        stocking = pool.submit(keep_stocked)
        try:
            train_for(Budget(minutes, clock=time.monotonic), model, muon_for(model, 0.005), backward, checkpoint)
        finally:
            finished.set()
    return model.cpu().requires_grad_(False)
