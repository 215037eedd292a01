"""Tells the work of a queued job from that beside it, such as the editor's previews."""

from collections.abc import Callable
from contextvars import ContextVar

import comfy.model_management

in_a_job = ContextVar("in_a_job", default=True)
is_outdated = ContextVar[Callable[[], bool]]("is_outdated", default=lambda: False)


class Outdated(Exception):
    """Whoever asked for this work has asked again since."""


def stop_if_cancelled() -> None:
    """The host's check clears the request, so other work must leave it to the job."""
    if in_a_job.get():
        comfy.model_management.throw_exception_if_processing_interrupted()
    elif is_outdated.get()():
        raise Outdated
