"""The layout format."""

import contextlib
import json

import jsonschema
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from videocanvas.nodes.canvas_nodes import PlaceOnTimeline, VideoCanvasEmpty, VideoCanvasMove, VideoCanvasPreview
from videocanvas.nodes.editor_node import VideoCanvasEditor
from videocanvas.tests.support import ROOT, STORED
from videocanvas.tests.support.stock import patch
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.errors import CanvasError

SCHEMA = json.loads((ROOT / "web" / "layout.schema.json").read_bytes())
BOX = {"x": 0.1, "y": -0.2, "width": 0.5, "height": 0.7, "rotation": 12.0}
# With every key. Every later version must still open it.
VERSION_1 = json.loads((STORED / "layout.json").read_bytes())


def test_the_published_schema_is_the_readers():
    assert Layout.model_json_schema() == SCHEMA, "regenerate web/layout.schema.json; see docs/development.md"
    jsonschema.validate(VERSION_1, SCHEMA)


def test_version_1_opens_whole_however_it_was_saved():
    text = json.dumps(VERSION_1, indent=2, ensure_ascii=False)
    layout = Layout.read(text)
    assert layout.model_dump(exclude_unset=True) == VERSION_1
    assert Layout.read(layout.write()) == Layout.read(text.replace("\n", "\r\n").encode("utf-8-sig")) == layout
    assert Layout.read(json.dumps(json.loads(text, parse_int=float))) == layout
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(CanvasError, match="not UTF-8"):
            Layout.read(text.encode(encoding))


def test_a_layout_equals_the_same_placements_made_by_nodes():
    still, clip = patch(), patch(5, seed=1)
    canvas = VideoCanvasEmpty.execute(70, 50, 12).args[0]
    canvas = PlaceOnTimeline.execute(canvas, clip, 1, **BOX, fit="contain", strength=0.5, trim=1).args[0]
    canvas = PlaceOnTimeline.execute(canvas, still, -9).args[0]
    canvas = VideoCanvasMove.execute(canvas, 9, "ease_out", "keys", **BOX).args[0]
    first = {"socket": "patch_1", "frame": 1, **BOX, "fit": "contain", "strength": 0.5, "trim": 1}
    second = {"socket": "patch_2", "frame": -9, "pin": "keys", "keys": [{"frame": 9, **BOX, "easing": "ease_out"}]}
    layout = json.dumps({"version": 1, "width": 70, "height": 50, "length": 12, "placements": [first, second]})
    edited = VideoCanvasEditor.execute(layout, patch_1=clip, patch_2=still).args[0]
    assert edited == canvas
    assert torch.equal(VideoCanvasPreview.execute(edited).args[0], VideoCanvasPreview.execute(canvas).args[0])
    with pytest.raises(CanvasError, match="Placement 2 uses patch_2, which is not connected"):
        VideoCanvasEditor.execute(layout, patch_1=clip)
    with pytest.raises(CanvasError, match="patch_3 is connected, but not placed"):
        VideoCanvasEditor.execute(layout, patch_1=clip, patch_2=still, patch_3=still)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"version": 1, "placements": [{"file": "a"}, {"file": "a", "frmae": 3}]}',
            r"placements\[1\].frmae: unknown key",
        ),
        ('{"version": 1, "placements": [{"file": "a", "x": "0.5"}]}', r"placements\[0\].x: .*number"),
        ('{"version": 1, "placements": [{"file": "a", "x": NaN}]}', r"placements\[0\].x"),
        ('{"version": 1, "placements": [{"file": "a", "y": 1e999}]}', r"placements\[0\].y"),
        ('{"version": 1, "placements": [{}]}', r"placements\[0\]: give either a file or a socket"),
        ('{"version": 1, "length": 1000000000}', "length"),
        ('{"version": 4, "new": 1}', "version 4, from a newer"),
        ('{"version": 2, "placements": [{"file": "a", "held": true}]}', 'held needs "version": 3'),
        ('{"version": 2, "camera": [{"frame": 0, "ease_to": 0.5}]}', 'ease_to needs "version": 3'),
        ("{}", "version"),
        ('{"version": 1,}', "line 1 column"),
        pytest.param("[" * 100_000, "recursion", id="deep"),
        pytest.param(" " * 4_000_001, "4 MB", id="large"),
        pytest.param(json.dumps({"version": 1, "placements": [{"file": "a"}] * 2001}), "2000", id="many"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, message):
    with pytest.raises(CanvasError, match=message):
        Layout.read(text)


def test_a_hold_needs_a_camera_and_the_cameras_of_version_2_hold_nothing():
    def duration(version, camera, **placement):
        layout = {"version": version, "length": 9, "camera": camera, "placements": [{"file": "a", **placement}]}
        return Layout.read(json.dumps(layout)).canvas(lambda _: patch()).placements[0].duration

    assert [duration(3, [{"frame": 0}], held=True), duration(3, [], held=True), duration(2, [{"frame": 0}])] == [
        9,
        1,
        1,
    ]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


ODD = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-20, 20)
    | st.integers()
    | st.floats(-2, 2)
    | st.floats()
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2),
)


@settings(max_examples=400)
@given(st.data())
def test_fuzz_gives_a_picture_or_a_message(data):
    layout = json.loads(json.dumps(VERSION_1))
    holder, key = data.draw(st.sampled_from(list(places(layout))))
    holder[key] = data.draw(ODD)
    text = json.dumps(layout)
    cut = data.draw(st.none() | st.integers(0, len(text)))
    with contextlib.suppress(CanvasError):
        canvas = Layout.read(text if cut is None else text[:cut] + text[cut + 1 :]).canvas(lambda _: patch(5, 8, 8))
        assert VideoCanvasPreview.execute(canvas, 0, min(11, canvas.length - 1)).args[0].isfinite().all()
