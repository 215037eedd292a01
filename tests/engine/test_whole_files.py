"""A file under its final name is whole, whenever its writer dies and whoever else is writing."""

import errno
import multiprocessing
import os
import resource
import signal
from dataclasses import replace
from pathlib import Path

import folder_paths
import pytest
import torch

from videocanvas.cli.server import LocalServer
from videocanvas.nodes.host.finished_video import FinishedVideo
from videocanvas.nodes.host.take_files import take_names
from videocanvas.nodes.take_nodes import VideoCanvasSave, VideoCanvasSaveTake
from videocanvas.tests.support.api import call, editor, node, outputs_of, rendering, until
from videocanvas_core.canvas import Canvas
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.writer import Video
from videocanvas_core.take.saved_windows import WindowStore

FRAMES = torch.rand(30, 3, 64, 64, generator=torch.Generator().manual_seed(0))
NOISE = Video((64, 64), 24, 30, lambda: FRAMES)
# Its matte is the larger file.
FLAT = replace(NOISE, frames=lambda: FRAMES * 0, matte=NOISE)


@pytest.fixture
def output(tmp_path, monkeypatch):
    (folder := tmp_path / "output").mkdir()
    monkeypatch.setattr(folder_paths, "output_directory", str(folder))
    return folder


def killed(write, size):
    """The system ends the process, with no clean-up, as one of its files reaches this size."""

    def child():
        torch.set_num_threads(1)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        write()

    (process := multiprocessing.get_context("fork").Process(target=child)).start()
    process.join(120)
    assert process.exitcode == -signal.SIGXFSZ


def final_names(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.endswith("partial"))


@pytest.fixture
def writers(sketch, output):
    latent = sketch.sample(sketch.encode(Canvas(64, 64, 33)), steps=1)
    return {
        "master": lambda: VideoCanvasSave.execute(FinishedVideo(NOISE), "a", "lossless"),
        "frames": lambda: VideoCanvasSave.execute(FinishedVideo(NOISE), "a", "png"),
        "matte": lambda: VideoCanvasSave.execute(FinishedVideo(FLAT), "a", "lossless", matte=True),
        "take": lambda: VideoCanvasSaveTake.execute(latent, "a"),
        "Save Video": lambda: FinishedVideo(NOISE).save_to(str(output / "a_00001_.mp4")),
        "window": lambda: WindowStore(output, 1 << 30).save("a", [FRAMES]),
    }


@pytest.mark.parametrize("kind", ["master", "frames", "matte", "take", "Save Video", "window"])
def test_a_kill_leaves_nothing_under_a_final_name_and_its_leftovers_go(writers, output, kind):
    listed, count = take_names(), 1 + (kind == "matte")
    for _ in range(2):
        killed(writers[kind], 20_000)
        assert not final_names(output) and len(os.listdir(output)) == count and take_names() == listed
    writers[kind]()
    assert final_names(output) == sorted(os.listdir(output)) and len(final_names(output)) == count


def test_a_server_that_is_killed_in_save_master_leaves_no_master_and_the_next_one_clears_up(tmp_path):
    def saving(length, prefix):
        save = node("VideoCanvasSave", video=["decode", 0], filename_prefix=prefix, format="lossless")
        return rendering(editor(1280, 720, length, {"file": "videocanvas/start.png", "duration": length})) | {"s": save}

    output = tmp_path / "output"
    with LocalServer(tmp_path, cpu=True) as server:
        call(server, "/prompt", {"prompt": saving(3000, "monday/a")})
        until(lambda: any(path.is_file() and path.stat().st_size > 1 << 20 for path in output.rglob("*")))
        server.process.kill()
    assert not list(output.rglob("*.mkv"))
    with LocalServer(tmp_path, cpu=True) as server:
        outputs_of(server, saving(2, "tuesday/a"))
    assert list(output.glob("*/*")) == [output / "tuesday" / "a_00001_.mkv"]


def meanwhile(act):
    """A video in whose middle something else happens."""

    def frames():
        yield from FRAMES[:15]
        act()
        yield from FRAMES[15:]

    return FinishedVideo(replace(NOISE, frames=frames, matte=NOISE))


def test_a_second_writer_takes_the_next_number_and_leaves_the_first_alone(output):
    VideoCanvasSave.execute(meanwhile(lambda: VideoCanvasSave.execute(FinishedVideo(FLAT), "a")), "a")
    first, second = (next(open_patch(output / f"a_0000{n}_.mp4").read([29]))[:3] for n in (1, 2))
    assert first.mean() > 0.4 and second.max() < 0.01


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize(
    ("form", "taken"), [("mp4", "a_00001_.mp4"), ("mp4", "a_00001_matte.mp4"), ("png", "a_00001_")]
)
def test_a_file_that_appears_under_the_name_meanwhile_is_not_replaced(output, monkeypatch, form, taken, has_links):
    def as_on_exfat(*_):
        raise OSError(errno.EPERM, "no hard links")

    if not has_links:
        monkeypatch.setattr(os, "link", as_on_exfat)
    shown = VideoCanvasSave.execute(meanwhile(lambda: (output / taken).write_text("theirs")), "a", form, matte=True).ui
    ours = [shown[key][0]["filename"] for key in ("masters", "mattes")]
    assert (output / taken).read_text() == "theirs" and all(name.startswith("a_00002_") for name in ours)
    assert sorted(os.listdir(output)) == sorted([taken, *ours])


def test_save_video_keeps_both_files_if_its_name_is_taken_meanwhile(output):
    with pytest.raises(CanvasError, match="saved beside it") as raised:
        meanwhile(lambda: (output / "a.mp4").write_text("theirs")).save_to(str(output / "a.mp4"))
    ours = output / str(raised.value).split()[-1].removesuffix(".")
    assert (output / "a.mp4").read_text() == "theirs" and open_patch(ours).count == 30


def test_a_node_that_holds_a_temporary_file_open_reads_the_video_from_it(tmp_path):
    with (tmp_path / "held.mp4").open("w+b") as held:
        FinishedVideo(NOISE).save_to(held.name)
        assert held.read() == Path(held.name).read_bytes() != b""
