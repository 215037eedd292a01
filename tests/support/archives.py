"""Shares a layout or a graph of nodes, and opens what was sent."""

import json
import tempfile
from pathlib import Path

import numpy
import torch

from videocanvas.cli.archive import read_archive
from videocanvas.cli.jobs import inputs_of
from videocanvas.cli.main import main
from videocanvas.tests.support.cards import ffmpeg
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.compose import compose
from videocanvas_core.compose.mixing import restore_sound
from videocanvas_core.media.files import open_patch

PLACE = b"+48.8577+002.2950"
TONE = "-f lavfi -i sine=440:d=4"


def noise(frames, width=96, height=64, seed=0):
    """Nowhere dark, so that black can only be blanking."""
    return numpy.random.default_rng(seed).integers(90, 220, (frames, height, width, 3), numpy.uint8)


def noise_clip(path, frames, options="-pix_fmt yuv420p", **more):
    pixels = noise(frames, **more)
    size = f"{pixels.shape[2]}x{pixels.shape[1]}"
    ffmpeg(f"-f rawvideo -pix_fmt rgb24 -s {size} -r 24 -i - {options} {path.name}", path.parent, pixels.tobytes())


def lit(patch):
    """[frame, H, W], true where something of the picture is left."""
    return torch.stack([rgba[:3].mean(0) > 0.2 for rgba in patch.read(range(patch.count))])


def unpacked(archive):
    return read_archive(archive, Path(tempfile.mkdtemp(dir=archive.parent)))


def assert_same(sent, own, size=None):
    for role in ("picture", "control", "overlay"):
        frames = (compose(c, range(c.length), None if role == "overlay" else size, role=role) for c in (sent, own))
        for t, (a, b) in enumerate(zip(*frames, strict=True)):
            assert a is b is None or (a.rgba - b.rgba).abs().max() <= 2e-5, f"{role} on frame {t}"
    if sound := restore_sound(own, None):
        torch.testing.assert_close(restore_sound(sent, None).read(), sound.read(), atol=1e-4, rtol=0)


def shared(folder, *placements, options=(), **layout):
    """The archive's bytes and its canvas, which must give what the layout's own does."""
    text = json.dumps({"version": 2, "width": 96, "height": 64, "length": 24, "placements": placements, **layout})
    (folder / "layout.json").write_text(text)
    (folder / "job.zip").unlink(missing_ok=True)
    assert main(["share", str(folder / "layout.json"), "-o", str(folder / "job.zip"), *options]) == 0
    job = unpacked(folder / "job.zip")
    (editor,) = inputs_of(job.workflow, "VideoCanvasEditor")
    sent = Layout.read(editor["layout"]).canvas(lambda name: open_patch(job.files[name]))
    own = Layout.read(text).canvas(lambda name: open_patch(folder / name))
    assert_same(sent, own)
    if max(own.size) <= 256:  # as small as the sketch model may draw it
        assert_same(sent, own, tuple(max(1, round(side * min(1, 64 / max(own.size)))) for side in own.size))
    return (folder / "job.zip").read_bytes(), sent


def write_graph(folder, nodes):
    graph = {key: {"class_type": kind, "inputs": inputs} for key, (kind, inputs) in nodes.items()}
    (folder / "w.json").write_text(json.dumps(graph))
    return folder / "w.json"


def share_graph(folder, nodes, *options):
    """The exit code, and what was sent."""
    (archive := folder / "graph.zip").unlink(missing_ok=True)
    code = main(["share", "--workflow", str(write_graph(folder, nodes)), "-o", str(archive), *options])
    return code, unpacked(archive) if archive.exists() else None
