"""What users stored with 0.2.0 still opens. Every file in tests/stored was written by that release."""

import json
import shutil
import zipfile

import comfy.sd
import comfy.utils
import torch
from safetensors.torch import load_file

from videocanvas.cli.bench.suite import Suite, canvas_of
from videocanvas.cli.main import main
from videocanvas.nodes.host.adapters import find_adapter
from videocanvas.nodes.host.model_files import read_header
from videocanvas.tests.support import STORED
from videocanvas.tests.support.browser import open_comfy
from videocanvas_core.conditions.adapter import EVERY_FORM
from videocanvas_core.media.files import open_patch

TRAINING = "--model sketch --frames 9 --size 48 --draws 2 --rank 1 --learning-rate 0.003 --sample-every 0 --steps 4"


def test_an_archive_and_an_api_workflow_render(server, tmp_path):
    for source, frames in (([STORED / "archive.zip"], 5), (["--workflow", STORED / "workflow_api.json"], 33)):
        out = tmp_path / f"{frames}.mp4"
        assert main(["render", *map(str, source), "--server", server.url, "-o", str(out)]) == 0
        assert open_patch(out).count == frames


def test_a_workflow_keeps_every_value_and_link(browser, server):
    page, errors = open_comfy(browser, server.url)
    page.evaluate("(workflow) => app.loadGraphData(workflow)", json.loads((STORED / "workflow.json").read_bytes()))
    exported = page.evaluate("async () => (await app.graphToPrompt()).output")
    page.close()
    for key, node in json.loads((STORED / "workflow_api.json").read_bytes()).items():
        assert exported[key]["inputs"].items() >= node["inputs"].items()
    assert errors == []


def test_an_adapter_applies(sketch):
    path, bare = STORED / "adapter.safetensors", sketch.model.clone()
    bare.cached_patcher_init = None  # the sketch model's own file says that it reads every form
    assert find_adapter(bare) is None
    assert (
        find_adapter(comfy.sd.load_lora_for_models(bare, None, load_file(path), 1, 0, read_header(path)[1])[0])
        == EVERY_FORM
    )


def test_a_checkpoint_goes_on_to_where_its_own_release_went(tmp_path):
    (tmp_path / "adapter_run").mkdir()
    shutil.copy(STORED / "checkpoint.pt", tmp_path / "adapter_run")
    out = tmp_path / "adapter.safetensors"
    assert main(["train", *TRAINING.split(), "--data", str(STORED / "clips"), "--out", str(out), "--resume"]) == 0
    halfway = torch.load(STORED / "checkpoint.pt")["weights"]
    ours, theirs, start = (
        torch.cat(
            [weight.detach().flatten() for name, weight in sorted(weights.items()) if "blocks" in name and part in name]
        )
        for weights, part in (
            (load_file(out), "lora_up"),
            (load_file(STORED / "adapter.safetensors"), "lora_up"),
            (halfway, "lora_B"),
        )
    )
    # Clips are decoded more exactly now, so the lessons differ a little.
    assert (ours - theirs).norm() < 0.2 * (start - theirs).norm()


def test_a_benchmark_suite_opens(tmp_path):
    with zipfile.ZipFile(STORED / "suite.zip") as archive:
        archive.extractall(tmp_path)
    cases = Suite.read(tmp_path / "suite").cases
    assert len(cases) == 39 and all(
        canvas_of(tmp_path / "suite" / "cases" / f"{case.name}.json").placements for case in cases
    )
