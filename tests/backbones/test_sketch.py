"""The method's behaviour on the sketch model, through the nodes, with restore off.

These are smaller, seeded versions of docs/measurements.md. Each is a statistic over many clips, never over one.
"""

import itertools
from dataclasses import replace

import cv2
import pytest
import torch

from videocanvas.nodes.backbones.sketch.loading import sketch_conditioning
from videocanvas.tests.support import feature_figures
from videocanvas.tests.support.footage import patch_of, unseen_scene
from videocanvas.tests.support.keyframe_figures import measure
from videocanvas.tests.support.shape_figures import kept, shapes
from videocanvas_core.canvas import Canvas
from videocanvas_core.training.sketch.scenes import Shape

pytestmark = pytest.mark.usefixtures("inference")


def means(measurement, sketch, seeds):
    return {
        name: values.mean().item() for name, values in feature_figures.over_seeds(measurement, sketch, seeds).items()
    }


@pytest.mark.parametrize("length", [17, 33])
def test_likeness_peaks_on_the_keyframe_and_the_video_moves(sketch, length):
    found = measure(sketch, 32, length)
    assert found.peaks.within(0) >= 0.9 and found.peaks.within(1) >= 0.96
    assert found.peaks.decibels >= 28 and found.motion >= 0.7


def test_with_positions_rounded_it_does_not(sketch):
    assert measure(sketch, 32, 17, "whole_slots").peaks.within(0) <= 0.35


def test_a_patch_peaks_on_its_frame(sketch):
    assert measure(sketch, 32, 17, patches=True).peaks.within(0) >= 0.65


def test_shapes_keep_their_colour_and_number_in_about_half_of_the_frames(sketch):
    found = means(shapes, sketch, 16)
    assert found["made: number kept"] >= 0.35 and found["made: colour kept"] >= 0.35 and found["true: both kept"] >= 0.8


def test_the_measure_of_shapes_sees_a_tint_a_loss_and_a_split():
    scene = replace(unseen_scene("measure", 0), base=(0.5, 0.5, 0.5), waves=((0, 0, 0, 0, 0, 0),))
    red, blue = Shape(False, 6, (0.9, 0.1, 0.1), (12, 12), (0, 0)), Shape(True, 6, (0.1, 0.1, 0.9), (40, 40), (0, 0))

    def judged(*shown):
        return list(kept(replace(scene, shapes=shown).render([0]), replace(scene, shapes=(red, blue))).values())

    assert judged(red, blue) == [1, 1, 1] and judged(red) == [0, 0.5, 0]
    assert judged(red, replace(blue, colour=(0.1, 0.3, 0.9))) == [1, 0.5, 0]
    assert judged(red, blue, replace(blue, start=(12, 50))) == [0, 1, 0]


def test_a_long_video_keeps_its_background_its_motion_and_its_appointment(sketch):
    found = means(lambda *arguments: feature_figures.long_video(*arguments, length=400, keyframe=351), sketch, 3)
    assert found["frames"] == 400 and found["keyframe's error, frames"] <= 1
    assert found["late motion / early"] >= 0.7 and found["largest background drift, /255"] < 8
    assert found["step at joins / median step"] <= 1.3


def test_motion_keeps_its_direction_and_speed_through_a_loops_wrap(sketch):
    found = means(feature_figures.loop, sketch, 16)
    assert found["wrap: direction kept"] > 0.15 > 0 > found["control's wrap: direction kept"]
    for figure in ("direction kept", "speed kept"):
        assert found[f"wrap: {figure}"] > found[f"middle: {figure}"] - 0.15


def test_a_pan_moves_as_far_as_it_is_asked_to(sketch):
    assert means(feature_figures.pan, sketch, 6)["measured shift / request"] == pytest.approx(1, abs=0.1)


def test_painting_keeps_what_is_known(sketch):
    assert min(means(feature_figures.painting, sketch, 8).values()) >= 27


def test_the_savings_keep_fidelity(sketch):
    found = means(feature_figures.savings, sketch, 12)
    for figure, slack in (("dB where known", 0.5), ("share of frames that peak in place", 0.05)):
        for method in ("pruned", "packed", "in_place"):
            assert found[f"{method}, {figure}"] >= found[f"in_context, {figure}"] - slack


def rightward_drift(video):
    greys = (video.mean(1) * 255).byte().numpy()
    flows = (
        cv2.calcOpticalFlowFarneback(a, b, None, 0.5, 2, 21, 3, 5, 1.2, 0)
        for a, b in zip(greys, greys[1:], strict=False)
    )
    return sum(float(flow[..., 0].mean()) for flow in flows)


def test_prompt_ranges_nudge_their_own_frames(sketch):
    """Motion carries on into the next range, so the opposite word slows it, beside a control that repeats the first."""
    drift = torch.zeros(2, 2)  # [repeated or opposed, range]
    for seed, (sign, *words) in itertools.product(range(5), ((1, "right", "left"), (-1, "left", "right"))):
        start = Canvas(64, 64, 49).place(patch_of(unseen_scene("prompts", seed).render([0]))).prompted(0, 24, words[0])
        for arm, second in enumerate(words):
            canvas = start.prompted(25, -1, conditioning=sketch_conditioning(second))
            video = sketch.frames(sketch.sample(sketch.encode(canvas), seed, cfg=3.0))
            drift[arm] += sign * torch.tensor([rightward_drift(part) for part in video.split(25)]) / 10
    (first, repeated), (same_first, opposed) = drift.tolist()
    assert first > 1 and same_first == pytest.approx(first, abs=0.01) and opposed < repeated - 1
