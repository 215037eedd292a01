"""What the user removed is not in an archive, and all that shows is."""

import copy
import json
from itertools import product
from random import Random

import numpy
import pytest
import torch
from PIL import Image

from videocanvas.cli.jobs import Job
from videocanvas.cli.main import main
from videocanvas.cli.render import EXAMPLE_MEDIA, SKETCH_WORKFLOW
from videocanvas.tests.support.archives import (
    PLACE,
    TONE,
    assert_same,
    lit,
    noise,
    noise_clip,
    share_graph,
    shared,
    unpacked,
    write_graph,
)
from videocanvas.tests.support.cards import ffmpeg
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.compose import compose
from videocanvas_core.compose.unknown import generated_share
from videocanvas_core.media.files import open_patch

RIGHT_HALF = {"shapes": [{"points": [0.5, -1, 2, -1, 2, 2, 0.5, 2]}]}
EMPTY = "VideoCanvasEmpty", {"width": 96, "height": 64, "length": 48, "fps": 24}


def source(placement):
    patch = placement.patch
    while hasattr(patch, "mask"):
        patch = patch.patch
    return patch


def sent_file(job, key):
    return open_patch(job.files[next(iter(job.workflow[key]["inputs"].values()))])


@pytest.fixture
def media(tmp_path):
    noise_clip(tmp_path / "clip.mp4", 4)
    frames = [Image.fromarray(frame) for frame in noise(4)]
    frames[0].save(tmp_path / "photo.jpg")
    frames[0].save(tmp_path / "moving.webp", save_all=True, append_images=frames[1:], duration=42, lossless=True)
    for t, frame in enumerate(frames):
        frame.save(tmp_path / f"shot_{t}.png")
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "card.png")
    (matte := Image.new("L", (96, 64))).paste(255, (0, 0, 48, 64))
    matte.save(tmp_path / "matte.png")
    return tmp_path


ON_THE_RIGHT = {"file": "card.png", "x": 0.5, "width": 0.5, "duration": 4}
REMOVALS = {
    "painted": ({"paint": RIGHT_HALF}, []),
    "matted": ({"matte": "matte.png"}, []),
    "cropped": ({"crop": {"right": 0.5}, "width": 0.5}, []),
    "cropped by its fit": ({"width": 0.5, "align": "left"}, []),
    "off the canvas": ({"x": 0.5}, []),
    "covered": ({}, [ON_THE_RIGHT]),
    "erased": ({}, [ON_THE_RIGHT | {"erases": True}]),
    "cropped as a reference": ({"crop": {"right": 0.5}, "role": "reference"}, []),
    "painted as a control": ({"paint": RIGHT_HALF, "role": "control"}, []),
    "painted as an overlay": ({"paint": RIGHT_HALF, "role": "overlay"}, []),
}


@pytest.mark.parametrize("name", ["clip.mp4", "photo.jpg", "shot_#.png", "moving.webp"])
@pytest.mark.parametrize("removal", REMOVALS)
def test_the_half_of_a_picture_that_is_removed_stays_here(media, name, removal):
    settings, above = REMOVALS[removal]
    _, sent = shared(media, {"file": name, "duration": 4, **settings}, *above, length=4)
    left = lit(source(sent.placements[0]))
    rim = 1 if removal.startswith(("painted", "matted")) else 8
    assert left[..., :47].all() and not left[..., 48 + rim :].any()


@pytest.mark.parametrize("above", [{}, {"erases": True}])
def test_frames_that_are_wholly_covered_or_erased_stay_here(media, above):
    _, sent = shared(media, {"file": "clip.mp4"}, {"file": "card.png", "frame": 1, "duration": 2, **above}, length=4)
    assert lit(sent.placements[0].patch).flatten(1).float().mean(1).tolist() == [1, 0, 0, 1]


BAR = ON_THE_RIGHT | {"role": "overlay"}


@pytest.mark.parametrize(
    ("picture", "overlay", "is_refused"),
    [
        ({"file": "clip.mp4"}, {}, True),
        ({"file": "clip.mp4"}, {"x": 0, "width": 1, "frame": 2, "duration": 1}, True),
        ({"file": "photo.jpg"}, {"strength": 0.8}, True),
        ({"file": "photo.jpg", "matte": "matte.png", "matte_marks": "generate"}, {}, True),
        ({"file": "clip.mp4", "paint": RIGHT_HALF}, {}, False),
        ({"file": "clip.mp4"}, {"strength": 0.5}, False),
        ({"file": "clip.mp4"}, {"hidden": True}, False),
        ({"file": "clip.mp4"}, {"height": 0.05, "y": 0.5}, True),
        ({"file": "photo.jpg"}, {"duration": 3}, False),
    ],
)
def test_what_an_overlay_hides_is_sent_only_if_asked(media, capsys, picture, overlay, is_refused):
    placements = [picture | {"duration": 4}, BAR | overlay]
    layout = {"version": 2, "width": 96, "height": 64, "length": 4, "placements": placements}
    (media / "barred.json").write_text(json.dumps(layout))
    code = main(["share", str(media / "barred.json"), "-o", str(media / "barred.zip"), "--whole"])
    assert (code, (media / "barred.zip").exists()) == ((2, False) if is_refused else (0, True))
    assert (f"Part of {picture['file']} is hidden under card.png" in capsys.readouterr().err) == is_refused
    shared(media, *placements, options=["--under-overlays"], length=4)


@pytest.mark.parametrize(
    ("picture", "height", "is_refused"), [("clip.mp4", 0.2, True), ("clip.mp4", 0.6, False), ("photo.jpg", 0.2, False)]
)
def test_a_cover_that_the_rim_would_swallow_is_refused(media, capsys, picture, height, is_refused):
    bar = {"file": "card.png", "y": 0.2, "height": height, "duration": 3}
    layout = {
        "version": 2,
        "width": 96,
        "height": 64,
        "length": 4,
        "placements": [{"file": picture, "duration": 4}, bar],
    }
    nodes = rendering({"editor": ("VideoCanvasEditor", {"layout": json.dumps(layout)})})
    assert share_graph(media, nodes)[0] == 2 * is_refused
    assert ("card.png is too small to keep back" in capsys.readouterr().err) == is_refused
    assert share_graph(media, nodes, "--whole")[0] == 0


THIN = {"x": 0.6, "y": 0.4, "width": 0.3, "height": 0.09}
WIDE = {"x": 0.1, "y": 0.1, "width": 0.8, "height": 0.8}
COVERS = {
    "shrinks": (WIDE | {"keys": [THIN | {"frame": 2}]}, True),
    "shrinks away": (WIDE | {"keys": [WIDE | {"frame": 2}, THIN | {"frame": 3}]}, False),
    "shrinks a little": (WIDE | {"keys": [WIDE | {"frame": 3, "height": 0.6}]}, False),
    "erases": (THIN | {"erases": True}, True),
    "erases much": (WIDE | {"erases": True}, False),
    "has a thin part": ({"file": "bar.png"}, True),
    "has a speck": ({"file": "speck.png"}, False),
    "lies along the edge": ({"height": 0.09}, True),
    "slides in": ({"x": 0.94, "keys": [{"frame": 1, "x": 0.3, "y": 0, "width": 1, "height": 1}]}, False),
}


@pytest.mark.parametrize(("cover", "is_refused"), COVERS.values(), ids=COVERS)
def test_any_part_of_a_cover_that_stays_thin_is_refused(media, capsys, cover, is_refused):
    for name, small in (("bar.png", (60, 20, 90, 26)), ("speck.png", (60, 20, 63, 23))):
        picture = Image.new("RGBA", (96, 64))
        for part in ((0, 0, 48, 64), small):
            picture.paste("black", part)
        picture.save(media / name)
    placements = [{"file": "clip.mp4", "duration": 4}, {"file": "card.png", "duration": 4} | cover]
    layout = {"version": 2, "width": 96, "height": 64, "length": 4, "placements": placements}
    code, _ = share_graph(media, rendering({"editor": ("VideoCanvasEditor", {"layout": json.dumps(layout)})}))
    assert (code, "is too small to keep back" in capsys.readouterr().err) == (2 * is_refused, is_refused)


@pytest.mark.parametrize("stays", [True, False])
def test_a_cover_may_cross_the_edge_but_not_stay_thin_there(media, capsys, stays):
    noise_clip(media / "long.mp4", 60)
    box = {"y": 0, "width": 0.5, "height": 1}
    keys = [box | {"x": 0.9, "frame": 44}] if stays else [box | {"x": 1, "frame": 59}]
    cover = {"file": "card.png", "duration": 60, "x": 0.6, **box, "keys": [box | {"x": 0.75, "frame": 38}, *keys]}
    layout = {"version": 2, "width": 96, "height": 64, "length": 60, "placements": [{"file": "long.mp4"}, cover]}
    code, _ = share_graph(media, rendering({"editor": ("VideoCanvasEditor", {"layout": json.dumps(layout)})}))
    assert code == 2 * stays and ("from frame 4" in capsys.readouterr().err) == stays


BAND = {"x": 0, "y": 0.3, "width": 1, "height": 0.09}
THIN_FOR_A_WHILE = {
    "drifting from edge to edge": [WIDE | {"frame": 39}, BAND | {"frame": 40}, BAND | {"frame": 59, "y": 0.8}],
    "in the middle of its time": [WIDE | {"frame": 39}, *(THIN | {"frame": t} for t in (40, 45)), WIDE | {"frame": 46}],
}


@pytest.mark.parametrize("keys", THIN_FOR_A_WHILE.values(), ids=THIN_FOR_A_WHILE)
def test_a_cover_may_be_thin_only_as_it_comes_and_goes(media, capsys, keys):
    noise_clip(media / "long.mp4", 60)
    cover = {"file": "card.png", "duration": 60, **WIDE, "keys": keys}
    layout = {"version": 2, "width": 96, "height": 64, "length": 60, "placements": [{"file": "long.mp4"}, cover]}
    code, _ = share_graph(media, rendering({"editor": ("VideoCanvasEditor", {"layout": json.dumps(layout)})}))
    assert code == 2 and "from frame 40" in capsys.readouterr().err


def test_an_input_that_is_not_connected_is_named(media, capsys):
    nodes = {
        "0": EMPTY,
        "1": ("VideoCanvasPatch", {}),
        "2": ("PlaceOnTimeline", {"canvas": ["0", 0], "patch": ["1", 0]}),
    }
    assert share_graph(media, nodes)[0] == 2 and "(node 1) has nothing on its input source" in capsys.readouterr().err


def test_a_matte_under_a_keyframe_goes_as_it_decides_what_is_pasted(media):
    for t in range(8):
        (matte := Image.new("L", (96, 64))).paste(255, (0, 0, 40 + t, 64))
        matte.save(media / f"matte_{t}.png")
    noise_clip(media / "long.mp4", 8)
    _, sent = shared(media, {"file": "long.mp4", "matte": "matte_#.png"}, {"file": "card.png", "frame": 1}, length=8)
    share = list(generated_share(sent, range(8), sent.size))[1]
    assert (share[:, :41] == 0).all() and (share[:, 41:] == 1).all()
    assert not lit(source(sent.placements[0]))[1].any()


FORMS = {
    "a.mp4": "-pix_fmt yuv420p -colorspace bt709",
    "full.mp4": "-pix_fmt yuvj420p",
    "hdr.mp4": "-pix_fmt yuv420p10le -color_trc arib-std-b67 -colorspace bt2020nc -color_primaries bt2020",
    "wide.mov": "-c:v prores_ks -vf setsar=3/2",
    "odd.webm": "-vf scale=191:127 -pix_fmt yuv420p -deadline realtime",
    "photos.avi": "-c:v mjpeg",
    "rgb.mkv": "-c:v png",
}


@pytest.mark.parametrize(("name", "turn"), [*((name, 0) for name in FORMS), *(("a.mp4", t) for t in (90, 180, 270))])
def test_a_blanked_clip_is_shrunk_and_turned_as_its_original(tmp_path, name, turn):
    noise_clip(tmp_path / f"plain_{name}", 3, FORMS[name], width=192, height=128)
    ffmpeg(f"-i plain_{name} -c copy -metadata:s:v rotate={turn} {name}", tmp_path)
    small = {"file": name, "crop": {"right": 0.6}, "width": 0.2, "height": 0.3, "fit": "stretch"}
    _, sent = shared(tmp_path, small, width=64, height=48, length=3)
    left = lit(clip := sent.placements[0].patch)
    assert clip.orientation.turned == (turn in (90, 270)) and left.any() and not left[..., -left.shape[2] // 3 :].any()


def test_a_matte_goes_without_its_colours_and_its_unused_frames(media):
    for t, frame in enumerate(noise(8, seed=1)):
        alpha = numpy.full((64, 96, 1), 255, numpy.uint8)
        alpha[:, 40 + t :] = 0
        Image.fromarray(numpy.concatenate([frame, alpha], -1)).save(media / f"figure_{t}.png")
    noise_clip(media / "long.mp4", 8)
    _, sent = shared(media, {"file": "long.mp4", "matte": "figure_#.png", "trim": 1, "duration": 2})
    frames = list(sent.placements[0].patch.mask.patch.read(range(8)))
    assert all(rgba[:3].std() < 1e-6 for rgba in frames)
    assert [t for t, rgba in enumerate(frames) if rgba[3].min() < 1] == [0, 1, 2, 4, 7]  # three tell its kind


def test_the_colours_under_a_cut_outs_transparency_stay_here(tmp_path):
    alpha = numpy.full((64, 96, 1), 255, numpy.uint8)
    alpha[:, 48:] = 0
    Image.fromarray(numpy.concatenate([noise(1)[0], alpha], -1)).save(tmp_path / "cut.png")
    _, sent = shared(tmp_path, {"file": "cut.png"})
    colours = numpy.array(Image.open(sent.placements[0].patch.path))[..., :3]
    assert colours[:, :48].all() and not colours[:, 48:].any()


def test_what_no_player_shows_of_a_whole_file_stays_here(tmp_path):
    noise_clip(tmp_path / "long.mp4", 24)
    ffmpeg("-ss 0.5 -i long.mp4 -c copy trimmed.mp4", tmp_path)
    message = f"-bsf:v h264_metadata=sei_user_data=17ee8c60f84d11d98cd60800200c9a66+{PLACE.decode()}"
    ffmpeg(f"-i long.mp4 -c copy {message} camera.mp4", tmp_path)
    Image.fromarray(noise(1)[0]).save(cropped := tmp_path / "cropped.png")
    cropped.write_bytes(cropped.read_bytes() + len(PLACE).to_bytes(4, "big") + b"IDAT" + PLACE + bytes(4))
    frames = [Image.fromarray(frame) for frame in noise(2)]
    frames[0].save(tmp_path / "moving.gif", save_all=True, append_images=frames[1:], comment=PLACE)
    for name in ("camera.mp4", "cropped.png", "moving.gif"):
        assert PLACE in (tmp_path / name).read_bytes() and PLACE not in shared(tmp_path, {"file": name})[0]
    sent = shared(tmp_path, {"file": "trimmed.mp4"})[1].placements[0].patch.source
    stored = (ffmpeg(f"-ignore_editlist 1 -i {path} -f framecrc -", tmp_path) for path in ("trimmed.mp4", sent))
    assert [text.count(b"\n0,") for text in stored] == [24, 12]


def test_a_clip_keeps_its_compression_if_its_fit_crops_only_a_sliver(tmp_path):
    noise_clip(tmp_path / "a.mp4", 2, width=1280, height=720)
    data, _ = shared(tmp_path, {"file": "a.mp4"}, width=832, height=480, length=2)
    assert len(data) < (tmp_path / "a.mp4").stat().st_size + 5000


def test_the_rim_under_a_sticker_is_narrow_on_a_large_canvas(media):
    Image.fromarray(noise(1, 832, 480)[0]).save(media / "large.png")
    sticker = {"file": "card.png", "x": 0.25, "y": 0.25, "width": 0.125, "height": 0.25}
    left = lit(shared(media, {"file": "large.png"}, sticker, width=832, height=480)[1].placements[0].patch)
    assert not left[0, 126:234, 214:306].any() and left.float().mean() > 0.96


def random_layout(random):
    def box():
        sides = {name: random.uniform(0.7, 1.6) for name in ("width", "height")}
        corner = {name: random.uniform(-0.5, 0.4) for name in "xy"}
        return random.choice([{}, sides | corner, sides | corner | {"rotation": random.uniform(-180, 180)}])

    def placement(name):
        stroke = {"points": [random.random() for _ in range(4)], "radius": random.uniform(0.1, 0.4)}
        stroke |= random.choice([{}, {"keys": [{"frame": 0}, {"frame": 3, "x": 0.3}]}, {"first": 2}])
        options = {
            "trim": random.randrange(3) * (name != "photo.png"),
            "fit": random.choice(["contain", "stretch"]),
            "crop": {random.choice(["left", "top", "right", "bottom"]): random.uniform(0.1, 0.5)},
            "paint": {"shapes": [stroke], "feather": random.choice([0, 0.05])},
            "matte": "matte.png",
            "keys": [{"frame": 4, **box()}],
            "pin": "keys",
            "strength": random.choice([0, 0.5]),
            "erases": True,
        }
        chosen = {key: value for key, value in options.items() if random.random() < (0.15, 0.35)[key[0] in "tfcpk"]}
        return {"file": name, "frame": random.randrange(2), "duration": 5, **box(), **chosen}

    names = ["a.mkv", "b_#.png", "photo.png"]
    camera = [{"frame": 0}, {"frame": -1, "pan": random.uniform(-0.4, 0.4), "zoom": random.uniform(0.9, 1.5)}]
    placements = [placement(random.choice(names)) for _ in range(random.randint(2, 4))]
    return {"width": 80, "height": 56, "length": 5, "placements": placements, "camera": camera * random.randrange(2)}


@pytest.mark.parametrize("seed", [*range(12), 21, 52, 108, 140, 218])
def test_a_random_canvas_renders_the_same_and_all_that_is_sent_lies_near_what_shows(media, seed):
    noise_clip(media / "a.mkv", 8, "-c:v libx264 -qp 0 -pix_fmt yuv420p", seed=1)
    for t, frame in enumerate(noise(8, seed=2)):
        Image.fromarray(frame).save(media / f"b_{t}.png")
    Image.fromarray(noise(1, seed=3)[0]).save(media / "photo.png")
    layout = random_layout(random := Random(seed))
    rest = {name: value for name, value in layout.items() if name != "placements"}
    _, sent = shared(media, *layout["placements"], options=["--whole"], **rest)  # some covers are thin
    files = {p["file"]: source(own) for p, own in zip(layout["placements"], sent.placements, strict=True)}

    def shows(probe, index, dx, dy):
        """Whether these pixels of one placement change the render, once it is moved by so many of the canvas's."""
        placements = copy.deepcopy(layout["placements"])
        placements[index]["file"] = "probe"
        for box in (placements[index], *placements[index].get("keys", ())):
            box.update(x=box.get("x", 0) + dx / layout["width"], y=box.get("y", 0) + dy / layout["height"])
        moved = Layout.read(json.dumps({"version": 2, **layout, "placements": placements}))
        canvases = (
            moved.canvas(lambda name, p=pixels: TensorPatch(p) if name == "probe" else open_patch(media / name))
            for pixels in (probe, probe * 0)
        )
        pairs = zip(*(compose(canvas, range(5)) for canvas in canvases), strict=True)
        return any(a and (a.rgba - b.rgba).max() > 1e-4 for a, b in pairs)

    # Resampling reads a few pixels under the edge of a layer above, so a rim there is sent too.
    moves = list(product((0, -8, 8), repeat=2))
    for name, file in files.items():
        left, own = lit(file).nonzero().tolist(), [i for i, p in enumerate(layout["placements"]) if p["file"] == name]
        for t, y, x in random.sample(left, min(6, len(left))):
            (probe := torch.zeros(file.count, 64, 96, 3))[t, max(0, y - 12) : y + 13, max(0, x - 12) : x + 13] = 1
            assert any(shows(probe, index, *move) for move in moves for index in own), (name, t, y, x)


def test_a_move_after_another_node_keeps_the_frames_that_it_adds(tmp_path):
    noise_clip(tmp_path / "clip.mp4", 60)
    code, job = share_graph(
        tmp_path,
        {
            "0": EMPTY,
            "clip": ("LoadCanvasPatch", {"file": "clip.mp4"}),
            "2": ("PlaceOnTimeline", {"canvas": ["0", 0], "patch": ["clip", 0], "duration": 10}),
            "3": ("VideoCanvasPrompt", {"canvas": ["2", 0], "text": "rain"}),
            "4": ("VideoCanvasMove", {"canvas": ["3", 0], "frame": 40, "x": 0.1}),
        },
    )
    assert code == 0 and lit(sent_file(job, "clip")).flatten(1).any(1).tolist() == [True] * 41 + [False] * 19


def rendering(nodes):
    """The sketch model's workflow, with these nodes in place of its editor. The last gives the canvas."""
    workflow = {k: (n["class_type"], n["inputs"]) for k, n in json.loads(SKETCH_WORKFLOW.read_bytes()).items()}
    editor = next(key for key, (kind, _) in workflow.items() if kind == "VideoCanvasEditor")
    *others, last = nodes.items()
    return workflow | dict(others) | {editor: last[1]}


def test_a_graph_of_stock_nodes_loses_what_they_remove_and_renders_the_same(server, tmp_path):
    noise_clip(tmp_path / "clip.mp4", 48, f"{TONE} -t 2 -pix_fmt yuv420p")
    alpha = numpy.full((64, 96, 1), 255, numpy.uint8)
    alpha[:, :48] = 0
    Image.fromarray(numpy.concatenate([noise(1)[0], alpha], -1)).save(tmp_path / "painted.png")
    Image.fromarray(noise(1, seed=1)[0]).save(tmp_path / "photo.jpg")
    ffmpeg(f"{TONE} song.wav", tmp_path)
    place = {"frame": 0, "x": 0, "y": 0, "width": 1, "height": 1, "fit": "cover", "strength": 1}
    nodes = rendering(
        {
            "empty": ("VideoCanvasEmpty", {"width": 96, "height": 64, "length": 9, "fps": 24, "loop": False}),
            "clip": ("LoadVideo", {"file": "clip.mp4"}),
            "cut": ("Video Slice", {"video": ["clip", 0], "start_time": 1, "duration": 0.25, "strict_duration": False}),
            "painted": ("LoadImage", {"image": "painted.png"}),
            "photo": ("LoadImage", {"image": "photo.jpg"}),
            "song": ("LoadAudio", {"audio": "song.wav"}),
            "inverse": ("InvertMask", {"mask": ["painted", 1]}),
            "p1": ("VideoCanvasPatch", {"source": ["cut", 0]}),
            "p2": ("VideoCanvasPatch", {"source": ["painted", 0], "mask": ["painted", 1]}),
            "p3": ("VideoCanvasPatch", {"source": ["photo", 0]}),
            "p4": ("VideoCanvasPatch", {"source": ["song", 0]}),
            "c1": ("PlaceOnTimeline", {"canvas": ["empty", 0], "patch": ["p1", 0], **place}),
            "c2": ("PlaceOnTimeline", {"canvas": ["c1", 0], "patch": ["p3", 0], **place, "frame": 7}),
            "c3": (
                "VideoCanvasInpaint",
                {"canvas": ["c2", 0], "mask": ["inverse", 0], "mask_marks": "generate", "grow": 0, "feather": 0},
            ),
            "c4": ("PlaceOnTimeline", {"canvas": ["c3", 0], "patch": ["p4", 0], **place, "trim": 48, "duration": 6}),
            "c5": ("PlaceOnTimeline", {"canvas": ["c4", 0], "patch": ["p2", 0], **place, "frame": 8}),
        }
    )
    code, job = share_graph(tmp_path, nodes)
    clip, photo, song = (sent_file(job, key) for key in ("clip", "photo", "song"))
    assert code == 0 and lit(clip).flatten(1).any(1).nonzero().flatten().tolist() == [*range(24, 30)]
    assert not lit(clip)[..., 56:].any() and not lit(photo)[..., 56:].any()
    assert not numpy.array(Image.open(sent_file(job, "painted").path))[:, :48].any()
    assert not song.sound.read(0, 80_000).any() and not clip.sound.read(0, 40_000).any()
    for name, given in (
        ("own", ["--workflow", str(write_graph(tmp_path, nodes))]),
        ("sent", [str(tmp_path / "graph.zip")]),
    ):
        assert main(["render", *given, "--server", server.url, "-o", str(tmp_path / f"{name}.mkv")]) == 0
    own, sent = (open_patch(tmp_path / f"{name}.mkv") for name in ("own", "sent"))
    assert all(map(torch.equal, own.read(range(9)), sent.read(range(9))))
    torch.testing.assert_close(sent.sound.read(), own.sound.read(), atol=1e-4, rtol=0)


def test_what_only_a_render_could_hide_is_refused_and_a_models_picture_is_not(media, capsys):
    ffmpeg(f"-i clip.mp4 -c copy -metadata comment={PLACE.decode()} noted.mp4", media)
    nodes = {
        "0": EMPTY,
        "clip": ("LoadCanvasPatch", {"file": "noted.mp4"}),
        "other": ("AnotherPacksModel", {}),
        "made": ("VideoCanvasPatch", {"source": ["other", 0]}),
        "2": ("PlaceOnTimeline", {"canvas": ["0", 0], "patch": ["clip", 0], "duration": 2}),
    }
    later = "PlaceOnTimeline", {"canvas": ["2", 0], "patch": ["made", 0], "frame": 2}
    code, job = share_graph(media, nodes | {"3": later})
    assert code == 0 and lit(sent_file(job, "clip")).flatten(1).all(1).tolist() == [True, True, False, False]
    masked = nodes | {"3": ("VideoCanvasInpaint", {"canvas": ["2", 0], "mask": ["other", 0]})}
    assert share_graph(media, masked) == (2, None)
    assert "noted.mp4 depends on AnotherPacksModel (node other)" in capsys.readouterr().err
    code, job = share_graph(media, masked, "--whole")
    assert code == 0 and lit(sent_file(job, "clip")).all() and PLACE not in (media / "graph.zip").read_bytes()
    nodes["photo"] = "LoadImage", {"image": "photo.jpg"}
    nodes["other"] = "ImageCrop", {"image": ["photo", 0], "width": 48, "height": 64, "x": 0, "y": 0}
    nodes["3"] = later
    assert share_graph(media, nodes) == (2, None) and "All of photo.jpg is needed" in capsys.readouterr().err
    nodes["other"] = "ImageInvert", {"image": ["photo", 0]}
    assert lit(sent_file(share_graph(media, nodes)[1], "photo")).all()


@pytest.mark.parametrize("by", ["editor", "node"])
@pytest.mark.parametrize(
    ("cover", "is_refused"),
    [
        ({}, True),
        ({"role": "overlay", "frame": 2}, True),
        ({"x": 0.6, "width": 0.4}, False),
        ({"frame": 4}, False),
        ({"role": "sound"}, False),
        ({"strength": 0}, False),
    ],
)
def test_what_another_packs_patch_may_cover_is_sent_only_if_asked(media, capsys, by, cover, is_refused):
    layout = {"version": 2, "width": 96, "height": 64, "length": 8, "placements": [{"file": "clip.mp4", "width": 0.5}]}
    nodes = {"made": ("AnotherPacksPatch", {})}
    if by == "editor":
        layout["placements"].append({"socket": "patch_1", **cover})
        nodes["editor"] = "VideoCanvasEditor", {"layout": json.dumps(layout), "patch_1": ["made", 0]}
    else:
        nodes["editor"] = "VideoCanvasEditor", {"layout": json.dumps(layout)}
        nodes["node"] = "PlaceOnTimeline", {"canvas": ["editor", 0], "patch": ["made", 0], "role": "auto", **cover}
    assert share_graph(media, nodes)[0] == 2 * is_refused
    assert ("Part of clip.mp4 may be hidden" in capsys.readouterr().err) == is_refused
    (clip,) = share_graph(media, nodes, "--whole")[1].files.values()
    assert lit(open_patch(clip))[..., 30:66].all()


@pytest.mark.parametrize("path", sorted(SKETCH_WORKFLOW.parent.glob("*.json")), ids=lambda path: path.stem)
def test_every_workflow_of_the_pack_can_be_shared(tmp_path, path):
    assert main(["share", "--workflow", str(path), "--media", str(EXAMPLE_MEDIA), "-o", str(tmp_path / "a.zip")]) == 0
    assert len(unpacked(tmp_path / "a.zip").files) == len(Job.load(path).names)


def test_a_draft_on_a_large_canvas_keeps_the_wider_rim_that_it_reads(media):
    Image.fromarray(noise(1, 1280, 960)[0]).save(media / "large.png")
    sticker = {"file": "card.png", "x": 0.21, "y": 0.23, "width": 0.5, "height": 0.5, "rotation": 10}
    layout = {"version": 2, "width": 1280, "height": 960, "length": 1, "placements": [{"file": "large.png"}, sticker]}
    nodes = {"editor": ("VideoCanvasEditor", {"layout": json.dumps(layout)})}
    _, job = share_graph(media, nodes | {"encode": ("EncodeConditions", {"canvas": ["editor", 0], "scale": 0.25})})
    sent = Layout.read(job.workflow["editor"]["inputs"]["layout"]).canvas(lambda name: open_patch(job.files[name]))
    assert_same(sent, Layout.read(json.dumps(layout)).canvas(lambda name: open_patch(media / name)), (320, 240))
    assert not lit(sent.placements[0].patch)[0, 380:550, 440:740].any()


@pytest.mark.parametrize("scale", [1, 0.125])
def test_the_rim_never_swallows_a_bar_over_the_eyes(media, scale):
    Image.fromarray(noise(1, 256, 192)[0]).save(media / "face.png")
    bar = {"file": "card.png", "x": 0.25, "y": 0.25, "width": 0.3, "height": 1 / 6}
    layout = {"version": 2, "width": 256, "height": 192, "length": 1, "placements": [{"file": "face.png"}, bar]}
    nodes = rendering({"editor": ("VideoCanvasEditor", {"layout": json.dumps(layout)})})
    next(inputs for kind, inputs in nodes.values() if kind == "EncodeConditions")["scale"] = scale
    face = max(map(open_patch, share_graph(media, nodes)[1].files.values()), key=lambda patch: patch.size)
    assert lit(face)[0, :48].all() and not lit(face)[0, 56:72, 72:132].any()


def test_a_layout_is_shared_without_comfyui(media, monkeypatch):
    monkeypatch.delenv("COMFYUI_PATH")
    _, sent = shared(media, {"file": "clip.mp4", "paint": RIGHT_HALF})
    assert not lit(source(sent.placements[0]))[..., 49:].any()
