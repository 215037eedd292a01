"""Makes a whole video window by window, saving each so that an interrupted render resumes."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import comfy.utils
import folder_paths
import latent_preview
import torch
from comfyui_version import __version__ as host_version

from videocanvas_core.errors import CanvasError
from videocanvas_core.render.saved_windows import WindowStore
from videocanvas_core.render.soundtrack import sound_window

from .attach import KEY, as_latent, guided_conditioning, guided_model, guided_streams
from .denoise import Schedule
from .encode import Conditions
from .identity import fingerprint
from .prompts import Prompts
from .starting_latent import Start

STORE_BYTES = 8 << 30
KEY_SCHEME = "0.3.0"  # changes only when results do, as that orphans every saved window
SEED_STRIDE = 0x9E3779B97F4A7C15  # keeps one seed's later windows clear of the next seed's first


def window_store() -> WindowStore:
    return WindowStore(Path(folder_paths.get_system_user_directory(KEY), "windows"), STORE_BYTES)


def apply(model: Any, conditions: Conditions, prompts: Prompts, latent: dict[str, Any] | None) -> tuple[Any, ...]:
    """The model, both conditionings and the latent for a canvas of one window."""
    timeline, backbone = conditions.timeline, conditions.backbone
    if len(timeline.windows) > 1 or timeline.redo:
        raise CanvasError(
            f"This canvas takes {len(timeline.windows)} windows or is a redo, and a stock sampler runs only once. "
            "Use VideoCanvas Sampler, or raise window on Encode Conditions."
        )
    guide, window, start = conditions.opening, timeline.windows[0], Start.of(conditions, latent, prompts.options)
    streams = guided_streams([start.streams[0].followed_by(start.guides, 2), *start.streams[1:]], backbone, guide)
    own = prompts.of(window, partial(conditions.known, window, start.streams[0].latents))
    guided = (guided_conditioning(own[name], backbone, guide) for name in ("positive", "negative"))
    batch = {"batch_index": start.batch_index} if start.batch_index else {}
    return guided_model(model, backbone, guide), *guided, {**as_latent(streams), **batch, KEY: conditions.for_decoding}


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
    prompts: Prompts,
    seed: int,
    latent: dict[str, Any] | None = None,
    store: WindowStore | None = None,
) -> dict[str, Any]:
    """The whole video as one LATENT. It keeps any noise mask, so that a second stage holds the same parts."""
    timeline, backbone, sound = conditions.timeline, conditions.backbone, conditions.backbone.sound
    whole = Start.of(conditions, latent, prompts.options)
    made = [stream.clone() for stream in conditions.base] or [torch.zeros_like(s.latents) for s in whole.streams]
    progress = _Progress(schedule, len(timeline.windows))
    if store:
        store.trim()
        # Each key is chained to the one before, so it stands for all the context that the window receives.
        key = fingerprint(
            KEY_SCHEME,
            host_version,
            schedule,
            conditions.codec.vae,
            backbone.name,
            backbone.recipe,
            conditions.crf,
            conditions.base,
            timeline.canvas.fps,
            timeline.size,
            whole.batch_index,
        )
    for number, window in enumerate(timeline.windows):
        heard = sound_window(sound, made[1], timeline, window) if sound else None
        start = whole.window(window, heard)
        window_seed = (seed + window.new.start * SEED_STRIDE) % 2**64
        new = None
        if store:
            key = fingerprint(key, prompts.identity(window), start, window_seed, timeline.signature(window))
            new = store.load(key)
        if new is None:
            known = cache(partial(conditions.known, window, made[0]))
            opening = window.new.start == 0 and not conditions.base
            guide = replace(conditions.opening if opening else conditions.guide(known()), sound=heard)
            own = prompts.of(window, known)
            known.cache_clear()  # its frames may take gigabytes
            result = schedule.run(backbone, guide, own, start, window_seed, progress, whole.batch_index)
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
    streams = [replace(stream, latents=latents) for stream, latents in zip(whole.streams, made, strict=True)]
    return {**as_latent(streams), KEY: conditions.for_decoding}
