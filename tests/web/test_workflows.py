"""The pack as users meet it: its nodes' descriptions and its workflows."""

import json

import pytest

from videocanvas.cli.main import main
from videocanvas.tests.support import ROOT, template, template_files
from videocanvas.tests.support.browser import open_comfy
from videocanvas.tests.support.graphs import PACK as NODES
from videocanvas_core.media.files import open_patch

NAMES = sorted(template_files())
PUBLIC = {
    "VideoCanvasEmpty": ("width height length fps loop", "canvas"),
    "LoadCanvasPatch": ("file mask", "patch"),
    "VideoCanvasPatch": ("source mask", "patch"),
    "PlaceOnTimeline": ("canvas patch frame x y width height fit strength", "canvas"),
    "VideoCanvasPreview": ("canvas", "images mask"),
    "EncodeConditions": ("canvas model vae method", "conditions report"),
    "VideoCanvasSampler": ("model conditions positive negative seed steps cfg sampler_name scheduler", "latent report"),
    "VideoCanvasSaveTake": ("latent filename_prefix", ""),
    "VideoCanvasLoadTake": ("file", "latent"),
    "VideoCanvasSave": ("video filename_prefix format", ""),
    "VideoCanvasApply": ("model conditions positive negative", "model positive negative latent"),
    "DecodeVideo": ("latent vae restore", "video"),
    "VideoCanvasSketchModel": ("", "model vae conditioning"),
    "VideoCanvasEditor": ("canvas patch_1 patch_2 patch_3 patch_4 layout", "canvas"),
}


def api_copy(name):
    return json.loads((ROOT / "workflows" / "api" / f"{name}.json").read_bytes())


@pytest.mark.parametrize("name", NODES)
def test_public_names_tooltips_and_help(name):
    schema = NODES[name].define_schema()
    assert schema.display_name and schema.description and schema.search_aliases
    assert all(socket.tooltip for socket in (*schema.inputs, *schema.outputs))
    assert len((ROOT / "web" / "docs" / f"{name}.md").read_text("utf-8")) > 200
    if name in PUBLIC:
        inputs, outputs = map(str.split, PUBLIC[name])
        assert [i.id for i in schema.inputs[: len(inputs)]] == inputs and all(
            i.optional for i in schema.inputs[len(inputs) :]
        )
        assert [o.display_name for o in schema.outputs] == outputs
    else:
        assert name.startswith("VideoCanvas")


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("sketch")])
def test_sketch_workflows_run_as_they_are(server, tmp_path, name):
    workflow = ROOT / "workflows" / "api" / f"{name}.json"
    assert (
        main(["render", "--workflow", str(workflow), "--server", server.url, "-o", str(out := tmp_path / "out.mp4")])
        == 0
    )
    assert open_patch(out).count >= 33


def test_every_workflow_opens_and_exports_its_api_copy(browser, server):
    page, errors = open_comfy(browser, server.url)
    listed = page.evaluate("() => app.api.getWorkflowTemplates()")["videocanvas"]
    assert len(NAMES) >= 12 and sorted(listed) == sorted(path.stem for path in template_files().values())
    assert listed[0] == "Start here - the editor"
    known = page.request.get(f"{server.url}/api/object_info").json()
    for name in NAMES:
        assert template_files()[name].with_suffix(".jpg").is_file()
        if name.startswith("ltx_2_5") and "LTXVDualCFGGuider" not in known:
            continue
        page.evaluate("(w) => app.loadGraphData(w, true, true, null, { openSource: 'template' })", template(name))
        page.wait_for_function("() => app.canvas.ds.scale >= 0.7", timeout=5000)  # or no text is drawn
        exported = page.evaluate("async () => (await app.graphToPrompt()).output")
        # Takes are for the editor, and a program would only pile them up.
        exported = {key: node for key, node in exported.items() if node["class_type"] != "VideoCanvasSaveTake"}
        for node in exported.values():  # what some hosts add to their own video nodes
            node["inputs"].pop("video-preview", None)
            node["inputs"].pop("format.codec", None)
        assert {n: (v["class_type"], v["inputs"]) for n, v in exported.items()} == {
            n: (v["class_type"], v["inputs"]) for n, v in api_copy(name).items()
        }
    assert errors == []


def test_a_sampler_added_by_hand_keeps_its_seed(browser, server):
    page, _ = open_comfy(browser, server.url)
    controls = page.evaluate("""() => ['VideoCanvasSampler', 'KSampler'].map((kind) =>
        LiteGraph.createNode(kind).widgets.find(({ name }) => name === 'seed').linkedWidgets[0].value)""")
    page.close()
    assert controls == ["fixed", "randomize"]
