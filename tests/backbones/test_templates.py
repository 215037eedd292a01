"""Whole-graph parity: each real-model workflow against ComfyUI's official template for the same job.

The templates are exported through the real front end. Only the loaders are swapped, and prompt rewriting switched off.
Both sides get the same photograph, prompt and seed, at a small size, through the settings that the template offers.
"""

import asyncio
import json
import re
from dataclasses import dataclass
from pathlib import Path

import execution
import folder_paths
import pytest
from PIL import Image, ImageOps

from videocanvas.tests.support import graphs
from videocanvas.tests.support import template as our_template
from videocanvas.tests.support.graphs import inputs_of
from videocanvas.tests.support.templates import (
    TEMPLATES,
    TOLERANCE,
    largest_difference,
    ours,
    relaid,
    saved_video,
    titled,
    without,
)
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.writer import as_bytes

SIZERS = "EmptyLTXVLatentVideo", "MiniMaxH3ImageToVideo", "WanImageToVideo", "WanFirstLastFrameToVideo"
SAMPLER = (("VideoCanvasSampler", "sampler_name", "heun"),)
OPENING = (("EncodeConditions", "compression", 0), ("EncodeConditions", "first_strength", 1))
FIRST_LAST = (("EncodeConditions", "compression", 0), ("placements", "strength", 1))
DISTILLED = (("LoraLoaderModelOnly", "strength_model", 0),)
EXPERTS = (("VideoCanvasSampler", "switch_at", 1), ("ModelSamplingSD3", "shift", 3))
NEGATIVE = (("VideoCanvasSampler", "negative", "positive"),)


@dataclass(frozen=True)
class Job:
    """Each of `ingredients` is a kind of node, an input, and a value that takes the ingredient away."""

    template: str
    workflow: str
    family: str
    seconds: int
    length: int
    pictures: tuple[tuple[int, int], ...]  # their sizes, on a canvas of 192x128
    ingredients: tuple[tuple[str, str, object], ...]
    turbo: bool = False


# The pack crops a picture that H3's template would stretch, and filters one that these others would alias.
SAME_SHAPE, SAME_SIZE, ANY = (600, 400), (192, 128), (700, 560)
SHOWN = (("VideoCanvasSampler", "prompt", ""),)
JOBS = {
    "h3 image": Job("video_minimax_h3_i2v", "minimax_h3", "h3", 0.5, 22, (SAME_SHAPE,), SHOWN),
    "h3 image, turbo": Job("video_minimax_h3_i2v", "minimax_h3", "h3", 0.2, 5, (SAME_SHAPE,), DISTILLED, True),
    "h3 text": Job("video_minimax_h3_t2v", "minimax_h3", "h3", 0.2, 5, (), SAMPLER),
    # These templates round the picture down to whole latents but not the sound, so the seconds must fill them.
    "ltx-2.3 image": Job("video_ltx2_3_i2v", "ltx_2_3", "ltx2_3", 8, 201, (ANY,), OPENING + DISTILLED),
    "ltx-2.3 text": Job("video_ltx2_3_t2v", "ltx_2_3", "ltx2_3", 8, 201, (), SAMPLER + DISTILLED),
    "ltx-2.3 ends": Job("video_ltx2_3_flf2v", "ltx_2_3_first_last", "ltx2_3", 8, 201, (SAME_SIZE,) * 2, FIRST_LAST),
    "ltx-2.5 image": Job("video_ltx2_5_i2v", "ltx_2_5", "ltx2_5", 1, 25, (ANY,), OPENING),
    "ltx-2.5 text": Job("video_ltx2_5_t2v", "ltx_2_5", "ltx2_5", 1, 25, (), (("LTXVDualCFGGuider", "audio_cfg", 3),)),
    "ltx-2.5 ends": Job("video_ltx2_5_flf2v", "ltx_2_5_first_last", "ltx2_5", 1, 25, (SAME_SIZE,) * 2, FIRST_LAST),
    "wan image": Job("video_wan2_2_14B_i2v", "wan_2_2_14b", "wan22_i2v", 0.25, 5, (SAME_SIZE,), EXPERTS + NEGATIVE),
    "wan image, turbo": Job("video_wan2_2_14B_i2v", "wan_2_2_14b", "wan22_i2v", 0.25, 5, (SAME_SIZE,), DISTILLED, True),
    "wan ends": Job("video_wan2_2_14B_flf2v", "wan_2_2_14b_first_last", "wan22_i2v", 0, 9, (SAME_SIZE,) * 2, EXPERTS),
    "wan ends, turbo": Job(
        "video_wan2_2_14B_flf2v", "wan_2_2_14b_first_last", "wan22_i2v", 0, 9, (SAME_SIZE,) * 2, DISTILLED, True
    ),
}  # fmt: skip
OTHERS = {
    "wan_vace": "video_wan_vace_flf2v",
    "wan_vace_reference": "video_wan_vace_14B_v2v",
    "talking_portrait": "video_ltx2_3_ia2v",
    "controlled_shot": "video_ltx2_3_ic_lora",
    "recurring_character": "video_minimax_h3_r2v",
    "music_video": "video_minimax_h3_r2v",
}


def set_up_template(template, job, photographs):
    """Gives its positive prompt, as a link, and its seed."""
    for pattern, value in {"^width": 192, "^height": 128, "duration": job.seconds, "prompt enhance": False}.items():
        for inputs in titled(template, pattern):
            inputs["value"] = value
    for inputs in titled(template, "enable.*lora"):
        inputs["value"] = job.turbo
    for inputs in inputs_of(template, *SIZERS[1:]):
        inputs.update({"width": 192, "height": 128} | ({} if job.seconds else {"length": job.length}))
    for inputs in inputs_of(template, "LoadImage"):
        inputs["image"] = photographs[-1 if re.search("low_view|energy", inputs["image"]) else 0]
    for inputs in inputs_of(template, "WanFirstLastFrameToVideo"):
        template[inputs["end_image"][0]]["inputs"]["image"] = photographs[-1]
    seeds = [i["noise_seed"] for i in inputs_of(template, "RandomNoise", "KSamplerAdvanced")]
    texts = [i["prompt"] for i in inputs_of(template, "MiniMaxH3ImageToVideo")] or [
        template[inputs_of(template, "LTXVConditioning", *SIZERS[2:])[0]["positive"][0]]["inputs"]["text"]
    ]
    return texts[0], max(seeds)


def set_up_ours(workflow, job, photographs, prompt, seed):
    placements = [p | {"file": name} for p, name in zip(relaid(workflow)["placements"], photographs, strict=False)]
    relaid(workflow, width=192, height=128, length=job.length, placements=placements)
    for inputs in titled(workflow, "^turbo$"):
        inputs["value"] = job.turbo
    (text,) = titled(workflow, "^prompt$") or titled(workflow, "^positive$")
    text["value" if "value" in text else "text"] = prompt
    inputs_of(workflow, "VideoCanvasSampler")[0]["seed"] = seed
    return workflow


@pytest.mark.parametrize("name", JOBS)
def test_our_workflow_gives_the_templates_latents_at_each_stage(exported, runner, footage, input_folder, name):
    job, photographs = JOBS[name], []
    run, template = runner(job.family), exported(job.template, job.turbo)
    for size, frame in zip(job.pictures, open_patch(footage[1]).read([40, 200]), strict=False):
        photographs.append(f"photograph_{len(photographs)}.png")
        ImageOps.fit(Image.fromarray(as_bytes(frame[:3]).numpy()), size).save(input_folder / photographs[-1])
    prompt, seed = set_up_template(template, job, photographs)
    (prompt, theirs), their_stages = run(template, prompt, saved_video(template))
    workflow = set_up_ours(ours(job.workflow), job, photographs, prompt, seed)
    for inputs in inputs_of(workflow, "VideoCanvasSampler"):
        inputs["resume"] = False
    (video,), stages = run(workflow, saved_video(workflow))
    assert stages and largest_difference(stages, their_stages) < TOLERANCE

    made, expected = video.get_components(), theirs.get_components()
    assert made.frame_rate == expected.frame_rate and (made.images - expected.images).abs().max() < 1 / 255
    assert (made.audio is None) == (expected.audio is None)
    if expected.audio:
        count = min(sound["waveform"].shape[-1] for sound in (made.audio, expected.audio))
        difference = made.audio["waveform"][..., :count] - expected.audio["waveform"][..., :count].clamp(-1, 1)
        assert difference.abs().max() < 1e-3 < made.audio["waveform"].std()

    (decoder,) = inputs_of(workflow, "DecodeVideo")
    for ingredient in job.ingredients:
        _, stages = run(without(workflow, *ingredient), decoder["latent"])
        # Without the guides that follow it, a picture is shorter.
        assert (stages[-1][0] - their_stages[-1][0][:, :, : stages[-1][0].shape[2]]).abs().max() > 1e-3, ingredient


@pytest.mark.parametrize(
    "name", ["h3 text", "ltx-2.3 image", "ltx-2.3 ends", "ltx-2.5 image", "ltx-2.5 ends", "wan image", "wan ends"]
)
def test_our_workflow_takes_the_templates_size_and_negative_prompt(exported, runner, input_folder, name):
    job = JOBS[name]
    run, template, workflow = runner(job.family), exported(job.template), ours(job.workflow)
    Image.new("RGB", (64, 64)).save(input_folder / "black.png")
    for inputs in inputs_of(template, "LoadImage"):
        inputs["image"] = "black.png"
    (sizer,), layout = inputs_of(template, *SIZERS), relaid(workflow)
    (width, height, length), _ = run(template, *(sizer[side] for side in ("width", "height", "length")))
    if name.startswith("ltx"):  # whole latents, of the first stage where there are two
        stages = len(inputs_of(workflow, "VideoCanvasSampler"))
        width, height, length = width // 32 * 32 * stages, height // 32 * 32 * stages, length - (length - 1) % 8
    assert [layout[side] for side in ("width", "height", "length")] == [width, height, length]
    for inputs in inputs_of(template, "LTXVConditioning", *SIZERS[2:]):
        assert titled(workflow, "^negative$")[0]["text"] == template[inputs["negative"][0]]["inputs"]["text"]


@pytest.mark.parametrize(
    ("name", "template"),
    sorted({*OTHERS.items(), *((j.workflow, j.template) for j in JOBS.values())}),
)
def test_our_workflow_names_its_models_and_its_host_and_places_only_what_they_saw(name, template):
    official = (TEMPLATES / f"{template}.json").read_text("utf-8")
    listed = [t for group in json.loads((TEMPLATES / "index.json").read_bytes()) for t in group["templates"]]
    saved = our_template(name)["nodes"]
    (note,) = (node["widgets_values"][0] for node in saved if node["type"] == "MarkdownNote")
    for node in saved:
        named = [value for value in node.get("widgets_values") or [] if str(value).endswith(".safetensors")]
        models = node["properties"].get("models", [])
        assert sorted(named) == sorted(model["name"] for model in models)
        assert all(m["name"] in official and m["url"].endswith(m["name"]) and m["url"] in note for m in models)
    least = next(t["minComfyUIVersion"] for t in listed if t["name"] == template)
    assert int(re.search(r"Needs ComfyUI 0\.(\d+)", note)[1]) >= max(30, int(least.split(".")[1]))
    for decoder in inputs_of(workflow := ours(name), "DecodeVideo"):
        assert all(
            each.get("audio_vae") == decoder.get("audio_vae") for each in inputs_of(workflow, "EncodeConditions")
        )
    for placement in (p for p in relaid(workflow)["placements"] if "role" not in p):
        assert placement.keys() <= {"file", "frame", "strength"} and placement.get("frame", 0) in (0, -1)


@pytest.mark.parametrize("turbo", [False, True])
def test_the_vace_workflow_runs(runner, turbo):
    graphs.extension.copy_examples()
    workflow = ours("wan_vace")
    relaid(workflow, width=48, height=32, length=9)
    titled(workflow, "^turbo$")[0]["value"] = turbo
    (video,), _ = runner("vace")(workflow, saved_video(workflow))
    assert (frames := video.get_components().images).shape == (9, 32, 48, 3) and frames.std() > 0


@pytest.mark.parametrize("name", sorted({*OTHERS, *(job.workflow for job in JOBS.values())}))
def test_the_host_accepts_our_workflow_once_its_models_are_in_place(host_nodes, name, monkeypatch):
    workflow = ours(name)
    if missing := {node["class_type"] for node in workflow.values()} - host_nodes.keys() - graphs.PACK.keys():
        pytest.skip(f"this ComfyUI has no {missing.pop()}")
    graphs.extension.copy_examples()
    for kind, node in graphs.PACK.items():
        monkeypatch.setitem(host_nodes, kind, node)
    for node in our_template(name)["nodes"]:
        for model in node["properties"].get("models", []):
            (folder := Path(folder_paths.models_dir, model["directory"])).mkdir(parents=True, exist_ok=True)
            (folder / model["name"]).touch()
    folder_paths.filename_list_cache.clear()
    accepted, _, _, errors = graphs.off_thread(asyncio.run, execution.validate_prompt("test", workflow, None))
    assert accepted and not errors
