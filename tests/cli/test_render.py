"""`videocanvas render`, and plain use of the API, against real servers."""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import aiohttp
import av
import psutil
import pytest
import torch
from PIL import Image

from videocanvas.cli.archive import read_archive
from videocanvas.cli.jobs import Job, inputs_of
from videocanvas.cli.main import main
from videocanvas.cli.render import SKETCH_WORKFLOW
from videocanvas.cli.server import LocalServer
from videocanvas.cli.variants import variants
from videocanvas.tests.support import ROOT, template_files
from videocanvas.tests.support.api import call, post, until
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch


def write_layout(folder, colour="red", name="Été 写真 (1).png", **more):
    (folder / "my pictures").mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (48, 48), colour).save(folder / "my pictures" / name)
    layout = {
        "version": 1,
        "width": 48,
        "height": 48,
        "length": 5,
        "placements": [{"file": f"my pictures\\{name}"}],
        **more,
    }
    (folder / "layout.json").write_bytes(
        json.dumps(layout, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
    )
    return folder / "layout.json"


def frames(path):
    patch = open_patch(path)
    return torch.stack(list(patch.read(range(patch.count))))[:, :3]


def strongest_colour(path):
    return "rgb"[frames(path)[0].mean((1, 2)).argmax()]


def render(*arguments):
    return main(["render", *map(str, arguments)])


def dead_url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"http://127.0.0.1:{free.getsockname()[1]}"


def test_a_layout_is_uploaded_rendered_and_not_rendered_twice(server, tmp_path, capsys):
    arguments = write_layout(tmp_path), "--server", server.url, "-o", (out := tmp_path / "out.mp4"), "--json", "--sheet"
    for status in ("done", "skipped"):
        assert render(*arguments) == 0
        assert [result["status"] for result in json.loads(capsys.readouterr().out)["results"]] == [status]
    assert strongest_colour(out) == "r" and (tmp_path / "out_sheet.png").is_file()
    write_layout(tmp_path, "blue")
    assert render(*arguments) == 2 and "--overwrite" in capsys.readouterr().err
    assert render(*arguments, "--overwrite") == 0 and strongest_colour(out) == "b"


def test_variants_survive_a_dead_server_and_a_dropped_websocket(server, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise aiohttp.ClientConnectionError

    monkeypatch.setattr(aiohttp.ClientSession, "ws_connect", refuse)
    layout = write_layout(tmp_path, name="a.png")
    for colour in ("lime", "blue"):
        write_layout(tmp_path / colour, colour, "a.png")
    rows = "Name;my pictures\\a.png\r\ngrün;lime\\my pictures\\a.png\r\n../blue;blue/my pictures/a.png\r\n;\r\n"
    (table := tmp_path / "rows.csv").write_bytes(rows.encode("utf-8-sig"))
    assert (
        render(
            layout,
            "--table",
            table,
            "--seeds",
            1,
            2,
            "--server",
            dead_url(),
            "--server",
            server.url,
            "-o",
            tmp_path / "out" / "v.mp4",
        )
        == 0
    )
    found = {path.name: strongest_colour(path) for path in tmp_path.glob("out/*.mp4")}
    assert found == {
        f"v_{name}_seed{seed}.mp4": colour for name, colour in (("grün", "g"), (".._blue", "b")) for seed in (1, 2)
    }


def test_tables(tmp_path):
    job = Job.load(ROOT / "workflows" / "api" / "wan_vace.json")

    def read(text, encoding="utf-8"):
        (table := tmp_path / "rows.csv").write_bytes(text.encode(encoding))
        jobs = variants(job, Path("v.mp4"), [], table).values()
        return [
            (inputs_of(j.workflow, "CLIPTextEncode")[0]["text"], inputs_of(j.workflow, "VideoCanvasSampler")[0]["seed"])
            for j in jobs
        ]

    for text in (
        'prompt,seed\n"é, 1; 2",7',
        'Prompt; seed\r\n"é, 1; 2"; 7 \r\n\r\n',
        'sep=;\r\nprompt;seed\r\n"é, 1; 2";7,0\r\n',
        'Shots, week 1, take 2;\n;\nprompt;seed\n"é, 1; 2";7.0',
        "\nprompt\tseed\t\né, 1; 2\t7\t\n",
        'Here it is:\r\n```csv\r\nprompt,seed\r\n"é, 1; 2",7\r\n```\r\nAnything else?',
        'prompt,seed\n"é,\xa01; 2",7\n```\n',
        'prompt,seed\n"é, 1; 2",7\n```\nAnything else?',
        'name,prompt,seed\na,"é, 1; 2",7\nTotal,,7\n',
        'name,prompt,seed\na,"é, 1; 2",7\n**Total (1)**,,7\n',
        'name,prompt,seed\na,"é, 1; 2",7\nTotal,1 variant,\n',
        'name,prompt,seed\na,"é, 1; 2",7\nTotal,1 video variant,\n',
        'name,prompt,seed,Notes\na,"é, 1; 2",7,ask Ann\nname,prompt,seed,Notes\n,,,later\nGrand Total:,,,\n',
    ):
        assert read(text) == read(text, "utf-8-sig") == read(text, "utf-16") == [("é, 1; 2", 7)]
    assert read(f"prompt,seed\na,{2**64 - 1}") == [("a", 2**64 - 1)] and len(read("name\nป่า\nป้า")) == 2
    assert read("name,prompt,seed\nTotal,an eclipse,7") == [("an eclipse", 7)]
    for text, message in [
        ("name,seed\na,1\nb,2\nTotal,7", "line 4, looks like a total"),
        ("name,prompt\na,a cat\nb,a hen\nTotal,2 dogs", "line 4, looks like a total"),
        ("```\nseed\nx\n```", "line 3, has the seed 'x'"),
        ("promt\na", "'promt' is unknown"),
        ("prompt\na, b", "line 2, has a cell under no heading"),
        ("seed\n1.2E+15", "whole number"),
        (f"seed\n{2**64}", "whole number"),
        ("seed\n1.000", "whole number"),
        ("Shots\nname,promt\na,b", "line 2, must be the header"),
        ("name\n\u00e9\ne\u0301", "same file name"),
        ("name\na\nA", "same file name"),
        ("seed", "no rows"),
        ('prompt\n"a', "cannot be read"),
    ]:
        with pytest.raises(CanvasError, match=message):
            read(text)
    with pytest.raises(CanvasError, match="not UTF-8"):
        read("prompt\né", "cp1252")


@pytest.mark.parametrize("name", ["minimax_h3", "ltx_2_5"])
def test_a_tables_prompt_reaches_every_sampler_and_spares_the_negative(name):
    workflow = Job.load(ROOT / "workflows" / "api" / f"{name}.json").with_prompt("rain").workflow
    for sampler in inputs_of(workflow, "VideoCanvasSampler"):
        positive, negative = (workflow[sampler[side][0]]["inputs"]["text"] for side in ("positive", "negative"))
        assert positive == "rain" and (sampler["prompt"] == "rain" if name == "minimax_h3" else negative != "rain")


def test_exit_codes_and_messages_and_the_server_goes_on(server, tmp_path, capsys):
    out = "-o", tmp_path / "out.mp4"
    late = write_layout(tmp_path, name="a.png", placements=[{"file": "my pictures/a.png", "frame": 130}])
    assert render(late, "--server", server.url, *out) == 1
    assert "a.png) starts at frame 130, but the canvas ends at frame 4" in capsys.readouterr().err
    assert render(late, "--workflow", ROOT / "workflows" / "api" / "wan_vace.json", "--server", server.url, *out) == 1
    assert "wan2.1_vace_14B_fp16.safetensors" in capsys.readouterr().err
    assert render(late, "--workflow", late, *out) == 2 and "API format" in capsys.readouterr().err
    assert render(late, "-o", tmp_path / "out.avi") == 2 and ".mov" in capsys.readouterr().err
    escaping = write_layout(tmp_path / "shared", placements=[{"file": "../my pictures/a.png"}])
    assert render(escaping, *out) == 2 and "in or under the layout's folder" in capsys.readouterr().err
    assert render(write_layout(tmp_path), "--server", dead_url(), *out) == 3
    assert render(write_layout(tmp_path), "--server", server.url, *out) == 0


def test_ctrl_c_cancels_only_our_own_job(server, tmp_path):
    command = [
        sys.executable,
        "-m",
        "videocanvas",
        "render",
        write_layout(tmp_path, length=5000),
        "--server",
        server.url,
        "-o",
        "out.mp4",
    ]
    with subprocess.Popen(
        command, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    ) as process:
        ours = until(lambda: call(server, "/queue")["queue_running"])[0][1]
        theirs = call(server, "/prompt", {"prompt": Job.load(SKETCH_WORKFLOW).workflow})["prompt_id"]
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert until(lambda: call(server, f"/history/{theirs}"))[theirs]["status"]["status_str"] == "success"
    assert call(server, f"/history/{ours}")[ours]["status"]["messages"][-1][0] == "execution_interrupted"


def test_a_killed_server_resumes_to_the_same_frames_and_its_job_moves(server, tmp_path):
    arguments = write_layout(tmp_path, length=400), "-o"
    command = [sys.executable, "-m", "videocanvas", "render", *arguments, tmp_path / "moved.mp4"]
    with LocalServer(tmp_path / "doomed", cpu=True) as doomed:
        process = subprocess.Popen([*command, "--server", doomed.url, "--server", server.url], cwd=tmp_path)
        until(lambda: len(list(doomed.folder.glob("user/*/windows/*.safetensors"))) >= 2)
    saved = {path: path.stat().st_ino for path in doomed.folder.glob("user/*/windows/*.safetensors")}
    assert process.wait() == 0 and len(saved) < 17
    with LocalServer(doomed.folder, cpu=True) as restarted:
        assert render(*arguments, tmp_path / "resumed.mp4", "--server", restarted.url) == 0
    assert torch.equal(frames(tmp_path / "resumed.mp4"), frames(tmp_path / "moved.mp4"))
    assert len(list(doomed.folder.glob("user/*/windows/*.safetensors"))) == 17
    assert saved == {path: path.stat().st_ino for path in saved}, "finished windows were made again"


def test_an_archive_keeps_two_files_of_one_name_and_renders_elsewhere(server, tmp_path):
    write_layout(tmp_path / "work" / "other", "blue", "a.png")
    placements = [{"file": "my pictures/a.png"}, {"file": "other/my pictures/a.png", "frame": -1}]
    layout = write_layout(tmp_path / "work", "lime", "a.png", placements=placements, length=17)
    assert main(["share", str(layout), "-o", str(archive := tmp_path / "work.zip")]) == 0
    shutil.rmtree(tmp_path / "work")
    assert render(archive, "--server", server.url, "-o", tmp_path / "out.mp4") == 0
    assert frames(tmp_path / "out.mp4")[[0, -1]].mean((2, 3)).argmax(1).tolist() == [1, 2]


def test_mattes_and_sequences_are_uploaded_archived_and_swapped(server, tmp_path):
    placement = {"file": "é_%02d.png", "matte": "matte.png", "matte_marks": "generate"}
    layout = write_layout(tmp_path, version=2, placements=[placement])
    for t, colour in enumerate(["red", "lime", "blue", "red", "lime"]):
        Image.new("RGB", (48, 48), colour).save(tmp_path / f"é_{t + 7:02}.png")
    (matte := Image.new("L", (48, 48))).paste(255, (32, 32, 48, 48))
    matte.save(tmp_path / "matte.png")
    assert main(["share", str(layout), "-o", str(archive := tmp_path / "job.zip")]) == 0
    (table := tmp_path / "rows.csv").write_text("name,Matte.PNG\na,matte.png")
    for source, options, name in ((layout, ("--table", table), "out_a.mp4"), (archive, (), "out.mp4")):
        assert render(source, *options, "--server", server.url, "-o", tmp_path / "out.mp4") == 0
        assert frames(tmp_path / name)[..., :24, :24].mean((2, 3)).argmax(1).tolist() == [0, 1, 2, 0, 1]


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    (folder := tmp_path / "deep" / "unpacked").mkdir(parents=True)
    names = ["../escaped.png", str(tmp_path / "absolute.png")]
    with zipfile.ZipFile(archive := tmp_path / "odd.zip", "w") as file:
        file.writestr("videocanvas_archive", "1")
        file.writestr(
            "workflow.json", json.dumps({n: {"class_type": "LoadImage", "inputs": {"image": n}} for n in names})
        )
        for name in names:
            file.writestr(name, "x")
    job = read_archive(archive, folder).for_server()
    assert {path.parent.parent for path in tmp_path.rglob("*.png")} == {folder} and not any(
        ".." in name for name in job.files
    )


def test_plain_post_and_replacing_an_input_under_the_same_name(server):
    for name in ("sketch_editor", "sketch_keyframes"):
        text = (
            (ROOT / "workflows" / "api" / f"{name}.json")
            .read_text("utf-8")
            .replace("videocanvas/start.png", "swapped.png")
        )
        for colour in ("red", "blue"):
            Image.new("RGB", (48, 48), colour).save(server.folder / "input" / "swapped.png")
            (saved,) = (
                output["images"][0]
                for output in post(server, json.loads(text))["outputs"].values()
                if "images" in output
            )
            assert strongest_colour(server.folder / "output" / saved["subfolder"] / saved["filename"]) == colour[0]


def test_the_sampler_reports_progress_and_previews(server):
    async def watch():
        workflow, seen = Job.load(SKETCH_WORKFLOW).with_seed(4242).workflow, []
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{server.url}/ws?clientId=watcher") as events,
        ):
            call(
                server,
                "/prompt",
                {"prompt": workflow, "client_id": "watcher", "extra_data": {"preview_method": "latent2rgb"}},
            )
            async for message in events:
                is_binary = message.type == aiohttp.WSMsgType.BINARY
                seen.append({1: "preview", 3: "text"}[message.data[3]] if is_binary else message.json()["type"])
                if seen[-1] in ("execution_success", "execution_error"):
                    return seen

    seen = asyncio.run(asyncio.wait_for(watch(), 180))
    assert seen.count("preview") == 12 and seen.count("progress") >= 12


def test_comfy_run(server, tmp_path):
    before = set(server.folder.glob("output/videocanvas/camera*"))
    command = [
        Path(sys.executable).with_name("comfy"),
        "--skip-prompt",
        "run",
        "--workflow",
        template_files()["sketch_camera"],
        "--wait",
    ]
    environment = {**os.environ, "DO_NOT_TRACK": "1", "HOME": str(tmp_path)}
    subprocess.run(
        [*command, "--host", "127.0.0.1", "--port", server.url.rpartition(":")[2], "--timeout", "180"],
        check=True,
        env=environment,
    )
    assert len(set(server.folder.glob("output/videocanvas/camera*")) - before) == 1


@pytest.mark.parametrize(("suffix", "codec"), [("mov", "prores"), ("MKV", "ffv1"), ("webm", "vp9"), ("mp4", "h264")])
def test_the_outputs_name_chooses_its_format(server, tmp_path, suffix, codec):
    assert render(write_layout(tmp_path), "--server", server.url, "-o", out := tmp_path / f"out.{suffix}") == 0
    with av.open(out) as container:
        assert container.streams.video[0].codec.name == codec and strongest_colour(out) == "r"


def test_a_workflow_as_the_browser_saves_it_gives_the_same_video(server, tmp_path):
    for name, path in (("browser", template_files()["sketch_editor"]), ("api", SKETCH_WORKFLOW)):
        arguments = "--workflow", path, "-o", tmp_path / f"{name}.mkv"
        assert render(write_layout(tmp_path), "--server", server.url, *arguments) == 0
        assert render(write_layout(tmp_path, "blue"), "--server", dead_url(), *arguments, "--overwrite") == 3
    assert torch.equal(frames(tmp_path / "browser.mkv"), frames(tmp_path / "api.mkv"))


def test_an_empty_output_or_a_changed_mask_is_rendered_again(server, tmp_path, capsys):
    (tmp_path / "clipspace").mkdir()
    layout = write_layout(tmp_path, placements=[{"file": "clipspace/painted.png [input]"}])
    arguments = layout, "--server", server.url, "-o", (out := tmp_path / "out.mp4")
    for colour, more in (("red", ()), ("blue", ("--overwrite",))):
        Image.new("RGB", (48, 48), colour).save(tmp_path / "clipspace" / "painted.png")
        assert render(*arguments, *more) == 0 and strongest_colour(out) == colour[0]
    out.write_bytes(b"")
    assert render(*arguments) == 0 and strongest_colour(out) == "b"


def test_its_own_server_takes_large_clips_stops_on_sigterm_and_resumes_under_more_seeds(tmp_path):
    layout = write_layout(tmp_path, length=400)
    with next(tmp_path.glob("my pictures/*")).open("ab") as picture:
        picture.write(bytes(101 << 20))
    command = [sys.executable, "-m", "videocanvas", "render", layout, "-o", "out.mp4", "--json", "--seeds", "1"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        until(
            lambda: (
                process.poll() is not None or len(list(tmp_path.glob(".*.server/user/*/windows/*.safetensors"))) > 12
            )
        )
        servers = psutil.Process(process.pid).children()
        process.terminate()
    assert process.returncode == 143 and servers and not any(server.is_running() for server in servers)
    results = subprocess.run([*command, "2"], cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    assert ["Resumed: 1" in result["report"] for result in json.loads(results)["results"]] == [True, False]
    assert not list(tmp_path.glob(".*.server"))
