"""A gesture changes only what the user touched, and the render agrees."""

import json

import numpy
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

from videocanvas.tests.support.cards import ffmpeg
from videocanvas.tests.support.editor import BOX, CLIP, CUT_OUT, EMPTY_GRAPH, MEDIA, ONE, SMALL, STILL, plain
from videocanvas_core.canvas import features
from videocanvas_core.compose import compose
from videocanvas_core.compose.mixing import restore_sound
from videocanvas_core.finish.overlays import overlays_of
from videocanvas_core.media.files import open_patch
from videocanvas_core.units.bounds import Bounds

FAR = {**BOX, "x": 0.55, "y": 0.4, "rotation": 40}
EASED = {"file": CUT_OUT, **BOX, "keys": [{"frame": 14, **FAR, "easing": "ease_in_out"}]}
SQUARE = {"file": CUT_OUT, "x": 0.2, "y": 0.25, "width": 0.32, "height": 0.4}
PATCH = {"points": [0.1, 0.1, 0.4, 0.1, 0.4, 0.4, 0.1, 0.4]}
TONE = "tone.mkv"  # one second of picture, and of sound


@pytest.fixture(scope="module")
def inputs(server):
    folder = server.folder / "input"
    picture, tone = "-f lavfi -i testsrc=s=160x128:r=12:d=1", "-f lavfi -i sine=330:r=48000:d=1"
    ffmpeg(f"-y {picture} {tone} -pix_fmt yuv420p -c:a pcm_s16le {TONE}", folder)
    ffmpeg("-y -f lavfi -i testsrc=s=160x128:r=30 -frames:v 21 -pix_fmt yuv420p odd.mp4", folder)
    ffmpeg("-y -f lavfi -i testsrc=s=320x180:r=12:d=2 -pix_fmt yuv420p wide.mp4", folder)
    Image.new("L", (32, 32), 255).save(folder / "white.png")
    return folder


@pytest.fixture
def exported(ui, inputs):
    """Python's canvas from the layout as it is now."""
    return lambda: ui.layout().canvas(lambda name: open_patch(inputs / name))


def pictures(canvas):
    """[frame, channel, y, x]: what is known, as premultiplied RGBA, and then the overlays on black."""
    frames, (width, height) = range(canvas.length), canvas.size
    known = [each.rgba if each else torch.zeros(4, height, width) for each in compose(canvas, frames, canvas.size)]
    above = [each.over(torch.zeros(3, height, width), Bounds.of(canvas.size)) for each in overlays_of(canvas, frames)]
    return torch.cat([torch.stack(known), torch.stack(above)], 1)


def assert_same(a, b):
    """To a level of 255."""
    assert a.max() > 0.1 and (a - b).abs().max() < 1 / 255


def known_frames(canvas):
    return pictures(canvas)[:, 3].flatten(1).any(1).nonzero().flatten().tolist()


def select_at(ui, frame, track=0):
    ui.click(ui.on_screen("editor.timeline.canvas", 40, f"editor.timeline.y({track}) + 15"))
    ui.click(ui.timeline(frame + 0.5))


def set_canvas(ui, label, value):
    ui.press("v", "Escape")
    ui.enter(label, value)


def hold(ui, key):
    for _ in range(4):
        ui.page.keyboard.down(key)
    ui.page.keyboard.up(key)
    ui.settle()


def test_only_what_is_on_the_last_frame_follows_the_end(ui, exported):
    keyed = {"file": CUT_OUT, **BOX, "keys": [{"frame": -1, **FAR}]}
    stays = {**keyed, "duration": 33}
    last = {"file": STILL, "frame": -1}
    camera = [{"frame": 0}, {"frame": -1, "pan": 0.1}]
    ui.load({**SMALL, "length": 33, "placements": [last, keyed, stays], "camera": camera})
    ui.drag(ui.timeline(32.5, 0), ui.timeline(24.5, 0))
    ui.drag(ui.timeline(32.5, 1), ui.timeline(20.5, 1))
    ui.drag(ui.timeline(32.5, lane="Camera"), ui.timeline(12.5, lane="Camera"))
    set_canvas(ui, "Frames", 240)
    still, moved, untouched = exported().placements
    assert [each.keys[-1].frame for each in (still.path, moved.path, still.views[0].path)] == [24, 20, 12]
    assert untouched.path.keys[-1].frame == 239


def test_a_longer_canvas_neither_moves_a_clip_nor_freezes_it(ui, exported):
    ui.load({**SMALL, "length": 12, "placements": [{"file": TONE}]})
    select_at(ui, 11)
    ui.press("k")
    ui.drop(ui.stage(0.5, 0.5), MEDIA / "clip.mp4")
    set_canvas(ui, "Frames", 60)
    assert [(p.frame, p.stop) for p in exported().placements] == [(0, 12), (11, 44)]


@pytest.mark.parametrize("length", [17, 240])
def test_a_keyframe_or_a_key_lands_on_the_marker_that_it_is_released_on(ui, length):
    keyed = {"file": CUT_OUT, **BOX, "keys": [{"frame": 3, **BOX}]}
    ui.load({**SMALL, "length": length, "placements": [*ONE["placements"], keyed], "markers": [12]})
    for at in (11.95, 12.5):
        ui.drag(ui.timeline(0.5, 0), ui.timeline(at, 0))
        ui.drag(ui.timeline(3.5, 1), ui.timeline(at, 1))
        still, moving = ui.layout().placements
        assert (still.frame, moving.keys[0].frame) == (12, 12)
        ui.press("Control+z", "Control+z")


@pytest.mark.parametrize("fps", [24, 30, 60])
def test_clips_that_lay_end_to_end_still_do_at_a_new_rate(ui, exported, fps):
    ui.load({**SMALL, "length": 27, "placements": [{"file": "odd.mp4", "frame": frame} for frame in (0, 9, 18)]})
    assert [p.stop for p in exported().placements] == [9, 18, 27]
    set_canvas(ui, "Frame rate", fps)
    canvas = exported()
    assert [p.stop for p in canvas.placements] == [*(p.frame for p in canvas.placements[1:]), canvas.length]


@pytest.mark.parametrize("change", ["rate", "matte", "no matte"])
def test_edits_do_not_wait_for_the_server_to_measure_a_file_again(ui, exported, inputs, change):
    matte = "white.png" if change == "no matte" else None
    placements = [{"file": "odd.mp4", "frame": frame, "matte": matte} for frame in (0, 9, 18)]
    ui.load({**SMALL, "length": 27, "placements": placements})
    held = []
    ui.page.route("**/videocanvas/info*odd.mp4*", lambda route: held.append(route))  # noqa: PLW0108
    if change == "rate":
        set_canvas(ui, "Frame rate", 30)
    elif matte:
        select_at(ui, 0)
        ui.click("Remove matte")
    else:
        select_at(ui, 0)
        ui.pick_file("Add matte…", inputs / "white.png")
        ui.until("editor.session.layout.placements.some(({ matte }) => matte)")
    set_canvas(ui, "Frame rate", 50)
    ui.press("Home", "u")
    ui.drag(ui.stage(0.2, 0.2), ui.stage(0.4, 0.4))
    canvas = exported()
    assert held and len(ui.layout().placements[0].paint.shapes) == 1
    assert [p.stop for p in canvas.placements] == [*(p.frame for p in canvas.placements[1:]), canvas.length]


SPLITS = {
    "eased": EASED,
    "held_between_keys": {**EASED, "keys": [{"frame": 14, **FAR, "easing": "hold"}]},
    "pinned_at_keys": {**EASED, "pin": "keys", "keys": [{"frame": frame, **FAR} for frame in (6, 10, 14)]},
    "fading_overlay": {"file": CUT_OUT, **BOX, "role": "overlay", "fade_in": 7, "fade_out": 12},
    "fading_sound": {"file": TONE, "fade_in": 7, "fade_out": 6},
    "clip_that_holds": {"file": TONE, "duration": 17, "fade_out": 5},
    "moving_paint": {
        "file": STILL,
        "duration": 17,
        "paint": {"shapes": [{**PATCH, "keys": [{"frame": 0}, {"frame": 16, "x": 0.5}]}, {**PATCH, "last": 2}]},
    },
}


@pytest.mark.parametrize("case", SPLITS)
def test_split_leaves_every_frame_as_it_was(ui, exported, case):
    ui.load({**SMALL, "placements": [SPLITS[case]]})
    whole = exported()
    select_at(ui, 0)
    for frame in (1, 4, 9, 11, 14):
        ui.click(ui.timeline(frame + 0.5))
        ui.press("s")
    parts = exported()
    assert len(parts.placements) >= 4
    assert_same(pictures(whole), after := pictures(parts))
    assert {p.restorable for p in parts.placements} == {whole.placements[0].restorable}
    if sound := restore_sound(whole, None):
        assert torch.allclose(sound.read(0, 68_000), restore_sound(parts, None).read(0, 68_000), atol=1e-5)
    ui.click(ui.timeline(6.5))
    shown = after[6, 4:] if case == "fading_overlay" else after[6, :3]
    assert numpy.abs(ui.content()[..., :3] - shown.permute(1, 2, 0).numpy() * 255).mean() < 2


@pytest.mark.parametrize("tool", ["v", "a"])
def test_a_new_key_leaves_an_eased_move_as_it_was(ui, exported, tool):
    camera = [{"frame": 0}, {"frame": 14, "pan": 0.3, "easing": "ease_in"}]
    ui.load(layout := {**SMALL, "placements": [EASED], "camera": camera})
    before = pictures(exported())
    select_at(ui, 5)
    ui.press(tool, "k")
    assert len(ui.layout().camera) + len(ui.layout().placements[0].keys) == 4
    assert_same(before, pictures(exported()))
    ui.press("k")
    assert plain(ui.layout()) == plain(layout)


def test_trimming_a_moving_clip_leaves_its_other_frames(ui, exported):
    ui.load({**SMALL, "placements": [{**EASED, "file": CLIP}]})
    before = pictures(exported())
    ui.drag(ui.timeline(0.05, 0), ui.timeline(6.05, 0))
    assert_same(before[6:], pictures(exported())[6:])
    ui.drag(ui.timeline(6.05, 0), ui.timeline(3.05, 0))
    assert_same(before[6:], pictures(exported())[6:])
    assert known_frames(exported())[0] == 3


def test_paste_lands_on_the_playhead_near_the_end(ui, exported):
    ui.load({**SMALL, "placements": [EASED]})
    before = pictures(exported())
    select_at(ui, 11)
    ui.press("Control+x", "Control+v")
    assert ui.first("frame") == [11]
    assert_same(before[:6], pictures(exported())[11:])


def test_the_cameras_holds_follow_the_length_and_go_with_it(ui, exported):
    stills = [{"file": STILL}, {"file": CUT_OUT, **BOX, "frame": 4}, {"file": CUT_OUT, **FAR, "frame": 2}]
    ui.load({**SMALL, "placements": stills})
    ui.click(ui.timeline(8.5))
    ui.press("a")
    ui.enter("Pan", 0.1)
    ui.press("v")
    select_at(ui, 2, 2)
    ui.enter("Duration", 5)
    set_canvas(ui, "Frames", 40)
    assert [p.stop for p in exported().placements] == [40, 40, 7]
    ui.press("a")
    ui.click("Remove camera")
    assert [p.stop for p in exported().placements] == [1, 5, 7]
    ui.press("Control+z", "Home", "Delete", "n", "Delete")
    assert not ui.layout().camera and [p.stop for p in exported().placements] == [1, 5, 7]


@pytest.mark.parametrize("keyframe", [{"file": STILL}, {"file": CLIP, "trim": 3, "duration": 1}], ids=["still", "clip"])
def test_the_parts_of_a_split_hold_go_with_the_camera(ui, exported, keyframe):
    ui.load({**SMALL, "placements": [keyframe]})
    ui.click(ui.timeline(8.5))
    ui.press("a")
    ui.enter("Pan", 0.1)
    ui.press("v")
    whole = pictures(exported())
    select_at(ui, 1)
    ui.press("s")
    ui.click(ui.timeline(6.5))
    ui.press("s")
    assert_same(whole, pictures(exported()))
    set_canvas(ui, "Frames", 40)
    assert [p.stop for p in exported().placements] == [1, 6, 40]
    ui.press("a")
    ui.click("Remove camera")
    assert [(p.frame, p.is_lone) for p in exported().placements] == [(0, True), (1, True), (6, True)]


def test_the_camera_finds_the_part_of_a_background_that_lay_off_the_canvas(ui, exported):
    ui.load({**SMALL, "placements": [{"file": "wide.mp4"}]})
    before = pictures(exported())
    ui.click(ui.timeline(16.5))
    ui.press("a")
    ui.enter("Pan", 0.18)
    after = pictures(exported())
    beyond = """const [x, y, width, height] = editor.stage.frame, context = editor.stage.element.getContext("2d");
        const { a } = context.getTransform();
        const { data } = context.getImageData((x + 1.1 * width) * a, (y + 0.3 * height) * a, 1, 1);
        return Math.max(...data.slice(0, 3))"""
    ui.until("!editor.stage.state")
    assert ui.js(beyond) > 200
    assert after[16, 3].min() > 0.99 and (after[0] - before[0]).abs().mean() < 0.01
    ui.press("v")
    set_canvas(ui, "Height", 400)
    select_at(ui, 16)
    assert pictures(exported())[16, 3].min() > 0.99
    ui.click("Fill canvas")
    assert pictures(exported())[16, 3].min() > 0.99
    ui.press("a")
    ui.click("Remove camera")
    assert ui.first("x", "width") == [0, 1]


def test_a_reframed_background_still_fills_a_canvas_of_another_shape(ui, exported):
    ui.load({**SMALL, "width": 128, "height": 224, "placements": [{"file": "wide.mp4"}]})
    ui.drag(ui.stage(0.2, 0.5), ui.stage(0.9, 0.5))
    set_canvas(ui, "Width", 224)
    x, width, height = ui.first("x", "width", "height")
    assert pictures(exported())[0, 3].min() > 0.99 and height == pytest.approx(1) and x / (1 - width) < 0.3
    select_at(ui, 0)
    ui.pick_file("Replace file…", MEDIA / "start.png")
    ui.until("editor.session.lone.file.endsWith('.png')")
    assert pictures(exported())[0, 3].min() > 0.99


TOP_ALIGNED = {**SMALL, "width": 320, "height": 180}, {"file": STILL, "y": 0, "height": 256 / 180, "duration": 5}


@pytest.mark.parametrize("order", [("Width", "Height"), ("Height", "Width")])
def test_a_framing_outlasts_a_size_that_is_only_half_typed(ui, order):
    ui.load(TOP_ALIGNED[0] | {"placements": [TOP_ALIGNED[1]]})
    for label in order:
        set_canvas(ui, label, {"Width": 160, "Height": 90}[label])
    assert ui.first("x", "y", "width", "height") == pytest.approx([0, 0, 1, 256 / 180], abs=1e-3)


def part_in_view(canvas, frame):
    """How far across its spare width the canvas lies on the first placement."""
    width, _, left = canvas.placements[0].pose(frame, canvas.aspect)[1][0]
    return left / (1 - width)


@pytest.mark.parametrize("how", ["keys", "camera"])
def test_a_pan_over_a_background_fills_a_canvas_of_another_shape_and_ends_where_it_did(ui, exported, how):
    ui.load({**SMALL, "width": 90, "height": 160, "placements": [{"file": "wide.mp4"}]})
    ui.drag(ui.stage(0.2, 0.5), ui.stage(0.6, 0.5))
    select_at(ui, 16)
    if how == "keys":
        ui.press("k")
        ui.drag(ui.stage(0.9, 0.5), ui.stage(-0.4, 0.5))
    else:
        ui.press("a")
        ui.enter("Pan", 1.3)
    before = [part_in_view(exported(), frame) for frame in (0, 16)]
    assert before[0] < 0.4 and before[1] > 0.8
    # A draft's size and then the final one, each through a wider shape than the clip's; then another shape.
    for width, height in ((360, 640), (512, 640)):
        set_canvas(ui, "Width", width)
        set_canvas(ui, "Height", height)
        assert pictures(canvas := exported())[:, 3].min() > 0.99
        assert [part_in_view(canvas, frame) for frame in (0, 16)] == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize(("width", "pan"), [(40, 0.9), (160, 7 / 18)])
def test_a_camera_over_several_layers_moves_only_to_stay_on_the_background(ui, exported, width, pan):
    placements = [{"file": "wide.mp4"}, {"file": CUT_OUT, **BOX, "duration": 17}]
    ui.load({**SMALL, "width": 90, "height": 160, "placements": placements})
    ui.click(ui.timeline(16.5))
    ui.press("a")
    ui.enter("Pan", 0.9)
    set_canvas(ui, "Width", width)
    assert ui.layout().camera[-1].pan == pytest.approx(pan, abs=1e-3) and pictures(exported())[:, 3].min() > 0.99


@pytest.mark.parametrize("others", [[], [{"file": CUT_OUT, **BOX, "duration": 4}]])
def test_the_camera_stays_on_a_background_that_ends_before_its_key(ui, exported, others):
    ui.load({**SMALL, "width": 90, "height": 160, "placements": [{"file": "wide.mp4", "duration": 16}, *others]})
    ui.click(ui.timeline(16.5))
    ui.press("a")
    ui.enter("Pan", 0.9)
    set_canvas(ui, "Width", 160)
    assert known_frames(canvas := exported())[-1] == 15 and pictures(canvas)[:16, 3].min() > 0.99


def test_a_framing_outlasts_a_new_file_under_a_matte(ui, server, tmp_path):
    Image.new("L", (320, 256), 255).save(server.folder / "input" / "all_kept.png")
    Image.new("RGB", (320, 256), "blue").save(tmp_path / "blue.png")
    ui.load(TOP_ALIGNED[0] | {"placements": [TOP_ALIGNED[1] | {"matte": "all_kept.png"}]})
    select_at(ui, 2)
    ui.pick_file("Replace file…", tmp_path / "blue.png")
    ui.until("editor.session.lone.file.includes('blue')")
    assert ui.first("x", "y", "width", "height") == pytest.approx([0, 0, 1, 256 / 180], abs=1e-3)


def test_an_overlay_that_becomes_a_picture_lasts_as_long(ui, exported):
    ui.load({**SMALL, "placements": [{"file": CUT_OUT, **BOX, "frame": 2, "role": "overlay"}]})
    select_at(ui, 3)
    ui.choose("Role", "picture")
    assert known_frames(exported()) == [*range(2, 17)]


def test_a_camera_that_comes_and_goes_leaves_each_duration(ui):
    ui.load({**SMALL, "placements": [{"file": CLIP, "duration": 1}, {"file": "moved.mp4"}]})
    ui.click(ui.timeline(8.5))
    ui.press("a")
    ui.enter("Pan", 0.1)
    ui.press("v")
    select_at(ui, 3)
    ui.choose("Role", "overlay")
    ui.choose("Role", "picture")
    ui.press("a")
    ui.click("Remove camera")
    assert [p.duration for p in ui.layout().placements] == [1, None]


def test_a_clip_that_replaces_a_held_photo_plays_as_one(ui, exported, inputs):
    camera = [{"frame": 0, "pan": 0.1}]
    ui.load({**SMALL, "version": 3, "placements": [{"file": STILL, "held": True}], "camera": camera})
    select_at(ui, 5)
    ui.pick_file("Replace file…", inputs / TONE)
    ui.until("editor.session.lone.file.endsWith('.mkv')")
    ui.press("s")
    assert [(p.frame, p.stop) for p in exported().placements] == [(0, 5), (5, 12)]


def test_a_later_camera_key_leaves_a_stored_background_alone(ui, inputs):
    ui.load({**SMALL, "placements": [{"file": "wide.mp4"}], "camera": [{"frame": 0}, {"frame": 8, "pan": 0.1}]})
    ui.click(ui.timeline(16.5))
    ui.press("a")
    ui.enter("Pan", 0.2)
    assert len(ui.layout().camera) == 3 and ui.first("x", "width") == [0, 1]


def test_the_editor_says_that_its_camera_leaves_overlays_and_the_node_moves_them(ui, exported):
    placements = [{"file": STILL, "duration": 17}, {"file": CUT_OUT, **BOX, "role": "overlay"}]
    ui.load({**SMALL, "placements": placements, "camera": [{"frame": 0}, {"frame": -1, "pan": 0.2}]})
    ui.click(ui.timeline(16.5))
    ui.press("a")
    expect(ui.root.get_by_text("Overlays stay on screen").locator("visible=true")).to_contain_text("Camera Move node")
    own, after_node = (pictures(each)[:, 4:] for each in (exported(), features.camera(exported(), pan=0.2)))
    assert torch.equal(own[0], own[16]) and not torch.equal(after_node[0], after_node[16])


@pytest.mark.parametrize("how", ["wider", "narrower", "shift", "typed"])
def test_a_cut_out_stays_whole_when_its_side_moves(ui, exported, how):
    ui.load({**SMALL, "placements": [SQUARE]})
    ui.click(ui.stage(0.36, 0.45))
    if how == "typed":
        ui.enter("Width", 154)
    else:
        if how == "shift":
            ui.page.keyboard.down("Shift")
        ui.drag(ui.stage(0.52, 0.45), ui.stage(0.36 if how == "narrower" else 0.68, 0.45))
        ui.page.keyboard.up("Shift")
    sizes = {"wider": [0.48, 0.6], "narrower": [0.16, 0.2]}.get(how, [0.48, 0.4])
    assert ui.first("x", "width", "height") == pytest.approx([0.2, *sizes], abs=0.01)
    assert exported().placements[0].pose(0, 1.25)[0] == pytest.approx((0, 0, 1, 1), abs=1e-3)


@pytest.mark.parametrize("how", ["drag", "arrows", "key"])
def test_a_wide_clip_is_reframed_on_a_tall_canvas(ui, exported, how):
    ui.load({**SMALL, "height": 180, "placements": [{"file": "wide.mp4"}]})
    source = pictures(exported())
    set_canvas(ui, "Width", 100)
    select_at(ui, 16)
    if how == "key":
        ui.press("k")
    if how == "arrows":
        ui.press(*["Shift+ArrowRight"] * 4)
    else:
        ui.drag(ui.stage(0.3, 0.5), ui.stage(0.7, 0.505))
    reframed = exported()
    left = reframed.placements[0].pose(16, reframed.aspect)[1][0, 2] * -100
    assert left == pytest.approx(70, abs=1) and pictures(reframed)[:, 3].min() > 0.99
    assert ui.content()[2:-2, 2:-2, 3].min() == 255
    if how == "key":
        assert (pictures(reframed)[0] - source[0, ..., 110:210]).abs().mean() < 1e-3


def test_a_menu_gives_the_keyboard_back(ui):
    ui.load({**SMALL, "placements": [EASED]})
    select_at(ui, 14)
    ui.field("Easing").click()
    ui.press("ArrowUp", "Enter")
    ui.until("editor.session.lone.keys[0].easing === 'ease_out'")
    ui.press("ArrowDown")
    # Opened, and closed on what it had.
    ui.field("Easing").click()
    ui.press("Enter", "ArrowDown")
    (key,) = ui.first("keys")[0]
    assert (key.easing, key.y) == ("ease_out", pytest.approx(0.4 + 2 / 256, abs=1e-5))
    ui.field("Hide").click()
    ui.press("Space")
    assert ui.js("return editor.player.isPlaying")
    ui.press("Space")
    assert ui.first("hidden") == [True]


def test_a_menu_is_worked_with_the_mouse(ui):
    ui.load(ONE, zoom=0.8)
    select_at(ui, 0)
    ui.field("Fit").click()
    ui.field("Fit choices").get_by_text("stretch").click()
    ui.field("Role").click()
    ui.field("Role choices").get_by_text("overlay").hover()
    ui.click(ui.timeline(3.5))
    expect(ui.field("Role choices")).to_have_count(0)
    assert ui.first("fit", "role") == ["stretch", None]


def test_a_menu_is_worked_by_keys_and_only_a_choice_queues_a_master(ui):
    ui.load(ONE)
    ui.run()
    ui.click("Result")
    ui.assert_live()
    ui.run()
    queued = []
    ui.page.route("**/api/prompt", lambda route: (queued.append(route.request.post_data), route.fallback()))
    ui.field("Take").focus()
    ui.press("ArrowUp", "Home", "Enter")
    ui.until("editor.session.take.number === Number(editor.root.querySelector('[aria-label=Take]').options[0].value)")
    ui.press("ArrowDown")
    assert ui.field("Take").evaluate("(menu) => menu.selectedIndex") == 0
    ui.field("Save master").focus()
    ui.press("h", "End", "ArrowDown", "ArrowDown", "Escape")
    ui.field("Save master").focus()
    ui.run(lambda: ui.press("ArrowDown", "End", "ArrowUp", "Enter"))
    ui.press("ArrowDown", "ArrowRight")
    assert [json.loads(body)["prompt"]["master"]["inputs"]["format"] for body in queued] == ["png"]


def test_a_held_key_acts_once_unless_it_steps(ui):
    ui.load({**SMALL, "placements": [EASED]})
    select_at(ui, 14)
    for key in ("Delete", "m", ","):
        hold(ui, key)
    assert ui.first("keys") == [[]] and ui.layout().markers == [14]
    expect(ui.field("Playhead")).to_have_value("10")


@pytest.mark.host
def test_the_graphs_own_keys_do_not_reach_it_from_the_editor(ui):
    state = "return [node.mode, app.graph.groups.length]"
    ui.load(ONE)
    ui.js("app.canvas.selectItems([node])")
    before = ui.js(state)
    ui.click(ui.stage(0.3, 0.3))
    for key in ("Control+m", "Control+b", "Control+g"):
        ui.press(key)
        assert ui.js(state) == before
    ui.click(EMPTY_GRAPH)
    ui.js("app.canvas.selectItems([node])")
    ui.press("Control+m")
    assert ui.js(state) != before


def test_a_missing_matte_is_relinked_and_the_picture_stays(ui, inputs):
    cut = {"file": STILL, **BOX, "matte": "lost_matte.png"}
    ui.load({**SMALL, "placements": [cut, {**cut, "frame": 3}, {"file": STILL, "frame": 6}]})
    select_at(ui, 0)
    ui.pick_file("Replace file…", MEDIA / "end.png")
    ui.assert_says(".vc-inspector h4", "end.png")
    ui.assert_says(".vc-inspector .vc-warn", "lost_matte.png is missing")
    ui.pick_file("Relink…", inputs / "white.png")
    ui.until("editor.session.lone.matte === 'white.png'")
    found = [(p.file, p.matte) for p in ui.layout().placements]
    assert found == [("end.png", "white.png"), (STILL, "white.png"), (STILL, None)]


def test_replace_file_keeps_the_paint_and_the_crop(ui, exported, tmp_path):
    ui.load({**SMALL, "placements": [{"file": STILL, **BOX, "crop": {"right": 0.25}, "paint": {"shapes": [PATCH]}}]})
    before = ui.first("paint", "crop")
    Image.new("RGB", (200, 100), "red").save(tmp_path / "banner.png")
    select_at(ui, 0)
    ui.pick_file("Replace file…", tmp_path / "banner.png")
    ui.assert_says(".vc-inspector h4", "banner.png")
    assert ui.first("paint", "crop") == before
    assert exported().placements[0].pose(0, 1.25)[0] == pytest.approx((0, 0, 0.75, 1), abs=1e-3)
    ui.assert_says(".vc-status", "banner.png has another shape")


@pytest.mark.parametrize("fps", [12, 24])
def test_canvas_from_a_clip_keeps_its_trims_and_its_crop(ui, inputs, exported, fps):
    times = {"frame": 2, "trim": fps // 4, "duration": fps}
    clip = {"file": "wide.mp4", **BOX, **times, "crop": {"left": 0.251, "bottom": 0.5}}
    ui.load({**SMALL, "fps": fps, "placements": [clip]})
    select_at(ui, 3)
    ui.click("Canvas from this")
    canvas = exported()
    assert (canvas.size, canvas.length, canvas.fps) == ((240, 90), 12, 12)
    source = torch.stack(list(open_patch(inputs / "wide.mp4").read(range(3, 15))))
    assert_same(source[..., :90, 80:], pictures(canvas)[:, :4])


@pytest.mark.parametrize("fault", ["unreachable", "not_json", "no_info"])
def test_a_failed_upload_names_its_file(ui, fault):
    ui.load(SMALL)
    ui.page.route(
        "**/videocanvas/info*" if fault == "no_info" else "**/upload/image",
        lambda route: route.fulfill(body="Sign in") if fault == "not_json" else route.abort(),
    )
    ui.drop(ui.stage(0.5, 0.5), MEDIA / "title.png", wait=False)
    ui.until("editor.session.notice && !editor.session.notice.startsWith('Uploading')")
    ui.assert_says(".vc-status", "title.png")
    ui.errors[:] = [error for error in ui.errors if "ERR_FAILED" not in error]
