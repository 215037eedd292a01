"""Compares a canvas with the one that a take was made from, at any shift in time."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy
from numpy.typing import NDArray

from ..canvas import Canvas
from ..canvas.placement import Role
from ..compose.mixing import sound_keys, unknown_sound
from ..compose.parts import Layers, differences, frame_layers, unmasked
from ..encode.references import Reference
from ..units.bounds import Bounds
from ..units.spans import shifted
from .sources import Absent
from .take import Take, sound_prints

SAME_SOUND = 1e-3
SAME_POSE = 5e-6  # of the canvas; a layout's numbers have six decimals
SEEN: tuple[Role, ...] = ("picture", "control")


class Story:
    """What a model is told on each frame of a canvas."""

    def __init__(self, canvas: Canvas, is_heard: bool) -> None:
        self.canvas, frames = canvas, range(canvas.length)
        self.layers = {role: frame_layers(canvas, frames, role) for role in SEEN}
        self.sounds = sound_keys(canvas if is_heard else replace(canvas, placements=()))
        self.left_to_model = {t for gap in unknown_sound(canvas) for t in gap} if is_heard else set(frames)
        self.words: list[tuple[Hashable, ...]] = [()] * canvas.length
        spans: list[tuple[Iterable[int], Hashable]] = [
            (p.frames, p.origin or p.text) for p in canvas.prompts if p.origin or p.has_words
        ]
        for index, p in enumerate(canvas.placements):
            if p.role == "reference" and p.strength > 0:
                spans.append((p.frames(frames), Reference(index, p, canvas.fps).key))
        for span, key in spans:
            for t in span:
                self.words[t] += (key,)

    def is_bare(self, frame: int) -> bool:
        return not (self.sounds[frame] or any(layers[frame] for layers in self.layers.values()))

    def likenesses(self, names: dict[Hashable, int]) -> NDArray[numpy.integer]:
        """[frame, 3]: a number for its words with its lowest picture, with all of those, and with their masks too."""

        def numbers(words: Hashable, layers: Layers, controls: Layers) -> list[int]:
            pictures = unmasked(self.canvas, layers)
            keys = tuple(pictures[:1]), tuple(pictures), (*layers.values(), *controls.values())
            return [names.setdefault((words, key), len(names)) for key in keys]

        return numpy.array(list(map(numbers, self.words, *self.layers.values())))


def _snap(frames: list[Layers], to: list[Layers]) -> None:
    """A key that is put on a move, as by a split, leaves its poses as they were, but for rounding."""
    old, new = ({(key.shown, key.matrix) for layers in each for key in layers.values()} for each in (to, frames))
    if (known := list(old)) and (asked := list(new - old)):
        from scipy.spatial import KDTree  # slow to import

        points = ([(*shown, *numpy.frombuffer(matrix)) for shown, matrix in each] for each in (known, asked))
        distances, nearest = KDTree(next(points)).query(next(points), p=numpy.inf, distance_upper_bound=SAME_POSE)
        same = {
            pose: known[index] for pose, far, index in zip(asked, distances, nearest, strict=True) if far <= SAME_POSE
        }
        for layers in frames:
            for index, key in layers.items():
                if pose := same.get((key.shown, key.matrix)):
                    layers[index] = key._replace(shown=pose[0], matrix=pose[1])


class Comparison:
    """A `shift` is by how many frames a part of the take has moved. Frames are the new canvas's."""

    def __init__(self, take: Take, canvas: Canvas, hears: bool) -> None:
        # A source that is not here may be one that the canvas has under another name.
        here = {p.patch.key: p.patch for p in canvas.placements}
        placements = (
            replace(p, patch=here.get(p.patch.key, p.patch)) if isinstance(p.patch, Absent) else p
            for p in take.canvas.placements
        )
        self.take, self.hears = take, hears
        self.old, self.new = Story(replace(take.canvas, placements=tuple(placements)), take.heard), Story(canvas, hears)
        for role in SEEN:
            _snap(self.new.layers[role], self.old.layers[role])

    @cached_property
    def _likenesses(self) -> list[NDArray[numpy.integer]]:
        names: dict[Hashable, int] = {}
        return [story.likenesses(names) for story in (self.old, self.new)]

    @cached_property
    def _prints(self) -> list[list[float]]:
        return [self.take.sound_prints.tolist(), sound_prints(self.new.canvas, self.hears).tolist()]

    @cached_property
    def _origins(self) -> defaultdict[str, set[int]]:
        """For each source, the frames of the new canvas on which it would start."""
        found = defaultdict(set)
        for p in self.new.canvas.placements:
            found[p.patch.bare.key].add(p.frame - p.trim)
        return found

    def likeness(self, frames: range, shift: int) -> float:
        """How many of these frames look as they did, counting some in part."""
        old, new = self._likenesses
        return float((old[frames.start - shift : frames.stop - shift] == new[frames.start : frames.stop]).sum() / 3)

    def shifts(self, span: range, starts_scene: bool) -> set[int]:
        """By how much these frames of the take may have moved with a placement that they begin on.

        If they begin with a cut, they follow that, or a placement that is on them all.
        """
        reached = span.stop if starts_scene else span.start + 1
        there = (p for p in self.old.canvas.placements if p.role in SEEN and p.frame <= span.start < reached <= p.stop)
        return {origin - p.frame + p.trim for p in there for origin in self._origins[p.patch.bare.key]}

    def redrawn(self, frames: range, shift: int, roles: Iterable[Role] = SEEN) -> Iterator[tuple[int, Bounds]]:
        """Where the pictures or controls differ."""
        old = shifted(frames, -shift)
        for role in roles:
            before, after = (
                self.old.layers[role][old.start : old.stop],
                self.new.layers[role][frames.start : frames.stop],
            )
            for t, boxes in zip(frames, differences(self.old.canvas, before, self.new.canvas, after), strict=True):
                yield from ((t, box) for box in boxes)

    def is_retold(self, frame: int, shift: int) -> bool:
        """Whether the words or the sound differ. A sound that was not wanted is simply left out."""
        old, new, then = self.old, self.new, frame - shift
        if old.words[then] != new.words[frame] or (frame in new.left_to_model and then not in old.left_to_model):
            return True
        is_replaced = old.sounds[then] != new.sounds[frame]
        return is_replaced and abs(self._prints[0][then] - self._prints[1][frame]) > SAME_SOUND
