"""From a take's latents to the canvas's frames: decoded, restored and overlaid."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

from torch import Tensor

from ..compose.layers import stacks_on
from ..compose.unknown import generated_share, pasted_frames
from ..errors import CanvasError
from ..take.shots import Shot
from ..take.sources import Absent
from ..take.take import FinishedShot, Take
from ..units.bounds import Bounds
from ..units.spans import runs, shifted
from .decoding import LEAD_IN, LOOK_AHEAD, Decode, decode_frames
from .finished_frame import FinishedFrame
from .generated import Generated
from .overlays import overlays_of
from .restore import Restorer

Piece = tuple[FinishedShot, Generated]  # of one frame


def refuse_absent(take: Take, restore: bool) -> None:
    """Names each file that is needed, and is missing or has changed. A keyframe among generated frames is not."""
    canvas = take.canvas
    shows_sources = restore or not take.is_whole
    pasted = [range(p.frame, p.stop) for p in canvas.placements if p.restorable and shows_sources]
    faults = [
        p.patch.fault
        for p in canvas.placements
        if isinstance(p.patch, Absent)
        and p.strength > 0
        and (
            p.role == "overlay"
            or (shows_sources and p.is_heard)
            or (p.role == "picture" and any(map(p.frames, pasted)))
        )
    ]
    if faults:
        way_out = " To see the model's own frames, set restore to off." * (restore and take.is_whole)
        raise CanvasError(f"{' '.join(dict.fromkeys(faults))} Put the original in the input folder.{way_out}")


def _unpadded(pixels: Tensor, shot: Shot) -> Tensor:
    """The padding is in proportion, as the latents may have been upscaled since."""
    sides = zip(pixels.shape[:0:-1], shot.size, shot.padded_size, strict=True)
    width, height = (round(have * used / padded) for have, used, padded in sides)
    return pixels[:, :height, :width]


def _bridged(frames: Iterable[int], reach: int) -> list[range]:
    """Runs of frames. A short gap costs less to decode than to start again after."""
    spans: list[range] = []
    for run in runs(frames):
        spans.append(range(spans.pop().start, run.stop) if spans and run.start - spans[-1].stop <= reach else run)
    return spans


def _decoded(
    shot: FinishedShot, frames: range, decode: Decode, restore: bool
) -> Iterator[tuple[int, FinishedShot, Tensor]]:
    """With `restore`, only the frames that have holes."""
    for version, run in shot.versions(frames):
        reach = (LEAD_IN + LOOK_AHEAD) * shot.grid.time.stride
        for span in _bridged(version.holes, reach) if restore else [version.decoded]:
            for t, pixels in decode_frames(version, version.latents, shifted(span, shot.start), decode, run):
                if not restore or version.own(t) in version.holes:
                    yield t, version, pixels


def _pieces(
    take: Take, shot: FinishedShot, frames: range, decode: Decode, restore: bool
) -> Iterator[tuple[int, Piece]]:
    """A loop's start fades in from the frames that follow its end, which show the same motion.

    A decoder renders a video's first frame unlike a later one, and that alone would show as a flicker at the wrap.
    """
    canvas, overrun, blend = take.canvas, dict[int, Tensor](), 0
    for last in (each for each in take.shots if each.closes_loop and each.region == shot.region):
        blend = min(last.context, len(shot.shown)) * (shot.shown.start == 0 and frames.start < last.context)
        for version, run in last.versions(after := range(canvas.length, canvas.length + blend)):
            overrun.update(decode_frames(version, version.latents, after, decode, run))
    for t, version, pixels in _decoded(shot, frames, decode, restore):
        end = overrun.get(canvas.length + t)
        blended = end.lerp(pixels, t / blend) if end is not None and end.shape == pixels.shape else pixels
        yield t, (version, Generated(version.bounds(t, canvas), _unpadded(blended, version)))


class _Playing:
    """One shot's pieces, which are decoded no sooner than their frames are asked for."""

    def __init__(self, pieces: Iterator[tuple[int, Piece]]) -> None:
        self.pieces = pieces
        self.next: tuple[int, Piece | None] = -1, None

    def at(self, frame: int) -> Piece | None:
        if self.next[0] < frame:
            self.next = next(self.pieces, (frame, None))
        return self.next[1] if self.next[0] == frame else None


def _generated(take: Take, decode: Decode, restore: bool, frames: range) -> Iterator[list[Piece]]:
    """What the shots hold of each frame, with the oldest last."""
    waiting, playing = sorted((s for s in take.shots if s.showing(frames)), key=lambda s: -s.shown.start), {}
    for t in frames:
        while waiting and waiting[-1].shown.start <= t:
            shot = waiting.pop()
            playing[shot] = _Playing(_pieces(take, shot, shot.showing(frames), decode, restore))
        playing = {shot: pieces for shot, pieces in playing.items() if t in shot.shown}
        yield sorted(filter(None, (each.at(t) for each in playing.values())), key=lambda piece: -piece[0].age)


def _layered(pieces: list[Piece], frame: int, slack: int) -> list[Generated]:
    """Where shots overlap, each hole shows the one that filled it."""
    found = [each for _, each in pieces]
    if any(a.bounds.within(b.bounds) for a, b in combinations(found, 2)):
        for by in (slack, 0):
            boxes = ((each, box.grown(by).within(each.bounds)) for shot, each in pieces for box in shot.holes_on(frame))
            found += [replace(each, only=box) for each, box in boxes if box]
    return found


def finished_frames(take: Take, decode: Decode, restore: bool, frames: range) -> Iterator[FinishedFrame]:
    """What no shot holds is the sources', even without `restore`."""
    canvas, needed, restorer = take.canvas, set(frames) - take.whole_frames, None
    if restore:
        restorer, needed = Restorer(canvas), needed | pasted_frames(canvas, frames)
    sources, overlays = stacks_on(canvas, needed, frames, canvas.size), overlays_of(canvas, frames)
    for t, made, stack, above in zip(frames, _generated(take, decode, restore, frames), sources, overlays, strict=True):
        matched = [
            (shot, restorer.matched(each, stack, shot.decoded_frames) if restorer else each) for shot, each in made
        ]
        yield FinishedFrame(stack, _layered(matched, t, max(canvas.size) // 200 + 1), above, restorer)


def matte_frames(take: Take, restore: bool, frames: range) -> Iterator[Tensor]:
    """White on what is generated, and black on what is restored or laid over it."""
    canvas = take.canvas

    def sampled(t: int, share: Tensor) -> Tensor:
        if t in take.whole_frames:
            return share[None]
        result = share.new_zeros(1, *share.shape)
        for bounds in (shot.bounds(t, canvas) for shot in take.shots if t in shot.shown):
            bounds.cut(result).copy_(bounds.cut(share))
        return result

    shares = generated_share(canvas if restore else replace(canvas, placements=()), frames, canvas.size)
    for share, overlays in zip(map(sampled, frames, shares), overlays_of(canvas, frames), strict=True):
        yield overlays.over(share, Bounds.of(canvas.size), in_black=True).expand(3, -1, -1)
