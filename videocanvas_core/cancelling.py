"""Lets a host stop long work. Every loop over frames or packets calls `check`."""

from collections.abc import Callable

checks: list[Callable[[], object]] = []  # each raises if the work is to stop


def check() -> None:
    for each in checks:
        each()
