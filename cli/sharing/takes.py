"""A take with no more than the render reads of it."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import torch
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorSound
from videocanvas_core.digest import digest
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.sequences import media_digest
from videocanvas_core.take.carried import CarriedSource
from videocanvas_core.take.redo import Redo, asked_of, typed_ranges
from videocanvas_core.take.sources import Absent, FileSource, Find
from videocanvas_core.take.take_file import TakeFile

from ..jobs import LOAD_TAKE, server_name
from .canvases import UNKNOWN_WORDS, Canvases
from .graph import Graph
from .needs import Needs
from .shots import Update, without_removed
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
        canvas = self.take.canvas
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
        file = self.file.with_shots(self.take.shots)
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
        tensors, plan, sent = dict(file.tensors), file.plan, set(map(media_digest, copies.values()))
        for number, stored in enumerate(plan.patches):
            is_used = stored.key in keys
            stored.key = keys.get(stored.key) or stored.opened(find, file.tensors).key
            # With its masks, an update can tell which of them have changed.
            is_sent = not any(stored.carried()) and all(source.digest in sent for source in stored.files())
            if not (self.is_decoded or is_sent):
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
        updates = list(self._updates(finished)) if self.canvases.is_exact and not self.is_decoded else []
        is_updated = updates and all(updates)
        return TakeFile(plan, tensors, {}).with_shots(
            without_removed(self.take, [*filter(None, updates)] if is_updated else None)
        )

    def _updates(self, finished: Mapping[str, Canvas]) -> Iterator[Update | None]:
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
                yield None


def _blanked(source: CarriedSource, tensors: Mapping[str, Tensor], needs: Needs, folder: Path) -> dict[str, Tensor]:
    """What a take holds itself, as it came from another node and not from a file."""
    patch, found = source.opened("take", tensors), {name: tensors[name].clone() for name in source.tensors}
    need, first, last = needs.of(patch), source.tensors[0], source.tensors[-1]
    if isinstance(patch, VideoFile):
        (path := folder / "clip.mp4").write_bytes(found[first].numpy().tobytes())
        (copies := folder / "copy").mkdir()
        found[first] = torch.frombuffer(bytearray(stripped(path, need, copies).read_bytes()), dtype=torch.uint8)
    if source.kind == "pixels":
        for index, frame in zip(source.excerpt.frames if source.excerpt else count(), found[first], strict=False):
            frame[..., :3].masked_fill_(~need.colours(index, frame.shape[:2])[..., None], 0)
            if need.is_matte and not need.reads(index):
                frame[..., :3] = 0.5 if frame.is_floating_point() else 128
    if source.rate and patch.sound:
        start = source.excerpt.first_sample if source.excerpt else 0
        found[last] *= kept_samples(heard_samples(patch.sound, need), start, found[last].shape[1])
        if not found[last].any() and isinstance(patch, TensorSound):
            found[last][:, -1] = 0.1 if found[last].is_floating_point() else 26  # pure silence is refused
    return found
