"""A take with no more than the render reads of it."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch, TensorSound
from videocanvas_core.digest import digest
from videocanvas_core.encode.references import Reference
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.sequences import media_digest
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.revision import SAME_SOUND, edited
from videocanvas_core.take.redo import Redo, asked_of, typed_ranges
from videocanvas_core.take.sources import Absent, CarriedSource, FileSource, Find
from videocanvas_core.take.take import TakePlan
from videocanvas_core.take.take_file import STREAMS, TakeFile
from videocanvas_core.units.spans import runs

from ..jobs import LOAD_TAKE, server_name
from .canvases import UNKNOWN_WORDS, Canvases
from .graph import Graph
from .needs import Needs
from .sounds import heard_samples, kept_samples
from .stripping import stripped

log = logging.getLogger(__name__)
UPDATE = "VideoCanvasSampler", "take"
SAMPLED_ON = UPDATE, ("VideoCanvasSampler", "latent"), ("VideoCanvasRedo", "latent")
LEFT_OUT = "a source that was not shared"


def _finder(files: Mapping[str, Path]) -> Find:
    return lambda source: files.get(source.digest, Path(LEFT_OUT))


def _readers(graph: Graph, key: str) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each node that gets a latent, with its kind and input. An upscaler only passes it on."""
    for reader, name, _ in graph.readers(key):
        is_passed_on = graph.kind(reader) == "VideoCanvasUpscale"
        yield from _readers(graph, reader) if is_passed_on else [(reader, (graph.kind(reader), name))]


class SharedTake:
    """Only one that `is_decoded` has its sources read. An update compares nothing but their keys."""

    def __init__(self, name: str, canvases: Canvases) -> None:
        self.name, self.canvases, graph, files = name, canvases, canvases.graph, canvases.job.files
        loaders = (
            k for k in graph.nodes if graph.kind(k) == LOAD_TAKE and graph.nodes[k]["inputs"].get("file") == name
        )
        self.readers = [reader for key in loaders for reader in _readers(graph, key)]
        self.is_decoded = any(use not in SAMPLED_ON for _, use in self.readers)
        self.file = TakeFile.read(files[name], name)
        self.take = self.file.take(_finder({media_digest(path): path for path in files.values()}), name)

    @property
    def canvas(self) -> Canvas:
        """With the placements whose sources are here."""
        canvas = self.take.plan.canvas
        return replace(canvas, placements=tuple(p for p in canvas.placements if not isinstance(p.patch, Absent)))

    def add_to(self, needs: Needs, may_go_whole: bool) -> None:
        if not (self.is_decoded or self.canvases.is_exact or may_go_whole):
            raise CanvasError(
                f"{self.name} may hold what you have removed since, but part of the canvas is made by a node, so "
                "only a render can tell. Save that node's result as a file and load that, or add --whole."
            )
        if self.is_decoded:
            needs.add(self.canvas, 1)

    def relinked(self, copies: Mapping[str, Path]) -> TakeFile:
        """Naming these copies, which are given by their originals' digests."""
        file = replace(self.file, plan=self.file.plan.model_copy(deep=True), tensors=dict(self.file.tensors))
        for source in file.files():
            if copy := copies.get(source.digest):
                source.file, source.digest = server_name(copy), media_digest(copy)
            elif self.is_decoded:
                log.warning("%s was made from %s, which is not here or has changed.", self.name, source.file)
        return file

    def stripped(
        self,
        copies: Mapping[str, Path],
        keys: Mapping[str, str],
        finished: Mapping[str, Canvas],
        needs: Needs,
        scratch: Path,
    ) -> TakeFile:
        """`keys` say what each patch of the workflow's canvases has become, so that an update sees no edit in that."""
        file, find = self.relinked(copies), _finder({media_digest(copy): copy for copy in copies.values()})
        tensors, plan = dict(file.tensors), file.plan
        for number, stored in enumerate(plan.patches):
            is_used = stored.key in keys
            stored.key = keys.get(stored.key) or stored.opened(find, file.tensors).key
            if not self.is_decoded:
                stored.source = FileSource(file=LEFT_OUT, digest="0" * 64)
                stored.name = stored.name if is_used else LEFT_OUT
            for part, source in enumerate(stored.carried()):
                (folder := scratch / f"{number}_{part}").mkdir()
                tensors |= _blanked(source, file.tensors, needs, folder)
                stored.is_blanked = True
        if not self.is_decoded:
            texts = {prompt.text for canvas in finished.values() for prompt in canvas.prompts}
            is_known = len(finished) == len(self.canvases.graph.finished) and UNKNOWN_WORDS not in texts
            deleted = {p.text for p in plan.prompts if is_known and p.text.strip()} - texts
            for prompt in (p for p in plan.prompts if p.text in deleted):
                prompt.text = digest(prompt.text)
            if self.canvases.is_exact:
                tensors |= zip(STREAMS, self._without_removed(finished, deleted), strict=False)
        carried = {name for stored in plan.patches for source in stored.carried() for name in source.tensors}
        return TakeFile(plan, {n: t for n, t in tensors.items() if n in carried or not n.startswith("source.")}, {})

    def _updates(self, finished: Mapping[str, Canvas]) -> Iterator[tuple[Canvas, Redo]]:
        """Each canvas that the take is brought up to, with what is redone and locked. Any other use keeps all."""
        graph = self.canvases.graph
        for canvas in finished.values():
            if (retake := canvas.retake) and self.name in retake.files:
                yield canvas, asked_of(canvas, retake)
        for key, use in self.readers:
            encoder = graph.links(key).get("conditions", [key])[0]
            source = graph.links(encoder).get("canvas", [""])[0]
            if use == UPDATE and source in finished and "locked" not in graph.links(key):
                text = self.canvases.value(key, "locked", "")
                yield finished[source], Redo(locked=typed_ranges(finished[source], text, "A locked range"))
            else:
                yield self.take.plan.canvas, Redo(locked=(range(self.take.plan.canvas.length),))

    def _without_removed(self, finished: Mapping[str, Canvas], deleted: set[str]) -> list[Tensor]:
        """The latents hold whatever was removed since. The update makes those frames again or drops them."""
        old, redos = self.take.plan, []
        video, *sounds = streams = [stream.clone() for stream in self.take.streams]
        prompted = [p.frames for p in old.canvas.prompts if p.text in deleted and not p.origin]
        for canvas, redo in self._updates(finished):
            spans = (*redo.frames, *prompted, *runs(_retold(old, canvas)))
            redos.append((canvas.length, replace(redo, frames=spans, edits=tuple(runs(edited(old, canvas))))))
        length = max((length for length, _ in redos), default=old.canvas.length)
        for timeline in old.timelines if redos else ():
            gone = set.intersection(*(_gone(timeline, *each) for each in redos))
            for run in runs(gone):
                timeline.own(video)[:, :, run.start : run.stop] = 0
                if old.sound:
                    frames = timeline.sounding(run, timeline.end)
                    start, stop = (t / old.canvas.fps * old.sound.rate for t in (frames.start, frames.stop))
                    first = math.ceil(start) if frames.start >= length else round(start)  # a sound's end may round up
                    sounds[0].movedim(old.sound.axis, 0)[first : round(stop)] = 0
        return streams


def _gone(timeline: PlannedShot, length: int, redo: Redo) -> set[int]:
    """The latents that an update to this length makes again, or has no place for."""
    shown, total = timeline.shot.shown, timeline.latent_shape.latents
    if length <= shown.start:
        return set(range(total))
    shot = replace(timeline.shot, shown=range(shown.start, length if timeline.is_last else min(length, shown.stop)))
    updated = replace(timeline, shot=shot, canvas=replace(timeline.canvas, length=length), redo=redo)
    return {k for k in range(total) if k in updated.todo or k >= updated.latent_shape.latents}


def _retold(old: TakePlan, new: Canvas) -> set[int]:
    """The frames that have lost a reference or a sound. What a prompt says may not be known here."""
    frames, found = range(min(old.canvas.length, new.length)), set[int]()
    before, after = (
        [
            (Reference(i, p, c.fps).key, p.frames(frames))
            for i, p in enumerate(c.placements)
            if p.role == "reference" and p.strength
        ]
        for c in (old.canvas, new)
    )
    for key, own in before:
        found |= set(own).difference(*(others for other, others in after if other == key))
    heard, now = (plan.marks()[: len(frames)] for plan in (old, replace(old, canvas=new, sound_marks=None)))
    return found.union((torch.minimum(heard.abs(), (heard - now).abs()) > 2 * SAME_SOUND).nonzero().flatten().tolist())


def _blanked(source: CarriedSource, tensors: Mapping[str, Tensor], needs: Needs, folder: Path) -> dict[str, Tensor]:
    """What a take holds itself, as it came from another node and not from a file."""
    patch, found = source.opened("take", tensors), {name: tensors[name].clone() for name in source.tensors}
    need, first, last = needs.of(patch), source.tensors[0], source.tensors[-1]
    if isinstance(patch, VideoFile):
        (path := folder / "clip.mp4").write_bytes(found[first].numpy().tobytes())
        (copies := folder / "copy").mkdir()
        found[first] = torch.frombuffer(bytearray(stripped(path, need, copies).read_bytes()), dtype=torch.uint8)
    if isinstance(patch, TensorPatch):
        for index, frame in enumerate(found[first]):
            frame[..., :3].masked_fill_(~need.colours(index, frame.shape[:2])[..., None], 0)
            if need.is_matte and not need.reads(index):
                frame[..., :3] = 0.5 if frame.is_floating_point() else 128
    if isinstance(patch, TensorPatch | TensorSound) and patch.sound:
        found[last] *= kept_samples(heard_samples(patch.sound, need), 0, patch.sound.samples)
        if not found[last].any() and isinstance(patch, TensorSound):
            found[last][:, -1] = 0.1 if found[last].is_floating_point() else 26  # pure silence is refused
    return found
