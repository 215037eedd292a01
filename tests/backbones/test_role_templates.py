"""Whole-graph parity for sound, references and control videos, as in test_templates.py."""

import pytest
import torch
from PIL import Image, ImageOps

from videocanvas.tests.support.cards import ffmpeg
from videocanvas.tests.support.graphs import inputs_of
from videocanvas.tests.support.stock import chirp
from videocanvas.tests.support.templates import TOLERANCE, ours, relaid, saved_video, titled
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.writer import as_bytes


@pytest.fixture
def photographs(footage, input_folder):
    def save(*sizes):
        for number, frame in zip(range(len(sizes)), open_patch(footage[1]).read([40, 90, 140, 200]), strict=False):
            picture = ImageOps.fit(Image.fromarray(as_bytes(frame[:3]).numpy()), sizes[number])
            picture.save(input_folder / f"photograph_{number}.png")
        return [f"photograph_{number}.png" for number in range(len(sizes))]

    return save


@pytest.fixture
def control(footage, input_folder):
    def save(size, count, fps):
        picture = f"-vf scale={size},setsar=1,edgedetect,setpts=N/{fps}/TB -r {fps} -frames:v {count}"
        ffmpeg(f"-i {footage[1]} {picture} -an -c:v png -pix_fmt rgb24 control.mp4", input_folder)
        return "control.mp4"

    return save


@pytest.fixture
def compare(runner):
    def check(family, template, prompt, name, layout, seed):
        """Equal at each stage; and unequal without any one placement."""
        run, workflow = runner(family), ours(name)
        for inputs in titled(template, "prompt enhance"):
            inputs["value"] = False
        (prompt, theirs), their_stages = run(template, prompt, saved_video(template))
        relaid(workflow, version=2, width=192, height=128, like=None, **layout)
        (text,) = titled(workflow, "^prompt$") or titled(workflow, "^positive$")
        text["value" if "value" in text else "text"] = prompt
        inputs_of(workflow, "VideoCanvasSampler")[0]["seed"] = seed
        for inputs in inputs_of(workflow, "VideoCanvasSampler"):
            inputs["resume"] = False
        (decoder,) = inputs_of(workflow, "DecodeVideo")
        (video, latent), stages = run(workflow, saved_video(workflow), decoder["latent"])
        count = latent["videocanvas"].shots[0].count

        def difference(own, other):
            """Of the picture and any sound. What follows the picture in a guide's dropped places is never used."""
            pairs = zip([own[0][:, :, :count], *own[1:]], [other[0][:, :, :count], *other[1:]], strict=True)
            return max((a - b).abs().max() for a, b in pairs)

        assert stages and all(difference(*pair) < TOLERANCE for pair in zip(stages, their_stages, strict=True))
        made, expected = video.get_components(), theirs.get_components()
        assert made.frame_rate == expected.frame_rate and (made.images - expected.images).abs().max() < 1 / 255
        for left_out in layout["placements"]:
            relaid(workflow, placements=[p for p in layout["placements"] if p is not left_out])
            assert difference(run(workflow, decoder["latent"])[1][-1], their_stages[-1]) > 1e-3, left_out
        return made

    return check


def sized(template, **values):
    for pattern, value in ({"^width": 192, "^height": 128} | values).items():
        for inputs in titled(template, pattern):
            inputs["value"] = value


def ltx_prompt(template):
    return template[inputs_of(template, "LTXVConditioning")[0]["positive"][0]]["inputs"]["text"]


def test_ltx_image_and_audio(exported, compare, photographs, input_folder):
    """The template cuts both ends of a sound to its encoder's stride, so this one is 14 strides long."""
    wave = chirp(14 * 4096 / 44_100, 44_100)
    ffmpeg(
        "-f f32le -ar 44100 -ac 2 -i - -c:a pcm_f32le voice.wav", input_folder, wave.T.contiguous().numpy().tobytes()
    )
    template, (photograph,) = exported("video_ltx2_3_ia2v"), photographs((700, 560))
    sized(template, duration=1.31, **{"frame rate": 25})
    inputs_of(template, "LoadImage")[0]["image"], inputs_of(template, "LoadAudio")[0]["audio"] = photograph, "voice.wav"
    seed = max(inputs["noise_seed"] for inputs in inputs_of(template, "RandomNoise"))
    layout = {"length": 33, "fps": 25, "placements": [{"file": photograph}, {"file": "voice.wav"}]}
    sound = compare("ltx2_3", template, ltx_prompt(template), "talking_portrait", layout, seed).audio
    assert sound["sample_rate"] == 44_100
    torch.testing.assert_close(sound["waveform"][0, :, :56_000], wave[:, :56_000], atol=1e-6, rtol=0)


def test_ltx_ic_lora(exported, compare, photographs, control):
    """The template's depth estimator is left out: both are given the finished control."""
    template, (photograph,), clip = exported("video_ltx2_3_ic_lora"), photographs((192, 128)), control("96:64", 25, 25)
    sized(template)
    inputs_of(template, "LoadImage")[0]["image"], inputs_of(template, "LoadVideo")[0]["file"] = photograph, clip
    frames = next([key, 0] for key, node in template.items() if node["class_type"] == "GetVideoComponents")
    for inputs in inputs_of(template, "LTXVAddGuide", "GetImageSize"):
        inputs["image"] = frames
    prompt = template[ltx_prompt(template)[0]]["inputs"]["on_false"]
    layout = {"length": 25, "placements": [{"file": photograph}, {"file": clip, "role": "control"}]}
    compare("ltx2_3", template, prompt, "controlled_shot", layout, 0)


def h3_settings(template):
    (node,) = inputs_of(template, "MiniMaxH3ReferenceToVideo")
    node.update(width=192, height=128, length=22)
    for inputs in titled(template, r"int \(full\)"):
        assert inputs["value"] == 20
    return node, inputs_of(template, "RandomNoise")[0]["noise_seed"]


def test_h3_reference(exported, compare, photographs):
    template, files = exported("video_minimax_h3_r2v"), photographs((400, 600), (100, 70))
    node, seed = h3_settings(template)
    for number, file in enumerate(files):
        template[node[f"ref_images.ref_image_{number}"][0]]["inputs"]["image"] = file
    layout = {"length": 22, "placements": [{"file": file, "role": "reference"} for file in files]}
    compare("h3", template, node["prompt"], "recurring_character", layout, seed)


def test_h3_multi_frame(exported, compare, photographs, host_nodes):
    if "MiniMaxH3AddGuide" not in host_nodes:
        pytest.skip("this ComfyUI has no MiniMaxH3AddGuide")
    template, (reference, *files) = exported("video_minimax_h3_multiframe_reference"), photographs(*[(500, 400)] * 4)
    node, seed = h3_settings(template)
    template[node["ref_images.ref_image_0"][0]]["inputs"]["image"] = reference
    placements = [{"file": reference, "role": "reference"}]
    for guide, file, frame in zip(inputs_of(template, "MiniMaxH3AddGuide"), files, (7, 14, 20), strict=True):
        guide["frame_idx"], template[guide["image"][0]]["inputs"]["image"] = frame, file
        placements.append({"file": file, "frame": frame})
    compare("h3", template, node["prompt"], "recurring_character", {"length": 22, "placements": placements}, seed)


@pytest.mark.parametrize("name", ["ref2v", "v2v"])
def test_vace(exported, compare, photographs, control, name):
    template, (photograph,) = exported(f"video_wan_vace_14B_{name}"), photographs((192, 128))
    (node,), placements = inputs_of(template, "WanVaceToVideo"), [{"file": photograph, "role": "reference"}]
    node.update(width=192, height=128, length=9)
    inputs_of(template, "LoadImage")[0]["image"] = photograph
    for inputs in inputs_of(template, "LoadVideo"):
        inputs["file"] = control("192:128", 9, 16)
        placements.append({"file": inputs["file"], "role": "control"})
    prompt, seed = template[node["positive"][0]]["inputs"]["text"], inputs_of(template, "KSampler")[0]["seed"]
    compare("vace", template, prompt, "wan_vace_reference", {"length": 9, "placements": placements}, seed)
