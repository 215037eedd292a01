"""Sound as stereo at one rate, and what an editor does to it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import av
import torch
from torch import Tensor

SAMPLE_RATE = 48_000
JITTER = 0.02  # seconds by which a timestamp may be off before it counts as a gap or an overlap
CEILING = 0.95  # what an overload is brought down to, with room for a lossy encoder's overshoot
LIMITER_SAMPLES = SAMPLE_RATE // 20  # the gain changes no faster than the lowest audible tone


@dataclass(frozen=True, eq=False)
class Sound:
    wave: Tensor  # [2, samples]
    rate: int


def finite(wave: Tensor) -> Tensor:
    return wave.nan_to_num(0, 0, 0)


def laid_out(frames: Iterable[tuple[float | None, av.AudioFrame]], samples: int) -> Tensor:
    """Decoded frames, each at its time in seconds, as stereo at SAMPLE_RATE. It ends early if they do."""
    wave, reached = torch.zeros(2, samples), 0
    for at, part in _resampled(frames):
        low, high = max(at, 0), min(at + part.shape[1], samples)
        if low < high:
            wave[:, low:high], reached = part[:, low - at : high - at], max(reached, high)
        if at + part.shape[1] >= samples:
            break
    return finite(wave[:, :reached])


def _resampled(frames: Iterable[tuple[float | None, av.AudioFrame]]) -> Iterator[tuple[int, Tensor]]:
    """One resampler serves each stretch that keeps its format and has no gap."""
    resampler, kind, expected, at = None, None, 0.0, 0

    def convert(frame: av.AudioFrame | None) -> Iterator[tuple[int, Tensor]]:
        nonlocal at
        blocks: list[av.AudioFrame] = resampler.resample(frame) if resampler else []
        for block in blocks:
            yield at, torch.from_numpy(block.to_ndarray())
            at += block.samples

    for time, frame in frames:
        form = frame.format.name, frame.layout.name, frame.sample_rate
        if form != kind or (time is not None and abs(time - expected) > JITTER):
            yield from convert(None)
            # FFmpeg would spread mono over both sides at half the power; an editor plays it on each as it is.
            resampler = av.AudioResampler("fltp", "mono" if frame.layout.nb_channels == 1 else "stereo", SAMPLE_RATE)
            kind, expected = form, expected if time is None else time
            at = round(expected * SAMPLE_RATE)
        frame.pts, expected = None, expected + frame.samples / frame.sample_rate
        yield from convert(frame)
    yield from convert(None)


def stereo(wave: Tensor, rate: int, start: float, seconds: float) -> Tensor:
    """Part of [channel, sample] as stereo at SAMPLE_RATE. Its channels are in FFmpeg's order for their number."""
    first = max(0, int(start) - 1)  # whole seconds fall on a sample at both rates

    def blocks() -> Iterator[tuple[float, av.AudioFrame]]:
        for second, block in enumerate(wave[:, first * rate :].split(rate, 1), first):
            if block.numel():
                interleaved = finite(block.float().cpu()).T.reshape(1, -1).contiguous().numpy()
                frame = av.AudioFrame.from_ndarray(interleaved, "flt", f"{len(wave)}c")
                frame.sample_rate = rate
                yield second - start, frame

    return laid_out(blocks(), max(0, round(seconds * SAMPLE_RATE)))


def limited(wave: Tensor) -> Tensor:
    """Turned down smoothly around any sample past full scale, which clipping would distort. The rest is untouched."""
    peak = wave.abs().amax(0)
    if not (peak > 1).any():
        return wave
    from scipy.ndimage import minimum_filter1d, uniform_filter1d  # slow to import, and few renders need it

    needed = torch.where(peak > 1, CEILING / peak, 1).double().numpy()
    gain = uniform_filter1d(minimum_filter1d(needed, 2 * LIMITER_SAMPLES + 1), 2 * LIMITER_SAMPLES + 1)
    return wave * torch.from_numpy(gain).float()


def looped(wave: Tensor, samples: int) -> Tensor:
    """The first `samples`, whose start fades in from what follows them."""
    overrun = wave[:, samples : 2 * samples]
    count = overrun.shape[1]
    return torch.cat([overrun.lerp(wave[:, :count], torch.arange(count) / max(1, count)), wave[:, count:samples]], 1)
