"""The editor in its node, on each front end and renderer."""

import io

import numpy
import pytest
from PIL import Image

from videocanvas.tests.support.editor import ONE, SMALL, SONG, STILL, node_in
from videocanvas_core.canvas.layout import Layout

pytestmark = pytest.mark.host


def test_a_copy_of_the_node_is_its_own(ui):
    ui.load(ONE)
    ui.js(
        "app.canvas.copyToClipboard([node]); app.canvas.pasteFromClipboard({ position: [node.pos[0] + 950, node.pos[1]] }); app.canvas.ds.offset = [-850, 60]; app.canvas.setDirty(true, true)"
    )
    ui.page.wait_for_timeout(500)
    ui.assert_live()
    assert Layout.read(ui.exports()[0]).placements[0].x == 0.1 and len(ui.exports()) == 2


def test_save_and_reload_and_switching_tabs(ui):
    ui.load(ONE)
    ui.assert_live()
    edited = ui.layout()
    ui.js("await app.loadGraphData(JSON.parse(JSON.stringify(app.graph.serialize())))")
    ui.page.wait_for_timeout(500)
    assert ui.layout() == edited
    ui.load({**ONE, "length": 9}, others_stay=True)
    ui.tab(1)
    ui.until("editor.session.layout.length === 17")
    assert ui.layout() == edited
    ui.assert_live()


def test_resizing_the_node_half_zoom_and_the_full_window(ui):
    ui.load(ONE, zoom=0.5)
    ui.assert_live()
    before = ui.js("return editor.stage.frame[2]")
    ui.js("node.setSize([1100, 1000]); app.canvas.setDirty(true, true)")
    ui.page.wait_for_timeout(500)
    assert ui.js("return editor.stage.frame[2]") > before
    ui.assert_live()
    ui.press("f")
    assert ui.root.bounding_box()["width"] == 1600
    ui.assert_live()
    ui.press("Escape", "Escape")
    assert ui.root.bounding_box()["width"] < 600


def test_moving_into_a_subgraph(ui):
    ui.load(ONE)
    ui.into_subgraph()
    assert ui.first("x") == [0.1]
    ui.assert_live()


def test_upstream_patches_are_placed_like_files_and_their_sockets_grow(ui):
    ui.load(SMALL)
    ui.js(f"""const loader = LiteGraph.createNode('LoadCanvasPatch');
        app.graph.add(loader);
        loader.pos = [0, 2000];
        loader.widgets[0].value = '{STILL}';
        for (let n = 1; n <= 6; n++) {{
            loader.connect(0, node, node.findInputSlot(`patch_${{n}}`));
            await new Promise((resume) => setTimeout(resume, 200));
        }}""")
    assert [p.socket for p in ui.layout().placements] == [f"patch_{n}" for n in range(1, 7)]
    ui.until("editor.session.info(editor.session.layout.placements[5])")
    assert ui.content()[..., 3].max() == 255 and ui.run() == 1
    assert ui.js("return node.inputs.filter(({ name }) => name.startsWith('patch')).length") == 7
    # Front ends number a node's inputs differently: the newer ones have a socket for the layout, before the others.
    prompt, saved = ui.js("return [(await app.graphToPrompt()).output, app.graph.serialize()]")
    own = node_in(saved)
    own["inputs"] = [each for each in own["inputs"] if each["name"] != "layout"]
    for link in saved["links"]:
        if link[3] == own["id"]:
            link[4] = [each["link"] for each in own["inputs"]].index(link[0])
    ui.open(saved)
    ui.until("editor.session.connected.length === 6")
    assert ui.js("return (await app.graphToPrompt()).output[node.id].inputs") == prompt[str(own["id"])]["inputs"]


def test_text_is_large_enough_and_has_contrast_in_both_themes(ui):
    ui.load({**SMALL, "placements": [{"file": SONG}, {"file": "gone.png"}, *ONE["placements"]]})
    ui.click(ui.timeline(0.5, 1))
    papers = []
    for palette in ("light", "dark"):
        ui.js("await app.extensionManager.setting.set('Comfy.ColorPalette', argument)", palette)
        ui.page.wait_for_timeout(600)
        sizes, colours = ui.js("""const style = getComputedStyle(editor.root);
            const sizes = [...editor.root.querySelectorAll('*')].map((each) => parseFloat(getComputedStyle(each).fontSize));
            sizes.push(...[editor.stage.element, editor.timeline.canvas].map((each) => parseFloat(each.getContext('2d').font)));
            return [sizes, ['paper', 'panel', 'ink', 'dim', 'accent', 'warn'].map((name) => style.getPropertyValue(`--vc-${name}`))]""")
        levels = numpy.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
        light = numpy.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4) @ [
            0.2126,
            0.7152,
            0.0722,
        ]
        ratios = (light[:2, None] + 0.05) / (light[2:] + 0.05)
        assert min(sizes) >= 12 and numpy.maximum(ratios, 1 / ratios).min() >= 4.5
        assert ui.js("return getComputedStyle(editor.root).colorScheme") == palette  # or unticked boxes are filled
        papers.append(
            numpy.array(Image.open(io.BytesIO(ui.root.locator(".vc-timeline").screenshot())).convert("L")).mean()
        )
    assert papers[0] > 170 and papers[1] < 70
