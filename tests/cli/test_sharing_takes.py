"""A take in an archive holds nothing that was removed, and still saves its sampling."""

import json
import shutil

import pytest
import torch
from PIL import Image

from videocanvas.cli.jobs import Job, inputs_of
from videocanvas.cli.main import main
from videocanvas.cli.render import SKETCH_WORKFLOW
from videocanvas.nodes.host.latents import latent_of, streams_of, take_of
from videocanvas.tests.support.archives import PLACE, lit, noise, noise_clip, share_graph, unpacked
from videocanvas.tests.support.cards import ffmpeg
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.canvas.masks import MaskedPatch
from videocanvas_core.canvas.patch import TensorPatch, TensorSound
from videocanvas_core.compose import compose
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.files import open_patch
from videocanvas_core.take.take_file import TakeFile
from videocanvas_core.units.poses import Box

NOTE = "the client is difficult"


def test_what_a_take_carries_is_stripped_and_it_decodes_the_same(sketch, inference, tmp_path):
    tagged = f"-pix_fmt yuv420p -metadata location={PLACE.decode()}/ -movflags use_metadata_tags"
    noise_clip(tmp_path / "clip.mp4", 12, tagged)
    left = torch.arange(96).expand(1, 64, -1).lt(48).float()
    face = MaskedPatch(TensorPatch(torch.from_numpy(noise(6)) / 255), left, marks_kept=True)
    canvas = Canvas(96, 64, 9).place(VideoFile((tmp_path / "clip.mp4").read_bytes(), "video"), trim=4, duration=3)
    canvas = canvas.place(face, 5, duration=2).place(TensorSound(torch.rand(2, 48_000) / 2, 48_000), duration=6)
    take = take_of(sketch.sample(sketch.encode(canvas), steps=1))
    TakeFile.of(take, lambda _: None, {"workflow": NOTE}).write(path := tmp_path / "a.take.safetensors")
    nodes = {"take": ("VideoCanvasLoadTake", {"file": path.name}), "video": ("DecodeVideo", {"latent": ["take", 0]})}
    code, job = share_graph(tmp_path, nodes)
    for secret in (PLACE, NOTE.encode()):
        assert code == 0 and secret in path.read_bytes() and secret not in (tmp_path / "graph.zip").read_bytes()
    (file,) = job.files.values()
    sent = TakeFile.read(file, "a").take(lambda _: file, "a")
    clip, cut_out, song = (p.patch for p in sent.canvas.placements)
    assert lit(clip).flatten(1).any(1).nonzero().flatten().tolist() == [4, 5, 6]
    assert cut_out.patch.frames == [0, 1] and not lit(cut_out.patch)[..., 48:].any()
    assert song.sound.read(0, 12_000).equal(canvas.placements[2].patch.sound.read(0, 12_000))
    assert not song.sound.read(13_000).any()
    for a, b in zip(*(compose(each, range(9)) for each in (sent.canvas, canvas)), strict=True):
        assert a is b is None or torch.equal(a.rgba, b.rgba)
    assert torch.equal(latent_of(sent)["samples"], latent_of(take)["samples"])
    assert [p.patch.key for p in sent.canvas.placements] == [p.patch.key for p in canvas.placements]


def test_a_thin_cover_in_a_take_stops_it_too(sketch, inference, tmp_path, capsys):
    canvas = Canvas(96, 64, 5).place(TensorPatch(torch.from_numpy(noise(5)) / 255))
    canvas = canvas.place(TensorPatch(torch.zeros(1, 6, 48, 3)), box=Box(0.2, 0.4, 0.5, 0.09), duration=5)
    take = take_of(sketch.sample(sketch.encode(canvas), steps=1))
    TakeFile.of(take, lambda _: None, {}).write(path := tmp_path / "a.take.safetensors")
    nodes = {"take": ("VideoCanvasLoadTake", {"file": path.name}), "video": ("DecodeVideo", {"latent": ["take", 0]})}
    assert share_graph(tmp_path, nodes)[0] == 2 and "too small to keep back" in capsys.readouterr().err
    assert share_graph(tmp_path, nodes, "--whole")[0] == 0


@pytest.mark.parametrize("locked", [[], [{"first": 76, "last": 84}]])
def test_a_layer_deleted_since_the_take_stays_here_and_the_update_is_the_same(server, tmp_path, capsys, locked):
    noise_clip(tmp_path / "clip.mp4", 20)
    Image.fromarray(noise(1, seed=1)[0]).save(tmp_path / "stranger.png")
    kept = {"file": "clip.mp4", "duration": 5, "paint": {"shapes": [{"points": [0.5, 0.5], "radius": 0.2}]}}
    layout = {"version": 2, "width": 72, "height": 48, "length": 93, "placements": [kept]}
    first = {"placements": [kept, {"file": "stranger.png", "frame": 80}]}
    (tmp_path / "layout.json").write_text(json.dumps(layout | first))
    workflow = Job.load(SKETCH_WORKFLOW, tmp_path / "layout.json").workflow
    inputs_of(workflow, "VideoCanvasSampler")[0]["steps"] = 2
    inputs = {"latent": inputs_of(workflow, "DecodeVideo")[0]["latent"], "filename_prefix": f"{tmp_path.name}/a"}
    (path := tmp_path / "w.json").write_text(
        json.dumps(workflow | {"keep": {"class_type": "VideoCanvasSaveTake", "inputs": inputs}})
    )

    def render(name, *given):
        assert main(["render", *map(str, given), "--server", server.url, "--json", "-o", str(tmp_path / name)]) == 0
        return open_patch(tmp_path / name), json.loads(capsys.readouterr().out)["results"][0]["report"]

    render("first.mkv", "--workflow", path)
    take = shutil.copy(next(server.folder.glob(f"output/{tmp_path.name}/a_*")), tmp_path / "a.take.safetensors")
    (tmp_path / "layout.json").write_text(json.dumps(layout | {"take": {"files": [take.name], "locked": locked}}))
    arguments = [str(tmp_path / "layout.json"), "--workflow", str(path)]
    assert main(["share", *arguments, "-o", str(tmp_path / "job.zip")]) == 0
    assert b"stranger" in take.read_bytes() and b"stranger" not in (tmp_path / "job.zip").read_bytes()
    files = {file.suffix: file for file in unpacked(tmp_path / "job.zip").files.values()}
    before, after = (TakeFile.read(file, "a").tensors["picture.0"] for file in (take, files[".safetensors"]))
    assert files.keys() == {".mp4", ".safetensors"}
    assert (before != after).any(1).flatten(2).any(2)[0].nonzero().flatten().tolist() == (
        [22, 23] if locked else [*range(19, 24)]
    )
    (own, report), (sent, sent_report) = render("own.mkv", *arguments), render("sent.mkv", tmp_path / "job.zip")
    assert all(map(torch.equal, own.read(range(93)), sent.read(range(93))))
    lines = [[line for line in each.splitlines() if line.startswith("Sampled")] for each in (report, sent_report)]
    assert lines[0] and lines[0] == lines[1]


def blank(take, count=None):
    """The latents that are not sent, of those that the take had."""
    (shot,) = take.shots
    return [*shot.blank, *range(shot.count, count or 0)]


def sent_take(folder, take, layout, **asked):
    TakeFile.of(take, lambda path: path.name, {}).write(folder / "a.take.safetensors")
    (folder / "layout.json").write_text(json.dumps(layout | {"take": {"files": ["a.take.safetensors"], **asked}}))
    assert main(["share", str(folder / "layout.json"), "-o", str(folder / "job.zip")]) == 0
    file = next(path for path in unpacked(folder / "job.zip").files.values() if path.suffix == ".safetensors")
    return TakeFile.read(file, "a").take(lambda source: folder / source.file, "a")


@pytest.mark.parametrize(
    ("family", "removed", "length", "picture"),
    [
        ("ltx2_3", {"file": "voice.wav", "frame": 33}, 73, [5, 6]),
        ("ltx2_3", {"file": "stranger.png", "frame": 60}, 41, [6, 7, 8, 9]),
        ("ltx2_3", {"file": "stranger.png", "frame": 64}, 49, [7, 8, 9]),
        ("h3", {"file": "stranger.png", "frame": 60}, 39, [*range(12, 22)]),
    ],
)
def test_a_deleted_sound_and_a_cut_off_end_stay_here(tiny, vaes, inference, tmp_path, family, removed, length, picture):
    ffmpeg("-f lavfi -i sine=440:d=0.66 voice.wav", tmp_path)
    Image.fromarray(noise(1)[0]).save(tmp_path / "stranger.png")
    layout, model = {"version": 2, "width": 64, "height": 64, "length": 73}, tiny(family)
    options = {"audio_vae": vaes("ltx_audio")} if family == "ltx2_3" else {}

    def conditions(**fields):
        canvas = Layout.read(json.dumps(layout | fields)).canvas(lambda name: open_patch(tmp_path / name))
        return model.encode(canvas, **options)

    take = take_of(model.sample(conditions(placements=[removed])))
    sent = sent_take(tmp_path, take, layout | {"length": length})
    assert blank(sent, take.shots[0].count) == picture
    grid = take.sound
    sound = sent.tracks[0].stream.latents.movedim(grid.axis, 0)
    assert not sound[round((removed["frame"] + 4) / 24 * grid.rate) :][:1].any() and sound[3].any()
    ours, theirs = (model.sample(conditions(length=length), take=latent_of(each)) for each in (sent, take))
    for mine, other in zip(*(streams_of(each["samples"]) for each in (ours, theirs)), strict=True):
        kept = tuple(map(slice, mine.shape))  # a shorter take keeps its end, which the copy has lost
        assert torch.equal(mine, other[kept])


def test_a_layer_that_was_deleted_under_a_lock_stays_here_and_any_windows_make_it_again(sketch, inference, tmp_path):
    layout, empty = {"version": 2, "width": 64, "height": 64, "length": 93}, Canvas(64, 64, 93)
    first = sketch.sample(sketch.encode(empty.place(TensorPatch(torch.rand(1, 8, 8, 3)), 60)), steps=1)
    take = take_of(sketch.sample(sketch.encode(empty), take=first, locked="0 to -1", steps=1))
    sent = sent_take(tmp_path, take, layout)
    assert take.stale and {14, 15, 16} < set(blank(sent)) and 0 not in blank(sent)
    assert not blank(take_of(sketch.sample(sketch.encode(empty, window=21), take=latent_of(sent), steps=1)))


@pytest.mark.parametrize("removal", ["redo", "prompt"])
def test_a_rejected_range_and_what_a_deleted_prompt_made_stay_here(sketch, inference, tmp_path, removal):
    canvas, span = Canvas(64, 64, 93), [{"first": 41, "last": 68}]
    made_from = canvas.prompted(41, 68, "left", sketch.conditioning) if removal == "prompt" else canvas
    take = take_of(sketch.sample(sketch.encode(made_from), steps=1))
    layout = {"version": 2, "width": 64, "height": 64, "length": 93}
    assert blank(sent_take(tmp_path, take, layout, redo=span * (removal == "redo"))) == [*range(11, 18)]


@pytest.mark.parametrize(("options", "code"), [([], 1), (["--whole"], 0)])
def test_a_take_is_refused_if_only_a_render_can_tell_what_was_removed(sketch, inference, tmp_path, options, code):
    take = take_of(sketch.sample(sketch.encode(Canvas(64, 64, 5)), steps=1))
    TakeFile.of(take, lambda _: None, {}).write(tmp_path / "a.take.safetensors")
    layout = {"version": 2, "placements": [{"socket": "patch_1"}], "take": {"files": ["a.take.safetensors"]}}
    nodes = {
        "made": ("AnotherPacksPatch", {}),
        "editor": ("VideoCanvasEditor", {"layout": json.dumps(layout), "patch_1": ["made", 0]}),
        "encode": ("EncodeConditions", {"canvas": ["editor", 0]}),
    }
    assert bool(share_graph(tmp_path, nodes, *options)[0]) == code
