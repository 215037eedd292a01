"""Works the editor with real mouse, key and drag events. Scripts only read it, or set up the graph around it."""

import base64
import io
import json
import time

import numpy
from PIL import Image
from playwright.sync_api import expect

from videocanvas.tests.support import ROOT, template
from videocanvas.tests.support.browser import until_ready
from videocanvas_core.canvas.layout import Layout

MEDIA = ROOT / "workflows" / "media" / "videocanvas"
STILL, CLIP, CUT_OUT, SONG = (f"videocanvas/{name}" for name in ("start.png", "clip.mp4", "cutout.png", "song.mp3"))
SMALL = {"version": 2, "width": 320, "height": 256, "length": 17, "fps": 12}
BOX = {"x": 0.1, "y": 0.1, "width": 0.4, "height": 0.4}
ONE = {**SMALL, "placements": [{"file": STILL, **BOX}]}
# The editor that is on screen, which need not be the one that its node exports.
SHOWN = """[...(await import('/extensions/videocanvas/host/seat.js')).seats].map((seat) => seat.editor)
    .findLast((editor) => editor?.root.checkVisibility())"""
NODE = "app.canvas.graph.nodes.findLast((node) => node.type === 'VideoCanvasEditor')"
IS_UNMASKED = """([x, y]) => {
    const top = document.elementFromPoint(x, y);
    return getComputedStyle(top).position !== 'fixed' || top.offsetWidth < innerWidth || top.matches('.vc-editor');
}"""
EMPTY_GRAPH = 1300, 960  # a point on the screen with no node under it
RUN = 120_000


class Driver:
    def __init__(self, page):
        self.page, self.root = page, page.locator(".vc-editor:visible").last

    def js(self, body, argument=None):
        return self.page.evaluate(f"async (argument) => {{ const editor = {SHOWN}, node = {NODE}; {body} }}", argument)

    def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not self.js(f"return Boolean(editor && ({condition}))"):
            assert time.monotonic() < deadline, condition
            self.page.wait_for_timeout(40)
        self.settle()

    def settle(self):
        self.page.evaluate("async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); }")

    def load(self, layout, zoom=1, others_stay=False):
        """The starting template in a new tab, with this layout, and with two steps for each window."""
        workflow, text = template("sketch_editor"), layout if isinstance(layout, str) else json.dumps(layout)
        for node in workflow["nodes"]:
            node.pop("widgets_values_named", None)
            if node["type"] == "VideoCanvasEditor":
                node["widgets_values"] = [text]
            if node["type"] == "VideoCanvasSampler":
                node["widgets_values"][2] = 2
        workflow["extra"] = {"ds": {"scale": zoom, "offset": [80, 60]}}
        self.open(workflow, others_stay)
        known = """editor.session.layout.placements.every(
            (p) => p.socket || editor.session.info(p) || editor.session.trouble(p))"""
        self.until(f"editor.session.text === {json.dumps(text)} && {known}")
        # The host fades a loaded graph in, and the plan may add a line that moves the timeline.
        self.until("editor.session.problem || editor.session.forecast.model")

    def open(self, workflow, others_stay=False):
        self.page.evaluate(
            """async ([workflow, stay]) => {
            const store = app.extensionManager.workflow;
            await app.loadGraphData(workflow);
            for (const old of stay ? [] : [...store.openWorkflows])
                if (!store.isActive(old)) await store.closeWorkflow(old);
        }""",
            [workflow, others_stay],
        )

    def tab(self, index):
        self.page.locator(".workflow-tabs .workflow-tab").nth(index).click()
        self.page.wait_for_function(
            "(n) => app.extensionManager.workflow.isActive(app.extensionManager.workflow.openWorkflows.at(n))",
            arg=index,
        )
        self.until("true")

    def into_subgraph(self):
        self.js("""const { subgraph, node: outer } = app.graph.convertToSubgraph(new Set([node]));
            app.canvas.openSubgraph(subgraph, outer)""")
        self.until("app.canvas.graph !== app.rootGraph")
        self.page.wait_for_timeout(1000)
        self.js("""Object.assign(app.canvas.ds, { scale: 1, offset: [150 - node.pos[0], 150 - node.pos[1]] });
            app.canvas.setDirty(true, true)""")
        self.page.wait_for_timeout(500)

    def centre_on(self, kind):
        self.js(
            """app.canvas.ds.scale = 1;
            app.canvas.centerOnNode(app.graph.nodes.find((each) => each.type === argument));
            app.canvas.setDirty(true, true)""",
            kind,
        )

    def on_screen(self, element, x, y):
        return self.js(
            f"""const element = {element}, box = element.getBoundingClientRect();
            const scale = box.width / element.offsetWidth;
            return [box.x + ({x}) * scale, box.y + ({y}) * scale]"""
        )

    def stage(self, x, y):
        frame = "editor.stage.frame"
        return self.on_screen(
            "editor.stage.element", f"{frame}[0] + {x} * {frame}[2]", f"{frame}[1] + {y} * {frame}[3]"
        )

    def timeline(self, frame, track=None, lane="Time"):
        y = (
            f"(editor.timeline.lanes.indexOf('{lane}') + 0.5) * 22"
            if track is None
            else f"editor.timeline.y({track}) + 15"
        )
        return self.on_screen("editor.timeline.canvas", f"editor.timeline.x({frame})", y)

    def reach(self, point):
        """The host takes all pointer input with a mask over the window while it opens a file or closes a dialog."""
        self.page.wait_for_function(IS_UNMASKED, arg=list(point))

    def drag(self, start, *through, release=True):
        self.reach(start)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        for point in through:
            self.page.mouse.move(*point, steps=2)
        if release:
            self.page.mouse.up()
        self.settle()

    def click(self, target):
        if isinstance(target, str):
            (button := self.root.get_by_role("button", name=target, exact=True)).hover()  # once nothing covers it
            button.click(force=True)  # even if it is disabled
        else:
            self.reach(target)
            self.page.mouse.click(*target)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def field(self, label):
        return self.root.locator(f"[aria-label='{label}']:visible")

    def type(self, label, value):
        self.field(label).click(click_count=3)
        self.page.keyboard.type(str(value))
        self.settle()

    def enter(self, label, value):
        self.type(label, value)
        self.press("Enter")

    def choose(self, label, value):
        self.field(label).select_option(value)
        self.settle()

    def drop(self, point, *paths, wait=True):
        """Through the browser's own drag input."""
        count, devtools = wait and len(self.layout().placements), self.page.context.new_cdp_session(self.page)
        self.reach(point)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            devtools.send("Input.dispatchDragEvent", {"type": kind, "x": point[0], "y": point[1], "data": data})
        devtools.detach()
        if wait:
            self.until(f"editor.session.layout.placements.length === {count + len(paths)}")

    def pick_file(self, button, path):
        with self.page.expect_file_chooser() as chooser:
            self.click(button)
        chooser.value.set_files(path)

    def run(self, start=None):
        """To its end. Gives the number of takes."""
        self.until("editor.session.lastJob !== undefined")
        self.js("window.started = { session: editor.session, after: editor.session.lastJob }")
        (start or (lambda: self.click("Run")))()
        self.until("started.session.lastJob !== started.after && !started.session.running", RUN / 1000)
        return len(self.takes())

    def takes(self):
        self.until("editor.session.lastJob !== undefined")
        return self.js("return editor.session.takes")

    def command(self, name):
        """One of ComfyUI's own, which may wait for a dialog."""
        self.page.evaluate("(name) => void app.extensionManager.command.execute(name)", name)

    def save(self, name=None):
        """With Ctrl+S, and a name if it is asked for one. Gives what is then on disk."""
        with self.page.expect_response(lambda r: r.request.method == "POST" and "userdata/workflows" in r.url) as saved:
            self.command("Comfy.SaveWorkflowAs") if name else self.press("Control+s")
            if name:
                (field := self.page.get_by_role("dialog").get_by_role("textbox")).fill(name)
                field.press("Enter")
                field.wait_for(state="hidden")
        self.page.wait_for_function("() => !app.extensionManager.workflow.activeWorkflow.isTemporary")
        return self.page.request.get(saved.value.url.partition("?")[0]).json()

    def open_saved(self, name):
        (sidebar := self.page.get_by_role("button", name="Workflows (w)")).click()
        self.page.get_by_role("treeitem", name=name).last.click()
        self.page.wait_for_function(
            "(name) => app.extensionManager.workflow.activeWorkflow.filename === name", arg=name
        )
        sidebar.click()
        self.until("editor.session.forecast.model")

    def reload(self):
        self.page.reload()
        until_ready(self.page)
        self.until("editor.session.forecast.model", 60)

    def dismiss_toasts(self):
        self.js("const { toast } = app.extensionManager; (toast.dismissAll ?? toast.removeAll)()")

    def toasts(self, text):
        return self.page.locator(".p-toast-message, [data-toast-kind]").filter(has_text=text)

    def exports(self):
        prompt = self.page.evaluate("async () => (await app.graphToPrompt()).output")
        return [node["inputs"]["layout"] for node in prompt.values() if node["class_type"] == "VideoCanvasEditor"]

    def layout(self):
        """What is exported, once it is checked to be what is shown."""
        exported, shown = self.js("""const prompt = (await app.graphToPrompt()).output;
            const texts = Object.values(prompt).filter((each) => each.class_type === 'VideoCanvasEditor');
            return [texts.at(-1).inputs.layout, JSON.stringify(editor.session.layout)]""")
        exported = Layout.read(exported)
        assert plain(Layout.read(json.dumps(json.loads(shown) | {"version": 3}))) == plain(exported)
        return exported

    def first(self, *names):
        placement = self.layout().placements[0]
        return [getattr(placement, name) for name in names]

    def assert_live(self):
        """A further edit, by a real drag, reaches the export."""
        x, y, width, height = self.first("x", "y", "width", "height")
        self.drag(self.stage(x + width / 2, y + height / 2), self.stage(x + width / 2 + 0.07, y + height / 2))
        now = self.first("x", "y")
        assert x + 0.02 < now[0] < x + 0.11 and abs(now[1] - y) < 0.04

    def content(self):
        """The stage's picture at the small canvas's size, as premultiplied RGBA."""
        self.until("!editor.stage.state")
        data = base64.b64decode(self.js("return editor.stage.content.toDataURL().split(',')[1]"))
        return numpy.array(Image.open(io.BytesIO(data)).convert("RGBa").resize((320, 256), Image.BOX)).astype(int)

    def assert_says(self, selector, text):
        expect(self.root.locator(f"{selector}:visible").first).to_contain_text(text, timeout=RUN // 4)


def node_in(workflow, kind="VideoCanvasEditor"):
    return next(node for node in workflow["nodes"] if node["type"] == kind)


def layout_in(workflow):
    return Layout.read(node_in(workflow)["widgets_values"][0])


def plain(layout):
    """The editor writes the newest version, whichever it has read."""
    return (Layout.read(json.dumps(layout)) if isinstance(layout, dict) else layout).model_dump(exclude={"version"})
