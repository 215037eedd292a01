"""A canvas that a clip fills from end to end, as when only an overlay or a song is added."""

from dataclasses import replace

import pytest
import torch

from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.nodes.take_nodes import VideoCanvasLoadTake, VideoCanvasPickTake, VideoCanvasSaveTake
from videocanvas.tests.support.random_models import MODELS
from videocanvas.tests.support.stock import chirp, ksampler, picture
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.canvas.placement import Audio

pytestmark = pytest.mark.usefixtures("inference")


@pytest.mark.parametrize("focus", ["auto", "off"])
@pytest.mark.parametrize("family", ["sketch", *MODELS])
def test_it_comes_back_as_it_is(sketch, tiny, vaes, family, focus):
    p, clip = sketch if family == "sketch" else tiny(family), picture(9, 64, 64)
    sound = {"ltx2": "ltx_audio", "h3": "h3_audio"}.get(family.split("_")[0])
    canvas = Canvas(64, 64, 9).place(TensorPatch(clip, "clip", 24, (chirp(9 / 24), 48_000)), audio=Audio("play"))
    method = "in_context" if family == "wan" else "auto"
    conditions = p.encode(canvas, method, focus=focus, audio_vae=sound and vaes(sound))
    latent = p.sample(conditions, steps=1)
    (file,) = VideoCanvasSaveTake.execute(latent, "known").ui["takes"]
    again = p.sample(conditions, take=VideoCanvasLoadTake.execute(file["filename"]).args[0])
    stock = ksampler(*VideoCanvasApply.execute(p.model, conditions, p.conditioning, p.conditioning).args, steps=1)
    for each in (latent, again, stock, VideoCanvasPickTake.execute([latent], [p.vae], [1]).args[0]):
        torch.testing.assert_close(p.frames(each, "auto"), clip.movedim(-1, 1), atol=1 / 255, rtol=0)
    longer = p.encode(replace(canvas, length=17), method, focus=focus, audio_vae=sound and vaes(sound))
    assert len(p.frames(p.sample(longer, take=latent, steps=1), "auto")) == 17
