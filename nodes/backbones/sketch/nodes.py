"""The node that only this family has."""

from comfy_api.latest import io

from videocanvas_core.training.sketch.scenes import PROMPTS

from ...host.sockets import CATEGORY
from .loading import load_sketch, sketch_conditioning


class VideoCanvasSketchModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasSketchModel",
            display_name="Sketch Model",
            category=CATEGORY,
            description="A tiny model that comes with the pack and runs on any CPU. "
            "It shows timing and placement with moving shapes, and is not for finished video.",
            search_aliases=["demo model", "draft model", "cpu model"],
            inputs=[
                io.Combo.Input(
                    "prompt",
                    options=list(PROMPTS),
                    default="any",
                    optional=True,
                    tooltip="Nudges the motion this way, more so at a higher cfg. It knows no other words.",
                )
            ],
            outputs=[
                io.Model.Output("model", "model", tooltip="A small Wan 2.1 that reads every form of condition."),
                io.Vae.Output("vae", "vae", tooltip="Its own VAE."),
                io.Conditioning.Output("conditioning", "conditioning", tooltip="For both positive and negative."),
            ],
        )

    @classmethod
    def execute(cls, prompt: str = "any") -> io.NodeOutput:
        return io.NodeOutput(*load_sketch(), sketch_conditioning(prompt))
