"""The editor in real Chromium against a real ComfyUI."""

import json
import re

import av
import numpy
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect
from safetensors.torch import load_file

from videocanvas.nodes.backbones.registry import FAMILIES
from videocanvas.nodes.canvas_nodes import VideoCanvasPreview
from videocanvas.tests.support import ROOT, STORED
from videocanvas.tests.support.cards import ffmpeg
from videocanvas.tests.support.editor import BOX, CLIP, CUT_OUT, MEDIA, ONE, SMALL, STILL, plain
from videocanvas.tests.support.graphs import inputs_of
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.media.files import open_patch

VERSION_1 = json.loads((STORED / "layout.json").read_bytes())


def previewed(ui, server, frame):
    """Preview Canvas's picture, in levels, and its mask."""
    canvas = ui.layout().canvas(lambda name: open_patch(server.folder / "input" / name))
    image, mask = VideoCanvasPreview.execute(canvas, frame, frame).args
    return image[0].numpy() * 255, mask[0].numpy()


def assert_within_a_pixel(a, b):
    """Of two regions, each lies inside the other grown by one pixel."""
    grown = [torch.max_pool2d(torch.from_numpy(each)[None].float(), 3, 1, 1)[0].numpy() > 0 for each in (a, b)]
    assert a.sum() > 200 and not (a & ~grown[1]).any() and not (b & ~grown[0]).any()


@pytest.mark.host
def test_drop_drag_move_to_frame_6_queue_and_scrub_the_result(ui, server):
    ui.load(SMALL)
    expect(ui.root.get_by_text("Drop pictures, clips or sound here")).to_be_visible()
    ui.drop(ui.stage(0.3, 0.3), MEDIA / "cutout.png")
    x, y = ui.first("x", "y")
    ui.drag(ui.stage(0.3, 0.3), ui.stage(0.7, 0.65))
    ui.drag(ui.timeline(0.5, 0), ui.timeline(6.5, 0))
    assert ui.first("frame", "x", "y") == pytest.approx([6, x + 0.4, y + 0.35], abs=0.02)
    ui.run()
    assert ui.content()[166, 224] == pytest.approx([242, 191, 38, 255], abs=45)
    ui.click(ui.timeline(12.5))
    assert ui.content()[..., 3].min() == 255


def test_paint_out_a_moving_object_add_a_song_run_redo_a_range_and_save_a_master(ui, server, tmp_path):
    ball = "color=0x4070a0:240x180:r=15:d=4[a];color=yellow:24x24:r=15[b];[a][b]overlay=20+40*t:80:shortest=1"
    ffmpeg(f"-filter_complex {ball} -pix_fmt yuv420p ball.mp4", tmp_path)

    def frames(name):
        video = open_patch(server.folder / "output" / name.removesuffix(" [output]"))
        return video, torch.stack([rgba[:3] for rgba in video.read(range(video.count))])

    ui.load(SMALL)
    ui.drop(ui.stage(0.5, 0.5), tmp_path / "ball.mp4")
    ui.click("Canvas from this")
    assert [getattr(ui.layout(), name) for name in ("width", "height", "length", "fps")] == [240, 180, 60, 15]
    ui.press("u")
    ui.drag(ui.stage(10 / 240, 70 / 180), ui.stage(54 / 240, 114 / 180))
    ui.press("End", "g")
    ui.drag(ui.stage(32 / 240, 0.5), ui.stage(189 / 240, 0.5))
    ui.press("Home")
    ui.drop(ui.stage(0.5, 0.5), MEDIA / "song.mp3")
    ui.until("editor.session.forecast.plan?.regions.length && editor.session.forecast.plan.report.includes('song')")
    assert ui.run() == 1
    ui.drag(ui.timeline(25.5, lane="Windows"), ui.timeline(36.5, lane="Windows"))
    assert ui.run(lambda: ui.click("Redo range")) == 2
    takes = ui.js("return editor.session.takes.map((take) => take.files[0])")
    first, second = (
        load_file(server.folder / "output" / name.removesuffix(" [output]"))["picture.0"] for name in takes
    )
    assert (first != second).any(1).flatten(2).any(2)[0].nonzero().flatten().tolist() == [7, 8, 9]
    ui.choose("Take", "1")
    ui.run(lambda: ui.choose("Save master", "prores"))
    ui.assert_says(".vc-status p", "Saved videocanvas/master_")
    video, master = frames(ui.root.locator(".vc-status p:visible").inner_text().split()[1])
    with av.open(video.source) as file:
        (made_from,) = inputs_of(json.loads(file.metadata["prompt"]), "VideoCanvasEditor")
    assert (
        Layout.read(made_from["layout"]).take.redo
        == []
        != ui.js("return JSON.parse(editor.session.takes[1].layout).take.redo")
    )
    is_yellow = (master[:, 0] > 0.9) & (master[:, 1] > 0.9) & (master[:, 2] < 0.15)
    assert video.size == (240, 180) and is_yellow.sum() < 0.02 * 60 * 24 * 24
    assert torch.allclose(video.sound.read(0, 99_000), open_patch(MEDIA / "song.mp3").sound.read(0, 99_000), atol=1e-3)


def test_a_locked_range_of_a_kept_take_is_not_sampled(ui):
    ui.load({**SMALL, "length": 70, "placements": [{"file": STILL}, {"file": CUT_OUT, **BOX, "frame": 30}]})
    ui.run()
    ui.click(ui.timeline(0.5))
    ui.press("i")
    ui.click(ui.timeline(28.5))
    ui.press("o")
    ui.click("Lock range")
    ui.until("editor.session.forecast.plan?.windows.length === 0")
    ui.drag(ui.timeline(30.5, 1), ui.timeline(33.5, 1))
    ui.until("editor.session.forecast.plan?.windows.length")
    assert ui.js("return editor.session.forecast.plan.windows[0][0]") == 29


def test_painted_shapes_agree_with_the_preview_within_a_pixel(ui, server):
    turned = {"file": CLIP, "x": 0.05, "y": 0.1, "width": 0.9, "height": 0.8, "rotation": 12, "crop": {"left": 0.1}}
    ui.load({**SMALL, "placements": [turned | {"trim": 3}]})
    for tool, points in {
        "b": [(0.2, 0.3), (0.4, 0.35), (0.3, 0.6)],
        "l": [(0.55, 0.3), (0.8, 0.4), (0.7, 0.7), (0.5, 0.6)],
        "u": [(0.3, 0.7), (0.45, 0.8)],
    }.items():
        ui.click(ui.timeline(0.5))
        ui.press(tool)
        ui.drag(*(ui.stage(*point) for point in points))
    ui.page.keyboard.down("Alt")
    ui.drag(ui.stage(0.6, 0.4), ui.stage(0.7, 0.5))
    ui.page.keyboard.up("Alt")
    ui.click(ui.timeline(12.5))
    ui.press("g")
    ui.drag(ui.stage(0.38, 0.75), ui.stage(0.6, 0.8))
    ui.click(ui.timeline(7.5))
    mask = previewed(ui, server, 7)[1]
    places = [(0.3, 0.325), (0.75, 0.42), (0.5, 0.78), (0.65, 0.45), (0.32, 0.72)]
    assert [mask[round(y * 256), round(x * 320)] for x, y in places] == [1, 1, 1, 0, 0]
    assert_within_a_pixel(ui.content()[..., 3] < 128, mask > 0.5)
    ui.choose("What is painted", "keep")
    assert_within_a_pixel(ui.content()[..., 3] >= 128, previewed(ui, server, 7)[1] <= 0.5)
    ui.choose("What is painted", "generate")
    ui.enter("Feather", 12)
    soft = previewed(ui, server, 7)[1]
    assert (soft >= mask - 0.04).all() and ((soft > 0.5) & (mask < 0.5)).sum() > 1000
    assert numpy.abs(1 - ui.content()[..., 3] / 255 - soft).mean() < 0.01


def test_the_camera_agrees_with_the_preview_within_a_pixel(ui, server):
    ui.load({**SMALL, "placements": [{"file": STILL}]})
    ui.click(ui.timeline(16.5))
    ui.press("a")
    ui.drag(ui.stage(1, 1), ui.stage(0.8, 0.8))
    ui.drag(ui.stage(0.4, 0.4), ui.stage(0.1, 0.3))
    ui.enter("Roll", 20)
    start, end = ui.layout().camera
    assert (start.zoom, end.frame, end.zoom, end.roll) == pytest.approx((1, -1, 1.25, 20), abs=0.02) and end.pan < -0.3
    ui.press("v")
    ui.click(ui.timeline(9.5))
    stage, (image, mask) = ui.content(), previewed(ui, server, 9)
    assert_within_a_pixel(stage[..., 3] < 128, mask > 0.5)
    assert_within_a_pixel(*((each[..., 0] - each[..., 2] > 50) for each in (stage, image)))


def test_sound_plays_in_step_with_its_gain_and_snaps_to_markers(ui, server):
    ffmpeg("-y -f lavfi -i aevalsrc=0.5*between(t\\,1\\,1.5):d=3 step.wav", server.folder / "input")
    ui.load({**SMALL, "length": 240, "placements": [{"file": "step.wav"}], "markers": [12]})
    ui.drag(ui.timeline(18, 0), ui.timeline(28.7, 0))
    ui.enter("Gain, dB", -6)
    assert ui.first("frame") == [12]
    ui.js("""window.heard = [];
        const start = window.start ??= AudioBufferSourceNode.prototype.start;
        AudioBufferSourceNode.prototype.start = function (when) {
            const wave = this.buffer.getChannelData(0), onset = wave.findIndex((sample) => sample > 0.1);
            if (onset >= 0) heard.push({ at: when + onset / 24000, level: wave[onset + 200], context: this.context });
            start.call(this, when);
        };""")
    ui.click(ui.timeline(20.5))
    assert ui.js("return heard.length") == 0
    ui.click(ui.timeline(26.5))
    ui.until("heard.length")
    ui.click(ui.timeline(12.5))
    ui.js("heard.length = 0")
    ui.press("Space")
    ui.until("editor.session.hand.frame > 26")
    level, frame = ui.js("""await new Promise(requestAnimationFrame);
        const [{ at, level, context }] = heard;
        return [level, editor.session.hand.frame - (context.currentTime - context.outputLatency - at) * 12]""")
    ui.press("Space")
    assert level == pytest.approx(0.25, abs=0.01) and 22.5 < frame <= 24.1  # the step is on frame 24


def test_clips_are_laid_end_to_end_split_fitted_hidden_and_locked(ui, server):
    ui.load(SMALL)
    ui.drop(ui.stage(0.5, 0.5), MEDIA / "other_clip.mp4", MEDIA / "clip.mp4")
    assert [p.frame for p in ui.layout().placements] == [0, 17] and ui.layout().length == 50
    ui.press("Escape")
    ui.click(ui.timeline(30.5, 1))
    ui.click(ui.timeline(25.5))
    before = previewed(ui, server, 30)[0]
    ui.press("s")
    assert [(p.frame, p.trim, p.duration) for p in ui.layout().placements[1:]] == [(17, 0, 8), (25, 8, 25)]
    assert (previewed(ui, server, 30)[0] == before).all()
    ui.drag(ui.timeline(49.9, 2), ui.timeline(39.9, 2))
    expect(ui.field("Playhead")).to_have_value("39")
    ui.enter("Width", 100)
    ui.click("Fit to canvas")
    assert (ui.layout().placements[2].width, ui.layout().placements[2].fit) == (1, "contain")
    for x in (147, 167):
        ui.click(ui.on_screen("editor.timeline.canvas", x, "editor.timeline.y(2) + 15"))
    locked = ui.layout()
    ui.drag(ui.timeline(32, 2), ui.timeline(20, 2))
    ui.press("Delete")
    assert ui.layout() == locked and previewed(ui, server, 30)[1].min() == 1 and locked.placements[2].locked


def test_the_keyboard_reaches_every_track_and_key_and_the_playhead_stays_in_view(ui):
    keyed = {"file": STILL, **BOX, "frame": 2, "keys": [{"frame": 90, **BOX}]}
    ui.load({**SMALL, "length": 99, "placements": [keyed, *[{"file": CUT_OUT, **BOX}] * 8]})
    ui.root.focus()
    ui.press("=", "=", *["PageDown"] * 9, "n", "Alt+ArrowRight")
    assert ui.layout().placements[0].keys[0].frame == 91
    x, y, width, height = ui.js("""const { timeline: t } = editor;
        return [t.x(91), t.y(0), t.element.clientWidth, t.element.clientHeight]""")
    assert 184 < x < width and 60 < y < height


def test_references_lie_on_a_shelf_and_a_track_has_a_role(ui):
    ui.load(ONE)
    box = ui.field("Add a reference").bounding_box()
    ui.drop((box["x"] + 9, box["y"] + 9), MEDIA / "portrait.png")
    ui.click(ui.stage(0.3, 0.3))
    ui.choose("Role", "reference")
    assert [(p.role, p.width) for p in ui.layout().placements] == [("reference", 1)] * 2
    ui.click("portrait.png")
    ui.assert_says(".vc-inspector h4", "2  portrait.png")


def test_seconds_and_like_are_shown_as_python_reads_them(ui, server):
    layout = {"version": 2, "like": CLIP, "placements": [{"file": STILL, **BOX, "frame": "1s", "duration": "0.5s"}]}
    ui.load(layout | {"prompts": [{"first": "1s", "last": "2s", "text": "left"}]})
    load = lambda name: open_patch(server.folder / "input" / name)  # noqa: E731
    before = Layout.read(ui.exports()[0]).canvas(load)
    ui.click(ui.timeline(0.5))
    ui.press("m")
    after = ui.layout().canvas(load)
    assert ui.js("return editor.session.settings.length") == before.length == after.length == 33
    assert after.prompts == before.prompts and after.placements[0].stop == before.placements[0].stop == 18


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
    knob = ui.on_screen(
        "editor.stage.element",
        "editor.stage.frame[0] + 0.15 * editor.stage.frame[2]",
        "editor.stage.frame[1] + 0.1 * editor.stage.frame[3] - 17",
    )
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
    ui.click("Add a prompt at the playhead")
    ui.page.keyboard.type("left")
    ui.drag(ui.timeline(59.8, lane="Prompts"), ui.timeline(49.8, lane="Prompts"))
    ui.press("Escape")
    ui.field("Loop").click()
    ui.click(ui.timeline(25.5))
    layout = ui.layout()
    assert (layout.placements[1].keys[0].frame, layout.loop, layout.prompts[0].model_dump()) == (
        25,
        True,
        {"first": 25, "last": 49, "text": "left", "cut": False, "carry_sound": False},
    )
    ui.press("=")
    assert ui.js("return editor.timeline.element.scrollWidth > 1.5 * editor.timeline.element.clientWidth")
    ui.press("Space")
    ui.until("editor.session.hand.frame !== 25")
    ui.press("Space")


def test_several_placements_are_changed_and_ordered_together(ui):
    ui.load({**SMALL, "placements": [*ONE["placements"], {"file": CUT_OUT}, {"file": CLIP, **BOX}]})
    ui.click(ui.stage(0.3, 0.3))
    ui.press("[", "Control+a", "Shift+ArrowRight")
    ui.enter("Strength", 0.5)
    found = [(p.file, p.x - 10 / 320, p.strength) for p in ui.layout().placements]
    assert found == [(STILL, pytest.approx(0.1), 0.5), (CLIP, pytest.approx(0.1), 0.5), (CUT_OUT, 0, 0.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 1, "placements": [{"file": "a", "frmae": 1}]}', r"placements\[0\].frmae"),
        ('{"version": 4}', "newer"),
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
    ui.assert_says(".vc-inspector .vc-warn", f"{markup} is missing")
    assert ui.root.locator("img").count() == 0
    ui.pick_file("Relink…", MEDIA / "cutout.png")
    ui.assert_says(".vc-inspector h4", "cutout.png")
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
        ui.load({**SMALL, "placements": [placement]})
        ui.click(ui.timeline(4.5))
        stage, preview = ui.content()[..., :3], previewed(ui, server, 4)[0]
        for colour in colours.astype(int):
            ours, theirs = (numpy.argwhere(numpy.abs(image - colour).max(-1) < 100) for image in (stage, preview))
            assert numpy.abs(ours.mean(0) - theirs.mean(0)).max() < 0.5
            assert numpy.abs(numpy.percentile(ours, [1, 99], 0) - numpy.percentile(theirs, [1, 99], 0)).max() <= 1


def test_javascript_reads_the_same_geometry_and_layouts_as_python(ui):
    table = json.loads((ROOT / "tests" / "support" / "geometry_cases.json").read_bytes())
    poses, slots, rewritten = ui.page.evaluate(
        """async ([table, text, grids]) => {
        const g = await import('/extensions/videocanvas/editor/geometry.js'), l = await import('/extensions/videocanvas/editor/layout.js');
        const poses = table.poses.map(({ canvas, source, frame, placement }) => {
            const p = l.make('LayoutPlacement', { file: 'a', ...placement }), aspect = canvas[0] / canvas[1], box = g.boxAt([p, ...p.keys], frame);
            const { shown, filled } = g.fitted(p, source, box, aspect);
            return [shown, g.corners(g.multiply(g.boxMatrix(box, aspect), g.onto(filled)))];
        });
        const slots = Object.keys(table.slot_starts).map((model) => [...Array(23).keys()].filter((t) => g.startsSlot(grids[model], t)));
        return [poses, slots, l.serialise(l.parse(text))];
    }""",
        [table, json.dumps(VERSION_1), {family.short_name: family.for_editor for family in FAMILIES}],
    )
    for (shown, corners), case in zip(poses, table["poses"], strict=True):
        numpy.testing.assert_allclose(
            [*shown, *numpy.ravel(corners)], [*case["shown"], *numpy.ravel(case["corners"])], atol=1e-9
        )
    assert slots == list(table["slot_starts"].values())
    assert plain(Layout.read(rewritten)) == plain(VERSION_1)


def test_a_matte_is_chosen_shown_and_removed(ui, tmp_path):
    ui.load(ONE)
    ui.click(ui.stage(0.3, 0.3))
    (matte := Image.new("L", (32, 32))).paste(255, (0, 0, 16, 32))
    matte.save(tmp_path / "left_half.png")
    with ui.page.expect_file_chooser() as chooser:
        ui.root.get_by_text("Add matte…").click()
    chooser.value.set_files(tmp_path / "left_half.png")
    ui.until(
        "editor.session.layout.placements[0].matte && editor.session.picture(editor.session.selection[0], 0).image"
    )
    alphas = ui.js("""const { image } = editor.session.picture(editor.session.selection[0], 0);
        const context = new OffscreenCanvas(4, 1).getContext('2d');
        context.drawImage(image, 0, 0, 4, 1);
        return [0, 3].map((x) => context.getImageData(x, 0, 1, 1).data[3]);""")
    assert alphas == [255, 0] and ui.first("matte") == ["left_half.png"]
    ui.root.get_by_text("Remove matte").click()
    assert plain(ui.layout()) == plain(ONE)
