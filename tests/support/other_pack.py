"""A node pack for a test's own server: what a tiny model needs, and what other packs do."""

import comfy.sd
import comfy.utils
import folder_paths
import torch


class RandomPrompt:
    RETURN_TYPES, FUNCTION = ("CONDITIONING",), "make"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"width": ("INT",)}}

    def make(self, width):
        text = torch.randn(1, 5, width, generator=torch.Generator().manual_seed(0))
        return ([[text, {"attention_mask": torch.ones(1, 5, dtype=torch.long)}]],)


class BareLoraLoader:
    """Like Lightricks' IC-LoRA loader, it leaves none of the file's metadata on the model."""

    RETURN_TYPES, FUNCTION = ("MODEL",), "load"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"model": ("MODEL",), "lora_name": ("STRING",), "strength_model": ("FLOAT",)}}

    def load(self, model, lora_name, strength_model):
        weights = comfy.utils.load_torch_file(folder_paths.get_full_path("loras", lora_name))
        return comfy.sd.load_lora_for_models(model, None, weights, strength_model, 0)[:1]


NODE_CLASS_MAPPINGS = {"RandomPrompt": RandomPrompt, "BareLoraLoader": BareLoraLoader}
