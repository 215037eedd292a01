"""A node pack for a benchmark's server: a family on random weights, which no stock loader can give with its VAEs."""

import sys
from pathlib import Path
from typing import Any

import folder_paths


class RandomModel:
    """With a `shrink`, it has one layer of the real width, and its trained sizes have that share of their sides."""

    RETURN_TYPES, FUNCTION = ("MODEL", "VAE", "CONDITIONING", "VAE"), "load"

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"name": ("STRING",), "shrink": ("INT",)}}

    def load(self, name: str, shrink: int) -> tuple[Any, ...]:
        # Only now, so that the server's own copy of the pack is the one that provides the library.
        from videocanvas.benchmarks.real_sizes import FAMILIES
        from videocanvas.tests.support.random_models import MODELS, VAES, load_model, random_prompt, save_model

        real, folder = FAMILIES[name], Path(folder_paths.get_input_directory())
        model = real.build(folder, False) if shrink else load_model(save_model(real.key, folder))
        registry = next(module for path, module in sys.modules.items() if path.endswith(".nodes.backbones.registry"))
        for family in registry.FAMILIES if shrink else ():
            object.__setattr__(family, "areas", tuple(area // shrink**2 for area in family.areas))
        vae = MODELS[real.key][2]
        return model, VAES[vae](), random_prompt(real.key), None if shrink else VAES[f"{vae}_audio"]()


NODE_CLASS_MAPPINGS = {"RandomModel": RandomModel}
