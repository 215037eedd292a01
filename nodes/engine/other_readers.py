"""Other packs' nodes that are given a latent of ours. They know nothing of focus."""

from collections.abc import Iterator
from typing import Any

from comfy_execution.graph import DynamicPrompt

from videocanvas_core.errors import CanvasError
from videocanvas_core.render.take import TakePlan

from ..backbones.registry import FAMILIES
from ..host.graph import readers, running_prompt

# Each gives out what has the shots and regions of the latent that it takes.
PASSING = ("VideoCanvasSampler", "VideoCanvasUpscale", "VideoCanvasRedo", "VideoCanvasPickTake")
KNOWING = (*PASSING, "VideoCanvasSaveTake", "DecodeVideo")
SPLITTING = {family.splitting_node for family in FAMILIES}


def other_readers(prompt: DynamicPrompt, node_id: str) -> list[str]:
    """Their kinds, also where it reaches them through our own nodes."""

    def behind(node: str, seen: set[str]) -> Iterator[str]:
        for reader, kind, _ in readers(prompt, node):
            if kind not in KNOWING:
                yield kind
            elif kind in PASSING and reader not in seen:
                seen.add(reader)
                yield from behind(reader, seen)

    return sorted(behind(node_id, set()))


def readers_fingerprint(hidden: Any) -> object:
    """The host caches a node by what lies before it alone, and gives no workflow to its `fingerprint_inputs`."""
    others = other_readers(running_prompt(), hidden.unique_id) if hidden else []
    return bool(others), bool(_decoders(others))


def _decoders(others: list[str]) -> list[str]:
    return [kind for kind in others if "VAEDecode" in kind or kind in SPLITTING]


def refuse_decoders(take: TakePlan, others: list[str]) -> None:
    """For a take that is already made. Any other reader may be a switch, on the way to a node of ours."""
    if not take.is_whole and (decoders := _decoders(others)):
        raise CanvasError(
            f"This take holds only the frames and regions that focus sampled, so {decoders[0]} cannot make the video "
            "of it. Use Decode Video, or sample it again with focus off on Encode Conditions."
        )
