"""Load Canvas Patch takes and shows every kind of file."""

import base64
import io

import numpy
import pillow_heif
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from videocanvas.tests.support import template
from videocanvas.tests.support.api import post
from videocanvas.tests.support.cards import ffmpeg
from videocanvas.tests.support.editor import CLIP, EMPTY_GRAPH, MEDIA, SMALL, STILL, node_in
from videocanvas_core.media.files import open_patch

pytestmark = pytest.mark.host
LOADER = "app.graph.nodes.find((each) => each.type === 'LoadCanvasPatch')"


def open_loader(ui, file, others_stay=False):
    workflow = template("sketch_inpaint")
    node_in(workflow, "LoadCanvasPatch")["widgets_values"][0] = file
    ui.open(workflow, others_stay)
    ui.page.wait_for_timeout(300)
    ui.centre_on("LoadCanvasPatch")
    ui.settle()
    (view := ui.page.locator(".vc-file:visible")).hover()  # which waits until it stands still
    return view


def chosen(ui):
    return ui.js(f"return {LOADER}.widgets[0].value")


def assert_shows(ui, view, is_right):
    for _ in range(100):
        data = base64.b64decode(view.locator("canvas").evaluate("(canvas) => canvas.toDataURL().split(',')[1]"))
        if is_right(numpy.array(Image.open(io.BytesIO(data)).convert("RGBA")).astype(int)):
            return
        ui.page.wait_for_timeout(100)
    pytest.fail("the view never showed it")


def middle_is(channel):
    def is_right(pixels):
        middle = pixels[len(pixels) // 2, pixels.shape[1] // 2]
        return middle[channel] > 200 and middle[:3].sum() < 330

    return is_right


def test_one_button_and_a_drop_take_every_kind_and_show_it(ui, server, tmp_path):
    pillow_heif.from_pillow(Image.new("RGB", (64, 48), "red")).save(tmp_path / "photo.heic")
    ffmpeg("-f lavfi -i color=lime:64x48 -frames:v 1 plate.exr", tmp_path)
    ffmpeg("-f lavfi -i color=blue:64x48:r=25:d=1 -c:v prores_ks shot.mov", tmp_path)
    ffmpeg("-f lavfi -i color=red:80x48 -frames:v 12 -start_number 995 frame_%04d.png", tmp_path)
    view = open_loader(ui, STILL)
    expect(view).to_contain_text("320 \N{MULTIPLICATION SIGN} 256")

    def upload(*paths):
        with ui.page.expect_file_chooser() as chooser:
            view.get_by_role("button").click()
        chooser.value.set_files(paths)

    def drop(*paths, above=0):
        box = view.bounding_box()
        ui.drop((box["x"] + 50, box["y"] + 60 - above), *paths, wait=False)

    for bring, name, channel in ((upload, "photo.heic", 0), (drop, "plate.exr", 1), (upload, "shot.mov", 2)):
        bring(tmp_path / name)
        assert_shows(ui, view, middle_is(channel))
        assert chosen(ui) == name
    expect(view).to_contain_text("25 frames at 25 fps")
    view.locator("canvas").click()
    expect(view).to_contain_text("Click to stop")
    upload(*sorted(tmp_path.glob("frame_*"), reverse=True))
    expect(view).to_contain_text("80 \N{MULTIPLICATION SIGN} 48, 12 frames")
    assert_shows(ui, view, middle_is(0))
    assert open_patch(server.folder / "input" / chosen(ui)).count == 12
    drop(MEDIA / "song.mp3", above=140)  # on the node, outside the view
    expect(view).to_contain_text("s of sound")
    assert_shows(ui, view, lambda pixels: 0.02 < (pixels[..., 3] > 0).mean() < 0.7)
    upload(tmp_path / "photo.heic", tmp_path / "shot.mov")
    expect(ui.toasts("photo.heic does not make one clip")).to_be_visible()
    assert chosen(ui) == "song.mp3"
    ui.click(EMPTY_GRAPH)
    ui.press("Control+z")
    expect(view).to_contain_text("12 frames")


def test_an_upload_that_ends_behind_another_tab_reaches_its_node(ui):
    held = []
    ui.load(SMALL)
    view = open_loader(ui, STILL, others_stay=True)
    ui.page.route("**/upload/image", lambda route: held.append(route))  # noqa: PLW0108
    box = view.bounding_box()
    with ui.page.expect_request("**/upload/image"):
        ui.drop((box["x"] + 50, box["y"] + 60), MEDIA / "title.png", wait=False)
    ui.tab(0)
    with ui.page.expect_response("**/upload/image"):
        held[0].continue_()
    ui.page.locator(".workflow-tabs .workflow-tab").last.click()
    recorded = "JSON.stringify(app.extensionManager.workflow.activeWorkflow.activeState).includes('title.png')"
    ui.page.wait_for_function(f"() => {recorded}")
    assert chosen(ui) == "title.png"


def test_a_selected_node_offers_the_mask_editor_as_soon_as_it_has_a_picture(ui):
    view = open_loader(ui, CLIP)
    ui.js(f"app.canvas.selectItems([{LOADER}])")
    toolbox, box = ui.page.get_by_test_id("selection-toolbox"), view.bounding_box()
    expect(toolbox).to_be_visible()
    for name, count in (("title.png", 1), ("song.mp3", 0)):
        ui.drop((box["x"] + 50, box["y"] + 60), MEDIA / name, wait=False)
        expect(toolbox.locator("[class*='comfy--mask']")).to_have_count(count)


def test_a_missing_file_says_what_to_do_on_the_node_and_when_it_is_queued(ui):
    expect(open_loader(ui, "gone.png")).to_contain_text("gone.png is missing")
    ui.command("Comfy.QueuePrompt")
    expect(ui.toasts("gone.png is missing. Upload it again")).to_be_visible()
    ui.errors[:] = [error for error in ui.errors if "400" not in error and "Prompt execution failed" not in error]
    ui.press("Escape")


@pytest.mark.parametrize(("kind", "widget"), [("LoadCanvasPatch", "file"), ("LoadImageMask", "image")])
def test_paint_from_the_mask_editor_is_what_is_generated(ui, server, tmp_path, kind, widget):
    page = ui.page
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # as a phone stores it
    turned = Image.open(MEDIA / "start.png").convert("RGB").transpose(Image.Transpose.ROTATE_90)
    turned.save(photo := server.folder / "input" / "turned.jpg", exif=exif)
    open_loader(ui, photo.name)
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
    if kind == "LoadCanvasPatch":
        expect(page.get_by_test_id("selection-toolbox").locator("[class*='comfy--mask']")).to_be_visible()
    prompt = page.evaluate("async () => (await app.graphToPrompt()).output")
    page.evaluate("() => app.loadGraphData(JSON.parse(JSON.stringify(app.graph.serialize())))")
    assert page.evaluate("async () => (await app.graphToPrompt()).output") == prompt
    ids = {node["class_type"]: key for key, node in prompt.items()}
    assert "painted" in prompt[ids[kind]]["inputs"][widget]
    painted = open_patch(server.folder / "input" / prompt[ids[kind]]["inputs"][widget].removesuffix(" [input]"))
    if kind == "LoadCanvasPatch":  # its own picture, and not another of the folder
        ours, own = (next(each.read([0]))[:, 128:] for each in (painted, open_patch(photo)))
        assert (ours - own).abs().max() < 0.01
    prompt = {key: prompt[key] for key in "12345"} | {
        "a": {"class_type": "VideoCanvasPreview", "inputs": {"canvas": [ids["VideoCanvasInpaint"], 0], "last": 0}},
        "b": {"class_type": "MaskToImage", "inputs": {"mask": ["a", 1]}},
        "c": {"class_type": "SaveImage", "inputs": {"images": ["b", 0], "filename_prefix": tmp_path.name}},
    }
    saved = page.request.get(f"{server.url}/view", params=post(server, prompt)["outputs"]["c"]["images"][0]).body()
    mask = Image.open(io.BytesIO(saved)).convert("L")
    assert mask.getpixel((64, 25)) == 255 and mask.getpixel((290, 25)) == 0
