"""Keeps to the rules of ComfyUI's dynamic VRAM, its default on CUDA."""

from contextlib import AbstractContextManager, nullcontext

import comfy.memory_management
import comfy.model_management
import comfy.model_prefetch
import comfy_aimdo.model_vbar


def kept_between_passes() -> AbstractContextManager[object]:
    """For making tensors, during a forward pass, that outlive it.

    From 0.35 a pass runs in an allocation graph, which fails if a tensor is freed outside the scope that made it. Each
    block is a scope too, so a block patch keeps nothing that it makes, and frees nothing that it was given.
    """
    return getattr(comfy.model_prefetch, "pause_malloc_graph", nullcontext)()


def release_buffers() -> None:
    """What the host does when a node ends. One node of ours does the work of many."""
    if comfy.memory_management.aimdo_enabled:
        comfy.model_prefetch.cleanup_prefetch_queues()
        comfy.model_management.reset_cast_buffers()
        comfy_aimdo.model_vbar.vbars_reset_watermark_limits()
