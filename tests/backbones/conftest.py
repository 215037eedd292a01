"""What the comparisons with ComfyUI's templates share."""

import copy
import functools
import json

import pytest

from videocanvas.tests.support import graphs
from videocanvas.tests.support.browser import open_comfy
from videocanvas.tests.support.templates import TEMPLATES


@pytest.fixture(scope="module")
def exported(browser, server):
    page, _ = open_comfy(browser, server.url)

    @functools.cache
    def export(name, other_half):
        template = json.loads((TEMPLATES / f"{name}.json").read_bytes())
        for node in template["nodes"] if other_half else ():
            node["mode"] = 4 - node["mode"]
        page.evaluate("(workflow) => app.loadGraphData(workflow)", template)
        return page.evaluate("async () => (await app.graphToPrompt()).output")

    # One template holds its turbo recipe as a second, bypassed graph.
    return lambda name, turbo=False: copy.deepcopy(export(name, turbo and name == "video_wan2_2_14B_flf2v"))


@pytest.fixture
def runner(host_nodes, tiny, vaes, upscaler):
    def for_family(family):
        loads = graphs.loaders(family, tiny, vaes, upscaler)
        return lambda workflow, *links: graphs.run(workflow, links, host_nodes, loads)

    return for_family
