"""The sketch model takes Wan's route."""

from dataclasses import replace

from comfy.model_patcher import ModelPatcher

from ...host.adapters import find_adapter
from ..base import Backbone
from ..wan.route import WanRoute, cost_of
from .facts import SKETCH


def create(model: ModelPatcher, method: str) -> Backbone:
    route = WanRoute(model.get_model_object("latent_format"), untaught=method == "auto" and not find_adapter(model))
    return Backbone.of(model, method, replace(SKETCH, cost=cost_of(model)), route, "measured on this very model")
