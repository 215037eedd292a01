"""The editor never loses work, and never shows one thing while it exports another."""

import json
import re
from random import Random

import pytest
from PIL import Image
from playwright.sync_api import expect

from videocanvas.tests.support.api import call, until
from videocanvas.tests.support.editor import BOX, CLIP, CUT_OUT, EMPTY_GRAPH, MEDIA, ONE, SMALL, STILL, plain

KEYED = {**SMALL, "placements": [{"file": STILL, **BOX, "keys": [{"frame": 8, **BOX, "x": 0.5}]}]}
TWO = {**SMALL, "placements": [*ONE["placements"], {"file": CUT_OUT, **BOX, "x": 0.2}]}


def node_count(ui):
    return ui.js("return app.graph.nodes.length")


@pytest.mark.host
def test_undo_works_after_a_run_and_a_click_keeps_redo(ui):
    ui.load(ONE)
    steps = [ui.layout()]
    for _ in range(3):
        ui.assert_live()
        steps.append(ui.layout())
    assert ui.run() == 1
    ui.page.wait_for_timeout(500)  # Save Video grows with its preview
    for undo, expected in zip(
        (lambda: ui.click("Undo"), *[lambda: ui.press("Control+z")] * 2), steps[-2::-1], strict=True
    ):
        undo()
        assert plain(ui.layout()) == plain(expected)
    ui.click(ui.stage(0.9, 0.9))
    ui.press("Control+y", "Control+Shift+Z")
    ui.click("Redo")
    assert ui.layout() == steps[-1]


@pytest.mark.host
def test_the_hosts_own_undo_takes_back_one_gesture_and_leaves_the_editor_live(ui):
    ui.load(ONE)
    ui.assert_live()
    once = ui.layout()
    ui.page.wait_for_timeout(300)  # the host adds to a step whatever changes within 50 ms of it
    ui.assert_live()
    twice = ui.js("return editor.session.text")
    ui.click(EMPTY_GRAPH)
    ui.press("Control+z")
    ui.until(f"editor.session.text !== {json.dumps(twice)}")  # the host loads the whole graph again
    assert ui.layout() == once
    ui.assert_live()


def test_a_held_arrow_is_one_step_and_the_selection_stays_on_its_layer(ui):
    ui.load(TWO)
    ui.click(ui.stage(0.15, 0.3))
    for _ in range(5):
        ui.page.keyboard.down("ArrowRight")
    ui.page.keyboard.up("ArrowRight")
    assert ui.first("x") == pytest.approx([0.1 + 5 / 320])
    ui.press("]", "Control+z")
    ui.assert_says(".vc-inspector h4", "1  start.png")
    ui.press("Control+z")
    assert plain(ui.layout()) == plain(TWO)


@pytest.mark.host
def test_delete_takes_the_smallest_thing_and_never_the_node(ui):
    ui.load(KEYED)
    nodes = node_count(ui)
    ui.click(ui.on_screen("editor.root", 300, -70))  # the node's title
    ui.drop(ui.stage(0.7, 0.7), MEDIA / "cutout.png")
    ui.press("Delete")
    assert len(ui.layout().placements) == 1
    ui.click(ui.timeline(8.5, 0))
    ui.press("Delete")
    assert ui.first("keys") == [[]]
    ui.field("Fit").focus()
    ui.press("Delete", "Delete")
    assert ui.layout().placements == [] and node_count(ui) == nodes


@pytest.mark.host
def test_copy_paste_and_duplicate_make_layers(ui):
    ui.load(ONE)
    nodes = node_count(ui)
    ui.click(ui.stage(0.3, 0.3))
    ui.press("Control+d", "Control+c")
    ui.click(ui.timeline(5.5))
    ui.press("Control+v", "Control+x", "Control+v")
    assert [p.frame for p in ui.layout().placements] == [0, 0, 5]
    ui.js("""const blob = await (await fetch('/api/view?filename=cutout.png&subfolder=videocanvas&type=input')).blob();
        await navigator.clipboard.write([new ClipboardItem({ 'image/png': blob })])""")
    ui.press("Control+v")
    ui.until("editor.session.layout.placements.length === 4")
    assert node_count(ui) == nodes


@pytest.mark.host
def test_what_is_typed_after_p_is_rendered_through_the_text_encoder(ui, server):
    ui.load(ONE)
    ui.js("""const find = (type) => app.graph.nodes.find((each) => each.type === type);
        const words = app.graph.add(LiteGraph.createNode('WordEncoder')), sampler = find('VideoCanvasSampler');
        words.pos = [0, 2000];
        find('VideoCanvasSketchModel').connect(2, words, 0);
        words.connect(0, sampler, sampler.findInputSlot('clip'));""")
    ui.click(ui.timeline(5.5))
    ui.page.keyboard.type(text := f"pa fox skips, {ui.js('return LiteGraph.vueNodesMode')}")
    assert ui.run(lambda: ui.press("Control+Enter")) == 1
    assert (server.folder / "output" / "encoded.txt").read_text("utf-8") == text[1:] == ui.layout().prompts[0].text


@pytest.mark.host
def test_a_field_exports_what_it_shows(ui):
    ui.load(ONE)
    ui.click(ui.stage(0.3, 0.3))
    ui.type("X", 64)
    assert ui.first("x") == [0.2]
    ui.press("Control+z")
    expect(ui.field("X")).to_have_value("32")
    assert ui.first("x") == [0.1]
    ui.type("X", 96)
    ui.press("Escape")
    assert ui.first("x") == [0.1]


@pytest.mark.host
def test_an_upload_outlives_an_undo_and_a_change_of_tab(ui):
    held = []
    ui.load(SMALL)
    ui.load(ONE, others_stay=True)
    ui.assert_live()
    ui.page.route("**/upload/image", lambda route: held.append(route))  # noqa: PLW0108
    with ui.page.expect_request("**/upload/image"):
        ui.drop(ui.stage(0.7, 0.7), MEDIA / "cutout.png", wait=False)
    ui.press("Control+z")
    ui.tab(0)
    with ui.page.expect_response("**/videocanvas/info*cutout*"):
        held[0].continue_()
    assert ui.layout().placements == []
    ui.tab(1)
    ui.until("editor.session.layout.placements.length === 2")
    assert [(p.file, p.x == 0.1) for p in ui.layout().placements] == [(STILL, True), ("cutout.png", False)]


@pytest.mark.host
def test_a_result_goes_to_its_own_workflow_and_says_when_it_is_outdated(ui, server):
    ui.load(layout := {**ONE, "length": 60})
    ui.load(layout, others_stay=True)
    ui.js("app.graph.nodes.find((each) => each.type === 'VideoCanvasSampler').widgets[0].value = Date.now()")
    with ui.page.expect_response("**/api/prompt") as queued:
        ui.click("Run")
    ui.tab(0)
    until(lambda: call(server, f"/history/{queued.value.json()['prompt_id']}"))
    assert ui.takes() == []
    ui.tab(1)
    ui.assert_says(".vc-badge", re.compile("^Take 1$"))
    ui.click("Result")
    ui.assert_live()
    ui.press("r")
    ui.assert_says(".vc-badge", "out of date")
    ui.press("Control+z", "r")
    ui.assert_says(".vc-badge", re.compile("^Take 1$"))


@pytest.mark.host
def test_a_refusal_shows_before_the_run_and_a_failure_in_the_full_window(ui):
    ui.load({**ONE, "prompts": [{"text": "a word that the sketch model lacks"}]})
    ui.click("Full window")
    ui.run()
    ui.assert_says(".vc-status p", "has no text encoder")
    expect(ui.toasts("has no text encoder")).to_be_visible()
    ui.click("Full window")
    ui.load({**SMALL, "placements": [{"file": STILL, "role": "reference"}]})
    ui.assert_says(
        ".vc-status p", "Placement 1 (videocanvas/start.png) is a reference picture, which the sketch model cannot"
    )
    ui.dismiss_toasts()


def test_a_new_frame_rate_keeps_everything_at_its_time(ui):
    clip = {"file": CLIP, "frame": 3, "trim": 2, "duration": 6, "keys": [{"frame": 6}]}
    placements = [clip, {"file": STILL, "frame": -1}]
    ui.load({**SMALL, "placements": placements, "prompts": [{"first": 6, "last": 11, "cut": True}], "markers": [9]})
    ui.enter("Frame rate", 24)
    layout = ui.layout()
    assert [layout.length, *ui.first("frame", "trim", "duration"), layout.placements[0].keys[0].frame] == [
        34,
        6,
        4,
        12,
        12,
    ]
    assert (layout.prompts[0].first, layout.prompts[0].last, layout.markers, layout.placements[1].frame) == (
        12,
        23,
        [18],
        -1,
    )


def test_a_cut_out_stays_whole_in_another_shape_or_as_another_file(ui, tmp_path):
    ui.load(
        {**SMALL, "height": 180, "placements": [{"file": CUT_OUT, "x": 0.4, "y": 0.3, "width": 0.225, "height": 0.4}]}
    )
    ui.enter("Width", 180)
    ui.enter("Height", 320)
    width, height = ui.first("width", "height")
    assert (width * 180, height * 320) == pytest.approx((72, 72), abs=0.01)
    Image.new("RGB", (90, 30), "red").save(tmp_path / "wide.png")
    ui.click(ui.timeline(0.5, 0))
    ui.pick_file("Replace file…", tmp_path / "wide.png")
    ui.assert_says(".vc-inspector h4", "wide.png")
    width, height = ui.first("width", "height")
    assert (width * 180, height * 320) == pytest.approx((72, 24), abs=0.01)


def test_a_shorter_canvas_still_runs_and_a_last_frame_follows_the_end(ui):
    prompts = [{"first": 0, "last": 11, "text": "left"}, {"first": 12, "text": "right"}]
    ui.load({**SMALL, "placements": [{"file": STILL, "frame": -1}], "prompts": prompts})
    ui.drag(ui.timeline(16.5, 0), ui.timeline(12.5, 0))
    ui.drag(ui.timeline(12.5, 0), ui.timeline(16.5, 0))
    ui.press("Escape")
    ui.enter("Frames", 10)
    assert ui.first("frame") == [-1] and [(p.first, p.last) for p in ui.layout().prompts] == [(0, -1)]
    assert ui.run() == 1


def test_a_file_that_exists_is_never_called_missing(ui):
    ui.load({**KEYED, "length": 6})
    ui.click(ui.timeline(8.5, 0))
    ui.assert_says(".vc-inspector .vc-warn", "A key lies past the canvas's end")
    expect(ui.root.get_by_text("Relink…")).to_be_hidden()
    ui.press("Delete", "Escape")
    ui.page.route("**/videocanvas/info*", lambda route: route.abort())
    ui.enter("Frame rate", 6)
    ui.assert_says(".vc-status p", "cannot be reached")
    assert not ui.js("return editor.session.trouble(editor.session.layout.placements[0])")
    ui.page.unroute_all()
    ui.until("editor.session.info(editor.session.layout.placements[0]) && !editor.session.media.offline")
    ui.errors[:] = [error for error in ui.errors if "ERR_FAILED" not in error]


def test_a_frame_that_has_not_come_is_neither_frame_0_nor_unknown(ui):
    held = []
    ui.page.route(re.compile(r"/sheet\?.*start=16"), lambda route: held.append(route))  # noqa: PLW0108
    ui.load({**SMALL, "placements": [{"file": CLIP}]})
    ui.click(ui.timeline(16.5))
    ui.assert_says(".vc-badge", "Loading")
    middle = "return [...editor.stage.content.getContext('2d').getImageData(99, 99, 1, 1).data]"
    assert ui.js(middle) == [85, 85, 85, 255]
    held.pop().fulfill(body="no picture")
    ui.assert_says(".vc-badge", "could not be loaded")
    ui.page.unroute_all(behavior="ignoreErrors")
    assert ui.content()[..., 2].mean() > 120


@pytest.mark.host
def test_a_chained_editor_knows_its_canvas_and_numbers_its_tracks_as_the_errors_do(ui):
    ui.load({"version": 1, "placements": [{"file": "gone.png"}, {"file": STILL, "frame": 40}]})
    ui.js(
        """const first = app.graph.add(LiteGraph.createNode('VideoCanvasEditor'));
        first.pos = [0, 3000];
        first.widgets[0].value = argument;
        first.connect(0, node, node.findInputSlot('canvas'));
        first.collapse();""",
        json.dumps(TWO),
    )
    root = ui.page.locator(".vc-editor:visible").first
    expect(root.locator(".vc-inspector p:visible").first).to_contain_text(
        "320 \N{MULTIPLICATION SIGN} 256, 17 frames at 12 fps"
    )
    root.click(position={"x": 40, "y": 60})
    ui.press("PageUp", "Delete", "PageUp")
    expect(root.locator(".vc-inspector h4:visible")).to_have_text("3  start.png")
    expect(root.locator(".vc-status")).to_contain_text("Placement 3 (videocanvas/start.png) starts at frame 40")


def test_a_typed_crop_is_a_dragged_one(ui):
    ui.load(ONE)
    ui.click(ui.stage(0.3, 0.3))
    ui.press("c")
    ui.drag(ui.stage(0.5, 0.3), ui.stage(0.4, 0.3))
    dragged = [*ui.first("x", "width"), ui.first("crop")[0].right]
    ui.press("Control+z")
    ui.enter("Crop right %", 25)
    assert [*ui.first("x", "width"), ui.first("crop")[0].right] == [0.1, 0.3, 0.25] == pytest.approx(dragged, abs=0.01)


def test_a_selected_layer_is_dragged_from_under_another_and_escape_abandons_a_drag(ui):
    ui.load(TWO)
    ui.click(ui.timeline(0.5, 0))
    ui.drag(ui.stage(0.3, 0.3), ui.stage(0.3, 0.6))
    assert [p.y for p in ui.layout().placements] == pytest.approx([0.4, 0.1], abs=0.03)
    before = ui.layout()
    ui.drag(ui.stage(0.3, 0.7), ui.stage(0.7, 0.7), release=False)
    assert ui.layout() != before
    ui.press("Escape")
    ui.page.mouse.move(*ui.stage(0.8, 0.7))
    ui.page.mouse.up()
    assert ui.layout() == before


def test_200_random_gestures_export_what_they_show_and_can_all_be_undone(ui):
    rng = Random(19)
    ui.load(SMALL)
    ui.load(first := {**SMALL, "length": 33, "placements": [{"file": CLIP}, *KEYED["placements"]]}, others_stay=True)

    def anywhere():
        return ui.stage(rng.random(), rng.random())

    def on_a_track():
        row = f"editor.timeline.head + {rng.choice([15, 45, 75])}"
        return ui.on_screen("editor.timeline.canvas", f"editor.timeline.x({rng.uniform(0, 33)})", row)

    def typed():
        if labels := [label for label in ("X", "Rotation", "Duration", "Feather", "Zoom") if ui.field(label).count()]:
            ui.enter(rng.choice(labels), rng.randint(1, 12))

    def run():
        ui.run()
        ui.dismiss_toasts()
        ui.click(ui.timeline(3))

    keys = [
        "k",
        "m",
        "s",
        "[",
        "]",
        "Delete",
        "Control+d",
        "ArrowLeft",
        "Shift+ArrowUp",
        "Alt+ArrowRight",
        "PageDown",
        "n",
        "Escape",
        "v",
        "v",
        "c",
        "b",
        "l",
        "u",
        "g",
        "a",
    ]
    gestures = {
        lambda: ui.drag(anywhere(), anywhere(), anywhere()): 50,
        lambda: ui.drag(on_a_track(), on_a_track()): 25,
        lambda: ui.click(ui.timeline(rng.uniform(0, 33))): 20,
        lambda: ui.press(rng.choice(keys)): 55,
        lambda: ui.press(rng.choice(["Control+z", "Control+z", "Control+y"])): 20,
        typed: 12,
        lambda: ui.drop(anywhere(), MEDIA / rng.choice(["cutout.png", "clip.mp4", "song.mp3"])): 10,
        lambda: (ui.tab(0), ui.tab(1), ui.click(ui.timeline(2))): 5,
        run: 3,
    }
    order, seen = [gesture for gesture, count in gestures.items() for _ in range(count)], set()
    rng.shuffle(order)
    for gesture in order:
        gesture()
        seen.add(ui.layout().write())
    assert len(order) == 200 and len(seen) > 40
    while ui.js("return editor.session.canUndo"):
        ui.page.keyboard.press("Control+z")
    assert ui.exports() == [json.dumps(first)] and plain(ui.layout()) == plain(first)
