"""The one plan of a request. The report, the refusals, the forecast and the sampler all read it."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import torch

from ..canvas import Canvas
from ..canvas.canvas import Prompt
from ..canvas.features import loosened_opening
from ..compose.parts import frame_layers, unmasked
from ..encode.encoded import Codec, EncodedWindow, WindowContent
from ..encode.family import Family
from ..encode.references import Reference
from ..encode.stills import StillRecipe
from ..encode.streams import Slice
from ..encode.tokens import TokenConditions
from ..limits import MAX_FRAMES
from ..take.shots import Shot
from ..units.spans import runs
from .arranging import arranged, survey_of
from .keeping import Arranged
from .planned_shot import PlannedShot, PlannedTrack
from .request import Request
from .roles import ROLES, picture, reference
from .roles.base import Condition, Made, WindowInputs
from .survey import Survey
from .usage import Ledger, Usage
from .windows import Window, latent_total


@dataclass(frozen=True, eq=False)
class PlannedWindow:
    shot: PlannedShot
    window: Window
    prompt: Prompt | None
    conditions: Mapping[str, Condition]  # by role

    @property
    def slices(self) -> dict[PlannedShot | PlannedTrack, Slice]:
        """Of its shot's picture, and of any track."""
        owners: list[PlannedShot | PlannedTrack] = [self.shot, *filter(None, [self.shot.track])]
        return dict(zip(owners, (each.slice for each in self.conditions.values() if each.slice), strict=True))

    @property
    def references(self) -> tuple[Reference, ...]:
        found = self.conditions.get(reference.NAME)
        return found.references if isinstance(found, reference.ReferenceCondition) else ()

    @property
    def added_tokens(self) -> int:
        return sum(each.added_tokens for each in self.conditions.values())

    @property
    def identity(self) -> object:
        """All that it takes from the canvas. It counts the shot's own frames, so it stays when that moves."""
        shot = self.shot
        shared = shot.family.name, shot.recipe, shot.crf, shot.canvas.fps, shot.size
        return shared, [each.identity(shot) for each in self.conditions.values()]

    def inputs(self, made: Made, codec: Codec) -> WindowInputs:
        """Drop them once the window is encoded: they keep its frames, which may take gigabytes."""
        condition = self.conditions[picture.NAME]
        assert isinstance(condition, picture.PictureCondition)

        @cache
        def content() -> WindowContent:
            return condition.content(self.shot, made, codec)

        return WindowInputs(self.shot, codec, made, content)

    def encoded(self, inputs: WindowInputs) -> EncodedWindow:
        nothing = TokenConditions.empty(self.shot.token_shape(self.window), self.shot.grid)
        encoded = EncodedWindow(nothing, self.shot.canvas.fps)
        for condition in self.conditions.values():
            encoded = condition.apply_to(encoded, inputs)
        return encoded


def _planned(shot: Shot, request: Request, canvas: Canvas) -> PlannedShot:
    """Its first frame is prepared as the model's own workflows prepare that of a video."""
    options, stills = request.options, request.family.stills
    canvas = loosened_opening(canvas, options.first_strength, shot.start)
    recipe = request.suited(request.recipe, canvas, range(shot.start, shot.shown.stop))
    if options.compression >= 0:
        stills = StillRecipe(options.compression, stills.lanczos)
    elif not (recipe.in_place and recipe.opening_in_place):
        stills = replace(stills, opening_filter=None)
    elif (
        stills.filter_with_sound
        and options.hears
        and any(p.is_heard and p.frames(shot.shown) for p in canvas.placements)
    ):
        stills = replace(stills, opening_filter=stills.filter_with_sound)
    seen = shot.seen(canvas) if shot.region else request.prepared(canvas, stills, shot.start, shot.size)
    return PlannedShot(
        **shot.extent(),
        canvas=seen,
        family=request.family,
        recipe=recipe,
        crf=stills.crf,
        hears=options.hears,
        anchors=options.anchor,
    )


def _tracks(shots: Sequence[Arranged]) -> list[PlannedTrack]:
    """One for each shot. Those that carry their sound on have the same."""
    keys: list[tuple[object, int]] = []  # each a take's track or a first shot, and the frame on which it starts
    for index, each in enumerate(shots):
        shot, old = each.shot, each.change and each.change.earlier
        before = (key for key, other in zip(keys, shots, strict=False) if shot.shown.start - 1 in other.shot.shown)
        carried = next((key for key in before if key[1] <= shot.start < shot.shown.start), (index, shot.start))
        keys.append((old.track, old.start - old.sound_lead) if old else carried)
    found = {}
    for key in set(keys):
        own = [each for other, each in zip(keys, shots, strict=True) if other == key]
        earlier = next((each.change.earlier.track for each in own if each.change), None)
        edges = max(each.shot.shown.stop for each in own), max(each.shot.end for each in own)
        found[key] = PlannedTrack(key[1], *edges, earlier)
    return [found[key] for key in keys]


def _twins(shots: Sequence[Arranged], request: Request) -> Iterator[int]:
    """Numbers those that start alike. A new one beside a kept one gets a number that no earlier pass has given."""

    def key(shot: Shot) -> Hashable:
        words = [p.origin or p.text for p in canvas.prompts if shot.shown[0] in p.frames and (p.origin or p.has_words)]
        return *words, shot.region, *unmasked(canvas, *frame_layers(canvas, shot.shown[:1]))

    canvas, seen, used = (
        request.canvas,
        Counter[Hashable](),
        MAX_FRAMES * len(request.take.passes if request.take else ()),
    )
    keys = [key(each.shot) for each in shots]
    kept = {own for own, each in zip(keys, shots, strict=True) if each.change}
    for own, each in zip(keys, shots, strict=True):
        yield seen[own] + used * (own in kept and not each.change)
        seen[own] += 1


def _planned_shots(request: Request, survey: Survey) -> Iterator[PlannedShot]:
    canvas, shots, opening = request.canvas, arranged(request, survey), None
    for each, track, twin in zip(shots, _tracks(shots), _twins(shots, request), strict=True):
        shot = each.shot
        planned = replace(
            _planned(shot, request, canvas),
            change=each.change,
            redo=request.redo if each.change else None,
            track=track if request.family.sound else None,
            twin=twin,
            opening=opening if shot.closes_loop else None,
        )
        opening = planned if any(0 in hole for hole in each.holes) else opening
        yield planned


def _unmade(track: PlannedTrack, shots: Sequence[PlannedShot]) -> torch.Tensor:
    unmade, own = torch.ones(track.end - track.start, dtype=torch.bool), [s for s in shots if s.track is track]
    for shot in own:
        unmade[track.slice(shot.sounding(range(shot.count)))] = False
    for shot in (each for each in own if each.redo is None or each.redo.sound):
        for run in runs(shot.todo):
            unmade[track.slice(shot.sounding(run))] = True
    return unmade


@dataclass(frozen=True, eq=False)
class RenderPlan:
    request: Request
    survey: Survey
    shots: tuple[PlannedShot, ...]
    windows: tuple[PlannedWindow, ...]
    usages: tuple[Usage, ...]  # one for each placement
    all_known: bool

    @staticmethod
    def of(request: Request) -> "RenderPlan":
        survey, ledger = survey_of(request), Ledger(len(request.canvas.placements))
        shots, windows = tuple(_planned_shots(request, survey)), []
        ledger.unmade = {track: _unmade(track, shots) for track in {shot.track for shot in shots} if track}
        for shot in shots:
            for window in shot.windows:
                conditions = {name: ROLES[name](shot, window, ledger) for name in request.family.roles}
                windows.append(PlannedWindow(shot, window, shot.prompt(window), conditions))
        all_known = len(ledger.whole_frames) == request.canvas.length or not shots
        return RenderPlan(request, survey, shots, tuple(windows), tuple(ledger.usages), all_known)

    @property
    def canvas(self) -> Canvas:
        """As the artist made it. Each shot has it as the model is to see it."""
        return self.request.canvas

    @property
    def family(self) -> Family:
        return self.request.family

    @property
    def is_whole(self) -> bool:
        """Whether its shots hold all of every frame."""
        return len({t for shot in self.shots if not shot.region for t in shot.shown}) == self.canvas.length

    @property
    def is_one_video(self) -> bool:
        """As other nodes expect a latent to be."""
        return len(self.shots) == 1 and self.shots[0].is_whole

    def serves(self, request: Request) -> bool:
        """Whether a request that adds to its own would come to the same plan."""
        if (request.take, request.redo) != (self.request.take, self.request.redo):
            return False
        if draft := request.draft:
            own = [(s.start, s.shown, s.region, s.size) for s in sorted(self.shots, key=lambda shot: shot.shown.start)]
            given = [(s.start, s.shown, s.region, request.size_like(s, self.canvas)[1]) for s in draft.shots]
            return own == given and (request.is_focused or self.is_whole)
        return not request.as_one_video or self.suits_other_nodes(request)

    def suits_other_nodes(self, request: Request) -> bool:
        """Whether focus, the cuts in its footage and the model's trained size have all left it as they need it."""
        scenes = sorted((shot.shown for shot in self.shots if not shot.region), key=lambda shown: shown.start)
        sizes = {shot.size for shot in self.shots} - {request.sizes(self.canvas.size)[0]}
        return scenes == self.survey.scenes(spanning=True) and not sizes

    @cached_property
    def unfocused(self) -> list[PlannedShot]:
        """The shots of an empty canvas with the same cuts, to compare with."""
        request, time = self.request, self.family.grid.time
        size, found = request.sizes(self.canvas.size)[0], []
        for scene in self.survey.scenes(spanning=True):
            closes_loop = self.survey.wraps and scene.stop == self.canvas.length
            count = latent_total(time, len(scene), request.context, closes_loop)
            shot = Shot(
                scene.start,
                scene,
                self.family.grid,
                size,
                count,
                request.window,
                request.context,
                closes_loop=closes_loop,
            )
            found.append(PlannedShot(**shot.extent(), canvas=self.canvas, family=self.family, recipe=request.recipe))
        return found

    @property
    def sampled_frames(self) -> list[int]:
        return sorted({t for each in self.windows for t in each.shot.kept_frames(each.window)})

    def blank(self, batch: int = 1) -> Made:
        """Each shot's picture and each track, as zeros that take no memory and cannot be written."""
        shapes: dict[PlannedShot | PlannedTrack, tuple[int, ...]] = {shot: shot.latent_shape for shot in self.shots}
        if sound := self.family.sound:
            tracks = (shot.track for shot in self.shots if shot.track)
            shapes |= {each: sound.shape_of(sound.count(each.end - each.start, self.canvas.fps)) for each in tracks}
        return {owner: torch.zeros(()).expand(batch, *shape) for owner, shape in shapes.items()}
