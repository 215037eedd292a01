"""Footage is taken as it is: the model sees nothing across its cuts, and what is silent stays so."""

import pytest
import torch

from videocanvas.nodes.backbones.registry import backbone_for
from videocanvas.nodes.engine.encode import request_for
from videocanvas.tests.support.footage import patch_of, real_footage
from videocanvas.tests.support.stock import chirp
from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.canvas.placement import Audio, Cuts
from videocanvas_core.media.cuts import cuts_among
from videocanvas_core.media.files import open_patch
from videocanvas_core.plan.cuts import footage_cuts
from videocanvas_core.plan.render_plan import RenderPlan
from videocanvas_core.units.poses import Box

pytestmark = pytest.mark.usefixtures("inference")
RED, BLUE = torch.tensor([200, 60, 40]) / 255, torch.tensor([30, 60, 190]) / 255
WHITE = TensorPatch(torch.ones(1, 8, 8, 3))
BIKES = {30, 76, 137, 187, 242}


def flat(*colours):
    return patch_of(torch.stack(colours).view(-1, 3, 1, 1).expand(-1, -1, 64, 64))


def planned(p, canvas):
    return RenderPlan.of(request_for(canvas, backbone_for(p.model, "auto")))


def holed(canvas, frames, box=(0.45, 0.4, 0.05, 0.1)):
    return canvas.place(WHITE, frames.start, Box(*box), duration=len(frames), erases=True)


def test_the_cuts_in_real_footage_are_found_and_no_others():
    bunny, bikes, phone = (cuts_among(clip, range(clip.count)) for clip in map(open_patch, real_footage()))
    assert bikes == BIKES and not bunny and not phone


def test_a_flash_is_no_cut():
    flash, cut = (flat(*[RED] * 9, torch.ones(3), *[after] * 9) for after in (RED, torch.ones(3)))
    assert not cuts_among(flash, range(19)) and cuts_among(cut, range(19)) == {9}


def test_cuts_follow_a_trim_and_a_frame_rate_and_can_be_corrected():
    bikes, everywhere = open_patch(real_footage()[1]), set(range(500))
    assert footage_cuts(Canvas(640, 272, 500, 50).place(bikes, 10, trim=100), everywhere) == {62, 184, 284, 394}
    corrected = Canvas(640, 272, 250, 25).place(bikes, cuts=Cuts(removed=(76,)))
    assert footage_cuts(corrected, everywhere) == BIKES - {76}
    assert not footage_cuts(Canvas(640, 272, 250, 25).place(bikes, box=Box(0, 0, 0.3, 0.3)), everywhere)


def test_a_removal_has_only_its_own_shot_as_context(tiny):
    def shots(cuts):
        canvas = Canvas(640, 272, 250, 25).place(open_patch(real_footage()[1]), cuts=cuts)
        return [(shot.start, shot.shown.stop) for shot in planned(tiny("h3"), holed(canvas, range(100, 110))).shots]

    ((start, stop),) = shots(Cuts(False))
    assert shots(Cuts()) == [(76, 137)] and start < 76 and stop > 137
    assert shots(Cuts(added=(105,))) == [(76, 105), (105, 137)]


@pytest.mark.parametrize("finds_cuts", [True, False])
def test_no_colour_leaks_across_a_cut(sketch, finds_cuts):
    canvas = Canvas(64, 64, 17).place(flat(*[RED] * 7, *[BLUE] * 10), cuts=Cuts(finds_cuts))
    frames = sketch.render(holed(canvas, range(17), (0.25, 0.25, 0.5, 0.5)), restore="auto")
    blueness = (frames[:, :, 28:36, 28:36].mean((2, 3)) - RED) @ (BLUE - RED) / (BLUE - RED).square().sum()
    assert bool(blueness[:7].max() < 0.25 and blueness[7:].min() > 0.75) == finds_cuts


@pytest.mark.parametrize("family", ["ltx2_3", "h3"])
@pytest.mark.parametrize("seconds", [0, 19.95, 10])
def test_a_removal_costs_a_region_whatever_sound_the_clip_lacks(tiny, family, seconds):
    sound = (chirp(seconds), 48_000) if seconds else None
    clip = TensorPatch(torch.full((480, 9, 16, 3), 0.3), f"{seconds} s", 24, sound)
    silent, asked = (
        planned(tiny(family), holed(Canvas(2560, 1440, 480).place(clip, audio=Audio(use)), range(440, 480)))
        for use in ("play", "generate")
    )
    assert [bool(shot.region) for shot in silent.shots] == [True] and len(silent.windows) == 1 and asked.is_whole


def test_silent_footage_comes_out_silent(tiny, vaes):
    p, options = tiny("ltx2_3"), {"audio_vae": vaes("ltx_audio")}
    for use, is_silent in (("play", True), ("generate", False)):
        canvas = Canvas(64, 64, 17).place(flat(*[RED] * 17), audio=Audio(use))
        latent = p.sample(p.encode(holed(canvas, range(4, 9), (0.25, 0.25, 0.5, 0.5)), **options), steps=1)
        assert p.decode(latent, "auto", **options).video.sound.is_silent() == is_silent
