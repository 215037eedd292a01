"""Stereo sound as a stream, so that a song of any length takes the memory of a second."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import av
import torch
from torch import Tensor
from torch.nn import functional

SAMPLE_RATE = 48_000
JITTER = 0.02  # seconds by which a timestamp may be off before it counts as a gap or an overlap
CEILING = 0.95  # what an overload is brought down to, with room for a lossy encoder's overshoot
LOWEST_HERTZ = 20  # a limiter's gain changes no faster than the lowest audible tone
INAUDIBLE = 1e-4
BLOCK = 1 << 16  # samples

Blocks = Iterator[Tensor]  # each [2, samples]


class Reader:
    """Takes any number of samples at a time from blocks, and silence after them."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.rest = blocks, torch.zeros(2, 0)

    def take(self, count: int) -> Tensor:
        parts, have = [self.rest], self.rest.shape[1]
        while have < count and (block := next(self.blocks, None)) is not None:
            parts.append(block)
            have += block.shape[1]
        wave = torch.cat(parts, 1) if len(parts) > 1 else self.rest
        self.rest = wave[:, count:]
        return functional.pad(wave[:, :count], (0, max(0, count - have)))


@dataclass(frozen=True, eq=False)
class Sound:
    """`source` gives it from any sample on. It may end early, or run on."""

    rate: int
    samples: int
    source: Callable[[int], Blocks]

    @staticmethod
    def of(wave: Tensor, rate: int) -> "Sound":
        """From [channel, sample], with the channels in FFmpeg's order for their number."""

        def source(start: int) -> Blocks:
            blocks = wave[:, start:].split(BLOCK, 1)
            return _converted(blocks, rate, rate) if len(wave) > 2 else (finite(b.cpu()).expand(2, -1) for b in blocks)

        return Sound(rate, wave.shape[1], source)

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    def blocks(self, start: int = 0) -> Blocks:
        """To its very end."""
        if start < self.samples:
            reader = Reader(self.source(start))
            yield from (reader.take(min(BLOCK, self.samples - at)) for at in range(start, self.samples, BLOCK))

    def read(self, start: int = 0, count: int | None = None) -> Tensor:
        return Reader(self.blocks(start)).take(self.samples - start if count is None else count)

    def at(self, rate: int) -> "Sound":
        def source(start: int) -> Blocks:
            second = max(0, start // rate - 1)  # whole seconds fall on a sample at both rates
            return _after(_converted(self.blocks(second * self.rate), self.rate, rate), start - second * rate)

        return self if rate == self.rate else Sound(rate, round(self.seconds * rate), source)

    def part(self, start: int, samples: int) -> "Sound":
        """Before its own start, it is silent."""

        def source(at: int) -> Blocks:
            silence = (torch.zeros(2, min(BLOCK, -before)) for before in range(start + at, 0, BLOCK))
            return chain(silence, self.blocks(max(0, start + at)))

        return Sound(self.rate, samples, source)

    def is_silent(self) -> bool:
        return all(block.abs().max() < INAUDIBLE for block in self.blocks())


def finite(wave: Tensor) -> Tensor:
    return wave.float().nan_to_num(0, 0, 0)


def _after(blocks: Blocks, skipped: int) -> Blocks:
    for block in blocks:
        if block.shape[1] > skipped:
            yield block[:, skipped:]
        skipped = max(0, skipped - block.shape[1])


def _converted(blocks: Iterable[Tensor], rate: int, new_rate: int) -> Blocks:
    def frame(block: Tensor) -> av.AudioFrame:
        interleaved = finite(block.cpu()).T.reshape(1, -1).contiguous().numpy()
        made = av.AudioFrame.from_ndarray(interleaved, "flt", f"{len(block)}c")
        made.sample_rate = rate
        return made

    return laid_out(((None, frame(block)) for block in blocks if block.numel()), new_rate)


def laid_out(frames: Iterable[tuple[float | None, av.AudioFrame]], rate: int) -> Blocks:
    """Decoded frames, each at its time in seconds, as unbroken stereo from time 0."""
    reached = 0
    for at, part in _resampled(frames, rate):
        yield from (torch.zeros(2, min(BLOCK, at - gap)) for gap in range(reached, at, BLOCK))
        if at + part.shape[1] > reached:
            yield finite(part[:, max(0, reached - at) :]).expand(2, -1)
            reached = at + part.shape[1]


def _resampled(frames: Iterable[tuple[float | None, av.AudioFrame]], rate: int) -> Iterator[tuple[int, Tensor]]:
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
            resampler = av.AudioResampler("fltp", "mono" if frame.layout.nb_channels == 1 else "stereo", rate)
            kind, expected = form, expected if time is None else time
            at = round(expected * rate)
        frame.pts, expected = None, expected + frame.samples / frame.sample_rate
        yield from convert(frame)
    yield from convert(None)


def limited(sound: Sound) -> Sound:
    """Turned down smoothly around any sample past full scale, which clipping would distort. The rest is untouched."""
    reach = sound.rate // LOWEST_HERTZ
    margin = 2 * reach

    def source(start: int) -> Blocks:
        reader = Reader(sound.blocks(max(0, start - margin)))
        wave = functional.pad(reader.take(min(start, margin) + margin), (max(0, margin - start), 0))
        for _ in range(start, sound.samples, BLOCK):
            wave = torch.cat([wave[:, -2 * margin :], reader.take(BLOCK)], 1)
            yield _turned_down(wave, reach)[:, margin:-margin]

    return Sound(sound.rate, sound.samples, source)


def _turned_down(wave: Tensor, reach: int) -> Tensor:
    peak = wave.abs().amax(0)
    if not (peak > 1).any():
        return wave
    from scipy.ndimage import minimum_filter1d, uniform_filter1d  # slow to import, and few renders need it

    needed = torch.where(peak > 1, CEILING / peak, 1).double().numpy()
    return wave * torch.from_numpy(uniform_filter1d(minimum_filter1d(needed, 2 * reach + 1), 2 * reach + 1)).float()


def looped(sound: Sound, samples: int) -> Sound:
    """The first `samples`, whose start fades in from what follows them."""
    fade = max(0, min(sound.samples - samples, samples))

    def source(start: int) -> Blocks:
        if start >= fade:
            return sound.blocks(start)
        overrun, blocks = sound.read(samples + start, fade - start), sound.blocks(start)
        head = (reader := Reader(blocks)).take(fade - start)
        return chain([overrun.lerp(head, torch.arange(start, fade) / fade), reader.rest], blocks)

    return Sound(sound.rate, samples, source)
