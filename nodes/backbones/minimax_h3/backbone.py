"""MiniMax H3, which packs text, conditions, sound and picture into one sequence."""

from collections.abc import Callable, Mapping
from typing import Any

from comfy.ldm.minimax.model import FRAME_PER_TOKEN, FRAME_RESCALE
from comfy.model_patcher import ModelPatcher

from videocanvas_core.errors import CanvasError
from videocanvas_core.render.soundtrack import SoundGrid
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.usage import Survey
from videocanvas_core.render.windows import Window
from videocanvas_core.timegrid import H3_GRID

from ..base import Backbone, EncodedWindow, WindowContent
from ..host_changes import host_changed
from ..stills import StillRecipe
from .keyframes import NAME, NATIVE_FPS, SOUND_RATE, keyframes_in
from .text import aligned, shown_frames
from .tokens import Packer


class H3(Backbone):
    name, grid, window, shortest, context = NAME, H3_GRID, 243, 124, 22
    stills = StillRecipe(lanczos=True)
    reads = frozenset({"minimax_keyframes", "minimax_refs"})
    trainable = False  # the host's fused norm-and-RoPE kernel has no backward pass

    def __init__(self, model: ModelPatcher, method: str) -> None:
        super().__init__(model, method)
        if tuple(FRAME_PER_TOKEN) != (1, 4, 4, 4, 4) or FRAME_RESCALE != SOUND_RATE / NATIVE_FPS:
            raise host_changed(NAME, "another time grid")
        network = model.model.diffusion_model
        block = network.blocks[0]
        self.attention_width = block.attn.heads * block.attn.head_dim
        self.weights_per_token = network.hidden_size * (4 * self.attention_width + 3 * block.mlp.fc2.in_features)
        self.sound = SoundGrid(
            (network.audio_latents_dim, 2, 0), SOUND_RATE, lambda frames, fps: round(frames / fps * SOUND_RATE)
        )

    def review(self, timeline: Timeline, survey: Survey) -> list[str]:
        remarks = []
        if (fps := timeline.canvas.fps) != NATIVE_FPS:
            remarks.append(f"H3 was trained at {NATIVE_FPS} fps; its time axis is stretched to {fps:g} fps.")
        if timeline.canvas.placements or len(timeline.windows) > 1:
            remarks.append(
                "H3 was trained with its text encoder seeing the first and last frames. For that, the sampler needs "
                "its clip and prompt inputs."
            )
        return remarks

    def in_window(self, options: Mapping[str, Any], timeline: Timeline, window: Window) -> dict[str, Any]:
        if keyframes := options.get("minimax_keyframes"):
            return {"minimax_keyframes": keyframes_in(keyframes, timeline, window) or None}
        return {}

    def shows_pictures(self, positive: Mapping[str, Any], main_prompt: bool) -> bool:
        # A prompt calls references by the names that the canvas's pictures would get.
        if main_prompt and positive.get("minimax_refs"):
            raise CanvasError(
                "The positive conditioning holds H3 references, which its text encoder saw with their own prompt. "
                "Disconnect the sampler's prompt input."
            )
        return not positive.get("minimax_refs")

    def tokenize(self, clip: Any, text: str, known: WindowContent, fps: float) -> Any:
        frames, length = {**known.decoded(), **known.frames}, self.grid.time.length(known.shape[0])
        shown = shown_frames(frames, length)
        pictures = [frames[t].rgba[None, :3].movedim(1, -1) for t in shown]
        return clip.tokenize(aligned(text, shown, length, fps), images=pictures)

    def wrapper(self, guide: EncodedWindow) -> Callable[..., Any] | None:
        return Packer(guide)


def create(model: ModelPatcher, method: str) -> Backbone:
    return H3(model, method)
