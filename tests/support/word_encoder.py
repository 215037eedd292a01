"""A node pack for the test server: a text encoder for the sketch model, which notes what it is asked to encode."""

from pathlib import Path

import folder_paths


class WordEncoder:
    RETURN_TYPES, FUNCTION = ("CLIP",), "load"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"conditioning": ("CONDITIONING",)}}

    def load(self, conditioning):
        self.conditioning = conditioning
        return (self,)

    def tokenize(self, text):
        return text

    def encode_from_tokens_scheduled(self, tokens):
        Path(folder_paths.get_output_directory(), "encoded.txt").write_text(tokens, "utf-8")
        return self.conditioning


NODE_CLASS_MAPPINGS = {"WordEncoder": WordEncoder}
