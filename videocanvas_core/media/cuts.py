"""Finds the cuts in a clip, with FFmpeg's scdet filter on small copies of its frames."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache

import av
from av.video.reformatter import VideoReformatter
from torch.nn import functional

from .. import cancelling
from ..canvas.patch import Patch, each_of
from ..units.spans import runs
from .clips import VideoFile

SIZE = 64, 36
THRESHOLD = 7  # percent. In the test footage, cuts score 12 or more, and all other frames 3.1 or less.
FLASH = 3  # frames on each side that tell a cut from a flash, or from fast motion that is drawn on twos


def _thumbnails(patch: Patch, indices: Sequence[int]) -> Iterator[av.VideoFrame]:
    def shrunk(stored: Sequence[int]) -> Iterator[av.VideoFrame]:
        if isinstance(patch, VideoFile):
            scaler = VideoReformatter()
            return (scaler.reformat(frame, *SIZE, "rgb24", interpolation="AREA") for frame in patch.frames(stored))
        pictures = patch.read_smaller(stored, max(1, patch.size[0] // SIZE[0]))
        small = (functional.adaptive_avg_pool2d(rgba[:3], SIZE[::-1]).mul(255).byte() for rgba in pictures)
        return (av.VideoFrame.from_ndarray(each.permute(1, 2, 0).contiguous().numpy(), "rgb24") for each in small)

    return each_of(shrunk, indices)


def _detector() -> Callable[[av.VideoFrame], bool]:
    """Says of each frame in turn whether it jumps."""
    graph = av.filter.Graph()
    source = graph.add_buffer(width=SIZE[0], height=SIZE[1], format=av.VideoFormat("rgb24"), time_base=Fraction(1))
    graph.link_nodes(
        source, graph.add("scdet", f"threshold={THRESHOLD}:sc_pass=1"), graph.add("buffersink")
    ).configure()

    def jumps(frame: av.VideoFrame) -> bool:
        graph.push(frame)
        try:
            graph.pull()
        except av.BlockingIOError:
            return False
        return True

    return jumps


def _ends_with_a_jump(*frames: av.VideoFrame) -> bool:
    return list(map(_detector(), frames))[-1]


@lru_cache(256)
def _scanned(key: str) -> dict[int, bool]:
    """Of the stored frames of a patch that have been looked at: whether each starts a new shot."""
    return {}


def cuts_among(patch: Patch, indices: Iterable[int]) -> set[int]:
    """Those of these stored frames that start a new shot."""
    known, wanted = _scanned(patch.key), set(indices)
    for run in runs(wanted - known.keys()):
        around, jumps = range(run.start - FLASH - 2, run.stop + FLASH), _detector()
        frames, jumped = deque[av.VideoFrame](maxlen=2 * FLASH + 1), deque[bool](maxlen=2 * FLASH + 1)
        held = [min(max(index, 0), patch.count - 1) for index in around]
        for index, frame in zip(around, _thumbnails(patch, held), strict=True):
            cancelling.check()
            frames.append(frame)
            jumped.append(jumps(frame) and index > 1)  # a first step has no earlier one to be compared with
            if index - FLASH in run:
                pairs = (frames[0], frames[FLASH]), (frames[FLASH - 1], frames[-2])
                known[index - FLASH] = jumped[FLASH] and sum(jumped) == 1 and all(_ends_with_a_jump(*p) for p in pairs)
    return {index for index in wanted if known[index]}


@lru_cache(4096)
def _joins(before: str, last: int, after: str, first: int) -> list[bool]:
    return []


def is_cut_between(before: Patch, last: int, after: Patch, first: int) -> bool:
    """Whether the picture jumps where one clip gives way to another."""
    if not (known := _joins(before.key, last, after.key, first)):
        known.append(_ends_with_a_jump(*_thumbnails(before, [max(0, last - 1), last]), *_thumbnails(after, [first])))
    return known[0]
