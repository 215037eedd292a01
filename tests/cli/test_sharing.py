"""`videocanvas share` sends no more than the render needs, and the render is the same."""

import json
import shutil

import pillow_heif
import pytest
import torch
from PIL import ExifTags, Image

from videocanvas.cli.archive import read_archive
from videocanvas.cli.jobs import Job, inputs_of
from videocanvas.cli.main import main
from videocanvas.cli.render import SKETCH_WORKFLOW
from videocanvas.cli.server import LocalServer
from videocanvas.tests.support.archives import PLACE, TONE, shared
from videocanvas.tests.support.cards import card, encode, ffmpeg
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.media.files import open_patch


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic"])
def test_a_photo_loses_its_position_and_keeps_its_pixels(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = PLACE.decode()
    Image.fromarray(card()).save(photo := tmp_path / f"photo.{suffix}", exif=exif.tobytes())
    photo.write_bytes(photo.read_bytes() + (b"a motion photo's video " + PLACE) * (suffix == "jpg"))
    assert PLACE in photo.read_bytes()
    data, _ = shared(tmp_path, {"file": photo.name})
    assert PLACE not in data and (suffix != "jpg" or len(data) < 2 * photo.stat().st_size + 5000)


CLIPS = {
    "a.mp4": f"{TONE} -pix_fmt yuv420p",
    "turned.mov": "-pix_fmt yuv420p -vf setsar=4/3",
    "deep.mkv": "-c:v libx264 -pix_fmt yuv420p10le -vf fps=30000/1001",
    "uneven.mp4": "-pix_fmt yuv420p -vf select=not(eq(mod(n\\,5)\\,2)) -vsync vfr",
    "alpha.mov": "-c:v prores_ks -pix_fmt yuva444p10le",
}


@pytest.mark.parametrize("name", CLIPS)
def test_only_the_used_frames_of_a_clip_go_out(tmp_path, name):
    encode(tmp_path / f"plain_{name}", CLIPS[name], frames=96, alpha=name == "alpha.mov")
    turn = "-metadata:s:v rotate=90" * (name == "turned.mov")
    ffmpeg(
        f"-i plain_{name} -c copy {turn} -metadata location={PLACE.decode()}/ -movflags use_metadata_tags {name}",
        tmp_path,
    )
    assert PLACE in (tmp_path / name).read_bytes()
    data, sent = shared(tmp_path, {"file": name, "trim": 50, "duration": 2}, {"file": name, "frame": 20, "trim": 10})
    clip = sent.placements[0].patch
    shown = [index for index, rgba in enumerate(clip.read(range(clip.count))) if rgba[:3].any()]
    assert PLACE not in data and 4 <= len(shown) <= 8
    if clip.sound:
        heard = clip.sound.read()[0].abs() > 0
        assert not heard[: clip.sound.rate // 3].any() and not heard[3 * clip.sound.rate :].any() and heard.any()


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
def test_a_clip_that_is_used_whole_keeps_its_own_compression(tmp_path, name):
    encode(
        tmp_path / name,
        f"{TONE} -t 1 -pix_fmt yuv420p -metadata location={PLACE.decode()}/ -movflags use_metadata_tags",
    )
    data, _ = shared(tmp_path, {"file": name}, length=30)
    assert PLACE not in data and len(data) < (tmp_path / name).stat().st_size + 5000


def test_songs_and_sequences_are_cut_too_and_originals_go_as_they_are(tmp_path):
    ffmpeg(f"{TONE} -metadata comment={PLACE.decode()} song.mp3", tmp_path)
    for t in range(6):
        Image.fromarray(card(t)).save(tmp_path / f"shot_{t}.png")
    placements = {"file": "song.mp3", "trim": "2s", "duration": 12}, {"file": "shot_#.png", "trim": 2, "duration": 2}
    data, sent = shared(tmp_path, *placements)
    song, shots = (placement.patch for placement in sent.placements)
    assert PLACE not in data and not song.sound.read(0, song.sound.rate).any()
    assert [bool(rgba[:3].any()) for rgba in shots.read(range(6))] == [False, False, True, True, False, False]
    assert PLACE in shared(tmp_path, *placements, options=["--originals"])[0]


def test_a_graph_of_nodes_is_cut_and_its_painted_and_output_files_go_along(tmp_path):
    for folder in ("input/clipspace", "output"):
        (tmp_path / folder).mkdir(parents=True)
    encode(tmp_path / "input" / "clip.mp4", frames=60)
    for name in ("input/clipspace/painted.png", "output/earlier.png"):
        Image.fromarray(card(len(name))).save(tmp_path / name)
    nodes = {
        "0": ("VideoCanvasEmpty", {"width": 96, "height": 64, "length": 20, "fps": 24}),
        "1": ("LoadCanvasPatch", {"file": "clip.mp4"}),
        "2": ("PlaceOnTimeline", {"canvas": ["0", 0], "patch": ["1", 0], "frame": 17, "trim": 30, "duration": 0}),
        "3": ("LoadImage", {"image": "clipspace/painted.png [input]"}),
        "4": ("LoadImageOutput", {"image": "earlier.png [output]"}),
    }
    (path := tmp_path / "w.json").write_text(
        json.dumps({n: {"class_type": k, "inputs": i} for n, (k, i) in nodes.items()})
    )
    assert (
        main(["share", "--workflow", str(path), "--media", str(tmp_path / "input"), "-o", str(tmp_path / "a.zip")]) == 0
    )
    job = read_archive(tmp_path / "a.zip", tmp_path / "output")
    clip = open_patch(job.files[job.workflow["1"]["inputs"]["file"]])
    assert len(job.files) == 3 and [t for t, rgba in enumerate(clip.read(range(60))) if rgba[:3].any()] == [30, 31, 32]


@pytest.mark.parametrize(
    "masks", [{}, {"matte": "matte.png", "paint": {"shapes": [{"points": [0.5, 0.8], "radius": 0.1}]}}]
)
def test_a_take_goes_to_an_empty_server_with_its_sources_and_needs_no_sampling(server, tmp_path, capsys, masks):
    encode(tmp_path / "clip.mp4", f"{TONE} -pix_fmt yuv420p", frames=96)
    Image.linear_gradient("L").save(tmp_path / "matte.png")
    layout = {
        "version": 2,
        "width": 96,
        "height": 64,
        "length": 21,
        "placements": [{"file": "clip.mp4", "trim": 40, "duration": 9, **masks}],
    }
    (tmp_path / "layout.json").write_text(json.dumps(layout))
    workflow = Job.load(SKETCH_WORKFLOW, tmp_path / "layout.json").workflow
    (decoder,), (sampler,) = inputs_of(workflow, "DecodeVideo"), inputs_of(workflow, "VideoCanvasSampler")
    workflow["keep"] = {
        "class_type": "VideoCanvasSaveTake",
        "inputs": {"latent": decoder["latent"], "filename_prefix": f"{tmp_path.name}/a"},
    }
    (path := tmp_path / "w.json").write_text(json.dumps(workflow))
    assert main(["render", "--workflow", str(path), "--server", server.url, "-o", str(tmp_path / "first.mkv")]) == 0
    shutil.copy(next(server.folder.glob(f"output/{tmp_path.name}/a_*")), tmp_path / "a.take.safetensors")
    workflow["keep"] = {"class_type": "VideoCanvasLoadTake", "inputs": {"file": "a.take.safetensors"}}
    sampler.update(take=["keep", 0], seed=99)
    path.write_text(json.dumps(workflow))
    assert main(["share", "--workflow", str(path), "-o", str(tmp_path / "job.zip")]) == 0
    decoder["latent"] = ["keep", 0]
    workflow = {
        key: node
        for key, node in workflow.items()
        if node["class_type"]
        in ("SaveVideo", "VideoCanvasSave", "DecodeVideo", "VideoCanvasLoadTake", "VideoCanvasSketchModel")
    }
    path.write_text(json.dumps(workflow))
    assert main(["share", "--workflow", str(path), "-o", str(tmp_path / "only.zip")]) == 0
    (unpacked := tmp_path / "unpacked").mkdir()
    (sent,) = (file for file in read_archive(tmp_path / "only.zip", unpacked).files.values() if file.suffix == ".mp4")
    assert [bool(rgba[:3].any()) for rgba in open_patch(sent).read([39, 40, 48])] == [False, True, True]
    capsys.readouterr()
    with LocalServer(tmp_path / "empty", cpu=True) as empty:
        for name in ("only", "job"):
            arguments = [
                str(tmp_path / f"{name}.zip"),
                "--server",
                empty.url,
                "--json",
                "-o",
                str(tmp_path / f"{name}.mkv"),
            ]
            assert main(["render", *arguments]) == 0
    assert "Nothing is sampled" in capsys.readouterr().out
    first, *others = (open_patch(tmp_path / f"{name}.mkv") for name in ("first", "only", "job"))
    for other in others:
        assert all(map(torch.equal, first.read(range(21)), other.read(range(21))))
        torch.testing.assert_close(other.sound.read(), first.sound.read(), atol=1e-4, rtol=0)


def test_what_is_hidden_muted_or_only_measured_does_not_go_out(tmp_path):
    for number, name in enumerate(("hidden.mp4", "muted.mp4", "voice.mp4")):
        encode(tmp_path / name, f"{TONE} -t 1 -pix_fmt yuv420p -crf {20 + number}")
    for number, name in enumerate(("hidden.jpg", "like.png")):
        Image.fromarray(card(number)).save(tmp_path / name)
    ffmpeg(f"{TONE} hidden.mp3", tmp_path)
    placements = (
        *({"file": f"hidden.{suffix}", "hidden": True} for suffix in ("mp4", "mp3")),
        {"file": "hidden.jpg", "strength": 0},
        {"file": "muted.mp4", "sound": "mute"},
        {"file": "voice.mp4", "role": "sound"},
    )
    shared(tmp_path, *placements, like="like.png")
    job = read_archive(tmp_path / "job.zip", tmp_path)
    layout = Layout.read(inputs_of(job.workflow, "VideoCanvasEditor")[0]["layout"])
    sent = [open_patch(job.files[name]) for name in layout.files]
    seen = [each.has_picture and any(rgba[:3].any() for rgba in each.read(range(each.count))) for each in sent]
    heard = [bool(each.sound and each.sound.read()[:, 1000:].any()) for each in sent]
    assert seen == [False, False, False, True, False, False] and heard == [False, False, False, False, True, False]
