"""H3 reads tokens beside its own keyframes, and shows its text encoder the first and last frames."""

from dataclasses import replace

from comfy.ldm.minimax.model import FRAME_PER_TOKEN, FRAME_RESCALE
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP

from videocanvas_core.errors import CanvasError
from videocanvas_core.render.encoded import EncodedWindow, WindowContent
from videocanvas_core.render.family import Cost
from videocanvas_core.render.plan import RenderPlan
from videocanvas_core.render.timeline import Timeline
from videocanvas_core.render.windows import Window
from videocanvas_core.timegrid import SoundGrid

from ...host.latents import Options
from ..base import Backbone, Route, Wrapper
from ..host_changes import host_changed
from .facts import H3, H3_TIME, NATIVE_FPS, SOUND_RATE
from .keyframes import keyframes_in
from .text import aligned, shown_frames
from .tokens import Packer

HEADROOM = 5  # its templates decode with the stock node that turns loud sound down


class H3Route(Route):
    def wrapper(self, encoded: EncodedWindow) -> Wrapper | None:
        return Packer(encoded)

    def review(self, plan: RenderPlan) -> list[str]:
        remarks, timeline = [], plan.timeline
        if (fps := timeline.canvas.fps) != NATIVE_FPS:
            remarks.append(f"H3 was trained at {NATIVE_FPS} fps; its time axis is stretched to {fps:g} fps.")
        if timeline.canvas.placements or len(timeline.windows) > 1:
            remarks.append(
                "H3 was trained with its text encoder seeing the first and last frames. For that, the sampler needs "
                "its clip and prompt inputs."
            )
        return remarks

    def in_window(self, options: Options, timeline: Timeline, window: Window) -> Options:
        if keyframes := options.get("minimax_keyframes"):
            return {"minimax_keyframes": keyframes_in(keyframes, timeline, window) or None}
        return {}

    def shows_pictures(self, positive: Options, main_prompt: bool) -> bool:
        # A prompt calls references by the names that the canvas's pictures would get.
        if main_prompt and positive.get("minimax_refs"):
            raise CanvasError(
                "The positive conditioning holds H3 references, which its text encoder saw with their own prompt. "
                "Disconnect the sampler's prompt input."
            )
        return not positive.get("minimax_refs")

    def tokenize(self, clip: CLIP, text: str, content: WindowContent, fps: float) -> object:
        frames, length = {**content.decoded(), **content.frames}, H3_TIME.length(content.shape.latents)
        shown = shown_frames(frames, length)
        pictures = [frames[t].rgba[None, :3].movedim(1, -1) for t in shown]
        return clip.tokenize(aligned(text, shown, length, fps), images=pictures)


def create(model: ModelPatcher, method: str) -> Backbone:
    if tuple(FRAME_PER_TOKEN) != (1, 4, 4, 4, 4) or FRAME_RESCALE != SOUND_RATE / NATIVE_FPS:
        raise host_changed(H3.name, "another time grid")
    network = model.model.diffusion_model
    block = network.blocks[0]
    width = block.attn.heads * block.attn.head_dim
    cost = Cost(network.hidden_size * (4 * width + 3 * block.mlp.fc2.in_features), width)
    shape = network.audio_latents_dim, 2, 0
    sound = SoundGrid(shape, SOUND_RATE, lambda frames, fps: round(frames / fps * SOUND_RATE), HEADROOM)
    return Backbone.of(model, method, replace(H3, cost=cost, sound=sound), H3Route())
