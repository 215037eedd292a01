"""What users stored with a release still opens. Every file in tests/stored was written by one."""

import copy
import json
import shutil
import zipfile

import comfy.sd
import comfy.utils
import pytest
import torch
from safetensors.torch import load_file

from videocanvas.cli.bench.suite import Suite, canvas_of
from videocanvas.cli.main import main
from videocanvas.nodes.host.adapters import find_adapter
from videocanvas.nodes.host.model_files import read_header
from videocanvas.nodes.trainer import loop
from videocanvas.tests.support import STORED
from videocanvas.tests.support.browser import open_comfy
from videocanvas_core.encode.adapter import EVERY_FORM
from videocanvas_core.media.files import open_patch

TRAINING = "--model sketch --frames 9 --size 48 --draws 2 --rank 1 --learning-rate 0.003 --sample-every 0 --steps 4"


def test_an_archive_and_an_api_workflow_render(server, tmp_path):
    for source, frames in (([STORED / "archive.zip"], 5), (["--workflow", STORED / "workflow_api.json"], 33)):
        out = tmp_path / f"{frames}.mp4"
        assert main(["render", *map(str, source), "--server", server.url, "-o", str(out)]) == 0
        assert open_patch(out).count == frames


@pytest.mark.parametrize(("name", "frames", "line"), [("take", 72, "Nothing is sampled"), ("sequence", 9, "Sampled")])
def test_an_archive_of_0_4_1_renders(server, tmp_path, capsys, name, frames, line):
    archive, out = STORED / "0.4.1" / f"with_{name}.zip", tmp_path / "a.mp4"
    assert main(["render", str(archive), "--server", server.url, "--json", "-o", str(out)]) == 0
    assert open_patch(out).count == frames and line in json.loads(capsys.readouterr().out)["results"][0]["report"]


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


def test_a_checkpoint_goes_on_from_its_own_weights_moments_and_step(tmp_path, monkeypatch):
    """It cannot end where its own release did, which had other sketch weights."""
    (tmp_path / "adapter_run").mkdir()
    shutil.copy(STORED / "checkpoint.pt", tmp_path / "adapter_run")
    out, before, take_step = tmp_path / "adapter.safetensors", [], loop.take_step

    def watched(accelerator, model, optimiser, *rest):
        before.append(copy.deepcopy((accelerator.unwrap_model(model).trained, optimiser.state_dict()["state"])))
        return take_step(accelerator, model, optimiser, *rest)

    monkeypatch.setattr(loop, "take_step", watched)
    assert main(["train", *TRAINING.split(), "--data", str(STORED / "clips"), "--out", str(out), "--resume"]) == 0
    stored = torch.load(STORED / "checkpoint.pt")
    halfway = stored["weights"], stored["optimiser"]["state"]
    torch.testing.assert_close(before[0], halfway, atol=0, rtol=0, check_device=False)
    assert len(before) == 4 - stored["step"] == 2
    assert load_file(out).keys() == load_file(STORED / "adapter.safetensors").keys()


def test_a_benchmark_suite_opens(tmp_path):
    with zipfile.ZipFile(STORED / "suite.zip") as archive:
        archive.extractall(tmp_path)
    cases = Suite.read(tmp_path / "suite").cases
    assert len(cases) == 39 and all(
        canvas_of(tmp_path / "suite" / "cases" / f"{case.name}.json").placements for case in cases
    )
