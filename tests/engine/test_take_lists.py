"""The server lists each workflow's takes, with no browser open."""

import json
import uuid

from PIL import Image

from videocanvas.tests.support import ROOT
from videocanvas.tests.support.api import call, node, until
from videocanvas.tests.support.graphs import inputs_of

LAYOUT = {"version": 1, "width": 32, "height": 32, "length": 1}


def queue(server, workflow, seed, restore="auto", **layout):
    prompt = json.loads((ROOT / "workflows" / "api" / "sketch_editor.json").read_bytes())
    inputs_of(prompt, "VideoCanvasEditor")[0]["layout"] = json.dumps(LAYOUT | layout)
    inputs_of(prompt, "VideoCanvasSampler")[0].update(seed=seed, steps=1)
    (decoder,) = inputs_of(prompt, "DecodeVideo")
    decoder["restore"] = restore
    prompt["keep"] = node("VideoCanvasSaveTake", latent=decoder["latent"], filename_prefix="listed/take")
    call(server, "/prompt", {"prompt": prompt, "extra_data": {"extra_pnginfo": {"workflow": {"id": workflow}}}})
    return next(key for key, each in prompt.items() if each["class_type"] == "VideoCanvasEditor")


def listed(server, workflow, editor, **more):
    def ask():
        answer = call(server, "/videocanvas/takes", {"workflow": workflow, "editor": editor, **more})
        return not answer["running"] and answer

    return until(ask)


def test_the_31st_run_keeps_take_1_and_a_cached_run_makes_none(server):
    workflow = str(uuid.uuid4())
    for seed in (*range(31), 30):
        editor = queue(server, workflow, seed)
    answer = listed(server, workflow, editor)
    assert [take["number"] for take in answer["takes"]] == [*range(1, 32)] and answer["ending"]["take"] == 31
    assert len({take["video"] for take in answer["takes"]} - {None}) == 31
    assert listed(server, "../another", editor)["takes"] == []


def test_another_video_from_the_same_saved_take_is_another_take(server):
    workflow = str(uuid.uuid4())
    for restore in ("auto", "off"):
        editor = queue(server, workflow, 77, restore)
    first, second = listed(server, workflow, editor, after=1)["takes"]
    assert first["files"] == second["files"] != [] and None not in (first["video"], second["video"])
    assert "layout" not in first and second["layout"]


def test_a_take_is_on_disk_before_anyone_asks_and_a_torn_line_costs_no_other(server):
    def lists():
        return set(server.folder.glob("user/*/takes/*.jsonl"))

    before, editor = lists(), queue(server, workflow := str(uuid.uuid4()), 1)
    (file,) = until(lambda: lists() - before)
    until(file.read_bytes)
    file.write_bytes(file.read_bytes() + b'\n{"number": 2, "edi')
    queue(server, workflow, 2, placements=[{"file": "gone.png"}])
    assert "gone.png is missing" in listed(server, workflow, editor)["ending"]["failure"]
    queue(server, workflow, 3)
    assert [take["number"] for take in listed(server, workflow, editor)["takes"]] == [1, 2]


def test_a_run_on_a_retouched_file_does_not_replace_the_take_whose_video_was_moved(server):
    workflow = str(uuid.uuid4())
    for colour in ("red", "blue"):
        Image.new("RGB", (32, 32), colour).save(server.folder / "input" / "retouched.png")
        takes = listed(server, workflow, queue(server, workflow, 5, placements=[{"file": "retouched.png"}]))["takes"]
        (server.folder / "output" / takes[-1]["video"].removesuffix(" [output]")).unlink()
    assert len(takes) == 2 and takes[0]["files"] != takes[1]["files"]


def test_a_scripts_run_goes_to_the_saved_workflow(server):
    (folder := server.folder / "user" / "default" / "workflows").mkdir(parents=True, exist_ok=True)
    (folder / "scripted.json").write_text("{}")
    workflow, page = str(uuid.uuid4()), {"page": "a page", "file": "workflows/scripted.json"}
    assert listed(server, workflow, "1", **page)["takes"] == []
    assert len(listed(server, workflow, queue(server, workflow, 6), **page)["takes"]) == 1


def test_the_final_stage_of_a_take_is_never_its_draft(server):
    for name, size in (("large", 9), ("draft", 3)):
        (server.folder / "input" / name).write_bytes(bytes(size))
    for files in (["large", "draft"], ["draft", "large"], ["moved", "draft"]):
        own = {"number": 1, "video": None, "files": files, "inputs": {}}
        (take,) = listed(server, str(uuid.uuid4()), "1", listed=[own])["takes"]
        assert {take["final"], "draft"} == set(files)


def test_a_damaged_list_in_a_workflow_gives_the_takes_that_it_can(server):
    good = {"number": 4, "video": "../../secret.mp4", "files": [], "inputs": {}, "mark": "0"}
    for _ in range(2):
        takes = listed(server, "damaged", "1", listed=[None, 3, {"video": 1}, good])["takes"]
        assert [(take["number"], take["video"]) for take in takes] == [(4, None)]
