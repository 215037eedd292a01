"""Restore on real footage. A blurred copy in another tone stands for what a model gives back."""

import pytest
import torch
from kornia.filters import gaussian_blur2d
from PIL import Image, ImageDraw
from torch.nn import functional
from torchvision.transforms.functional import to_tensor

from videocanvas.tests.support.restoring import restore_frames
from videocanvas_core.canvas import Canvas, features
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.compose import compose
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.media.files import open_patch
from videocanvas_core.units.poses import Box

EMPTY = Canvas(480, 270, 2)


@pytest.fixture(params=range(3))
def photo(request, footage):
    return composed(EMPTY.place(open_patch(footage[request.param]), trim=30))[:3]


def composed(canvas):
    return next(compose(canvas, range(1))).rgba


def as_patch(pixels):
    return TensorPatch(pixels.permute(1, 2, 0)[None])


def restored(canvas, generated):
    return next(restore_frames(canvas, [generated] * 2))


def imitated(pixels):
    return gaussian_blur2d(pixels[None], 9, (2, 2))[0] * 0.92 + 0.08 * torch.tensor([1, 0.9, 0.8])[:, None, None]


def graphic(kind):
    draw = ImageDraw.Draw(image := Image.new("RGBA", (200, 120)))
    if kind == "text":
        draw.text((4, 30), "HELLO", "white", font_size=60)
    elif kind == "disc":
        draw.ellipse((50, 10, 150, 110), "orange")
    else:
        draw.rounded_rectangle((0, 0, 199, 119), 12, "blue")
    return as_patch(to_tensor(image))


@pytest.mark.parametrize("kind", ["text", "disc", "plate"])
@pytest.mark.parametrize("drawn", [True, False])
def test_a_cut_out_casts_no_glow(photo, kind, drawn):
    canvas = EMPTY.place(graphic(kind), box=Box(0.3, 0.3, 0.4, 0.4), fit="contain", duration=2)
    rgba = composed(canvas)
    generated = imitated(rgba[:3] + photo * (1 - rgba[3]) if drawn else photo)
    result, beyond = restored(canvas, generated), functional.max_pool2d(rgba[3:], 7, 1, 3)[0] == 0
    assert ((result - generated).abs().amax(0) > 2 / 255)[beyond].float().mean() < 0.005
    assert (result - rgba[:3])[:, rgba[3] >= 1].abs().max() < 1e-6


@pytest.mark.parametrize("job", ["inpaint", "inpaint at the edge", "outpaint"])
def test_a_border_within_one_picture_does_not_show(photo, job):
    hole = torch.zeros(1, 270, 480)
    hole[:, 60 : 200 if job == "inpaint" else 270, 150:330] = 1
    canvas = inpaint(EMPTY.place(as_patch(photo), duration=2), hole)
    if job == "outpaint":
        canvas = features.outpaint(Canvas(270, 270, 2).place(as_patch(photo[..., 105:375]), duration=2), 480, 270)
    generated, known = imitated(photo), composed(canvas)[3:]
    rim = (functional.max_pool2d(known, 3, 1, 1) > known)[0]

    def step(pixels):
        """In tone along the border, in levels. The detail that the blur lost cannot come back."""
        error, share = (
            functional.avg_pool2d(values, 15, 1, 7) for values in ((pixels - photo) * rim, rim[None].float())
        )
        return (error / share)[:, rim].abs().mean() * 255

    assert step(restored(canvas, generated)) < step(generated) / 3
