"""The keyframes that ComfyUI's own H3 nodes put on a conditioning, each window's at its own time."""

import math
from collections.abc import Iterator, Sequence

from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.windows import Window

from ...host.latents import Options
from .facts import H3_TIME, SOUND_RATE

# ComfyUI 0.30 lays keyframes on the first and last frames only, so each goes on frame 0 and our wrapper moves it here.
FRAME = "videocanvas_frame"

Keyframe = Options


def keyframes_in(keyframes: Sequence[Keyframe], shot: PlannedShot, window: Window) -> list[Keyframe]:
    found: list[Keyframe] = []
    for keyframe in keyframes:
        frame = keyframe["resolved_frame_index"] + keyframe.get(FRAME, 0)
        if shot.is_last and frame >= shot.end:
            raise CanvasError(
                f"The conditioning has an H3 keyframe at frame {frame}, but the canvas ends at frame "
                f"{shot.canvas.length - 1}. Give the node that added it the canvas's length."
            )
        rest = {name: value for name, value in keyframe.items() if name not in ("latent", "audio_latent")}
        parts = *_picture(keyframe, frame, shot, window), *_sound(keyframe, frame, shot.canvas.fps, window)
        found += [rest | dict(part) | {"resolved_frame_index": 0} for part in parts]
    return found


def segment_frames(keyframes: Sequence[Keyframe]) -> list[float]:
    """How far to move each segment that the host makes of these keyframes."""
    return [k.get(FRAME, 0) for k in keyframes for name in ("latent", "audio_latent") if k.get(name) is not None]


def _picture(keyframe: Keyframe, frame: int, shot: PlannedShot, window: Window) -> Iterator[Keyframe]:
    if (latents := keyframe.get("latent")) is None:
        return
    if latents.shape[3:] != shot.latent_shape[2:] and "latent_x" not in keyframe:
        raise CanvasError(
            "The conditioning has an H3 keyframe of another size than the canvas is sampled at. Give the node that "
            "added it {}x{}, or place the picture on the canvas.".format(*shot.padded_size)
        )
    starts = [frame + H3_TIME.frames_of(k).start - window.origin for k in range(latents.shape[2])]
    inside = [k for k, start in enumerate(starts) if 0 <= start < window.length]
    # A clip's slots repeat from chunk to chunk, so it can be taken up only where one begins.
    if (first := next((k for k in inside if k == H3_TIME.round_down(k)), None)) is not None:
        yield {"latent": latents[:, :, first : inside[-1] + 1], FRAME: starts[first]}


def _sound(keyframe: Keyframe, frame: int, fps: float, window: Window) -> Iterator[Keyframe]:
    if (latents := keyframe.get("audio_latent")) is None:
        return
    per_frame, start = SOUND_RATE / fps, frame - window.origin
    first, stop = (max(0, math.ceil((edge - start) * per_frame)) for edge in (0, window.length))
    if (part := latents[..., first:stop]).numel():
        yield {"audio_latent": part, FRAME: start + first / per_frame}
