"""Finds the family of a model.

A folder has `facts.py`, with FAMILIES, and `backbone.py`, with `create`. It may have `nodes.py`.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE

from videocanvas_core.encode.family import Family
from videocanvas_core.encode.recipe import METHODS
from videocanvas_core.errors import CanvasError
from videocanvas_core.take.take import Take

from ..host.codec import fits_grid, fits_sound
from ..host.model_files import file_metadata
from .base import Backbone, Loaded
from .host_changes import host_changed, model_internals

FOLDERS = ("wan", "ltx", "minimax_h3", "sketch")

_BY_FOLDER = [(name, family) for name in FOLDERS for family in import_module(f"..{name}.facts", __name__).FAMILIES]
FAMILIES: list[Family] = [family for _, family in _BY_FOLDER]


def node_modules() -> list[ModuleType]:
    return [import_module(name) for folder in FOLDERS if find_spec(name := f"{__package__}.{folder}.nodes")]


def _mark_in(metadata: Mapping[str, str]) -> str | None:
    return next((family.file_mark for family in FAMILIES if family.file_mark in metadata), None)


def backbone_for(
    model: ModelPatcher, method: str = "auto", files: tuple[str, ...] = (), control_net: ModelPatcher | None = None
) -> Backbone:
    return backbone_of(Loaded(model, method, files, control_net))


def backbone_of(loaded: Loaded) -> Backbone:
    """A backbone is imported on first use, so a change in the host that breaks one leaves the others working."""
    model, method = loaded.model, loaded.method
    kind = type(model.model).__name__
    found = [(folder, family) for folder, family in _BY_FOLDER if kind in family.kinds]
    mark = _mark_in(file_metadata(model)) if found else None
    if (folder := next((folder for folder, family in found if family.file_mark == mark), None)) is None:
        names = "; ".join(dict.fromkeys(family.name for family in FAMILIES))
        raise CanvasError(f"VideoCanvas does not support {kind} models. Load one of these: {names}.")
    if method not in METHODS:
        raise CanvasError(f"There is no method '{method}'. Choose one of {', '.join(METHODS)}.")
    try:
        module = import_module(f"..{folder}.backbone", __name__)
    except ImportError as error:
        if not (error.name or "").startswith("comfy."):
            raise
        raise host_changed(kind, repr(error)) from error
    with model_internals(kind, model.model.diffusion_model):
        backbone: Backbone = module.create(loaded)
    return backbone


def shipped_weights(name: str) -> Path | None:
    """A model that comes with the pack goes by the name of its folder."""
    return next((family.training.weights for folder, family in _BY_FOLDER if folder == name and family.training), None)


def shipped_model(kinds: Container[str]) -> Path | None:
    """The weights that one of these kinds of node loads."""
    return next(
        (f.training.weights for f in FAMILIES if f.training and f.training.loader in kinds and f.training.weights), None
    )


def trainable_family(weight_names: Iterable[str], metadata: Mapping[str, str]) -> Family | None:
    """By a file's header, before it is loaded."""
    names, mark = list(weight_names), _mark_in(metadata)
    for family in FAMILIES:
        if family.training and family.file_mark == mark and any(n.endswith(family.training.known_by) for n in names):
            return family
    return None


def family_of(take: Take) -> Family:
    """Of one that this release does not have, only the grid is known."""
    unknown = Family(take.family, take.family, (), take.grid, 1, 1, 1, 1)
    return replace(next((family for family in FAMILIES if family.name == take.family), unknown), sound=take.sound)


def _is_one_of(vae: VAE, parts: Iterable[str]) -> bool:
    kind = type(vae.first_stage_model)
    return any(part in f"{kind.__module__}.{kind.__name__}".lower() for part in parts)


def check_vae(vae: VAE, family: Family) -> None:
    fits = fits_grid(vae, family.grid) and _mark_in(file_metadata(vae.patcher)) == family.file_mark
    if not (fits and _is_one_of(vae, family.vae_code)):
        raise CanvasError(f"This VAE belongs to another model. Connect the video VAE that comes with {family.name}.")


def check_audio_vae(vae: VAE, family: Family) -> None:
    if not (family.sound and fits_sound(vae, family.sound) and _is_one_of(vae, family.audio_vae_code)):
        raise CanvasError(f"The audio VAE belongs to another model. Connect the one that comes with {family.name}.")
