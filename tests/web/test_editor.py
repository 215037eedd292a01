"""The editor in real Chromium against a real ComfyUI, in the classic renderer and in Nodes 2.0."""

import base64
import io
import json
import re
import time

import numpy
import pytest
from PIL import Image
from playwright.sync_api import expect

from videocanvas.nodes.canvas_nodes import VideoCanvasPreview
from videocanvas.tests.support import ROOT, STORED
from videocanvas.tests.support.browser import open_comfy
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.media.files import open_patch

VERSION_1 = json.loads((STORED / "layout.json").read_bytes())
CUT_OUT = ROOT / "workflows" / "media" / "videocanvas" / "cutout.png"
STILL, CLIP = "videocanvas/start.png", "videocanvas/clip.mp4"
SMALL = {"version": 1, "width": 320, "height": 256, "length": 17, "fps": 12}
ONE = {**SMALL, "placements": [{"file": STILL, "x": 0.1, "y": 0.1, "width": 0.4, "height": 0.4}]}
# The editor whose element is on screen, which after an undo need not be the node's.
SHOWN = """(await import('/extensions/videocanvas/editor/widget.js')).editors.values().toArray()
    .findLast((editor) => editor.root.checkVisibility())"""
NODE = "app.canvas.graph.nodes.findLast((node) => node.type === 'VideoCanvasEditor')"


class Driver:
    def __init__(self, page):
        self.page, self.root = page, page.locator(".vc-editor:visible").last

    def js(self, body, argument=None):
        return self.page.evaluate(f"async (argument) => {{ const editor = {SHOWN}, node = {NODE}; {body} }}", argument)

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not self.js(f"return editor && {condition}"):
            assert time.monotonic() < deadline, condition
            self.page.wait_for_timeout(50)

    def settle(self):
        self.page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }")

    def load(self, layout, zoom=1):
        workflow = json.loads((ROOT / "workflows" / "sketch_editor.json").read_bytes())
        node = next(node for node in workflow["nodes"] if node["type"] == "VideoCanvasEditor")
        node["widgets_values"] = [layout if isinstance(layout, str) else json.dumps(layout)]
        node.pop("widgets_values_named", None)
        workflow["extra"]["ds"] = {"scale": zoom, "offset": [120, 60]}
        self.page.evaluate("(workflow) => app.loadGraphData(workflow)", workflow)
        self.until(f"editor.session.text === {json.dumps(node['widgets_values'][0])}")
        self.page.wait_for_timeout(300)
        self.settle()

    def _on_screen(self, selector, x, y):
        element = self.root.locator(selector)
        box = element.bounding_box()
        scale = box["width"] / element.evaluate("(element) => element.offsetWidth")
        return box["x"] + x * scale, box["y"] + y * scale

    def stage(self, x, y):
        left, top, width, height = self.js("return editor.stage.frame")
        return self._on_screen(".vc-stage", left + x * width, top + y * height)

    def timeline(self, frame, track=None, y=8):
        x, top = self.js("return [editor.timeline.x(argument[0]), editor.timeline.y(argument[1])]", [frame, track or 0])
        return self._on_screen(".vc-timeline canvas", x, y if track is None else top + 14)

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()
        self.settle()

    def click(self, point):
        self.page.mouse.click(*point)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def enter(self, label, value):
        self.root.get_by_label(label, exact=True).fill(str(value))
        self.press("Tab")

    def give(self, event, path, name, point=(0, 0)):
        self.js(
            """const [type, name, data, clientX, clientY] = argument, transfer = new DataTransfer();
            transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
            const options = { bubbles: true, cancelable: true, clientX, clientY, dataTransfer: transfer, clipboardData: transfer };
            const count = editor.session.layout.placements.length;
            if (type === 'drop') document.elementFromPoint(clientX, clientY).dispatchEvent(new DragEvent(type, options));
            else document.activeElement.dispatchEvent(new ClipboardEvent(type, options));
            for (let n = 0; n < 300 && editor.session.layout.placements.length === count; n++) await new Promise((r) => setTimeout(r, 50));""",
            [event, name, base64.b64encode(path.read_bytes()).decode(), *point],
        )
        self.settle()

    def exports(self):
        prompt = self.page.evaluate("async () => (await app.graphToPrompt()).output")
        return [node["inputs"]["layout"] for node in prompt.values() if node["class_type"] == "VideoCanvasEditor"]

    def layout(self):
        """What is exported, once it is checked to be what is shown."""
        exported = Layout.read(self.exports()[-1])
        assert Layout.read(self.js("return JSON.stringify(editor.session.layout)")) == exported
        return exported

    def first(self, *names):
        return [getattr(self.layout().placements[0], name) for name in names]

    def assert_live(self):
        """A further edit, by a real drag, reaches the export."""
        x, y, width, height = self.first("x", "y", "width", "height")
        self.drag(self.stage(x + width / 2, y + height / 2), self.stage(x + width / 2 + 0.07, y + height / 2))
        assert self.first("x", "y") == pytest.approx([x + 0.07, y], abs=0.04) and self.first("x")[0] > x + 0.02


@pytest.fixture(scope="module", params=["classic", "nodes_2"])
def comfy_page(request, browser, server):
    page, errors = open_comfy(browser, server.url, vue_nodes=request.param == "nodes_2")
    yield page, errors
    page.close()


@pytest.fixture
def ui(comfy_page):
    page, errors = comfy_page
    errors.clear()
    yield Driver(page)
    assert errors == []


def test_drop_drag_move_to_frame_6_queue_and_scrub_the_result(ui, server):
    ui.load(SMALL)
    expect(ui.root.get_by_text("Drop pictures, cut-outs or clips here")).to_be_visible()
    ui.give("drop", CUT_OUT, "sun.png", ui.stage(0.3, 0.3))
    x, y = ui.first("x", "y")
    ui.drag(ui.stage(0.3, 0.3), ui.stage(0.7, 0.65))
    ui.drag(ui.timeline(0.5, 0), ui.timeline(6.5, 0))
    assert ui.first("file", "frame") == ["sun.png", 6] and ui.first("x", "y") == pytest.approx(
        [x + 0.4, y + 0.35], abs=0.02
    )
    expect(ui.root.locator("output")).to_have_text("frame 6 → 1.5")
    ui.js("await app.queuePrompt(0)")
    expect(ui.root.get_by_label("Result")).to_have_attribute("aria-pressed", "true", timeout=120_000)
    video = open_patch(server.folder / "output" / ui.js("return editor.session.view.result").removesuffix(" [output]"))
    assert (video.size, video.count) == ((320, 256), 17)
    assert (next(video.read([6]))[:3, 166, 224] * 255).tolist() == pytest.approx([242, 191, 38], abs=45)
    ui.click(ui.timeline(12.5))
    ui.until("editor.stage.content.getContext('2d').getImageData(5, 5, 1, 1).data[3] === 255")


def test_undo_redo_and_a_further_edit(ui):
    ui.load(ONE)
    ui.page.wait_for_timeout(1000)
    # Nodes 2.0 resizes nodes after loading, which the host would record as a step beside ours or within it.
    history = "app.extensionManager.workflow.activeWorkflow.changeTracker"
    steps = ui.js(f"{history}.checkState(); return {history}.undoQueue.length")
    ui.assert_live()
    assert ui.js(f"return {history}.undoQueue.length") == steps + 1
    moved, x = ui.layout(), ui.root.get_by_label("X", exact=True)
    moved_x = x.input_value()
    ui.page.keyboard.press("Control+z", delay=100)
    expect(x).to_have_value("32", timeout=8000)
    assert ui.first("x") == [0.1]
    expect(ui.root).to_be_focused()
    ui.root.get_by_label("Redo").click()
    expect(x).to_have_value(moved_x, timeout=8000)
    assert ui.layout() == moved
    ui.assert_live()


def test_copy_and_paste(ui):
    ui.load(ONE)
    ui.js(
        "app.canvas.copyToClipboard([node]); app.canvas.pasteFromClipboard({ position: [node.pos[0] + 830, node.pos[1]] }); app.canvas.ds.offset = [-700, 60]; app.canvas.setDirty(true, true)"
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
    ui.load({**ONE, "length": 9})
    ui.js("await app.extensionManager.command.execute('Workspace.PreviousOpenedWorkflow')")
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
    ui.js(
        "const { subgraph, node: outer } = app.graph.convertToSubgraph(new Set([node])); app.canvas.openSubgraph(subgraph, outer)"
    )
    ui.until("app.canvas.graph !== app.rootGraph")
    ui.page.wait_for_timeout(1000)
    ui.js(
        "Object.assign(app.canvas.ds, { scale: 1, offset: [150 - node.pos[0], 150 - node.pos[1]] }); app.canvas.setDirty(true, true)"
    )
    ui.page.wait_for_timeout(500)
    assert ui.first("x") == [0.1]
    ui.assert_live()


def test_handles_resize_rotate_crop_and_snap(ui):
    ui.load(ONE)
    ui.click(ui.stage(0.3, 0.3))
    ui.drag(ui.stage(0.5, 0.5), ui.stage(0.7, 0.6))
    assert ui.first("x", "y", "width", "height") == pytest.approx([0.1, 0.1, 0.6, 0.6], abs=0.01)
    ui.press("c")
    ui.drag(ui.stage(0.7, 0.4), ui.stage(0.4, 0.4))
    assert [*ui.first("x", "width"), ui.first("crop")[0].right] == pytest.approx([0.1, 0.3, 0.5], abs=0.01)
    ui.press("c")
    ui.drag(ui.stage(0.25, 0.4), ui.stage(0.16, 0.4))
    assert ui.first("x") == [0]
    knob = ui._on_screen(".vc-stage", *ui.js("return editor.stage.knob(editor.session.selection[0])"))
    ui.drag(knob, ui.stage(0.8, 0.41))
    assert ui.first("rotation") == [90]


def test_the_timeline_trims_holds_keys_and_prompts(ui):
    ui.load({**SMALL, "length": 60, "placements": [{"file": CLIP, "frame": 5}, *ONE["placements"]]})
    ui.drag(ui.timeline(5.1, 0), ui.timeline(9.1, 0))
    assert ui.first("frame", "trim", "duration") == [9, 4, 29]
    x, y = ui.timeline(1, 1)
    ui.drag((x + 4, y), (ui.timeline(20, 1)[0] + 4, y))
    ui.click(ui.timeline(30.5))
    ui.press("k")
    ui.enter("X", 160)
    still = ui.layout().placements[1]
    assert (still.x, still.duration, [(key.frame, key.x) for key in still.keys]) == (0.1, 31, [(30, 0.5)])
    ui.drag(ui.timeline(30.5, 1), ui.timeline(25.5, 1))
    ui.root.get_by_label("Add a prompt at the playhead").click()
    ui.enter("Text", "left")
    ui.drag(ui.timeline(59.8, y=35), ui.timeline(49.8, y=35))
    ui.root.get_by_role("button", name="Loop").click()
    layout = ui.layout()
    assert (layout.placements[1].keys[0].frame, layout.loop, layout.prompts[0].model_dump()) == (
        25,
        True,
        {"first": 25, "last": 49, "text": "left"},
    )
    ui.press("=")
    assert ui.js("return editor.timeline.element.scrollWidth > 1.5 * editor.timeline.element.clientWidth")
    ui.press("Space")
    ui.until("editor.session.view.frame !== 25")
    ui.press("Space")


def test_keys_paste_duplicate_multi_select_order_and_delete(ui):
    ui.load(ONE)
    ui.click(ui.stage(0.3, 0.3))
    ui.press("Shift+ArrowRight", "Control+d")
    ui.give("paste", CUT_OUT, "pasted.png")
    ui.press("[", "Control+a")
    ui.enter("Strength", 0.5)
    found = [(p.file, p.frame, p.strength) for p in ui.layout().placements]
    assert found == [(STILL, 0, 0.5), ("pasted.png", 1, 0.5), (STILL, 1, 0.5)] and ui.first("x") == [0.1 + 10 / 320]
    ui.click(ui.timeline(8.5))
    ui.press("Delete", "Delete")
    assert ui.layout().placements == [] and ui.js("return app.graph.nodes.every(({ type }) => type !== 'LoadImage')")


def test_an_upstream_patch_is_placed_like_a_file(ui):
    ui.load(SMALL)
    ui.js(f"""const loader = LiteGraph.createNode('LoadCanvasPatch');
        app.graph.add(loader);
        loader.pos = [0, 2000];
        loader.widgets[0].value = '{STILL}';
        loader.connect(0, node, node.findInputSlot('patch_2'));""")
    assert ui.first("socket") == ["patch_2"]
    ui.js("await app.queuePrompt(0)")
    expect(ui.root.get_by_label("Result")).to_have_attribute("aria-pressed", "true", timeout=120_000)
    assert ui.js("return editor.session.info(editor.session.layout.placements[0]).size") == [320, 256]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 1, "placements": [{"file": "a", "frmae": 1}]}', r"placements\[0\].frmae"),
        ('{"version": 3}', "newer"),
        ("{oops", "mistake"),
    ],
)
def test_a_malformed_or_newer_layout_is_kept_and_explained(ui, text, message):
    ui.load(text)
    expect(ui.root.locator(".vc-source p")).to_have_text(re.compile(message))
    ui.root.locator(".vc-source p").click()
    ui.press("p", "Delete")
    assert ui.exports() == [text]


def test_a_missing_file_is_shown_as_text_and_can_be_relinked(ui):
    markup = "<img src=x onerror=alert(1)>.png"
    ui.load(
        {
            **SMALL,
            "placements": [
                {"file": markup},
                {"file": markup, "frame": 3},
                {"file": STILL.replace("/", "\\"), "frame": 5},
            ],
        }
    )
    ui.click(ui.stage(0.5, 0.5))
    expect(ui.root.locator(".vc-inspector .vc-warn")).to_contain_text(f"{markup} is missing")
    assert ui.root.locator("img").count() == 0
    with ui.page.expect_file_chooser() as chooser:
        ui.root.get_by_text("Relink").click()
    chooser.value.set_files(CUT_OUT)
    expect(ui.root.locator(".vc-inspector h4")).to_have_text("cutout.png")
    assert [p.file for p in ui.layout().placements[:2]] == ["cutout.png"] * 2
    assert ui.js("return editor.session.info(editor.session.layout.placements[2]).size") == [320, 256]


def test_the_stage_agrees_with_the_preview_within_a_pixel(ui, server):
    colours = numpy.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]], numpy.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(colours.reshape(2, 2, 3).repeat(300, 0).repeat(400, 1)).save(
        server.folder / "input" / "phone.jpg", exif=exif, quality=95
    )
    key = {"frame": 9, "x": 0.4, "y": 0.3, "width": 0.7, "height": 0.5, "rotation": 70, "easing": "ease_out"}
    for fit in ("cover", "contain"):
        placement = {
            "file": "phone.jpg",
            "x": -0.1,
            "width": 0.6,
            "height": 0.8,
            "fit": fit,
            "crop": {"left": 0.2},
            "keys": [key],
        }
        ui.load(layout := {**SMALL, "placements": [placement]})
        ui.click(ui.timeline(4.5))
        ui.until("editor.session.picture(editor.session.layout.placements[0], 4)")
        ui.settle()
        data = ui.js("return editor.stage.content.toDataURL().split(',')[1]")
        stage = numpy.array(
            Image.open(io.BytesIO(base64.b64decode(data))).convert("RGBa").resize((320, 256), Image.BOX)
        )[..., :3]
        canvas = Layout.read(json.dumps(layout)).canvas(lambda name: open_patch(server.folder / "input" / name))
        preview = VideoCanvasPreview.execute(canvas, 4, 4).args[0][0].numpy() * 255
        for colour in colours.astype(int):
            ours, theirs = (numpy.argwhere(numpy.abs(image - colour).max(-1) < 100) for image in (stage, preview))
            assert numpy.abs(ours.mean(0) - theirs.mean(0)).max() < 0.5
            assert numpy.abs(numpy.percentile(ours, [1, 99], 0) - numpy.percentile(theirs, [1, 99], 0)).max() <= 1


def test_the_loader_node_uploads_a_clip(ui, server):
    ui.load(SMALL)
    with ui.page.expect_file_chooser() as chooser:
        ui.click(ui.stage(0.5, 0.5))  # a browser opens a file dialog only after a real click
        ui.js(
            "window.loader = app.graph.add(LiteGraph.createNode('LoadCanvasPatch')); loader.widgets.find(({ name }) => name === 'upload a clip').callback()"
        )
    chooser.value.set_files(CUT_OUT.with_name("other_clip.mp4"))
    ui.until("loader.widgets[0].value === 'other_clip.mp4'")
    assert open_patch(server.folder / "input" / "other_clip.mp4").count == 17


def test_both_themes(ui):
    ui.load(ONE)
    brightness = []
    for palette in ("light", "dark"):
        ui.js("await app.extensionManager.setting.set('Comfy.ColorPalette', argument)", palette)
        ui.page.wait_for_timeout(600)
        brightness.append(
            numpy.array(Image.open(io.BytesIO(ui.root.locator(".vc-timeline").screenshot())).convert("L")).mean()
        )
    assert brightness[0] > 170 and brightness[1] < 70


def test_javascript_reads_the_same_geometry_and_layouts_as_python(ui):
    table = json.loads((ROOT / "tests" / "support" / "geometry_cases.json").read_bytes())
    poses, slots, rewritten = ui.page.evaluate(
        """async ([table, text]) => {
        const g = await import('/extensions/videocanvas/editor/geometry.js'), l = await import('/extensions/videocanvas/editor/layout.js');
        const m = await import('/extensions/videocanvas/editor/models.js');
        const poses = table.poses.map(({ canvas, source, frame, placement }) => {
            const p = l.newPlacement({ file: 'a', ...placement }), aspect = canvas[0] / canvas[1], box = g.boxAt([p, ...p.keys], frame);
            const { shown, filled } = g.fitted(p, source, box, aspect);
            return [shown, g.corners(g.multiply(g.boxMatrix(box, aspect), g.onto(filled)))];
        });
        const slots = Object.keys(table.slot_starts).map((model) => [...Array(23).keys()].filter((t) => m.startsSlot(model, t)));
        return [poses, slots, l.serialise(l.parse(text))];
    }""",
        [table, json.dumps(VERSION_1)],
    )
    for (shown, corners), case in zip(poses, table["poses"], strict=True):
        numpy.testing.assert_allclose(
            [*shown, *numpy.ravel(corners)], [*case["shown"], *numpy.ravel(case["corners"])], atol=1e-9
        )
    assert slots == list(table["slot_starts"].values())
    assert Layout.read(rewritten) == Layout.read(json.dumps(VERSION_1))


def test_a_matte_is_chosen_shown_and_removed(ui, tmp_path):
    ui.load(ONE)
    ui.click(ui.stage(0.3, 0.3))
    (matte := Image.new("L", (32, 32))).paste(255, (0, 0, 16, 32))
    matte.save(tmp_path / "left_half.png")
    with ui.page.expect_file_chooser() as chooser:
        ui.root.get_by_text("Add matte…").click()
    chooser.value.set_files(tmp_path / "left_half.png")
    ui.until("editor.session.layout.placements[0].matte && editor.session.picture(editor.session.selection[0], 0)")
    alphas = ui.js("""const { image } = editor.session.picture(editor.session.selection[0], 0);
        const context = new OffscreenCanvas(4, 1).getContext('2d');
        context.drawImage(image, 0, 0, 4, 1);
        return [0, 3].map((x) => context.getImageData(x, 0, 1, 1).data[3]);""")
    assert alphas == [255, 0] and ui.layout().version == 2 and ui.first("matte") == ["left_half.png"]
    ui.root.get_by_text("Remove matte").click()
    assert ui.layout() == Layout.read(json.dumps(ONE))


@pytest.mark.parametrize(("kind", "widget"), [("LoadCanvasPatch", "file"), ("LoadImageMask", "image")])
def test_paint_from_the_mask_editor_is_what_is_generated(ui, server, tmp_path, kind, widget):
    page, workflow = ui.page, json.loads((ROOT / "workflows" / "sketch_inpaint.json").read_bytes())
    for node in workflow["nodes"]:
        if node["type"] == "LoadCanvasPatch":
            node["widgets_values"][0] = STILL
    page.evaluate("(workflow) => app.loadGraphData(workflow)", workflow)
    node = f"app.graph.nodes.find((node) => node.type === '{kind}')"
    page.evaluate(f"() => {{ app.canvas.centerOnNode({node}); app.canvas.selectItems([{node}]); }}")
    page.wait_for_function(f"() => {node}.imgs?.length")
    page.evaluate("() => app.extensionManager.command.execute('Comfy.MaskEditor.OpenMaskEditor')")
    (picture := page.locator("#maskEditorCanvasContainer")).wait_for()
    page.wait_for_timeout(1500)
    box = picture.bounding_box()
    ui.drag(*((box["x"] + x * box["width"], box["y"] + 0.1 * box["height"]) for x in (0.1, 0.3)))
    page.get_by_role("dialog").get_by_text("Save", exact=True).click()
    picture.wait_for(state="detached")
    prompt = page.evaluate("async () => (await app.graphToPrompt()).output")
    page.evaluate("() => app.loadGraphData(JSON.parse(JSON.stringify(app.graph.serialize())))")
    assert page.evaluate("async () => (await app.graphToPrompt()).output") == prompt
    ids = {node["class_type"]: key for key, node in prompt.items()}
    assert "painted" in prompt[ids[kind]]["inputs"][widget]
    prompt = {key: prompt[key] for key in "12345"} | {
        "a": {"class_type": "VideoCanvasPreview", "inputs": {"canvas": [ids["VideoCanvasInpaint"], 0], "last": 0}},
        "b": {"class_type": "MaskToImage", "inputs": {"mask": ["a", 1]}},
        "c": {"class_type": "SaveImage", "inputs": {"images": ["b", 0], "filename_prefix": tmp_path.name}},
    }
    queued = page.request.post(f"{server.url}/prompt", data={"prompt": prompt}).json()["prompt_id"]
    while not (history := page.request.get(f"{server.url}/history/{queued}").json()):
        page.wait_for_timeout(100)
    saved = page.request.get(f"{server.url}/view", params=history[queued]["outputs"]["c"]["images"][0]).body()
    mask = Image.open(io.BytesIO(saved)).convert("L")
    assert mask.getpixel((64, 25)) == 255 and mask.getpixel((290, 25)) == 0
