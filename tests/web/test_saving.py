"""Edits and takes outlast saving, reloading, other tabs and ComfyUI's own undo."""

import json
import re
import shutil
import uuid

import pytest
import torch
from playwright.sync_api import expect

from videocanvas.tests.support import STORED
from videocanvas.tests.support.api import call, until
from videocanvas.tests.support.editor import BOX, EMPTY_GRAPH, MEDIA, ONE, SMALL, STILL, layout_in, node_in, plain
from videocanvas_core.media.files import open_patch

pytestmark = pytest.mark.host
TINY = {**ONE, "width": 64, "height": 64, "length": 5}
SAMPLER = "app.graph.nodes.find((each) => each.type === 'VideoCanvasSampler')"


def fresh_name():
    return uuid.uuid4().hex[:8]


def new_seed(ui):
    return ui.js(f"return {SAMPLER}.widgets[0].value = Date.now()")


def save_as(ui, name):
    """Until the server has heard of it."""
    with ui.page.expect_response(lambda r: r.url.endswith("/takes") and name in r.request.post_data):
        ui.save(name)


def saved_with_a_take(ui):
    ui.load(TINY)
    new_seed(ui)
    ui.run()
    save_as(ui, name := fresh_name())
    return name


def save_over(ui, name):
    ui.command("Comfy.SaveWorkflowAs")
    (field := ui.page.get_by_role("dialog").get_by_role("textbox")).fill(name)
    field.press("Enter")
    ui.page.get_by_role("button", name="Overwrite").click()


def drop_first_video(ui, server):
    """On the graph, once its own workflow is closed."""
    video = server.folder / "output" / ui.takes()[0]["video"].removesuffix(" [output]")
    ui.load(SMALL)
    ui.drop(EMPTY_GRAPH, video, wait=False)


def test_edits_after_a_run_and_a_reload_reach_the_file_and_a_copy_keeps_the_takes(ui):
    ui.load(ONE)
    assert ui.run() == 1
    assert "takes" not in node_in(ui.save(fresh_name()))["properties"]
    ui.reload()
    assert len(ui.takes()) == 1
    ui.assert_live()
    seed, saved = new_seed(ui), ui.save()
    assert layout_in(saved) == ui.layout() and plain(ui.layout()) != plain(ONE)
    assert node_in(saved, "VideoCanvasSampler")["widgets_values"][0] == seed
    assert ui.save(fresh_name())["id"] != saved["id"]
    ui.until("editor.session.takes.length === 1")
    assert ui.run() == 2
    ui.tab(-2)
    assert len(ui.takes()) == 1


def test_an_error_of_ours_never_stops_the_host_from_saving(ui):
    ui.load(ONE)
    ui.save(fresh_name())
    ui.js("""const fail = () => { throw new Error('planted'); };
        try { editor.session.edit(() => { editor.session.layout.width = 99; fail(); }); } catch {}
        const copy = app.graph.add(LiteGraph.createNode('VideoCanvasEditor'));
        copy.pos = [0, 3000];
        await new Promise((resume) => setTimeout(resume, 300));
        [...(await import('/extensions/videocanvas/host/seat.js')).seats].at(-1).editor.player.stop = fail;
        app.canvas.selectItems([copy]);
        try { app.canvas.deleteSelected(); } catch {}""")
    seed, saved = new_seed(ui), ui.save()
    assert node_in(saved, "VideoCanvasSampler")["widgets_values"][0] == seed and plain(layout_in(saved)) == plain(ONE)
    assert len(ui.errors) == 1 and "planted" in ui.errors.pop()


def test_a_slow_load_leaves_the_other_tab_alone_and_a_run_goes_to_one_of_two_equal_tabs(ui):
    ui.js("""const slowly = () => window.isSlow && new Promise((resume) => setTimeout(resume, 150));
        window.isSlow = true;
        app.registerExtension({ name: 'Slow', beforeConfigureGraph: slowly, afterConfigureGraph: slowly });""")
    try:
        ui.load(ONE)
        ui.assert_live()
        first = ui.layout()
        for _ in range(2):
            ui.load(TINY, others_stay=True)
        assert ui.run() == 1
        ui.tab(1)
        assert ui.takes() == []
        ui.tab(0)
        assert ui.layout() == first and ui.takes() == []
        ui.click("Undo")
        assert plain(ui.layout()) == plain(ONE)
    finally:
        ui.js("window.isSlow = false")


def test_a_deleted_node_comes_back_after_a_run(ui):
    ui.load(TINY)
    ui.run()
    new_seed(ui)
    count = ui.js("return app.graph.nodes.length")
    ui.click(EMPTY_GRAPH)
    ui.js("app.canvas.selectItems([app.graph.nodes.find((each) => each.type === 'PreviewAny')])")
    ui.press("Delete")
    assert ui.js("return app.graph.nodes.length") == count - 1
    nodes = "return JSON.stringify(app.graph.serialize().nodes)"
    before = ui.js(nodes)
    ui.run(lambda: ui.page.get_by_test_id("queue-button").click())
    assert ui.js(nodes) == before
    ui.press("Control+z")
    ui.until(f"app.graph.nodes.length === {count}")
    assert len(ui.takes()) == 2


def test_a_run_that_ends_after_a_reload_becomes_a_take(ui, server):
    ui.load(TINY)
    ui.assert_live()
    gate = server.folder / "input" / fresh_name()
    call(server, "/prompt", {"prompt": {"1": {"class_type": "WaitForFile", "inputs": {"path": str(gate)}}}})
    try:
        ui.click("Run")
        until(lambda: call(server, "/queue")["queue_pending"])
        ui.page.wait_for_timeout(1000)  # the host stores an unsaved workflow half a second after its last change
        ui.reload()
        ui.assert_says(".vc-bar output", "Rendering")
    finally:
        gate.touch()
    ui.assert_says(".vc-badge", re.compile("^Take 1$"))


def test_the_sampler_says_what_it_does_until_its_job_ends(ui):
    ui.load({**ONE, "length": 9000})
    ui.click("Run")
    ui.centre_on("VideoCanvasSampler")
    line = ui.page.locator(".vc-line:visible", has_text="windows")
    try:
        expect(line).to_be_visible(timeout=30_000)
    finally:
        ui.command("Comfy.Interrupt")
    expect(line).to_be_hidden(timeout=30_000)


def test_a_slow_answer_does_not_replace_a_nodes_later_line(ui):
    held = []
    ui.page.route("**/videocanvas/line", lambda route: held.append((route, route.fetch())))
    ui.load(TINY)
    ui.page.route("**/videocanvas/line", lambda route: route.continue_())
    ui.run()
    ui.centre_on("VideoCanvasSaveTake")
    expect(line := ui.page.locator(".vc-line:visible", has_text="Saved")).to_be_visible()
    for route, answer in held:
        with ui.page.expect_event("requestfinished", lambda request, own=route.request: request == own):
            route.fulfill(response=answer)
    ui.settle()
    assert held and line.is_visible()


def test_takes_whose_videos_were_moved_stay_and_a_master_is_written_again(ui, server, tmp_path):
    output = server.folder / "output"

    def move_videos():
        for index, video in enumerate(output.rglob("*.mp4")):
            shutil.move(video, tmp_path / f"{index}.mp4")

    def master():
        ui.run(lambda: ui.choose("Save master", "mp4"))
        return output / ui.root.locator(".vc-status p:visible").inner_text().split()[1]

    move_videos()
    ui.load(TINY)
    new_seed(ui)
    ui.run()
    (first,) = ui.takes()
    assert master().is_file()
    move_videos()
    assert master().is_file()
    ui.assert_says(".vc-badge", "Take 1 · its video is not in the output folder")
    new_seed(ui)
    ui.run()
    old, new = ui.takes()
    assert (new["video"], old["video"], old["files"]) == (first["video"], None, first["files"])
    move_videos()
    assert ui.run() == 2 and ui.takes()[1]["video"]  # with nothing changed, which the host would take from its cache


def test_the_takes_that_a_workflow_of_0_4_1_lists_open(ui, server):
    shutil.copytree(STORED / "takes_in_workflow", server.folder / "output" / "stored", dirs_exist_ok=True)
    ui.open(json.loads((STORED / "takes_in_workflow" / "workflow.json").read_bytes()) | {"id": str(uuid.uuid4())})
    ui.until("editor.session.takes.length === 2 && editor.session.forecast.model")
    ui.click("Result")
    ui.assert_says(".vc-badge", re.compile("^Take 2$"))
    assert ui.content()[..., 3].min() == 255
    ui.choose("Take", "1")
    ui.assert_says(".vc-badge", "Take 1 · out of date")
    ui.run(lambda: ui.choose("Save master", "mp4"))
    ui.assert_says(".vc-status p", "Saved videocanvas/master_")
    assert ui.run() == 3


def test_a_workflow_and_one_from_its_video_keep_their_own_takes(ui, server):
    def run():
        new_seed(ui)
        return ui.run()

    def reopen(name):
        ui.load(SMALL)
        ui.open_saved(name)
        return [take["video"] for take in ui.takes()]

    ui.load(TINY)
    run()
    original = fresh_name()
    save_as(ui, original)
    (first,) = ui.takes()
    drop_first_video(ui, server)
    ui.until("editor.session.layout.width === 64 && editor.session.takes.length === 1")
    ui.open_saved(original)  # its id is in use
    assert [run(), run()] == [2, 3]
    ui.tab(1)
    assert run() == 2
    ui.save(copy := fresh_name())
    own, copied = reopen(original), reopen(copy)
    assert (len(own), len(copied)) == (3, 2) and set(own) & set(copied) == {first["video"]}
    ui.js(
        """const store = app.extensionManager.workflow;
        await store.renameWorkflow(store.activeWorkflow, `workflows/${argument}.json`)""",
        renamed := fresh_name(),
    )
    assert run() == 3 and len(reopen(renamed)) == 3 and reopen(original) == own


@pytest.mark.parametrize("target", ["its original", "its copy"])
def test_a_workflow_that_is_saved_over_its_relative_brings_its_takes(ui, server, target):
    name = saved_with_a_take(ui)
    if target == "its copy":
        source, name = name, fresh_name()
        save_as(ui, name)
        ui.load(SMALL)
        ui.open_saved(source)
    else:
        drop_first_video(ui, server)
    ui.until("editor.session.layout.width === 64 && editor.session.takes.length === 1")
    new_seed(ui)
    assert ui.run() == 2
    if target == "its original":
        ui.open_saved(name)
        new_seed(ui)
        assert ui.run() == 2
        ui.save()
        ui.tab(1)
    # The original's tab names the same file.
    with ui.page.expect_response(lambda r: all(word in (r.request.post_data or "") for word in (name, '"saved":true'))):
        save_over(ui, name)
    ui.load(SMALL)
    ui.open_saved(name)
    ui.until(f"editor.session.takes.length === {2 + (target == 'its original')}")  # it may first show its last list


def test_a_copy_that_is_closed_while_it_is_saved_over_its_original_brings_its_takes(ui, server):
    name = saved_with_a_take(ui)
    drop_first_video(ui, server)
    ui.until("editor.session.layout.width === 64 && editor.session.takes.length === 1")
    new_seed(ui)
    assert ui.run() == 2
    held = []
    ui.page.route("**/userdata/workflows*", lambda r: held.append(r) if r.request.method == "POST" else r.fallback())
    with ui.page.expect_request(lambda r: r.method == "POST" and "userdata/workflows" in r.url):
        save_over(ui, name)
    ui.load(SMALL)
    with ui.page.expect_response(lambda r: r.url.endswith("/takes") and name in r.request.post_data):
        held[0].continue_()
    ui.open_saved(name)
    ui.until("editor.session.takes.length === 2")


def test_a_master_is_the_take_that_is_shown_whatever_was_edited_since(ui, server):
    def pixels(name):
        video = open_patch(server.folder / "output" / name.removesuffix(" [output]"))
        return torch.stack(list(video.read(range(video.count))))

    ui.load({**TINY, "placements": [{"file": STILL, **BOX, "duration": 5}]})
    new_seed(ui)
    ui.js("""const ofKind = (kind) => app.graph.nodes.find((each) => each.type === kind);
        const [decoder, saver] = ["DecodeVideo", "SaveVideo"].map(ofKind);
        const cutter = LiteGraph.createNode("Video Slice");
        app.graph.add(cutter);
        cutter.pos = [2500, 0];
        cutter.widgets.find(({ name }) => name === "duration").value = 0.25;
        decoder.connect(0, cutter, 0);
        cutter.connect(0, saver, 0);
        window.decoder = decoder""")
    ui.run()
    ui.click("Result")
    ui.assert_live()
    ui.js("decoder.widgets[0].value = 'off'")
    ui.run()
    ui.choose("Take", "1")
    ui.run(lambda: ui.choose("Save master", "mp4"))
    master = pixels(ui.root.locator(".vc-status p:visible").inner_text().split()[1])
    first, second = (pixels(take["video"]) for take in ui.takes())
    assert len(master) == len(first) == 3 and (master - first).abs().mean() < 0.1 * (master - second).abs().mean()
    (job,) = call(server, "/history?max_items=1").values()
    assert job["prompt"][4] == ["master"] and ui.run() == 2


def test_a_master_can_leave_the_workflow_out(ui, server):
    ui.load(TINY)
    ui.run()
    for is_embedded in (True, False):
        ui.run(lambda: ui.choose("Save master", "mp4"))
        master = server.folder / "output" / ui.root.locator(".vc-status p:visible").inner_text().split()[1]
        assert (b"VideoCanvasEditor" in master.read_bytes()) == is_embedded
        ui.choose("Save master", "embed")


def test_a_workflow_in_api_format_gets_no_takes_from_the_one_before(ui):
    ui.load(TINY)
    ui.run()
    ui.open(ui.js("return app.graph.serialize()"))
    ui.until("editor.session.takes.length === 1")
    ui.js("await app.loadApiJson((await app.graphToPrompt()).output, 'api')")
    ui.page.wait_for_timeout(300)
    ui.centre_on("VideoCanvasEditor")
    assert ui.takes() == []


def test_takes_follow_an_editor_into_a_subgraph(ui):
    ui.load(TINY)
    ui.run()
    ui.into_subgraph()
    assert len(ui.takes()) == 1
    new_seed = "app.rootGraph.nodes.find((each) => each.type === 'VideoCanvasSampler').widgets[0].value = Date.now()"
    ui.js(new_seed)
    assert ui.run(lambda: ui.command("Comfy.QueuePrompt")) == 2


def test_an_upload_that_arrives_behind_another_tab_marks_its_workflow_as_changed(ui):
    held = []
    ui.load(SMALL)
    ui.load(ONE, others_stay=True)
    ui.save(fresh_name())
    ui.page.route("**/upload/image", lambda route: held.append(route))  # noqa: PLW0108
    with ui.page.expect_request("**/upload/image"):
        ui.drop(ui.stage(0.7, 0.7), MEDIA / "cutout.png", wait=False)
    ui.tab(0)
    with ui.page.expect_response("**/videocanvas/info*cutout*"):
        held[0].continue_()
    assert ui.layout().placements == []
    ui.tab(1)
    ui.until("app.extensionManager.workflow.activeWorkflow.isModified")
    assert [p.file for p in layout_in(ui.save()).placements] == [STILL, "cutout.png"]


def test_an_error_goes_when_a_run_succeeds_and_save_take_names_its_file(ui):
    ui.load({**TINY, "prompts": [{"text": "a word that the sketch model lacks"}]})
    ui.run()
    expect(ui.toasts("has no text encoder")).to_be_visible()
    ui.load(TINY)
    ui.run()
    expect(ui.toasts("has no text encoder")).to_be_hidden(timeout=3000)
    name = ui.takes()[0]["files"][0].removesuffix(" [output]")
    ui.centre_on("VideoCanvasSaveTake")
    expect(ui.page.locator(".vc-line:visible", has_text="Saved")).to_have_text(f"Saved {name} in the output folder.")
