"""References as H3 was trained on them: pictures, then clips, then voices, shown to its text encoder by name."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import comfy.utils
import torch
from torch import Tensor

from videocanvas_core.compose.frames import Frame
from videocanvas_core.encode.references import Reference
from videocanvas_core.units.time_grids import TokenShape

from ...host.codec import Codec
from ...host.latents import Options
from .facts import H3, H3_TIME, NATIVE_FPS

MOST = {"picture": 9, "clip": 3, "voice": 3}  # in the order in which they are given
CLIP_SIDE, CLIP_AREA = 768, 768 * 1344
TEXT_FPS = 2  # at which the text encoder sees a clip
SHORTEST_CLIP = H3_TIME.length(2)

Size = tuple[int, int]


def _in_order(references: Sequence[Reference]) -> list[Reference]:
    return sorted(references, key=lambda reference: list(MOST).index(reference.kind))


def names(references: Sequence[Reference]) -> list[str]:
    counts, tags = Counter[str](), {}
    for reference in _in_order(references):
        words = {"picture": ["Picture"], "clip": ["Video"], "voice": []}[reference.kind] + [
            "Audio"
        ] * reference.has_voice
        counts.update(words)
        tags[reference] = " with its sound ".join(f"<{word} {counts[word]}>" for word in words)
    return [f"which the prompt calls {tags[reference]}" for reference in references]


def _size(reference: Reference, canvas: Size) -> Size:
    """Never enlarged. A picture gets the canvas's area, and a clip the size that H3 makes."""
    (width, height), step = reference.size, H3.grid.token_pixels
    if reference.kind == "picture":
        scale = math.sqrt(math.prod(canvas) / (width * height))
    else:
        scale = min(CLIP_SIDE / min(width, height), math.sqrt(CLIP_AREA / (width * height)))
    across, down = (max(1, round(side * min(1, scale) / step)) * step for side in (width, height))
    return across, down


def _length(reference: Reference, shape: TokenShape) -> int:
    """Whole chunks, and no longer than the window."""
    if reference.kind == "picture":
        return 1
    frames = min(H3_TIME.length(shape.latents), round(reference.seconds * NATIVE_FPS))
    period = H3_TIME.length(H3_TIME.chunk or 1)
    return SHORTEST_CLIP + max(0, frames - SHORTEST_CLIP) // period * period


def token_count(references: Sequence[Reference], shape: TokenShape, canvas: Size) -> int:
    return sum(
        (H3_TIME.latent_of(_length(each, shape) - 1) + 1) * math.prod(_size(each, canvas)) // H3.grid.token_pixels**2
        for each in references
        if each.kind != "voice"
    )


def _pictures(reference: Reference, count: int, fps: float, canvas: Size) -> Iterator[Tensor]:
    for pixels in reference.pictures(count, fps):
        yield comfy.utils.common_upscale(pixels[None], *_size(reference, canvas), "lanczos", "disabled")[0]


def for_text(references: Sequence[Reference], shape: TokenShape, canvas: Size) -> Iterator[Options]:
    """The tokenizer's `minimax_ref_items`."""
    for reference in _in_order(references):
        if reference.has_voice:
            yield {"type": "audio"}
        if reference.kind != "voice":
            count = math.ceil(_length(reference, shape) * TEXT_FPS / NATIVE_FPS)
            every = _pictures(reference, _length(reference, shape), NATIVE_FPS, canvas)
            data = torch.stack([p for t, p in enumerate(every) if t % (NATIVE_FPS // TEXT_FPS) == 0]).movedim(1, -1)
            times = {"timestamps": [n / TEXT_FPS for n in range(count)]}
            yield (
                {"type": "image", "data": data}
                if reference.kind == "picture"
                else {"type": "video", "data": data} | times
            )


def for_network(references: Sequence[Reference], shape: TokenShape, canvas: Size, codec: Codec) -> Iterator[Options]:
    """The conditioning's `minimax_refs`."""
    for reference in _in_order(references):
        voice = codec.sound(*reference.voice(codec.sound_rate)) if reference.has_voice else None
        sound = {"audio_latent": voice, "ref_audio_t": 0 if voice is None else voice.shape[-1]}
        if reference.kind == "voice":
            yield {"kind": "audio", **sound}
            continue
        pictures = _pictures(reference, _length(reference, shape), NATIVE_FPS, canvas)
        frames = [Frame(Frame.opaque(pixels).rgba, (reference.key, canvas, t)) for t, pixels in enumerate(pictures)]
        latents = codec.raw(frames, "grey")
        picture = dict(zip(("latent_t", "latent_h", "latent_w"), latents.shape[2:], strict=True)) | {"latent": latents}
        kind = "image" if reference.kind == "picture" else "video" if voice is None else "video_audio"
        yield {"kind": kind, **picture, **sound}
