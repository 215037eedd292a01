"""Conditions cost their own tokens and nothing more. These count work; `benchmarks/cost.py` times it."""

import pytest
import torch
from comfy_extras import nodes_lt
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from videocanvas.nodes.backbones.shared_timesteps import PerToken
from videocanvas.nodes.sampling_nodes import VideoCanvasApply
from videocanvas.tests.support.stock import distance, patch, picture, with_noise
from videocanvas_core.canvas import Canvas
from videocanvas_core.units.poses import Box

aten = torch.ops.aten
THIRD = Box(0, 0, 1 / 3, 1)
FIRM = Canvas(96, 64, 17).place(patch(9), box=THIRD).place(patch(seed=1), 12, THIRD)
MIXED = FIRM.place(patch(seed=2), 14, THIRD, strength=0.5)

USES = [
    lambda t, x: (x[:1, :1] + t).unbind(2)[1] * x[:, :, 0],
    lambda t, x: 1 + t.reshape(*t.shape[:2], 2, -1)[:, :, :1, :] + x[:, :, :1, :1],
    lambda t, x: torch.addcmul(t, x, tensor2=1 + t),
    lambda t, x: torch.addcmul(t, x, 1 + t) * t,
    lambda t, x: torch.addcmul(t, t, t) * t[:, :, :1],
    lambda t, x: x.clone().add_(t).addcmul_(x, t),
    lambda t, x: x[:1, :1] + t + x[0, 0] + t,
    lambda t, x: t.reshape(-1, t.size(3)).float()[1:],
    lambda t, x: torch.cat([t, x], 1),
    lambda t, x: t[:, 1:] + t.unbind(1)[0].sum(),
    lambda t, x: t.unbind(2)[0].unbind(2)[1],
    lambda t, x: aten.mul(x, t.to(x.device, t.dtype)),
]


@settings(max_examples=300)
@given(
    st.lists(st.integers(0, 2), min_size=1, max_size=9), st.sampled_from([[1], [1, 1], [1, 2]]), st.sampled_from(USES)
)
def test_shared_rows_behave_as_the_tensor_they_stand_for(shares, sigmas, use):
    timesteps, weights = torch.tensor(sigmas)[:, None] * torch.tensor(shares), torch.randn(3, 4, requires_grad=True)
    levels, x = PerToken.distinct(timesteps), torch.randn(*timesteps.shape, 3, 4)
    shared, whole = ((1 + t[..., None, None]) * weights for t in (levels.rows, timesteps))
    ours, true = (torch.clone(use(t, x)) for t in (levels.with_rows(shared), whole))
    torch.testing.assert_close(ours, true)
    gradients = (torch.autograd.grad(y.square().sum(), weights)[0] for y in (ours, true))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("family", ["wan", "wan_5b", "ltxv", "ltx2", "ltx2_3", "ltx2_5"])
def test_rows_are_made_whole_one_kind_at_a_time_and_for_stills_never(tiny, family, inference, monkeypatch):
    p, widths, whole = tiny(family), set(), PerToken.whole
    monkeypatch.setattr(PerToken, "whole", lambda self: widths.add(self.shape[2:]) or whole(self))
    p.sample(p.encode(FIRM if family.startswith("ltx") else MIXED, "pruned"), cfg=2.0)
    assert not widths
    p.sample(p.encode(Canvas(96, 64, 17).place(patch(9), box=THIRD), "in_place"))
    assert widths == {(24,)}


@pytest.mark.parametrize("family", ["wan", "ltxv", "ltx2_3", "h3"])
@pytest.mark.parametrize("method", ["pruned", "in_place"])
def test_matrix_work_grows_no_faster_than_the_tokens(tiny, family, method, inference):
    p, empty, work = tiny(family), Canvas(*((768, 384) if family == "ltx2_3" else (384, 192)), 41), []
    # On LTX a weak condition is the host's own guide, at the host's cost.
    strength = 1 if family.startswith("ltx") else 0.5
    canvas = empty.place(patch(9), box=THIRD).place(patch(), 20, THIRD).place(patch(), 30, THIRD, strength=strength)
    for conditions in (p.encode(empty), p.encode(canvas, method)):
        with FlopCounterMode(display=False) as counter:
            p.sample(conditions)
        counts = counter.get_flop_counts()["Global"]
        work.append(sum(counts.get(operation, 0) for operation in (aten.addmm, aten.mm, aten.bmm)))
    tokens = conditions.opening.tokens
    assert 1 < work[1] / work[0] <= 1.02 * (1 + tokens.token_count / tokens.in_place.numel())


@pytest.mark.parametrize("family", ["ltxv", "ltx2", "ltx2_3", "ltx2_5"])
@pytest.mark.parametrize("canvas", [FIRM, Canvas(96, 64, 17).place(patch(9)), Canvas(32, 32, 17).place(patch(), 3)])
def test_ltx_equals_the_hosts_own_timestep_for_each_token(tiny, family, canvas, inference, monkeypatch):
    p, embedded = tiny(family), []
    conditions = p.encode(canvas)
    layer = p.model.model.diffusion_model.adaln_single
    with layer.register_forward_pre_hook(lambda _, args: embedded.append(len(args[0]))):
        shared = p.sample(conditions, cfg=2.0)
    assert max(embedded) <= 3
    monkeypatch.setattr("videocanvas.nodes.backbones.ltx.tokens.is_soft", lambda *_: True)
    assert distance(shared, p.sample(conditions, cfg=2.0)) < 1e-4


@pytest.mark.parametrize("strength", [1.0, 0.6])
def test_ltx_honours_another_nodes_mask(tiny, strength, inference):
    p, results = tiny("ltxv"), []
    model, positive, _, latent = VideoCanvasApply.execute(
        p.model, p.encode(Canvas(96, 64, 17).place(patch(), 11), compression=0), p.conditioning, p.conditioning
    ).args
    (latent,) = nodes_lt.LTXVImgToVideoInplace.execute(p.vae, picture(seed=1), latent, strength).args
    stock, _, longer = nodes_lt.LTXVAddGuide.execute(positive, positive, p.vae, latent, picture(), 11, 1.0).args
    noise = torch.randn_like(longer["samples"])
    for network, prompt, start in ((model, positive, latent), (p.model, stock, longer)):
        made = with_noise(network, prompt, prompt, start, noise[:, :, : start["samples"].shape[2]])
        results.append({"samples": made["samples"][:, :, :3]})
    assert distance(*results) < 1e-4


def test_wan_works_out_positions_once_a_window(tiny, inference):
    p, calls = tiny("wan"), []
    conditions = p.encode(MIXED, "in_place")
    layer = p.model.model.diffusion_model.rope_embedder
    with layer.register_forward_pre_hook(lambda _, args: calls.append(args[0].shape[1])):
        p.sample(conditions, steps=4, cfg=2.0)
    assert calls.count(conditions.opening.tokens.token_count) == 1


@pytest.mark.parametrize("family", ["wan", "wan_5b", "ltxv", "ltx2_3"])
def test_a_block_that_needs_true_tensors_gets_plain_timesteps(tiny, family, inference, caplog):
    p = tiny(family)
    conditions, strict = p.encode(FIRM, "in_place" if family != "wan_5b" else "pruned"), p.model.clone()

    def block(args, host):
        if any(isinstance(value, PerToken) for value in args.values()):
            raise TypeError("expected a Tensor")
        return host["original_block"](args)

    strict.set_model_patch_replace(block, "dit", "double_block", 1)
    assert distance(p.sample(conditions, model=strict, cfg=2.0), p.sample(conditions, cfg=2.0)) < 1e-4
    assert caplog.text.count("its own timestep") == 1
