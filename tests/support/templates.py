"""Our workflows and ComfyUI's official templates, in API format."""

import copy
import json
import re
from importlib.resources import files

from videocanvas.tests.support import ROOT
from videocanvas.tests.support.graphs import inputs_of

WORKFLOWS, TEMPLATES = ROOT / "workflows", files("comfyui_workflow_templates_json") / "templates"
TOLERANCE = 1e-4


def ours(name):
    return json.loads((WORKFLOWS / "api" / f"{name}.json").read_bytes())


def titled(workflow, pattern):
    return [node["inputs"] for node in workflow.values() if re.search(pattern, node["_meta"]["title"], re.IGNORECASE)]


def saved_video(workflow):
    return inputs_of(workflow, "SaveVideo")[0]["video"]


def relaid(workflow, **changes):
    (editor,) = inputs_of(workflow, "VideoCanvasEditor")
    layout = json.loads(editor["layout"]) | changes
    editor["layout"] = json.dumps(layout)
    return layout


def without(workflow, kind, name, value):
    workflow = copy.deepcopy(workflow)
    if kind == "placements":
        relaid(workflow, placements=[placement | {name: value} for placement in relaid(workflow)["placements"]])
    for inputs in inputs_of(workflow, kind):
        inputs[name] = inputs.get(value, value)
    return workflow


def largest_difference(stages, others):
    return max(
        (a - b).abs().max().item() for pair in zip(stages, others, strict=True) for a, b in zip(*pair, strict=True)
    )
