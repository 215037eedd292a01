"""The report, the encoding and the model agree, because they read one plan."""

import re

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from videocanvas.nodes.backbones.registry import FAMILIES, FOLDERS
from videocanvas.tests.support import ROOT
from videocanvas.tests.support.stock import patch
from videocanvas_core.canvas import Canvas
from videocanvas_core.errors import CanvasError
from videocanvas_core.units.poses import Box

PLACEMENTS = st.fixed_dictionaries(
    {
        "frame": st.sampled_from([0, 0, 1, 9, 14, 17, 40, -1]),
        "box": st.sampled_from([Box(), Box(0, 0, 0.5, 1), Box(0.2, 0.1, 0.7, 0.8)]),
        "strength": st.sampled_from([1, 1, 0.6]),
        "duration": st.sampled_from([1, 5, 9]),
    }
)
METHODS = {"vace": ["channels", "pruned"], "wan22_i2v": ["auto"], "wan_5b": ["auto", "packed"]}


def picture_tokens(p, conditions):
    """How many enter the network's first block in each window, less H3's text and sound, which share its sequence."""
    network, counts, others = p.model.model.diffusion_model, [], []

    def entering(_, args, kwargs):
        if hasattr(network, "audio_latents_dim"):
            others.append(args[0][1].shape[-1] * 2 + kwargs["context"].shape[1])

    def first_block(_, args):
        tokens = args[0] if isinstance(args[0], torch.Tensor) else args[0][0]
        counts.append(tokens.shape[-2] - (others.pop() if others else 0))

    blocks = getattr(network, "blocks", None) or network.transformer_blocks
    with (
        network.register_forward_pre_hook(entering, with_kwargs=True),
        blocks[0].register_forward_pre_hook(first_block),
    ):
        p.sample(conditions, steps=1)
    return counts


@pytest.mark.parametrize("family", ["sketch", "wan", "vace", "wan22_i2v", "wan_5b", "ltxv", "ltx2_3", "ltx2_5", "h3"])
@settings(max_examples=8)
@given(
    placements=st.lists(PLACEMENTS, max_size=3),
    length=st.sampled_from([57, 45, 22]),
    loop=st.booleans(),
    data=st.data(),
)
def test_the_reported_tokens_are_those_that_reach_the_model(sketch, tiny, family, placements, length, loop, data):
    method = data.draw(st.sampled_from(METHODS.get(family, ["in_place", "in_context", "pruned", "packed"])))
    with torch.inference_mode():
        p, canvas = sketch if family == "sketch" else tiny(family), Canvas(64, 48, length, loop=loop)
        try:
            for number, placement in enumerate(placements):
                canvas = canvas.place(patch(placement["duration"], 16, 16, number), **placement)
            conditions = p.encode(canvas, method, window=39, context=9)
        except CanvasError:
            assume(False)
        added, target = map(
            int, re.search(r"Cost: (\d+) tokens added to (\d+)", conditions.report.replace(",", "")).groups()
        )
        counts = picture_tokens(p, conditions)
    assert sum(counts) == added + target and len(counts) == len(conditions.plan.windows)


def test_no_file_outside_a_familys_folder_names_it():
    """WAN_TIME is a public name, and the sketch model is a small Wan."""
    names = {*FOLDERS, *(family.short_name for family in FAMILIES), "minimax", "vace"} - {"sketch"}
    named = re.compile(rf"(?<![a-z0-9])({'|'.join(names)})(v|av)?(?![a-z])|ltx", re.IGNORECASE)
    files = [file for part in ("nodes", "videocanvas_core", "cli", "web") for file in (ROOT / part).rglob("*")]
    found = [
        (file.name, line.partition(" =")[0])
        for file in files
        if file.suffix in (".py", ".js", ".ts") and not set(FOLDERS) & set(file.relative_to(ROOT).parts)
        for line in file.read_text("utf-8").splitlines()
        if named.search(line)
    ]
    assert sorted(found) == [("registry.py", "FOLDERS"), ("timegrid.py", "WAN_TIME")]
