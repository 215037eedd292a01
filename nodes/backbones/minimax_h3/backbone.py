"""H3 reads tokens beside its own keyframes, and shows its text encoder the first and last frames."""

from dataclasses import dataclass, replace

from comfy.ldm.minimax.model import FRAME_PER_TOKEN, FRAME_RESCALE
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP

from videocanvas_core.encode.encoded import EncodedWindow
from videocanvas_core.encode.family import Cost
from videocanvas_core.encode.references import ReferenceRecipe
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.render_plan import PlannedWindow, RenderPlan
from videocanvas_core.plan.roles.base import WindowInputs
from videocanvas_core.plan.windows import Window
from videocanvas_core.units.time_grids import SoundGrid, TokenShape

from ...host.codec import Codec
from ...host.latents import Options
from ..base import Backbone, Loaded, Route, Wrapper
from ..host_changes import host_changed
from . import control_net, references
from .facts import H3, H3_TIME, NATIVE_FPS, SOUND_RATE
from .keyframes import keyframes_in
from .text import aligned, shown_frames
from .tokens import Packer

HEADROOM = 5  # its templates decode with the stock node that turns loud sound down


@dataclass(frozen=True, eq=False)
class H3Route(Route):
    """Its two sets of weights have one architecture, so only the names of the `files` tell them apart."""

    files: tuple[str, ...]
    control_net: ModelPatcher | None

    def wrapper(self, encoded: EncodedWindow) -> Wrapper | None:
        return Packer(encoded)

    def review(self, plan: RenderPlan) -> list[str]:
        remarks = []
        if (fps := plan.canvas.fps) != NATIVE_FPS:
            remarks.append(f"H3 was trained at {NATIVE_FPS} fps; its time axis is stretched to {fps:g} fps.")
        for index, placement in enumerate(plan.canvas.placements):
            if placement.role == "control" and placement.strength > 0:
                control_net.require(plan.canvas.label(index), self.control_net)
                remarks.append("H3's ControlNet sees black where no control is placed.")
            if placement.role == "reference" and 0 < placement.strength < 1:
                raise CanvasError(
                    f"{plan.canvas.label(index)} is a reference, which has no strength on H3. Set it to 1."
                )
        for planned in plan.windows:
            for kind, most in references.MOST.items():
                if (count := sum(each.kind == kind for each in planned.references)) > most:
                    raise CanvasError(
                        f"H3 takes {most} reference {kind}s at a time, but has {count} on frame "
                        f"{planned.window.new_frames.start}. Limit some to other frames."
                    )
        if any(planned.references for planned in plan.windows):
            if any("fl2va" in name for name in self.files):
                remarks.append("These are H3's first-last weights, which never saw a reference. Load the ref2va ones.")
        elif any(p.guides for p in plan.canvas.placements) or any(len(shot.windows) > 1 for shot in plan.shots):
            remarks.append(
                "H3 was trained with its text encoder seeing the first and last frames. For that, the sampler needs "
                "its clip and prompt inputs."
            )
        return list(dict.fromkeys(remarks))

    def check_window(self, planned: PlannedWindow, sampled: Loaded, has_text: bool) -> None:
        shot = planned.shot
        if planned.references and not has_text:
            whose = f"Give the prompt for {planned.prompt} as text, and connect" if planned.prompt else "Connect"
            raise CanvasError(
                f"H3's text encoder must see the references together with the prompt. {whose} the sampler's clip and "
                "prompt inputs, with no other node's references on positive."
            )
        if control_net.is_applied(sampled.model) and (planned.window.origin or len(shot.windows) > 1):
            raise CanvasError(
                "The model holds H3's ControlNet, whose video cannot be cut into windows. Place that video as a "
                "control, and connect the ControlNet to Encode Conditions instead."
            )

    def adapted(self, encoded: EncodedWindow, inputs: WindowInputs, codec: Codec) -> EncodedWindow:
        shape, size = TokenShape(*encoded.tokens.in_place.shape), inputs.shot.size
        blocks = list(references.for_network(encoded.references, shape, size, codec))
        patches = tuple(control_net.applying(control, self.control_net, codec.vae) for control in encoded.controls)
        return replace(encoded, channels={"minimax_refs": blocks} if blocks else {}, model_patches=patches)

    def is_bound(self, model: ModelPatcher) -> bool:
        return control_net.is_applied(model)

    def in_window(self, options: Options, shot: PlannedShot, window: Window) -> Options:
        if keyframes := options.get("minimax_keyframes"):
            return {"minimax_keyframes": keyframes_in(keyframes, shot, window) or None}
        return {}

    def shows_pictures(self, positive: Options, main_prompt: bool) -> bool:
        # A prompt calls references by the names that the canvas's pictures would get.
        if main_prompt and positive.get("minimax_refs"):
            raise CanvasError(
                "The positive conditioning holds H3 references, which its text encoder saw with their own prompt. "
                "Disconnect the sampler's prompt input."
            )
        return not positive.get("minimax_refs")

    def tokenize(self, clip: CLIP, text: str, planned: PlannedWindow, inputs: WindowInputs) -> object:
        shot = planned.shot
        if planned.references:  # keyframes are then not shown, as in the official template that has both
            items = references.for_text(planned.references, shot.token_shape(planned.window), shot.size)
            return clip.tokenize(text, minimax_ref_items=list(items))
        content, fps = inputs.content(), shot.canvas.fps
        frames, length = {**content.decoded(), **content.frames}, H3_TIME.length(content.shape.latents)
        shown = shown_frames(frames, length)
        pictures = [frames[t].rgba[None, :3].movedim(1, -1) for t in shown]
        return clip.tokenize(aligned(text, shown, length, fps), images=pictures)


def create(loaded: Loaded) -> Backbone:
    if tuple(FRAME_PER_TOKEN) != (1, 4, 4, 4, 4) or FRAME_RESCALE != SOUND_RATE / NATIVE_FPS:
        raise host_changed(H3.name, "another time grid")
    network = loaded.model.model.diffusion_model
    block = network.blocks[0]
    width = block.attn.heads * block.attn.head_dim
    cost = Cost(network.hidden_size * (4 * width + 3 * block.mlp.fc2.in_features), width)
    shape = network.audio_latents_dim, 2, 0
    sound = SoundGrid(shape, SOUND_RATE, lambda frames, fps: round(frames / fps * SOUND_RATE), HEADROOM)
    family = replace(H3, cost=cost, sound=sound, references=ReferenceRecipe(references.names, references.token_count))
    return Backbone.of(loaded, family, H3Route(loaded.files, loaded.control_net))
