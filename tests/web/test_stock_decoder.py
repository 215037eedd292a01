"""The advice to use Decode Video is on screen once the run has ended, with no node to show the report."""

import zlib

import pytest
from playwright.sync_api import expect

from videocanvas.tests.support.api import VAE, node, rendering


@pytest.mark.host
def test_a_warning_says_to_use_decode_video(ui, host):
    graph = rendering(node("VideoCanvasEmpty", width=70, height=50, length=6, fps=24, loop=False))
    graph["sample"]["inputs"]["seed"] = zlib.crc32("".join(host).encode())  # each renderer's run is a new one
    graph["decode"] = node("VAEDecode", samples=["sample", 0], vae=VAE)
    graph["frames"] = node("PreviewImage", images=["decode", 0])
    ui.page.evaluate("(graph) => app.loadApiJson(graph, 'stock decoder')", numbered(graph))
    ui.page.evaluate(
        """async () => {
            const ended = new Promise((end) => app.api.addEventListener("execution_success", end, { once: true }));
            await app.queuePrompt(0);
            await ended;
        }"""
    )
    ui.settle()
    expect(ui.toasts("Use Decode Video: VAE Decode gives 9 frames at 80x64")).to_be_in_viewport()


def numbered(graph):
    ids = {name: str(number) for number, name in enumerate(graph, 1)}

    def linked(value):
        return [ids[value[0]], value[1]] if isinstance(value, list) else value

    return {
        ids[name]: node(each["class_type"], **{key: linked(value) for key, value in each["inputs"].items()})
        for name, each in graph.items()
    }
