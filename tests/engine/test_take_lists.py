"""The server lists each workflow's takes, with no browser open."""

import json
import uuid

import pytest
from PIL import Image

from videocanvas.tests.support import ROOT
from videocanvas.tests.support.api import VAE, call, node, path_of, rendering, sampler, save_video, until
from videocanvas.tests.support.api import editor as editor_node
from videocanvas.tests.support.graphs import inputs_of
from videocanvas_core.media.files import open_patch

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


def run(server, workflow, prompt, *only, note=""):
    """Gives its outputs. With `only`, as ComfyUI runs selected nodes."""
    body = {"prompt": prompt, "extra_data": {"extra_pnginfo": {"workflow": {"id": workflow, "note": note}}}}
    job = call(server, "/prompt", body | ({"partial_execution_targets": only} if only else {}))["prompt_id"]
    return until(lambda: call(server, f"/history/{job}"))[job]["outputs"]


def saving(seed):
    keep = node("VideoCanvasSaveTake", latent=["sample", 0], filename_prefix="listed/take")
    return rendering(editor_node(32, 32, 5), seed=seed) | {"video": save_video("listed"), "keep": keep}


def master_of(server, workflow, prompt, take):
    take["delivery"]["master"]["inputs"] |= {"filename_prefix": "listed/master", "format": "mp4"}
    return path_of(server, run(server, workflow, prompt | take["delivery"], "master")["master"]["masters"][0])


@pytest.mark.parametrize("only", ["video", "keep"])
def test_running_one_output_again_leaves_its_take_whole(server, only):
    run(server, workflow := str(uuid.uuid4()), prompt := saving(40))
    (whole,) = listed(server, workflow, "canvas")["takes"]
    run(server, workflow, prompt, only)
    answer = listed(server, workflow, "canvas")
    assert whole["files"] and whole["video"] and answer["takes"] == [whole] and answer["ending"]["take"] == 1


def test_a_master_holds_the_workflow_of_its_own_run_though_the_saved_take_is_older(server):
    workflow, prompt, notes = str(uuid.uuid4()), saving(41), [b"first note", b"second note", b"third note"]
    # The third run changes only its note, and gives the second's take again.
    for note, restore in zip(notes, ("auto", "off", "off"), strict=True):
        prompt["decode"]["inputs"]["restore"] = restore
        run(server, workflow, prompt, note=note.decode())
        takes = listed(server, workflow, "canvas")["takes"]
        held = master_of(server, workflow, prompt, takes[-1]).read_bytes()
        assert [each for each in notes if each in held] == [note]
    assert len(takes) == 2 and takes[0]["files"] == takes[1]["files"]
    assert notes[0] in master_of(server, workflow, prompt, takes[0]).read_bytes()


@pytest.mark.parametrize("is_enlarged", [True, False])
def test_a_master_follows_the_nodes_before_a_saver_of_images(server, is_enlarged):
    workflow, prompt = str(uuid.uuid4()), saving(42)
    prompt["parts"] = node("GetVideoComponents", video=["decode", 0])
    prompt["large"] = node("ImageScaleBy", image=["parts", 0], upscale_method="bilinear", scale_by=2)
    images = ["large" if is_enlarged else "parts", 0]
    prompt["video"] = node("SaveWEBM", images=images, filename_prefix="listed", codec="vp9", fps=24, crf=32)
    run(server, workflow, prompt)
    (take,) = listed(server, workflow, "canvas")["takes"]
    assert open_patch(master_of(server, workflow, prompt, take)).size == ((64, 64) if is_enlarged else (32, 32))
    assert bool(inputs_of(take["delivery"], "GetVideoComponents")) == is_enlarged  # which holds every frame at once


def test_a_take_of_two_stages_has_a_master_though_its_saver_shows_no_video(server):
    workflow, prompt = str(uuid.uuid4()), saving(43)
    prompt["redo"] = node(
        "VideoCanvasRedo", conditions=["encode", 0], latent=["sample", 0], first=0, last=-1, what="both"
    )
    prompt["again"] = sampler(44, conditions=["redo", 0])
    prompt["last"] = node("VideoCanvasSaveTake", latent=["again", 0], filename_prefix="listed/last")
    prompt["decode"]["inputs"]["latent"] = ["again", 0]
    prompt["parts"] = node("GetVideoComponents", video=["decode", 0])
    prompt["video"] = node("SaveImage", images=["parts", 0], filename_prefix="listed")
    prompt["small"] = node("ImageScaleBy", image=["parts", 0], upscale_method="bilinear", scale_by=0.5)
    prompt["thumbnail"] = node("SaveAnimatedPNG", images=["small", 0], filename_prefix="a", fps=6, compress_level=1)
    run(server, workflow, prompt)
    (take,) = listed(server, workflow, "canvas")["takes"]
    assert inputs_of(take["delivery"], "VideoCanvasLoadTake")[0]["file"].startswith("listed/last_")
    master = open_patch(master_of(server, workflow, prompt, take))
    assert (master.count, master.size) == (5, (32, 32))


def test_a_preview_does_not_take_the_nodes_before_the_only_saver_out_of_a_master(server):
    workflow, prompt = str(uuid.uuid4()), saving(48)
    prompt["parts"] = node("GetVideoComponents", video=["decode", 0])
    prompt["large"] = node("ImageScaleBy", image=["parts", 0], upscale_method="bilinear", scale_by=2)
    prompt["video"] = node("SaveAnimatedPNG", images=["large", 0], filename_prefix="a", fps=24, compress_level=1)
    prompt["preview"] = node("PreviewImage", images=["parts", 0])
    run(server, workflow, prompt)
    (take,) = listed(server, workflow, "canvas")["takes"]
    assert open_patch(master_of(server, workflow, prompt, take)).size == (64, 64)


def test_a_job_with_no_workflow_does_not_stop_the_list(server):
    prompt = {"1": node("WaitForFile", path=str(gate := server.folder / "input" / uuid.uuid4().hex))}
    job = call(server, "/prompt", {"prompt": prompt, "extra_data": {"extra_pnginfo": None}})["prompt_id"]
    try:
        assert listed(server, str(uuid.uuid4()), "1")["takes"] == []
    finally:
        gate.touch()
        until(lambda: call(server, f"/history/{job}"))
        call(server, "/history", {"delete": [job]})  # it breaks the host's own list of jobs, which other tests read


def test_an_editor_in_a_subgraph_that_is_used_twice_makes_two_takes(server):
    workflow, prompt = str(uuid.uuid4()), {}
    for use in (1, 2):
        for name, each in saving(44 + use).items():
            links = {
                key: [f"{use}:{value[0]}", value[1]] for key, value in each["inputs"].items() if type(value) is list
            }
            prompt[f"{use}:{name}"] = node(each["class_type"], **each["inputs"] | links)
    for _ in range(2):
        run(server, workflow, prompt)
        first, second = listed(server, workflow, "canvas")["takes"]
        assert (first["number"], second["number"]) == (1, 2) and first["video"] != second["video"]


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


@pytest.mark.parametrize("names", ["abc", "cba"])
def test_the_final_take_is_the_one_that_the_video_shows(server, names):
    prompt = rendering(editor_node(32, 32, 9), seed=8) | {"video": save_video("picked")}
    prompt["redo"] = node("VideoCanvasRedo", conditions=["encode", 0], latent=["sample", 0], first=0, last=-1, tries=3)
    prompt["tries"] = sampler(20, conditions=["redo", 0])
    prompt["pick"] = node("VideoCanvasPickTake", latent=["tries", 0], vae=VAE, keep=1)
    prompt["decode"]["inputs"]["latent"] = ["pick", 0]
    for name, source in zip(names, ("sample", "tries", "pick"), strict=True):
        prompt[name] = node("VideoCanvasSaveTake", latent=[source, 0], filename_prefix=f"picked/{source}")
    extra = {"extra_pnginfo": {"workflow": {"id": (workflow := str(uuid.uuid4()))}}}
    call(server, "/prompt", {"prompt": prompt, "extra_data": extra})
    (take,) = listed(server, workflow, "canvas")["takes"]
    (loader,) = inputs_of(take["delivery"], "VideoCanvasLoadTake")
    assert len(take["files"]) == 5 and loader["file"].startswith("picked/pick_")
    assert not inputs_of(take["delivery"], "VideoCanvasPickTake")


def test_the_last_stage_of_a_take_of_0_4_is_the_one_that_is_far_larger(server):
    for name, size in (("large", 12), ("alike", 11), ("draft", 3)):
        (server.folder / "input" / name).write_bytes(bytes(size))
    cases = {"large draft": "large", "draft large": "large", "moved draft": None, "large alike": None, "moved": "moved"}
    for files, final in cases.items():
        own = {"number": 1, "video": None, "files": files.split(), "inputs": {}}
        assert listed(server, str(uuid.uuid4()), "1", listed=[own])["takes"][0]["final"] == final


def test_a_save_over_the_original_brings_the_copys_takes_whichever_tab_asked_last(server):
    (folder := server.folder / "user" / "default" / "workflows").mkdir(parents=True, exist_ok=True)
    (folder / "over.json").write_text("{}")
    workflow, file = str(uuid.uuid4()), "workflows/over.json"
    listed(server, workflow, "1", file=file)
    listed(server, workflow, "1")  # the copy, which has no file
    editor = queue(server, workflow, 9)
    assert len(listed(server, workflow, editor)["takes"]) == 1
    assert listed(server, workflow, editor, file=file)["takes"] == []
    assert len(listed(server, workflow, editor, file=file, saved=True)["takes"]) == 1


def test_a_damaged_list_in_a_workflow_gives_the_takes_that_it_can(server):
    good = {"number": 4, "video": "../../secret.mp4", "files": [], "inputs": {}, "mark": "0"}
    for _ in range(2):
        takes = listed(server, "damaged", "1", listed=[None, 3, {"video": 1}, good])["takes"]
        assert [(take["number"], take["video"]) for take in takes] == [(4, None)]
