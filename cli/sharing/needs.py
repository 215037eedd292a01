"""What some canvases need of each picture, clip and sound that lies behind their placements."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.mask_filters import grown
from videocanvas_core.canvas.masks import Eraser, MaskedPatch, Matte
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.canvas.placement import Placement
from videocanvas_core.encode.references import LONGEST
from videocanvas_core.media.clips import VideoFile

from .visibility import Sight, sights, stored_frame

RUN_ON = 2  # seconds of sound past the canvas's end, which a model still hears


@dataclass(frozen=True)
class Area:
    """Part of a picture, as a map of any size. It is packed, as a long clip may have one for each frame."""

    shape: tuple[int, ...]
    packed: bytes

    @staticmethod
    def of(marked: Tensor) -> "Area":
        marked = marked[:1, :1] if marked.all() or not marked.any() else marked
        return Area(tuple(marked.shape), zlib.compress(numpy.packbits(marked.numpy()).tobytes(), 1))

    @property
    def marked(self) -> Tensor:
        bits = numpy.unpackbits(numpy.frombuffer(zlib.decompress(self.packed), numpy.uint8))
        return torch.from_numpy(bits[: math.prod(self.shape)].astype(bool)).view(self.shape)


ALL, NONE = Area.of(torch.tensor([[True]])), Area.of(torch.tensor([[False]]))


def stretched(marked: Tensor, shape: tuple[int, ...]) -> Tensor:
    """With every pixel that touches a marked one."""
    if marked.shape in (shape, (1, 1)):
        return marked.expand(shape)
    return functional.adaptive_max_pool2d(marked[None].float(), shape)[0] > 0


@lru_cache(4)
def _joined(areas: frozenset[Area], shape: tuple[int, ...]) -> Tensor:
    # A map of another size is of a picture with other pixels, which a filter mixed with their neighbours.
    maps = (grown(stretched(a.marked, shape), int(a.shape not in (shape, (1, 1)))) for a in areas)
    return reduce(torch.logical_or, maps)


@dataclass
class Need:
    """The stored `frames` whose alpha is read, each with the areas whose colours are, and the seconds `heard`."""

    frames: dict[int, set[Area]] = field(default_factory=lambda: defaultdict(set))
    heard: list[tuple[float, float]] = field(default_factory=list)
    is_matte: bool = False
    is_whole: bool = False

    def reads(self, index: int) -> bool:
        return self.is_whole or index in self.frames

    def colours(self, index: int, shape: Iterable[int]) -> Tensor:
        """[H, W], true where they are needed."""
        return _joined(frozenset({ALL} if self.is_whole else self.frames.get(index) or {NONE}), tuple(shape))


class Needs:
    """By a file's digest, or by the key of what is in memory. `loaded` says which of those keys are a file's."""

    def __init__(self, loaded: Mapping[str, str]) -> None:
        self.loaded, self.found = loaded, defaultdict[str, Need](Need)

    def of(self, source: Patch) -> Need:
        return self.found[source.digest if isinstance(source, VideoFile) else self.loaded.get(source.key, source.key)]

    def add(self, canvas: Canvas, step: float) -> None:
        """It may be drawn with a pixel for up to `step` of its own."""
        self.see(sights(canvas, step))
        keyframes = {t for p in canvas.placements if p.is_keyframe for t in p.frames(range(canvas.length))}
        for p in canvas.placements:
            # Outlines decide where a keyframe is pasted, and that of the middle frame how seams are hidden.
            outlined = set(
                keyframes.intersection(p.frames(range(canvas.length))) if p.role == "picture" and p.strength else ()
            )
            if p.is_exact or (p.erases and p.strength):
                outlined.add((p.frame + min(p.stop, canvas.length) - 1) // 2)
            self.note(p.patch, {stored_frame(p, t, canvas.fps): {NONE} for t in outlined})
            if seconds := _heard(p, canvas):
                self._hear(p.patch, *seconds)

    def see(self, found: Iterable[Sight]) -> None:
        seen: dict[Patch, dict[int, set[Area]]] = defaultdict(lambda: defaultdict(set))
        latest: dict[Patch, tuple[Tensor, Area]] = {}
        for p, index, cells in found:
            if p.patch not in latest or latest[p.patch][0] is not cells:
                latest[p.patch] = cells, Area.of(cells)
            seen[p.patch][index].add(NONE if p.erases else latest[p.patch][1])
        for patch, frames in seen.items():
            self._show(patch, frames)

    def _show(self, patch: Patch, frames: Mapping[int, set[Area]]) -> None:
        """Less what the patch's own masks and alpha hide."""
        shown, left = sorted(i for i in frames if frames[i] != {NONE}), dict.fromkeys(frames, NONE)
        previous, area = None, NONE
        for index, outline in zip(shown, patch.outlines(shown) if shown else (), strict=True):
            if (key := (frames[index], patch.outline_index(index))) != previous:
                shape = outline.shape[1:] if outline[3].numel() > 1 else max(each.shape for each in frames[index])
                cells = reduce(torch.logical_or, (stretched(each.marked, shape) for each in frames[index]))
                previous, area = key, Area.of(cells & (outline[3] > 0))
            left[index] = area
        self.note(patch, {index: {area} for index, area in left.items()})

    def note(self, patch: Patch, frames: Mapping[int, set[Area]], is_matte: bool = False) -> None:
        """That these frames of a patch are read, with the colours in these areas."""
        if isinstance(patch, MaskedPatch):
            inner: dict[int, set[Area]] = defaultdict(set)
            for index, areas in frames.items():
                inner[min(index, patch.patch.count - 1)] |= areas
            self.note(patch.patch, inner, is_matte)
            self.note(patch.mask, {patch.mask_frames[index]: {ALL} for index in frames})
        elif isinstance(patch, Eraser):
            self.note(patch.mask, {patch.frames[index]: {ALL} for index in frames})
        elif isinstance(patch, Matte):
            probes = (0, patch.count // 2, patch.count - 1) if frames else ()
            read = {i: {NONE} for i in (*frames, *probes)} if patch.is_by_alpha else {i: {ALL} for i in frames}
            self.note(patch.patch, read, is_matte=True)
        else:
            need = self.of(patch)
            need.is_matte |= is_matte
            for index, areas in _in_file(patch, frames).items():
                need.frames[index] |= areas

    def _hear(self, patch: Patch, start: float, stop: float) -> None:
        if isinstance(patch, MaskedPatch):
            return self._hear(patch.patch, start, stop)
        late = 0.0
        if isinstance(patch, VideoFile) and any(patch.trim):
            late = (patch.index.begin - _uncut(patch).index.begin) * patch.index.tick
            stop = min(stop, patch.sound.seconds if patch.sound else 0)
        self.of(patch).heard.append((late + start, late + stop))


def _heard(p: Placement, canvas: Canvas) -> tuple[float, float] | None:
    start = p.trim / canvas.fps
    if p.role == "reference" and p.strength > 0 and p.audio.use == "play":
        return start, start + LONGEST
    seconds = min(p.duration / canvas.fps, (canvas.length - p.frame) / canvas.fps + RUN_ON)
    return (start, start + seconds) if p.is_heard else None


def _uncut(clip: VideoFile) -> VideoFile:
    return VideoFile(clip.source, clip.name)


def _in_file(patch: Patch, frames: Mapping[int, set[Area]]) -> Mapping[int, set[Area]]:
    """The host's nodes may have trimmed or cropped a clip."""
    if not (frames and isinstance(patch, VideoFile) and (any(patch.trim) or patch.crop)):
        return frames
    whole = _uncut(patch)
    first, (part,), (full,) = whole.index.stamps.index(patch.index.stamps[0]), patch.pictures([0]), whole.pictures([0])

    @lru_cache(4)
    def placed(area: Area) -> Area:
        marked = torch.zeros(full.size[::-1], dtype=torch.bool)
        part.crop.cut(marked).copy_(stretched(area.marked, part.size[::-1]))
        return Area.of(marked)

    return {min(first + index, whole.count - 1): set(map(placed, areas)) for index, areas in frames.items()}
