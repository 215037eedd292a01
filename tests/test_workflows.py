"""The pack as users meet it: its nodes' descriptions and its workflows."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import nodes
import pytest
from comfy_extras import nodes_custom_sampler, nodes_model_advanced

from videocanvas.benchmarks.browser import open_comfy
from videocanvas.cli.main import main
from videocanvas.nodes import extension
from videocanvas.videocanvas_core.layout import Layout
from videocanvas.videocanvas_core.media.files import open_patch

ROOT = Path(__file__).parents[1]
NAMES = sorted(path.stem for path in ROOT.glob("workflows/*.json"))
NODES = {node.define_schema().node_id: node for node in asyncio.run(extension.VideoCanvasExtension().get_node_list())}
REAL_MODELS = {
    "minimax_h3": "h3",
    "ltx_2_3": "ltx2_3",
    "ltx_2_5": "ltx2_5",
    "wan_2_2_14b": "wan22_i2v",
    "wan_vace": "vace",
}
PUBLIC = {
    "VideoCanvasEmpty": ("width height length fps loop", "canvas"),
    "LoadCanvasPatch": ("file mask", "patch"),
    "VideoCanvasPatch": ("source mask", "patch"),
    "PlaceOnTimeline": ("canvas patch frame x y width height fit strength", "canvas"),
    "VideoCanvasPreview": ("canvas", "images mask"),
    "EncodeConditions": ("canvas model vae method", "conditions report"),
    "VideoCanvasSampler": ("model conditions positive negative seed steps cfg sampler_name scheduler", "latent"),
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


@pytest.mark.parametrize("name", [name for name in NAMES if name not in REAL_MODELS])
def test_sketch_workflows_run_as_they_are(server, tmp_path, name):
    workflow = ROOT / "workflows" / "api" / f"{name}.json"
    assert (
        main(["render", "--workflow", str(workflow), "--server", server.url, "-o", str(out := tmp_path / "out.mp4")])
        == 0
    )
    assert open_patch(out).count >= 33


@pytest.mark.parametrize(("name", "family"), REAL_MODELS.items())
def test_real_model_workflows_run_with_tiny_models_for_loaders(tiny, vaes, input_folder, inference, name, family):
    p, workflow, results = tiny(family), api_copy(name), {}
    extension.copy_examples()
    audio = vaes("h3_audio" if family == "h3" else "ltx_audio")
    text = SimpleNamespace(tokenize=str, encode_from_tokens_scheduled=lambda _: p.conditioning)
    loaders = {
        "UNETLoader": lambda **_: [p.model],
        "CheckpointLoaderSimple": lambda **_: [p.model, None, p.vae],
        "VAELoader": lambda vae_name: [audio if "audio" in vae_name else p.vae],
        "LTXVAudioVAELoader": lambda **_: [audio],
        **dict.fromkeys(("CLIPLoader", "LTXAVTextEncoderLoader"), lambda **_: [text]),
    }
    classes = vars(nodes) | vars(nodes_custom_sampler) | vars(nodes_model_advanced) | NODES

    def run(node_id):
        if node_id not in results:
            kind, inputs = workflow[node_id]["class_type"], workflow[node_id]["inputs"]
            inputs = {
                key: run(value[0])[value[1]] if isinstance(value, list) else value for key, value in inputs.items()
            }
            if kind == "VideoCanvasEditor":  # small, at full length
                layout = Layout.read(inputs["layout"])
                inputs["layout"] = layout.model_copy(
                    update={"width": layout.width * 96 // layout.height, "height": 96}
                ).write()
            node = classes.get(kind)
            results[node_id] = (loaders.get(kind) or getattr(node, "execute", None) or getattr(node(), node.FUNCTION))(
                **inputs
            )
        return results[node_id]

    (saver,) = (node for node in workflow.values() if node["class_type"] == "SaveVideo")
    parts = run(saver["inputs"]["video"][0])[0].get_components()
    assert len(parts.images) >= 81 and parts.images.std() > 0 and (parts.audio is None) == name.startswith("wan")
    saved = json.loads((ROOT / "workflows" / f"{name}.json").read_bytes())["nodes"]
    for node in (node for node in saved if node["type"] in loaders):
        assert all(
            model["url"].endswith(model["name"]) and model["name"] in node["widgets_values"]
            for model in node["properties"]["models"]
        )


def test_every_workflow_opens_and_exports_its_api_copy(browser, server):
    page, errors = open_comfy(browser, server.url)
    assert (
        len(NAMES) >= 12
        and sorted(page.request.get(f"{server.url}/api/workflow_templates").json()["videocanvas"]) == NAMES
    )
    for name in NAMES:
        assert (ROOT / "workflows" / f"{name}.jpg").is_file()
        page.evaluate(
            "(workflow) => app.loadGraphData(workflow)", json.loads((ROOT / "workflows" / f"{name}.json").read_bytes())
        )
        exported = page.evaluate("async () => (await app.graphToPrompt()).output")
        for node in exported.values():  # a preview that the host adds to some nodes
            node["inputs"].pop("video-preview", None)
        assert {n: (v["class_type"], v["inputs"]) for n, v in exported.items()} == {
            n: (v["class_type"], v["inputs"]) for n, v in api_copy(name).items()
        }
    assert errors == []
