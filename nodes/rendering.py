"""Makes a whole video window by window, saving each so that an interrupted render resumes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import comfy.utils
import folder_paths
import latent_preview
import torch
from comfyui_version import __version__ as host_version
from torch import Tensor

from ..videocanvas_core.canvas import Prompt
from ..videocanvas_core.errors import CanvasError
from ..videocanvas_core.soundtrack import sound_window
from ..videocanvas_core.store import WindowStore
from ..videocanvas_core.windows import Window
from .conditions import Conditions
from .denoising import Schedule
from .guidance import KEY, Conditioning, guided_conditioning, guided_latent, guided_model, joined, streams_of
from .provenance import fingerprint

STORE_BYTES = 8 << 30
KEY_SCHEME = "0.1.0"  # not the pack's version: changing it would orphan every saved window
SEED_STRIDE = 0x9E3779B97F4A7C15  # keeps one seed's later windows clear of the next seed's first


def window_store() -> WindowStore:
    return WindowStore(Path(folder_paths.get_system_user_directory(KEY), "windows"), STORE_BYTES)


def starting_streams(conditions: Conditions, latent: dict[str, Any] | None) -> list[Tensor]:
    """The whole video to denoise from: empty, or a given latent such as an upscaled first stage."""
    timeline, sound = conditions.timeline, conditions.backbone.sound
    shape = timeline.latent_shape
    streams = streams_of(latent["samples"]) if latent else [torch.zeros(1, *shape)]
    # An upscaled draft brings twice the draft's padding.
    spare = [have - need for have, need in zip(streams[0].shape[-4:], shape, strict=False)]
    if (
        streams[0].ndim != 5
        or any(spare[:2])
        or not all(0 <= extra <= 3 * timeline.grid.token_latents for extra in spare[2:])
    ):
        raise CanvasError(
            f"The latent is {tuple(streams[0].shape[1:])} in channels, time, height and width, but the conditions need "
            f"{shape}. Set scale on Encode Conditions to match it."
        )
    streams[0] = streams[0][..., : shape[2], : shape[3]]
    if len(streams[0]) > 1 and len(timeline.windows) > 1:
        raise CanvasError("A batch of latents must fit in one window. Queue long videos one seed at a time.")
    if sound and len(streams) == 1:
        count = sound.count(timeline.grid.time.length(shape[1]), timeline.canvas.fps)
        streams.append(sound.zeros(len(streams[0]), count))
    return streams


def _prompt_for(
    conditions: Conditions, window: Window, positive: Conditioning, encode_text: Callable[[Prompt], Conditioning]
) -> Conditioning:
    """A range's prompt replaces the text, and keeps whatever else rides on the positive conditioning."""
    prompt = conditions.timeline.prompt(window)
    if prompt is None:
        return positive
    kept = {
        name: value for name, value in positive[0][1].items() if name not in ("attention_mask", "minimax_token_tags")
    }
    return [[embedding, kept | options] for embedding, options in prompt.conditioning or encode_text(prompt)]


def apply(
    model: Any,
    conditions: Conditions,
    prompts: tuple[Conditioning, Conditioning],
    encode_text: Callable[[Prompt], Conditioning],
    latent: dict[str, Any] | None,
) -> tuple[Any, ...]:
    """The model, both conditionings and the latent for a canvas of one window."""
    timeline, backbone = conditions.timeline, conditions.backbone
    if len(timeline.windows) > 1 or timeline.redo:
        raise CanvasError(
            f"This canvas takes {len(timeline.windows)} windows or is a redo, and a stock sampler runs only once. "
            "Use VideoCanvas Sampler, or raise window on Encode Conditions."
        )
    guide, start = conditions.opening, starting_streams(conditions, latent)
    positive = _prompt_for(conditions, timeline.windows[0], prompts[0], encode_text)
    guided = (guided_conditioning(prompt, backbone, guide) for prompt in (positive, prompts[1]))
    return guided_model(model, backbone, guide), *guided, {**guided_latent(start, backbone, guide), KEY: timeline}


class _Progress:
    """One bar and one live preview over all windows."""

    def __init__(self, schedule: Schedule, windows: int) -> None:
        model, self.step = schedule.stages[0][0], 0
        self.previewer = latent_preview.get_previewer(model.load_device, model.model.latent_format)
        self.bar = comfy.utils.ProgressBar(schedule.steps * windows)

    def __call__(self, x0: Any) -> None:
        video = x0.unbind()[0] if x0.is_nested else x0
        self.reach(self.step + 1, self.previewer and self.previewer.decode_latent_to_preview_image("JPEG", video))

    def reach(self, step: int, preview: Any = None) -> None:
        self.step = step
        self.bar.update_absolute(step, preview=preview)


def render(
    conditions: Conditions,
    schedule: Schedule,
    prompts: tuple[Conditioning, Conditioning],
    seed: int,
    encode_text: Callable[[Prompt], Conditioning],
    latent: dict[str, Any] | None = None,
    store: WindowStore | None = None,
) -> dict[str, Any]:
    """The whole video as one LATENT."""
    timeline, backbone, sound = conditions.timeline, conditions.backbone, conditions.backbone.sound
    starts = starting_streams(conditions, latent)
    made = [stream.clone() for stream in conditions.base] or [torch.zeros_like(stream) for stream in starts]
    positives = [_prompt_for(conditions, window, prompts[0], encode_text) for window in timeline.windows]
    progress = _Progress(schedule, len(timeline.windows))
    if store:
        store.trim()
        # Each key is chained to the one before, so it stands for all the context that the window receives.
        key = fingerprint(
            KEY_SCHEME,
            host_version,
            schedule,
            prompts[1],
            conditions.codec.vae,
            backbone.name,
            backbone.recipe,
            conditions.base,
            timeline.canvas.fps,
            timeline.size,
        )
    for number, (window, positive) in enumerate(zip(timeline.windows, positives, strict=True)):
        heard = sound_window(sound, made[1], timeline, window) if sound else None
        start = [_part(starts[0], 2, window.latents)]
        if sound and heard:
            origin = heard.at - heard.new.start
            start.append(_part(starts[1], sound.axis, range(origin, origin + len(heard.known))))
        window_seed = (seed + window.new.start * SEED_STRIDE) % 2**64
        new = None
        if store:
            key = fingerprint(key, positive, start, window_seed, timeline.signature(window))
            new = store.load(key)
        if new is None:
            opening = window.new.start == 0 and not conditions.base
            guide = conditions.opening if opening else conditions.guide(conditions.known(window, made[0]))
            result = schedule.run(
                backbone, replace(guide, sound=heard), (positive, prompts[1]), start, window_seed, progress
            )
            new = [result[0].narrow(2, window.new.start - window.latents.start, len(window.new))]
            if sound and heard:
                new.append(result[1].narrow(sound.axis, heard.new.start, len(heard.new)))
            if not all(stream.isfinite().all() for stream in new):
                raise CanvasError("The model gave values that are not numbers. Try another precision, sampler or cfg.")
            if store:
                store.save(key, new)
        made[0][:, :, window.new.start : window.new.stop] = new[0]
        if sound and heard:
            made[1].narrow(sound.axis, heard.at, len(heard.new)).copy_(new[1])
        progress.reach((number + 1) * schedule.steps)
    return {"samples": joined(made), KEY: timeline}


def _part(stream: Tensor, axis: int, span: range) -> Tensor:
    """Rounding may take a window's sound one latent past the end."""
    return stream.index_select(axis, torch.tensor(span).clamp(max=stream.shape[axis] - 1))
