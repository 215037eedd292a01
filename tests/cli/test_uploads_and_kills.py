"""No upload touches a file that a job may read, and what the command writes is whole under its name."""

import asyncio
import json
import signal
import subprocess
import sys

import aiohttp
import pytest
import torch
from PIL import Image

from videocanvas.cli.client import Client
from videocanvas.cli.jobs import server_name
from videocanvas.cli.main import main
from videocanvas.tests.support.archives import noise, noise_clip
from videocanvas_core.media.files import open_patch


def layout_of(folder, *names):
    layout = {"version": 1, "width": 48, "height": 48, "length": 5, "placements": [{"file": name} for name in names]}
    (folder / "layout.json").write_text(json.dumps(layout))
    return str(folder / "layout.json")


def render(server, layout, output, *more):
    return main(["render", layout, "--server", server.url, "-o", str(output), *more])


def test_a_file_that_the_server_has_is_neither_sent_nor_touched(server, tmp_path, monkeypatch):
    noise_clip(tmp_path / "clip.mp4", 3, seed=41)
    sent, add_field = [], aiohttp.FormData.add_field
    monkeypatch.setattr(aiohttp.FormData, "add_field", lambda *a, **k: sent.append(a[1]) or add_field(*a, **k))
    assert render(server, layout := layout_of(tmp_path, "clip.mp4"), tmp_path / "a.mp4") == 0
    before = (uploaded := server.folder / "input" / server_name(tmp_path / "clip.mp4")).stat().st_mtime_ns
    assert render(server, layout, tmp_path / "b.mp4") == 0
    assert uploaded.stat().st_mtime_ns == before and sent.count("image") == 1


def test_two_commands_that_both_find_a_file_missing_write_it_once(server, tmp_path):
    noise_clip(clip := tmp_path / "clip.mp4", 3, seed=42)
    uploaded, first_done, times = server.folder / "input" / server_name(clip), asyncio.Event(), []

    async def both():
        async with aiohttp.ClientSession() as session:
            early, late, asked = Client(session, server.url), Client(session, server.url), asyncio.Event()
            call = late.call

            async def held_up(*args, **options):
                asked.set()
                await first_done.wait()
                return await call(*args, **options)

            late.call = held_up
            second = asyncio.create_task(late.upload(clip))
            await asked.wait()
            name = await early.upload(clip)
            times.append(uploaded.stat().st_mtime_ns)
            first_done.set()
            return name, await second

    assert asyncio.run(both()) == (server_name(clip),) * 2
    assert times == [uploaded.stat().st_mtime_ns] and list(uploaded.parent.iterdir()) == [uploaded]


@pytest.mark.parametrize(("name", "member"), [("clip.mp4", "clip.mp4"), ("shot_#.png", "shot_0001.png")])
def test_an_upload_that_was_cut_short_is_neither_read_nor_rewritten(server, tmp_path, name, member):
    noise_clip(tmp_path / "clip.mp4", 3, seed=43)
    for t, frame in enumerate(noise(3, seed=43)):
        Image.fromarray(frame).save(tmp_path / f"shot_{t}.png")
    assert render(server, layout := layout_of(tmp_path, name), tmp_path / "a.mkv") == 0
    broken = (server.folder / "input" / server_name(tmp_path / name)).with_name(member)
    broken.write_bytes(half := broken.read_bytes()[:500])
    assert render(server, layout, tmp_path / "b.mkv") == 0 and broken.read_bytes() == half
    assert all(map(torch.equal, *(open_patch(tmp_path / f"{each}.mkv").read(range(5)) for each in "ab")))


KILLED = """
import os, signal, sys, {module}
from videocanvas.cli.main import main
own = {function}
def killing(*args, **options):
    result = own(*args, **options)
    if {condition}:
        os.kill(os.getpid(), signal.SIGKILL)
    return result
{function} = killing
main(sys.argv[1:])
"""


def killed_after(function, condition, *arguments):
    code = KILLED.format(module=function.rpartition(".")[0], function=function, condition=condition)
    assert subprocess.run([sys.executable, "-c", code, *arguments], cwd="/", check=False).returncode == -signal.SIGKILL


def test_a_killed_share_leaves_no_archive_and_can_run_again(tmp_path):
    noise_clip(tmp_path / "clip.mp4", 3)
    arguments = "share", layout_of(tmp_path, "clip.mp4"), "-o", str(archive := tmp_path / "out" / "job.zip")
    archive.parent.mkdir()
    killed_after("shutil.copyfileobj", "True", *arguments)
    assert not archive.exists()
    assert main(arguments) == 0 and list(archive.parent.iterdir()) == [archive]


def test_a_render_killed_as_its_video_arrives_or_on_its_sheet_goes_on(server, tmp_path, capsys):
    noise_clip(tmp_path / "clip.mp4", 3)
    (out := tmp_path / "out").mkdir()
    arguments = "render", layout_of(tmp_path, "clip.mp4"), "--server", server.url, "--sheet", "-o", str(out / "a.mp4")
    killed_after("os.replace", "str(args[1]).endswith('a.mp4')", *arguments)
    killed_after("PIL.ImageFile._save", "True", *arguments)
    assert open_patch(out / "a.mp4").count == 5 and not (out / "a_sheet.png").exists()
    assert main(arguments) == 0 and "skipped" in capsys.readouterr().err
    assert sorted(path.name for path in out.iterdir()) == [".a.mp4.job", "a.mp4", "a_sheet.png"]
