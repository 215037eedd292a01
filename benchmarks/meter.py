"""Times sides of a comparison in turn, in one process, and records the peak of their tensors' memory."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate

import torch


@dataclass
class Reading:
    seconds: float = float("inf")
    peak_bytes: int = 0


@dataclass(frozen=True)
class Ratio:
    """A finding, and its target if it has one."""

    case: str
    beside: str
    value: float
    most: float | None = None

    @property
    def row(self) -> tuple[str, ...]:
        target = "" if self.most is None else f"{self.most:.3f}{' MISSED' if self.value > self.most else ''}"
        return self.case, self.beside, f"{self.value:.3f}", target


def _wall_clock() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], object]) -> float:
    """CPU time on a CPU, which other programs disturb less than the clock."""
    clock = _wall_clock if torch.cuda.is_available() else time.process_time
    start = clock()
    work()
    return clock() - start


def clock_around(network: torch.nn.Module, work: Callable[[], object]) -> tuple[float, float]:
    """Seconds outside the network, and inside it. By the clock, so that waiting for the disk counts."""
    marks: list[float] = []

    def mark(*_: object) -> None:
        marks.append(_wall_clock())

    with network.register_forward_pre_hook(mark), network.register_forward_hook(mark):
        mark()
        work()
        mark()
    outside = sum(marks[1::2]) - sum(marks[::2])
    return outside, marks[-1] - marks[0] - outside


def peak_bytes(work: Callable[[], object]) -> int:
    """Beyond what was allocated before."""
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    assert profile.kineto_results
    events = sorted((e for e in profile.kineto_results.events() if e.name() == "[memory]"), key=lambda e: e.start_ns())
    return max(accumulate(event.nbytes() for event in events))


def compare(sides: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, Reading]:
    """The fastest of each side's rounds. The run that measures memory comes first, and is the warm-up."""
    readings = {name: Reading(peak_bytes=peak_bytes(work)) for name, work in sides.items()}
    for _ in range(rounds):
        for name, work in sides.items():
            readings[name].seconds = min(readings[name].seconds, seconds(work))
    return readings
