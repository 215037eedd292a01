"""A reference voice, which LTX-2 reads once an ID-LoRA has taught it to."""

from dataclasses import replace

import torch
from comfy.model_patcher import ModelPatcher
from einops import rearrange
from nodes import NODE_CLASS_MAPPINGS

from videocanvas_core.encode.encoded import EncodedWindow

from ...host.codec import Codec

GUIDANCE = 3  # as in the official template, at a strength of 1


def with_voice(encoded: EncodedWindow, codec: Codec) -> EncodedWindow:
    voices = [reference for reference in encoded.references if reference.kind == "voice"]
    if not voices:
        return encoded
    scale = GUIDANCE * voices[0].placement.strength

    def guided(model: ModelPatcher) -> ModelPatcher:
        """The host's node adds the pass without the voice that its guidance needs. What it encodes is unused."""
        audio = {"waveform": torch.zeros(1, 2, codec.sound_rate), "sample_rate": codec.sound_rate}
        return NODE_CLASS_MAPPINGS["LTXVReferenceAudio"].execute(model, [], [], audio, codec.audio_vae, scale, 0, 1)[0]

    tokens = rearrange(codec.sound(*voices[0].voice(codec.sound_rate)), "b c t f -> b t (c f)")
    channels = {**encoded.channels, "ref_audio": {"tokens": tokens}}
    return replace(encoded, channels=channels, model_patches=(*encoded.model_patches, guided))
