"""Runs API-format workflows through ComfyUI's own executor in this process, with tiny models in place of the files."""

import asyncio
import functools
import zlib
from concurrent.futures import ThreadPoolExecutor

import comfy.samplers
import comfy.sd
import execution
import pytest
import torch
from server import PromptServer

from videocanvas.nodes import extension
from videocanvas.nodes.host.latents import streams_of
from videocanvas.tests.support.stock import ToyText, lora_on


def off_thread(function, *args):
    """The host starts an event loop, and Playwright may have one running on this thread."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *args).result()


PACK = {
    node.define_schema().node_id: node
    for node in off_thread(asyncio.run, extension.VideoCanvasExtension().get_node_list())
}


def inputs_of(workflow, *kinds):
    return [node["inputs"] for node in workflow.values() if node["class_type"] in kinds]


class Probe:
    FUNCTION, OUTPUT_NODE, RETURN_TYPES = "keep", True, ()

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"value": ("*",), "into": ("*",)}}

    def keep(self, value, into):
        into(value)
        return ()


def loaders(family, tiny, vaes, upscaler):
    """Each file's name seeds its weights, so a workflow that names another file gives another video."""

    def seed(name):
        return zlib.crc32(name.encode()) % 1000

    def lora(model, lora_name, strength_model):
        metadata = {"reference_downscale_factor": "2"} if "ref0.5" in lora_name else {}
        return (lora_on(model, seed(lora_name), strength_model, **metadata),)

    video, audio = tiny(family).vae, "h3_audio" if family == "h3" else "ltx_audio"
    return {
        "UNETLoader": lambda unet_name, **_: (tiny(family, seed=seed(unet_name)).model,),
        "CheckpointLoaderSimple": lambda ckpt_name: (tiny(family, seed=seed(ckpt_name)).model, None, video),
        "VAELoader": lambda vae_name: (vaes(audio) if "audio" in vae_name else video,),
        "LTXVAudioVAELoader": lambda **_: (vaes(audio),),
        "LatentUpscaleModelLoader": lambda **_: (upscaler,),
        "LoraLoaderModelOnly": lora,
        "LoraLoader": lambda model, clip, strength_clip, **file: (*lora(model, **file), clip),
        **dict.fromkeys(("CLIPLoader", "LTXAVTextEncoderLoader"), lambda **_: (ToyText(family),)),
    }


def _stand_in(real, load):
    members = {"INPUT_TYPES": real.INPUT_TYPES, "RETURN_TYPES": real.RETURN_TYPES, "FUNCTION": "load"}
    return type(real.__name__, (), members | {"load": staticmethod(load)})


@functools.cache
def _server():
    return PromptServer(asyncio.new_event_loop())


def new_executor():
    return execution.PromptExecutor(_server(), execution.CacheType.CLASSIC, {"ram": 0, "ram_inactive": 0})


def run(workflow, links, host_nodes, loads, executor=None):
    """The values at these links, and the streams that each of the host's sampler runs gave on the way."""
    values, stages, sample = {}, [], comfy.samplers.CFGGuider.sample

    def recorded(*args, **kwargs):
        stages.append(streams_of(result := sample(*args, **kwargs)))
        return result

    probes = {
        f"probe {n}": {"class_type": "Probe", "inputs": {"value": link, "into": lambda v, n=n: values.update({n: v})}}
        for n, link in enumerate(links)
    }
    classes = PACK | {"Probe": Probe} | {name: _stand_in(host_nodes[name], load) for name, load in loads.items()}
    with pytest.MonkeyPatch.context() as patcher, torch.inference_mode():
        patcher.setattr(comfy.samplers.CFGGuider, "sample", recorded)
        for name, node in classes.items():
            patcher.setitem(host_nodes, name, node)
        executor = executor or new_executor()
        off_thread(executor.execute, workflow | probes, "test", {}, list(probes))
    assert executor.success, "".join(executor.status_messages[-1][1]["traceback"]) + str(
        executor.status_messages[-1][1]["exception_message"]
    )
    return [values[n] for n in range(len(links))], stages
