"""HDR frames, as phones record by default, brought to the SDR that video models know (ITU-R BT.2100 and BT.2408)."""

import torch
from torch import Tensor

PQ, HLG = 16, 18  # transfer characteristics, as numbered by ITU-T H.273
WHITE_NITS = 203
KNEE = 0.75  # of white; brighter light is squeezed into the rest of the range
LUMINANCE = torch.tensor([0.2627, 0.6780, 0.0593])
BT2020_TO_BT709 = torch.tensor([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def _power(values: Tensor, exponent: float) -> Tensor:
    """Quicker than `pow`, which every pixel of a 4K clip would wait for."""
    return values.clamp(min=0).log_().mul_(exponent).exp_()


def _pq_nits(signal: Tensor) -> Tensor:
    root = _power(signal, 1 / 78.84375)
    return 10000 * _power((root - 0.8359375) / (18.8515625 - 18.6875 * root), 1 / 0.1593017578125)


def _hlg_nits(signal: Tensor) -> Tensor:
    """On the reference display of 1,000 nits. The curve's two halves meet at a half, where the light is a twelfth."""
    bright = signal.clamp(min=0.5).sub_(0.5).div_(0.17883277).exp_().sub_(1).mul_((1 - 0.28466892) / 12)
    scene = bright.addcmul_(dark := signal.clamp(max=0.5), dark, value=1 / 3)
    return scene.mul_(1000 * _power(LUMINANCE @ scene, 0.2))


def tone_mapped(signal: Tensor, transfer: int) -> Tensor:
    """[3, ...] in 0..1, from BT.2020 to BT.709. The three channels are dimmed together, which keeps the hue."""
    light = (BT2020_TO_BT709 / WHITE_NITS) @ (_pq_nits if transfer == PQ else _hlg_nits)(signal.flatten(1))
    peak = light.amax(0).clamp_(min=KNEE)
    squeezed = 1 - (1 - KNEE) ** 2 / (peak + 1 - 2 * KNEE)
    return _power(light.mul_(squeezed / peak), 1 / 2.4).view_as(signal)
