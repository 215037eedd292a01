"""VideoCanvasBench."""

import json
import re
import shutil
from collections import Counter

import kornia
import pytest
import torch
import torchvision
from PIL import Image
from playwright.sync_api import expect

from videocanvas.cli.bench import learned
from videocanvas.cli.bench.check import judge_long
from videocanvas.cli.bench.fidelity import fidelity
from videocanvas.cli.bench.flow import farneback_motion
from videocanvas.cli.bench.report import load_measures, summary
from videocanvas.cli.bench.sources import anchor_frames, standardised
from videocanvas.cli.bench.suite import Suite, canvas_of
from videocanvas.cli.jobs import Job, inputs_of
from videocanvas.cli.main import main
from videocanvas.cli.render import SKETCH_WORKFLOW
from videocanvas.tests.support.browser import launch
from videocanvas.tests.support.footage import patch_of, unseen_scene
from videocanvas_core.canvas import Canvas
from videocanvas_core.compose.warp import resized
from videocanvas_core.media.files import open_patch
from videocanvas_core.media.writer import write_playable

MARKUP = '</script><img src=x onerror="document.title=1"> & é'


def bench(*arguments):
    return main(["bench", *map(str, arguments)])


@pytest.fixture(scope="module")
def real(footage):
    return standardised(open_patch(footage[0]), Canvas(224, 128, 16, 8))


def test_the_papers_source_counts_give_the_papers_case_counts(tmp_path):
    (videos := tmp_path / "videos").mkdir()
    write_playable(tmp_path / "clip.mp4", torch.rand(5, 3, 16, 16), (16, 16), 15)
    for number in range(103):
        shutil.copy(tmp_path / "clip.mp4", videos / f"{number}.mp4")
    assert (
        bench(
            "build",
            "--videos",
            videos,
            "--out",
            tmp_path / "a",
            "--no-filter",
            "--width",
            16,
            "--height",
            16,
            "--frames",
            5,
        )
        == 0
    )
    cases = Suite.read(tmp_path / "a").cases
    assert Counter(case.task for case in cases) == {"AnyI2V": 900, "AnyP2V": 900, "AnyV2V": 230}
    assert (
        len(list(tmp_path.glob("a/cases/*.json"))) == 2030
        and len({case.kind for case in cases if case.task == "AnyI2V"}) == 7 + 4
    )
    assert anchor_frames(77) == {"start": 0, "middle": 40, "end": 76}


def test_the_filters_say_why(footage, tmp_path, capsys):
    (videos := tmp_path / "videos").mkdir()
    for path in footage[1:]:
        shutil.copy(path, videos)
    write_playable(videos / "frozen.mp4", torch.rand(1, 3, 96, 168).expand(90, -1, -1, -1), (168, 96), 15)
    write_playable(videos / "blurred.mp4", unseen_scene("blurred", 0).render(range(90)), (64, 64), 15)
    assert bench("build", "--videos", videos, "--out", tmp_path / "a", "--width", 168, "--height", 96) == 0
    said = capsys.readouterr().out
    assert all(
        reason in said
        for reason in (
            "pristine.mp4 is not longer",
            "frozen.mp4 is nearly still",
            "blurred.mp4 is blurred",
            "from 1 clips",
        )
    )


def test_peak_error_and_psnr_rank_known_cases():
    clip = unseen_scene("bench", 0).render(range(17))
    canvas = Canvas(64, 64, 17).place(patch_of(clip[6:7]), 6)
    exact, shifted = fidelity(clip, canvas), fidelity(clip.roll(2, 0), canvas)
    assert (exact["peak_error"], shifted["peak_error"]) == (0, 2)
    assert exact["psnr"] > fidelity(clip + 0.01, canvas)["psnr"] == pytest.approx(40, abs=0.01)


def test_a_frozen_video_has_no_dynamics(real, monkeypatch, inference):
    assert farneback_motion(real[:1].expand_as(real)) < 0.05 < 1 < farneback_motion(real)
    assert [learned.dynamic_degree(torch.full((8, 2, 16, 16), speed), 256) for speed in (0.0, 3.0, 5.0)] == [0, 0, 100]
    # RAFT's weights are not fetched here: this shows only that the real network takes our frames.
    network = torchvision.models.optical_flow.raft_large()
    monkeypatch.setattr(torchvision.models.optical_flow, "raft_large", lambda weights: network)
    assert learned.METRICS["raft"].load()(real[:3, :, :50, :70]) in (0, 100)


def test_shuffled_frames_lose_coherence(real, inference):
    measures, missing = load_measures(["dinov2"])
    if "dinov2" in missing:
        pytest.skip(f"DINOv2: {missing['dinov2']}")
    assert measures["dinov2"](real) > measures["dinov2"](real[torch.randperm(16)]) + 1


def test_frechet_distance_and_intervals():
    features = torch.randn(200, 4)
    assert [learned.frechet_distance(features, features + shift) for shift in (0, 1)] == pytest.approx([0, 4], abs=1e-4)
    assert summary([1, 2, 3]) == {"mean": 2, "margin": pytest.approx(2.484, abs=1e-3), "count": 3}


def test_the_whole_pipeline_on_real_footage(footage, server, tmp_path):
    videos, masks, out = tmp_path / "videos", tmp_path / "masks", tmp_path / "suite"
    videos.mkdir(), masks.mkdir()
    shutil.copy(footage[1], videos / "<b>bikes.mp4")
    (videos / "<b>bikes.txt").write_text(MARKUP, "utf-8")
    Image.radial_gradient("L").point(lambda value: 255 * (value < 140)).save(masks / "<b>bikes.png")
    for folder in (tmp_path / "again", out):
        assert (
            bench(
                "build",
                "--videos",
                videos,
                "--masks",
                masks,
                "--out",
                folder,
                "--no-filter",
                "--width",
                64,
                "--height",
                48,
                "--frames",
                9,
            )
            == 0
        )
    layouts = sorted(out.glob("cases/*.json"))
    assert [path.read_bytes() for path in layouts] == [
        path.read_bytes() for path in sorted(tmp_path.glob("again/cases/*.json"))
    ]
    assert len(layouts) == 16 and {
        p.patch.opaque for path in layouts if "P2V" in path.name for p in canvas_of(path).placements
    } == {True, False}
    layouts[0].write_text(layouts[0].read_text().replace('"length": 9', '"length": 9, "loop": true'))
    assert bench("run", out, "--server", server.url) == 1
    made = {path: path.stat().st_mtime_ns for path in out.glob("runs/sketch/*.mp4")}
    assert bench("run", out, "--server", server.url) == 1 and made == {path: path.stat().st_mtime_ns for path in made}
    min(made).write_bytes(b"another workflow's")
    assert [bench("run", out, "--server", server.url, *more) for more in ((), ("--overwrite",))] == [2, 1]
    shutil.copytree(out / "runs" / "sketch", out / "runs" / "other")
    assert bench("report", out, "--learned") == 0

    run = json.loads((out / "report.json").read_bytes())["runs"]["sketch"]
    assert "too short to close" in run["failed"]["AnyI2V_0001"]
    assert (run["tasks"]["AnyI2V"]["failed"], run["tasks"]["AnyI2V"]["metrics"]["psnr"]["count"]) == (1, 6)
    assert 15 < run["tasks"]["AnyV2V"]["metrics"]["psnr"]["mean"] < 35, "restored pixels would score far higher"

    with launch() as browser:
        check_page(browser.new_page(), out / "report.html")


def check_page(page, path):
    page.goto(path.as_uri())
    expect(page.locator("#caption")).to_have_text(MARKUP)
    expect(page.get_by_role("row", name="Dynamic degree (RAFT)").first).to_contain_text("not measured")
    expect(page.get_by_role("row", name="Peak-frame error").first).to_contain_text("lower is better")
    expect(page.locator("#figures")).to_contain_text("Parts of pictures")
    assert page.title() == "VideoCanvasBench" and page.locator("b").count() == 0
    page.get_by_text("Start a blind study").click()
    for _ in range(15):
        page.reload()
        assert page.locator("#videos figcaption").all_inner_texts() == ["A", "B"]
        assert page.evaluate("conditions.naturalWidth") > 200 and not page.locator("#figures").is_visible()
        page.evaluate(
            "document.querySelectorAll('[value=\"0\"]').forEach((choice) => choice.click()); ballot.requestSubmit()"
        )
    with page.expect_download() as download:
        page.get_by_text("Save the votes").click()
    votes = json.loads(download.value.path().read_bytes())["votes"]
    assert len(votes) == 15 and all(vote["Overall preference"] == vote["shown"][0] for vote in votes)


def test_check_prints_a_table(server, tmp_path, capsys):
    assert bench("check", "--server", server.url, "--out", tmp_path) == 0
    title, _, _, _, *rows = capsys.readouterr().out.splitlines()
    assert title.endswith("sketch model") and len(rows) == 6 and all(row.endswith("| ok |") for row in rows), rows


def test_check_fails_a_model_that_is_not_given_the_frames_time(server, tmp_path, capsys):
    workflow = Job.load(SKETCH_WORKFLOW).workflow
    inputs_of(workflow, "EncodeConditions")[0]["method"] = "whole_slots"
    inputs_of(workflow, "VideoCanvasSampler")[0]["steps"] = 4
    (path := tmp_path / "rounded.json").write_text(json.dumps(workflow))
    assert bench("check", "--workflow", path, "--server", server.url, "--out", tmp_path) == 1
    assert re.search(r"keyframe peaks on its frame .* FAILS", capsys.readouterr().out)


@pytest.mark.parametrize("clip", [0, 2])
def test_check_tells_motion_from_a_still_or_a_zoom_and_a_jump_from_a_join(footage, clip):
    patch = open_patch(footage[clip])
    real = torch.stack([resized(frame, 320, 192)[:3] for frame in patch.read(range(20, 100))])
    grain = torch.randn_like(real[:49]) * 2 / 255
    zoom = kornia.geometry.transform.scale(real[:1].expand(49, -1, -1, -1), torch.linspace(1, 1.15, 49)[:, None])
    brighter, skipping = torch.cat([real[:25], real[25:49] + 0.06]), torch.cat([real[:25], real[50:74]])

    def verdicts(video):
        return [passed for *_, passed in judge_long(video.clamp(0, 1), 25, "They join at frame 25.")]

    assert verdicts(real[:49]) == [True, True]
    assert verdicts(real[:1] + grain) == verdicts(zoom + grain) == [False, True]
    assert verdicts(brighter) == verdicts(skipping) == [True, False]
