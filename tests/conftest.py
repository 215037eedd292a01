"""Every test runs against the real ComfyUI named by COMFYUI_PATH, on the CPU unless VIDEOCANVAS_GPU is set."""

import asyncio
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from videocanvas.cli.host import import_host
from videocanvas.tests.support.browser import NEWEST, front_end, launch
from videocanvas.tests.support.footage import real_footage

BASE = tempfile.TemporaryDirectory(prefix="videocanvas_tests_")
for name in ("input", "custom_nodes", "user"):
    Path(BASE.name, name).mkdir()
ON_CPU = not os.environ.get("VIDEOCANVAS_GPU")
import_host(Path(BASE.name), cpu=ON_CPU)
torch.backends.cudnn.allow_tf32 = False  # a GPU would round float32 convolutions to 10 bits

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def no_dead_model():
    """When a test's clone and that one's clone are collected together, the host takes their shared model for a leak.

    It then collects all garbage on every load, and every later test crawls.
    """
    from comfy.model_management import current_loaded_models as loaded

    loaded[:] = [model for model in loaded if not model.is_dead()]


@pytest.fixture(autouse=True)
def exact_loras(monkeypatch):
    """On a GPU the host adds a LoRA to resident weights in float16, whatever their own precision."""
    monkeypatch.setattr("comfy.model_management.lora_compute_dtype", lambda _: torch.float32)


@pytest.fixture
def inference():
    with torch.inference_mode():
        yield


@pytest.fixture(scope="session")
def sketch():
    from videocanvas.tests.support.pipeline import Pipeline

    with torch.inference_mode():
        return Pipeline.sketch()


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    from videocanvas.tests.support.random_models import save_model

    folder = tmp_path_factory.mktemp("checkpoints")
    save = functools.cache(save_model)
    return lambda family, seed=0: save(family, folder, seed)


@pytest.fixture(scope="session")
def vaes():
    from videocanvas.tests.support.random_models import VAES

    return functools.cache(lambda name: VAES[name]())


@pytest.fixture(scope="session")
def tiny(checkpoints, vaes):
    """A pipeline on a tiny random instance of a family."""
    from videocanvas.tests.support.pipeline import Pipeline
    from videocanvas.tests.support.random_models import MODELS, load_model, random_prompt

    @functools.cache
    def build(family, dtype=torch.float32, seed=0):
        if family == "ltx2_5" and "keyframes_abs_pos" not in Path(
            MODELS["ltxv"][0].__init__.__code__.co_filename
        ).read_text("utf-8"):
            pytest.skip("this ComfyUI has no LTX-2.5")
        model = load_model(checkpoints(family, seed), dtype)
        return Pipeline(model, vaes(MODELS[family][2]), random_prompt(family), steps=2)

    return build


@pytest.fixture(scope="session")
def host_nodes():
    """The host's table of nodes, with all that it loads when it starts."""
    import nodes

    from videocanvas.tests.support.graphs import off_thread

    off_thread(asyncio.run, nodes.init_builtin_extra_nodes())
    return nodes.NODE_CLASS_MAPPINGS


@pytest.fixture(scope="session")
def upscaler(host_nodes):
    from videocanvas.tests.support.random_models import save_upscaler

    (folder := Path(BASE.name, "models", "latent_upscale_models")).mkdir(parents=True, exist_ok=True)
    return host_nodes["LatentUpscaleModelLoader"].execute(save_upscaler(folder).name)[0]


@pytest.fixture
def input_folder():
    return Path(BASE.name, "input")


@pytest.fixture(scope="session")
def server_with(tmp_path_factory):
    """One server for each front end, started when it is first asked for."""
    from videocanvas.cli.server import LocalServer

    @functools.cache
    def start(version):
        (packs := tmp_path_factory.mktemp("server") / "custom_nodes").mkdir()
        for name in ("word_encoder.py", "waiting_node.py"):
            shutil.copy(Path(__file__).with_name("support") / name, packs)
        return running.enter_context(LocalServer(packs.parent, ON_CPU, front_end(version)))

    with contextlib.ExitStack() as running:
        yield start


@pytest.fixture(scope="session")
def server(server_with):
    return server_with(NEWEST)


@pytest.fixture(scope="session")
def footage():
    return real_footage()


@pytest.fixture(scope="module")
def browser():
    with launch() as running:
        yield running
