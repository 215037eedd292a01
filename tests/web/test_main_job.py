"""An artist's day, from the template to a restart of the server, on the newest front end and real footage."""

import json
import shutil

import torch
from PIL import Image

from videocanvas.cli.server import LocalServer
from videocanvas.tests.support.browser import front_end, open_comfy
from videocanvas.tests.support.cards import ffmpeg
from videocanvas.tests.support.editor import Driver, layout_in
from videocanvas_core.compose.warp import resized
from videocanvas_core.media.files import open_patch


def frame_of(path, index):
    return next(open_patch(path).read([index]))[:3]


def photo_error(video, frame, placement, photo):
    """How far the video's pixels in the placement's box are from the photo, in levels."""
    picture = frame_of(video, frame)
    height, width = picture.shape[1:]
    left, top = round(placement.x * width), round(placement.y * height)
    box = picture[:, top : top + round(placement.height * height), left : left + round(placement.width * width)]
    return 255 * (resized(box, 16, 16) - resized(frame_of(photo, 0), 16, 16)).abs().mean()


def test_every_edit_is_on_disk_and_in_the_video_after_a_reload_and_a_restart(browser, footage, tmp_path):
    for source, name in zip(footage, ("bunny.mp4", "bikes.mp4"), strict=False):
        shutil.copy(source, tmp_path / name)
    ffmpeg("-i bikes.mp4 -vf trim=start_frame=190:end_frame=207,setpts=N/25/TB,scale=320:136 clip.mp4", tmp_path)
    ffmpeg("-ss 3 -i bunny.mp4 -vf crop=720:720 -frames:v 1 photo.png", tmp_path)
    Image.open(tmp_path / "photo.png").save(photo := tmp_path / "Été 写真.jpg")
    folder = tmp_path / "server"

    def newest_video(ui):
        return folder / "output" / ui.takes()[-1]["video"].removesuffix(" [output]")

    def move_photo(ui, x, frame):
        was = ui.layout().placements[1]
        ui.click(ui.timeline(was.frame + 0.5))
        ui.drag(ui.stage(was.x + was.width / 2, 0.5), ui.stage(x, 0.5))
        ui.drag(ui.timeline(was.frame + 0.5, 1), ui.timeline(frame + 0.5, 1))
        return ui.layout().placements[1]

    with LocalServer(folder, cpu=True, arguments=front_end()) as server:
        page, errors = open_comfy(browser, server.url)
        (ui := Driver(page)).load({"version": 1})
        ui.drop(ui.stage(0.5, 0.5), tmp_path / "clip.mp4")
        ui.click("Canvas from this")
        ui.drop(ui.stage(0.25, 0.5), photo)
        first = ui.layout().placements[1]
        assert ui.run() == 1
        first_video = newest_video(ui)
        ui.save("day")
        ui.reload()
        second = move_photo(ui, 0.75, 9)
        ui.save()
        edited = ui.layout()
        page.close()
    assert second.frame == 9 and second.x > first.x + 0.4
    assert layout_in(json.loads((folder / "user" / "default" / "workflows" / "day.json").read_bytes())) == edited

    with LocalServer(folder, cpu=True, arguments=front_end()) as server:
        page, later_errors = open_comfy(browser, server.url)
        (ui := Driver(page)).open_saved("day")
        assert len(ui.takes()) == 1
        assert ui.layout() == edited
        assert ui.run() == 2
        video = newest_video(ui)
        page.close()
    assert errors == later_errors == []
    assert photo_error(first_video, 0, first, photo) < 8 and photo_error(video, 9, second, photo) < 8
    assert photo_error(video, 0, first, photo) > 25 and photo_error(first_video, 9, second, photo) > 25
    assert torch.dist(frame_of(video, 0), frame_of(tmp_path / "clip.mp4", 0), 1) / (3 * 320 * 136) < 4 / 255
