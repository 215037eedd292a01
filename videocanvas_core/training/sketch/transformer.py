"""The sketch transformer over batches of ragged token lists, with a stock WanModel's parameters.

The host runs one set of conditions for a whole batch; training needs another for every example. The prompt is a
single token, so cross-attention reduces to a bias.
"""

import math
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from .scenes import PROMPT_WIDTH

HEAD_WIDTH = 32
ROPE_PAIRS = (6, 5, 5)  # Wan's split of a 32-wide head between time, rows and columns
TOKEN_WIDTH = 64


@dataclass(frozen=True)
class Size:
    width: int = 192
    hidden: int = 512
    layers: int = 6

    @property
    def heads(self) -> int:
        return self.width // HEAD_WIDTH


def _frequencies(count: int, device: torch.device) -> Tensor:
    return 10000 ** (-torch.arange(count, device=device) / count)


def rope_angles(positions: Tensor) -> Tensor:
    """[..., 3] positions as [..., 16] angles."""
    return torch.cat(
        [positions[..., axis, None] * _frequencies(pairs, positions.device) for axis, pairs in enumerate(ROPE_PAIRS)],
        -1,
    )


class Attention(nn.Module):
    def __init__(self, size: Size, rng: Random) -> None:
        super().__init__()
        self.q, self.k, self.v, self.o = (nn.Linear(size.width, size.width) for _ in range(4))
        self.norm_q, self.norm_k = nn.RMSNorm(size.width, 1e-6), nn.RMSNorm(size.width, 1e-6)
        self._look_nearby(size.heads, rng)

    def _look_nearby(self, heads: int, rng: Random) -> None:
        """Start each head on one neighbour, as a convolution's tap: RoPE turns constant biases into a local window."""
        amplitude = torch.zeros(heads, HEAD_WIDTH // 2)
        amplitude[:, [ROPE_PAIRS[0], sum(ROPE_PAIRS[:2])]] = 2.6
        amplitude[1:, 0], amplitude[1:, 1] = 2.0, 2.6
        offsets = [[rng.uniform(-1, 1) * (axis == 0 or head > 2) for axis in range(3)] for head in range(heads)]
        for linear, angles in ((self.q, rope_angles(torch.tensor(offsets))), (self.k, torch.zeros_like(amplitude))):
            linear.bias.data = torch.view_as_real(torch.polar(amplitude, angles)).flatten()
        nn.init.constant_(self.norm_q.weight, 1.7)
        nn.init.constant_(self.norm_k.weight, 1.7)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, padding: Tensor) -> Tensor:
        def rotated(y: Tensor) -> Tensor:
            y = y.unflatten(-1, (-1, HEAD_WIDTH))
            swapped = y.unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
            return (y * cos + swapped * sin).transpose(1, 2)

        q, k = rotated(self.norm_q(self.q(x).float())), rotated(self.norm_k(self.k(x).float()))
        v = self.v(x).unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)
        return self.o(functional.scaled_dot_product_attention(q, k, v, padding).transpose(1, 2).flatten(2))


def _modulated(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, functional.layer_norm(x, x.shape[-1:], eps=1e-6), 1 + scale)


def _per_token(rows: Tensor, is_condition: Tensor) -> list[Tensor]:
    """[batch, 2, n, width] rows, for the target and for conditions, as n tensors [batch, token, width]."""
    return [row[:, :1] + is_condition * (row[:, 1:] - row[:, :1]) for row in rows.unbind(2)]


class Block(nn.Module):
    def __init__(self, size: Size, rng: Random) -> None:
        super().__init__()
        self.self_attn = Attention(size, rng)
        self.prompt = nn.Linear(size.width, size.width)
        self.ffn = nn.Sequential(
            nn.Linear(size.width, size.hidden), nn.GELU("tanh"), nn.Linear(size.hidden, size.width)
        )
        self.modulation = nn.Parameter(torch.tensor([0, 0, 0.3, 0, 0, 0.3]).view(1, 6, 1).repeat(1, 1, size.width))
        nn.init.zeros_(self.prompt.weight)

    def forward(
        self, x: Tensor, time: Tensor, is_condition: Tensor, text: Tensor, cos: Tensor, sin: Tensor, padding: Tensor
    ) -> Tensor:
        m = _per_token(time + self.modulation, is_condition)
        with torch.autocast(x.device.type, torch.bfloat16, enabled=x.is_cuda):
            x = x + m[2] * self.self_attn(_modulated(x, m[0], m[1]), cos, sin, padding) + self.prompt(text)
            return x + m[5] * self.ffn(_modulated(x, m[3], m[4]))


class Head(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.head = nn.Linear(size.width, TOKEN_WIDTH)
        self.modulation = nn.Parameter(torch.zeros(1, 2, size.width))
        nn.init.zeros_(self.head.weight)


class Transformer(nn.Module):
    def __init__(self, size: Size, input_width: int = TOKEN_WIDTH) -> None:
        super().__init__()
        self.size, width, rng = size, size.width, Random(0)
        self.patch_embedding = nn.Linear(input_width, width)
        self.text_embedding = nn.Sequential(nn.Linear(PROMPT_WIDTH, width), nn.GELU("tanh"), nn.Linear(width, width))
        self.time_embedding = nn.Sequential(nn.Linear(256, width), nn.SiLU(), nn.Linear(width, width))
        self.time_projection = nn.Sequential(nn.SiLU(), nn.Linear(width, 6 * width))
        self.blocks = nn.ModuleList(Block(size, rng) for _ in range(size.layers))
        self.head = Head(size)
        nn.init.orthogonal_(self.patch_embedding.weight, gain=math.sqrt(width / input_width))
        nn.init.zeros_(self.time_projection.get_parameter("1.weight"))
        self.time_embedding.get_parameter("0.weight").data.view(width, 2, 128)[..., :48] = 0  # the fastest sinusoids

    def forward(
        self, tokens: Tensor, positions: Tensor, sigmas: Tensor, is_condition: Tensor, valid: Tensor, prompts: Tensor
    ) -> Tensor:
        """Velocities for `tokens` [batch, token, (c y x)]. `sigmas` [batch, 2] are the target's and conditions'."""
        phase = 1000 * sigmas[..., None] * _frequencies(128, sigmas.device)
        time = self.time_embedding(torch.cat([phase.cos(), phase.sin()], -1))
        rows, text = self.time_projection(time).unflatten(-1, (6, -1)), self.text_embedding(prompts)
        angles = rope_angles(positions).repeat_interleave(2, -1)[:, :, None]
        cos, sin = angles.cos(), angles.sin() * (torch.arange(HEAD_WIDTH, device=angles.device) % 2 * 2 - 1)
        padding, is_condition = valid.float().log()[:, None, None], is_condition[..., None].float()
        x = self.patch_embedding(tokens)
        for block in self.blocks:
            x = block(x, rows, is_condition, text, cos, sin, padding)
        shift, scale = (self.head.modulation + time[:, :1]).split(1, 1)
        return self.head.head(_modulated(x, shift, scale))
