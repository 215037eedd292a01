"""A take with no more than the render reads of it."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch, TensorSound
from videocanvas_core.compose.layers import frame_keys
from videocanvas_core.digest import digest
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.sequences import media_digest
from videocanvas_core.render.redo import Redo, frames_between, typed_ranges
from videocanvas_core.render.stored_patches import Absent, CarriedSource, FileSource, Find
from videocanvas_core.render.take_file import TakeFile
from videocanvas_core.spans import runs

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

    def add_to(self, needs: Needs) -> None:
        if self.is_decoded:
            canvas = self.take.plan.canvas
            present = tuple(p for p in canvas.placements if not isinstance(p.patch, Absent))
            needs.add(replace(canvas, placements=present), 1)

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
            for prompt in (p for p in plan.prompts if is_known and p.text.strip() and p.text not in texts):
                prompt.text = digest(prompt.text)
            tensors["picture"] = self._without_edited(finished)
        carried = {name for stored in plan.patches for source in stored.carried() for name in source.tensors}
        return TakeFile(plan, {n: t for n, t in tensors.items() if n in carried or not n.startswith("source.")}, {})

    def _updates(self, finished: Mapping[str, Canvas]) -> Iterator[tuple[Canvas, tuple[range, ...]]]:
        """Each canvas that the take is brought up to, with the frames that are locked."""
        graph = self.canvases.graph
        for canvas in finished.values():
            if canvas.retake and self.name in canvas.retake.files:
                locked = (frames_between(canvas, *ends, "A locked range") for ends in canvas.retake.locked)
                yield canvas, sum(locked, ())
        for key, use in self.readers:
            encoder = graph.links(key).get("conditions", [key])[0]
            source = graph.links(encoder).get("canvas", [""])[0]
            if use == UPDATE and source in finished and "locked" not in graph.links(key):
                text = self.canvases.value(key, "locked", "")
                yield finished[source], typed_ranges(finished[source], text, "A locked range")
            else:
                yield self.take.plan.canvas, ()

    def _without_edited(self, finished: Mapping[str, Canvas]) -> Tensor:
        """The latents show whatever was removed since. The update makes those frames again, so they can go."""
        old, video = self.take.plan, self.take.streams[0].clone()
        updates = self._updates(finished) if self.canvases.is_exact else ()
        redos = [Redo(tuple(runs(_edited(old.canvas, canvas))), locked=locked) for canvas, locked in updates]
        for timeline in old.timelines if redos else ():
            gone = frozenset.intersection(*(replace(timeline, redo=redo).todo for redo in redos))
            timeline.own(video)[:, :, sorted(gone)] = 0
        return video


def _edited(old: Canvas, new: Canvas) -> Iterator[int]:
    """Other than in strength, which a first stage changes."""
    frames = range(min(old.length, new.length))
    before, after = (
        frame_keys(replace(c, placements=tuple(replace(p, strength=1) for p in c.placements if p.strength)), frames)
        for c in (old, new)
    )
    return (t for t, a, b in zip(frames, before, after, strict=True) if a != b)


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
