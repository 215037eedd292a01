"""Other packs' nodes that are given a latent of ours. They know nothing of focus."""

import logging
from collections.abc import Iterator
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph import DynamicPrompt

from videocanvas_core.errors import CanvasError
from videocanvas_core.take.take import Take

from ..backbones.registry import FAMILIES
from ..host.graph import readers, running_prompt, upstream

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


def stock_decoding(take: Take) -> list[str]:
    """A line of advice, if a stock decoder would not give the canvas."""
    canvas, grid, latents = take.canvas, take.grid, sum(shot.count for shot in take.shots)
    width, height = (
        max((s.picture.latents.shape[axis] for s in take.shots), default=0) * grid.latent_pixels for axis in (4, 3)
    )
    given = f"{grid.time.length(latents)} frames at {width}x{height}"
    wanted = f"{canvas.length} frames at {canvas.width}x{canvas.height}"
    if any(placement.role == "overlay" for placement in canvas.placements):
        given, wanted = f"{given}, without the overlays", f"{wanted}, with them"
    return [f"Use Decode Video: VAE Decode gives {given}, where the canvas has {wanted}."] * (given != wanted)


def advice_for_readers(take: Take, hidden: Any) -> list[str]:
    """For a node whose latent goes to a stock decoder, and not on to a later stage."""
    if not hidden or not _decoders(other_readers(hidden.dynprompt, hidden.unique_id)):
        return []
    after = {kind for _, kind, _ in readers(hidden.dynprompt, hidden.unique_id)}
    return stock_decoding(take) if _decoders(list(after)) or "VideoCanvasPickTake" in after else []


def advice_for_later(take: Take, hidden: Any) -> list[str]:
    """For Apply Canvas, whose latent reaches any decoder through stock samplers."""
    prompt = hidden.dynprompt if hidden else DynamicPrompt({})
    decoders = (each for each in prompt.all_node_ids() if "VAEDecode" in prompt.get_node(each)["class_type"])
    behind = (kind for each in decoders for kind, _ in upstream(prompt, each, ["samples"]))
    return stock_decoding(take) if "VideoCanvasApply" in behind else []


def advised(advice: list[str], *outputs: object, report: str = "") -> io.NodeOutput:
    """The browser shows the advice as a warning. Other clients find it in the text, or in a report that holds it."""
    for line in advice:
        logging.warning("VideoCanvas: %s", line)
    shown = {"text": [report] if report else advice, "videocanvas_advice": advice}
    return io.NodeOutput(*outputs, ui={name: lines for name, lines in shown.items() if lines} or None)


def refuse_decoders(is_whole: bool, others: list[str]) -> None:
    """For a take that is already made. Any other reader may be a switch, on the way to a node of ours."""
    if not is_whole and (decoders := _decoders(others)):
        raise CanvasError(
            f"This take holds only the frames and regions that focus sampled, so {decoders[0]} cannot make the video "
            "of it. Use Decode Video, or sample it again with focus off on Encode Conditions."
        )
