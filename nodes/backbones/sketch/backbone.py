"""The sketch model takes Wan's route."""

from dataclasses import replace

from ..base import Backbone, Loaded
from ..wan.route import WanRoute, cost_of
from .facts import SKETCH


def create(loaded: Loaded) -> Backbone:
    model = loaded.model
    route = WanRoute(model.get_model_object("latent_format"), untaught=loaded.method == "auto" and not loaded.adapter)
    return Backbone.of(loaded, replace(SKETCH, cost=cost_of(model)), route, "measured on this very model")
