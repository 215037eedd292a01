"""The node that only this family has."""

from comfy.sd import VAE
from comfy_api.latest import io

from ...host.latents import Latent
from ...host.sockets import CATEGORY
from .upscaling import upscaled


class VideoCanvasUpscale(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasUpscale",
            display_name="Upscale Draft",
            category=CATEGORY,
            description="Upscales a first stage with LTX's latent upsampler, at any length, and keeps its sound.",
            search_aliases=["latent upsampler", "two stage", "second stage"],
            inputs=[
                io.Latent.Input("latent", tooltip="The first stage, from VideoCanvas Sampler."),
                io.LatentUpscaleModel.Input("upscale_model", tooltip="The model's spatial upscaler."),
                io.Vae.Input("vae", tooltip="The model's video VAE."),
            ],
            outputs=[io.Latent.Output("upscaled", "latent", tooltip="For the second sampler's latent input.")],
        )

    @classmethod
    def execute(cls, latent: Latent, upscale_model: object, vae: VAE) -> io.NodeOutput:
        return io.NodeOutput(upscaled(latent, upscale_model, vae))
