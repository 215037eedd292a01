"""Saving, where it depends on what a running ComfyUI asks of an output, and on its cache."""

import shutil

import av
import pytest

from videocanvas.tests.support.api import editor, events_of, node, outputs_of, path_of, rendering, save_video
from videocanvas_core.media.files import open_patch

LENGTH = 13


def master(prefix, form="mp4", **more):
    return node("VideoCanvasSave", video=["decode", 0], filename_prefix=prefix, format=form, **more)


def take(prefix):
    return node("VideoCanvasSaveTake", latent=["sample", 0], filename_prefix=prefix)


READERS = {
    "Save Video": {"save": save_video("once/video")},
    "Save Master": {"save": master("once/master")},
    "Get Video Components": {
        "parts": node("GetVideoComponents", video=["decode", 0]),
        "save": node("PreviewImage", images=["parts", 0]),
    },
    "a slice": {
        "slice": node("Video Slice", video=["decode", 0], start_time=0.1, duration=0.2, strict_duration=False),
        "save": save_video("once/slice", "slice"),
    },
}


@pytest.mark.parametrize(("seed", "reader"), list(enumerate(READERS)))
def test_a_render_is_decoded_once_and_into_a_lossless_file_only_for_a_reader_of_files(server, seed, reader):
    before = set(server.folder.glob("temp/videocanvas_*"))
    events = events_of(server, rendering(editor(48, 48, LENGTH), 100 + seed) | READERS[reader])
    assert sum(kind == "progress" and data["value"] == data["max"] == LENGTH for kind, data in events) == 1
    assert len(set(server.folder.glob("temp/videocanvas_*")) - before) == (reader == "a slice")


@pytest.mark.parametrize(
    ("key", "saver"),
    [
        ("masters", master("moved/master")),
        ("mattes", master("moved/matted", "lossless", matte=True)),
        ("masters", master("moved/frames", "png")),
        ("takes", take("moved/take")),
    ],
    ids=["master", "matte", "frames", "take"],
)
def test_a_file_that_was_moved_away_is_written_again_and_one_that_stayed_is_not(server, tmp_path, key, saver):
    def run(seed=1):
        shown = outputs_of(server, rendering(editor(48, 48, 5), seed) | {"save": saver})["save"]
        (path,) = (path_of(server, file) for file in shown[key])
        assert path.exists() and f"moved/{path.name} " in shown["text"][0]
        return path, path.stat().st_mtime_ns

    other_seed, first = run(2)[0], run()
    shutil.move(other_seed, tmp_path / "other")
    assert run() == first
    for number in range(2):
        shutil.move(first[0] / "frame_00003.png" if first[0].is_dir() else first[0], tmp_path / str(number))
        assert (again := run()) != first and run() == again
        first = again


def test_a_name_that_another_run_has_taken_over_is_not_reported_and_a_takes_never_comes_back(server, tmp_path):
    def run(seed):
        savers = {"master": master("reused/master", "lossless"), "take": take("reused/take")}
        shown = outputs_of(server, rendering(editor(48, 48, 5), seed) | savers)
        return path_of(server, shown["master"]["masters"][0]), path_of(server, shown["take"]["takes"][0])

    video, kept = run(1)
    (frame,) = open_patch(video).read([4])
    shutil.move(video.parent, tmp_path)
    other_video, other_take = run(2)
    assert other_video == video and other_take != kept and other_take.name.endswith(".take.safetensors")
    assert next(open_patch(run(1)[0]).read([4])).equal(frame) and not next(open_patch(video).read([4])).equal(frame)


@pytest.mark.parametrize("switch", [{}, {"embed_workflow": False}], ids=["by default", "switched off"])
def test_a_master_is_named_and_holds_the_workflow_unless_that_is_switched_off(server, switch):
    shown = outputs_of(server, rendering(editor(48, 48, 5)) | {"save": master("named/a", "prores", **switch)})["save"]
    path = path_of(server, shown["masters"][0])
    assert shown["text"] == [f"Saved named/{path.name} in the output folder."]
    with av.open(path) as file:
        assert ("prompt" in file.metadata) == (not switch)
