"""One take is current in the editor, and the cuts in footage are shown and corrected there."""

import shutil

import pytest

from videocanvas.tests.support import template
from videocanvas.tests.support.editor import BOX, CUT_OUT, SMALL, STILL, node_in, plain
from videocanvas.tests.support.footage import real_footage

LONG = {**SMALL, "length": 70, "placements": [{"file": STILL}, {"file": CUT_OUT, **BOX, "frame": 50}]}
CUTS = """const { cutsOf } = await import('/extensions/videocanvas/editor/cuts.js');
    return cutsOf(editor.session, editor.session.layout.placements[0]).sort((a, b) => a - b)"""


def assert_current(ui, number):
    """The menu names it, and the next run builds on it."""
    ui.until(f"editor.session.take?.number === {number}")
    assert ui.field("Take").input_value() == str(number)
    assert list(ui.layout().take.files) == ui.takes()[number - 1]["files"]


@pytest.mark.host
def test_keep_follows_each_run_and_a_reload_and_leaves_the_locks(ui):
    ui.load(LONG)
    ui.run()
    ui.drag(ui.timeline(0.5, lane="Windows"), ui.timeline(20.5, lane="Windows"))
    ui.click("Lock range")
    ui.drag(ui.timeline(40.5, lane="Windows"), ui.timeline(48.5, lane="Windows"))
    assert ui.run(lambda: ui.click("Redo range")) == 2
    assert_current(ui, 2)
    ui.until("editor.session.forecast.plan?.windows.length === 0")
    ui.press("Control+z")
    assert_current(ui, 2)
    ui.choose("Take", "1")
    ui.save(f"current {id(ui)}")
    ui.reload()
    assert_current(ui, 1)
    locked = ui.layout().take.locked
    ui.click("Keep")
    assert locked and ui.layout().take.locked == locked and not ui.layout().take.files
    ui.click("Keep")
    assert_current(ui, 1)


def test_an_earlier_take_brings_its_canvas_back(ui):
    ui.load(LONG)
    first = plain(ui.layout())
    ui.run()
    ui.drag(ui.timeline(50.5, 1), ui.timeline(56.5, 1))
    ui.run()
    second = plain(ui.layout())
    ui.choose("Take", "1")
    assert plain(ui.layout()) == second != first
    ui.click("Restore its canvas")
    assert plain(ui.layout()) == first
    ui.press("Control+z")
    assert plain(ui.layout()) == second


def test_a_redo_that_is_refused_does_not_stop_the_next_run(ui):
    ui.load(LONG)
    ui.run()
    ui.drag(ui.timeline(0.5, lane="Windows"), ui.timeline(30.5, lane="Windows"))
    ui.click("Lock range")
    assert ui.run(lambda: ui.click("Redo range")) == 1
    ui.assert_says(".vc-status", "nothing to redo")
    assert ui.run() == 2


def test_shots_are_moved_shortened_and_deleted_without_sampling(ui):
    def assert_film(length, cuts, frames):
        layout = ui.layout()
        assert (layout.length, sorted(p.first for p in layout.prompts if p.cut)) == (length, cuts)
        assert [p.frame % length for p in layout.placements] == frames
        ui.until("editor.session.forecast.layout === editor.session.text")
        assert ui.js("return editor.session.forecast.plan.windows") == []

    moving = {"file": CUT_OUT, **BOX, "frame": 22, "keys": [{"frame": 40, **BOX, "x": 0.5}]}
    prompts = [{"first": 20, "last": 44, "cut": True}, {"first": 45, "last": -1, "cut": True}]
    placements = [{"file": STILL}, moving, {"file": STILL, **BOX, "frame": -1}]
    ui.load({**SMALL, "version": 3, "length": 62, "prompts": prompts, "placements": placements})
    ui.run()
    ui.click("Keep")
    ui.click(ui.timeline(35.5))
    ui.click("Move the shot earlier")
    assert_film(62, [25, 45], [25, 2, 61])
    ui.click("End the shot here")
    assert_film(53, [16, 36], [16, 2, 52])
    ui.click("Move the shot later")
    ui.click("Move the shot later")
    assert_film(53, [20, 37], [0, 39, 36])
    ui.click(ui.timeline(0.5))
    ui.click("Delete the shot")
    assert_film(33, [17], [19, 16])


def test_cuts_in_footage_are_shown_and_corrected(ui, server):
    shutil.copy(real_footage()[1], server.folder / "input")
    paint = {"shapes": [{"points": [0.5, 0.5], "radius": 0.05, "first": 70, "last": 80}]}
    ui.load({"version": 3, "like": "bikes.mp4", "placements": [{"file": "bikes.mp4", "paint": paint}]})
    ui.until("editor.session.foundCuts.length && editor.session.forecast.plan?.regions.length === 2")
    assert ui.js(CUTS) == [30, 76, 137, 187, 242]
    ui.click(ui.timeline(76, 0))
    ui.press("x")
    ui.until("editor.session.forecast.plan?.regions.length === 1")
    ui.press("Period", "x")
    assert ui.js(CUTS) == [30, 77, 137, 187, 242] and ui.first("cuts", "not_cuts") == [[77], [76]]
    ui.until("editor.session.forecast.plan?.regions.length === 2")


@pytest.mark.host
@pytest.mark.parametrize(("saved", "sound"), [([193, -1, True, ""], "carried"), ([193, -1, True, "", "new"], "new")])
def test_a_cut_that_0_4_1_saved_carries_its_sound_on(ui, saved, sound):
    node_in(workflow := template("sketch_long_video"), "VideoCanvasPrompt")["widgets_values"] = saved
    ui.open(workflow)
    nodes = ui.page.evaluate("async () => (await app.graphToPrompt()).output").values()
    assert [node["inputs"]["sound"] for node in nodes if node["class_type"] == "VideoCanvasPrompt"] == [sound]
