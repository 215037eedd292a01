"""Chooses between tokens in context, content in place and a control video."""

from dataclasses import replace

from videocanvas_core.encode.family import Family
from videocanvas_core.encode.recipe import STOCK_RECIPE, Recipe
from videocanvas_core.errors import CanvasError

from ..base import PARITY, Backbone, Loaded
from .channels import ImageToVideo
from .facts import FIVE_BILLION, IMAGE_TO_VIDEO, TEXT_TO_VIDEO, VACE
from .route import WanRoute, cost_of
from .vace import Vace

CHANNELS = Recipe(append=False, outside=False, channels=True)
TAUGHT = "the method is measured on a small model of the same design; untested on real weights"
UNTAUGHT = "none: without an adapter these weights have never seen a token in context; untested on real weights"


def create(loaded: Loaded) -> Backbone:
    model, method, adapter = loaded.model, loaded.method, loaded.adapter
    network, kind = model.model.diffusion_model, type(model.model).__name__
    latent_format, is_stock = model.get_model_object("latent_format"), adapter is None and method == "auto"

    def bound(family: Family, route: WanRoute, evidence: str = PARITY, recipe: Recipe | None = None) -> Backbone:
        return Backbone.of(loaded, replace(family, cost=cost_of(model)), route, evidence, recipe)

    if kind in VACE.kinds and (is_stock or method == "channels"):
        return bound(VACE, Vace(latent_format, insisted=method == "channels"), recipe=CHANNELS)
    if network.in_dim == 36 and network.out_dim == 16:
        if method not in ("auto", "channels"):
            raise CanvasError(
                f"{IMAGE_TO_VIDEO.name} takes the canvas through its control channels only. Set method to auto."
            )
        return bound(IMAGE_TO_VIDEO, ImageToVideo(latent_format), recipe=CHANNELS)
    if network.in_dim != network.out_dim or network.ref_conv is not None:
        raise CanvasError("VideoCanvas does not support Wan's Fun Control models. Use Wan VACE or image-to-video.")
    family = next(family for family in (TEXT_TO_VIDEO, VACE, FIVE_BILLION) if kind in family.kinds)
    if family is FIVE_BILLION and adapter is None and method in ("auto", "in_place"):
        # It was trained with a clean first latent at timestep 0, so stock weights take content in place.
        return bound(family, WanRoute(latent_format), recipe=replace(STOCK_RECIPE, append=False))
    return bound(family, WanRoute(latent_format, untaught=is_stock), TAUGHT if adapter else UNTAUGHT)
