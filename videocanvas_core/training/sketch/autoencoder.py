"""A thin slice of Wan's VAE that trains quickly, and widens into a stock WanVAE with zeros.

Most residual branches and temporal taps are left out. A latent depends on its own frames alone and is decoded with
one latent of history, so clips of any length behave like the nine-frame ones it trains on.
"""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 16
CHANNELS = 16


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2 if stride == 1 else 0)
    nn.init.normal_(conv.weight, std=gain / (inputs * size * size) ** 0.5)
    nn.init.zeros_(conv.get_parameter("bias"))
    return conv


class Activation(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(width, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(x * (x.square().mean(1, keepdim=True) + 1e-24).rsqrt() * self.gamma)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        layers = Activation(inputs), _conv(inputs, outputs), Activation(outputs), _conv(outputs, outputs, gain=0)
        self.residual = nn.Sequential()
        for stock_index, layer in zip("0236", layers, strict=True):
            self.residual.add_module(stock_index, layer)
        self.shortcut = nn.Identity() if inputs == outputs else _conv(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.residual(x)


class Halve(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = _conv(width, width, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(functional.pad(x, (0, 1, 0, 1)))


class Double(nn.Module):
    """Nearest upsampling and a 3x3 convolution, folded into one cheaper transposed convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = _conv(width, width // 2)

    def forward(self, x: Tensor) -> Tensor:
        kernel = 4 * functional.avg_pool2d(functional.pad(self.conv.weight, (1, 1, 1, 1)), 2, 1)
        return functional.conv_transpose2d(x, kernel.flip(2, 3).transpose(0, 1), self.conv.bias, stride=2, padding=1)


class Retime(nn.Module):
    """Merges or splits pairs of frames; the first frame passes untouched. Starts as a mean or a repeat."""

    def __init__(self, width: int, merge: bool) -> None:
        super().__init__()
        self.merge = merge
        self.linear = nn.Linear(2 * width, width) if merge else nn.Linear(width, 2 * width)
        pair = torch.eye(width).repeat(2, 1)
        self.linear.weight.data += pair.T / 2 if merge else pair

    def forward(self, x: Tensor, batch: int) -> Tensor:
        x = rearrange(x, "(b t) c h w -> b t h w c", b=batch)
        if self.merge:
            rest = self.linear(rearrange(x[:, 1:], "b (t two) h w c -> b t h w (two c)", two=2))
        else:
            rest = rearrange(self.linear(x[:, 1:]), "b t h w (two c) -> b (t two) h w c", two=2)
        return torch.cat([x[:, :1], rest], 1).flatten(0, 1).permute(0, 3, 1, 2)


def _layers() -> tuple[dict[str, nn.Module], dict[str, nn.Module]]:
    """The encoder's and the decoder's layers in running order, under their stock names."""
    w = WIDTH
    encoder = {
        "conv1": _conv(3, w),
        "downsamples.2.resample.1": Halve(w),
        "downsamples.3.shortcut": _conv(w, 2 * w, 1),
        "downsamples.5.resample.1": Halve(2 * w),
        "downsamples.5.time_conv": Retime(2 * w, merge=True),
        "downsamples.6.shortcut": _conv(2 * w, 4 * w, 1),
        "downsamples.8.resample.1": Halve(4 * w),
        "downsamples.8.time_conv": Retime(4 * w, merge=True),
        "downsamples.9": Residual(4 * w, 4 * w),
        "downsamples.10": Residual(4 * w, 4 * w),
        "head.0": Activation(4 * w),
        "head.2": _conv(4 * w, CHANNELS, 1),
    }
    decoder = {
        "conv1": _conv(2 * CHANNELS, 4 * w),
        "middle.0": Residual(4 * w, 4 * w),
        "middle.2": Residual(4 * w, 4 * w),
        "upsamples.0": Residual(4 * w, 4 * w),
        "upsamples.3.time_conv": Retime(4 * w, merge=False),
        "upsamples.3.resample.1": Double(4 * w),
        "upsamples.4": Residual(2 * w, 4 * w),
        "upsamples.7.time_conv": Retime(4 * w, merge=False),
        "upsamples.7.resample.1": Double(4 * w),
        "upsamples.8": Residual(2 * w, 2 * w),
        "upsamples.11.resample.1": Double(2 * w),
        "head.0": Activation(w),
        "head.2": _conv(w, 3, gain=0.3),
    }
    encoder["conv1"].get_parameter("bias").data.normal_(std=0.5)  # lets the final norm keep the picture's brightness
    return encoder, decoder


class Autoencoder(nn.Module):
    """Pixels [batch, 1 + 4n, 3, H, W] in 0..1 against latents [batch, 16, 1 + n, H/8, W/8] of unit variance."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        encoder, decoder = _layers()
        self.stock_names = [f"encoder.{name}" for name in encoder] + [f"decoder.{name}" for name in decoder]
        self.encoder, self.decoder = nn.ModuleList(encoder.values()), nn.ModuleList(decoder.values())
        self.register_buffer("mean", torch.zeros(CHANNELS, 1, 1, 1))
        self.register_buffer("deviation", torch.ones(()))

    def encode(self, pixels: Tensor) -> Tensor:
        x = _run(self.encoder, pixels.flatten(0, 1) * 2 - 1, len(pixels))
        return (rearrange(x, "(b t) c h w -> b c t h w", b=len(pixels)) - self.mean) / self.deviation

    def decode(self, latents: Tensor) -> Tensor:
        z = latents * self.deviation + self.mean
        with_history = torch.cat([functional.pad(z, (0, 0, 0, 0, 1, -1)), z], 1)
        x = _run(self.decoder, rearrange(with_history, "b c t h w -> (b t) c h w"), len(z))
        return x.unflatten(0, (len(z), -1)) / 2 + 0.5


def _run(layers: nn.ModuleList, x: Tensor, batch: int) -> Tensor:
    x = x.contiguous(memory_format=torch.channels_last)
    for layer in layers:
        x = layer(x, batch) if isinstance(layer, Retime) else layer(x)
    return x
