"""What a job's render needs of each of its files."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.masks import as_mask
from videocanvas_core.encode.family import Family
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import LEAST_SCALE
from videocanvas_core.media.sequences import media_digest

from ..host import host_path
from ..jobs import EDITOR, FILE_INPUTS, LOAD_TAKE
from .canvases import Canvases, Unknown
from .graph import BUILDERS, CANVASES, LOAD
from .needs import ALL, NONE, Needs

log = logging.getLogger(__name__)
SKETCH_SIDE = 64  # pixels; the sketch model shrinks no canvas to less along its longer side
SMALLEST_DRAFT = 240  # pixels along the shorter side
WAY_OUT = "Save that node's result as a file and load that, or add --whole to send such files with nothing blanked."


def finished_canvases(canvases: Canvases, may_go_whole: bool) -> dict[str, Canvas]:
    """By their nodes. The files of one that cannot be built here are `unplaced`."""
    graph, found = canvases.graph, {}
    for key in graph.finished:
        behind = graph.behind([key])
        names = graph.files(behind)
        try:
            if any(graph.kind(each) not in (EDITOR, LOAD) for each in behind):
                _require_host(key, may_go_whole or not names)
            (found[key],) = canvases.outputs(key)
        except Unknown as unknown:
            if names and not may_go_whole:
                node = graph.label(unknown.args[0])
                raise CanvasError(
                    f"What shows of {names[0]} depends on {node}, which only a render can run. {WAY_OUT}"
                ) from None
            canvases.unplaced.update(names)
            canvases.is_exact = False
    return found


def _require_host(key: str, may_do_without: bool) -> None:
    try:
        host_path()
    except CanvasError as error:
        if may_do_without:
            raise Unknown(key) from None
        raise CanvasError(
            f"To find what shows, share runs the workflow's canvas nodes. {error} "
            "Or add --whole to send the files with nothing blanked."
        ) from None


def step_of(canvases: Canvases, canvas: Canvas) -> float:
    """The most pixels of the canvas that one of the model's may stand for."""
    graph, scale = canvases.graph, 1.0
    for key in (key for key in graph.live if graph.kind(key) == "EncodeConditions"):
        scale = min(
            scale, LEAST_SCALE if "scale" in graph.links(key) else max(LEAST_SCALE, canvases.value(key, "scale", 1))
        )
    step = max(1, math.sqrt(canvas.width * canvas.height / Family.areas[1])) / scale
    if max(canvas.size) <= 4 * SKETCH_SIDE and any(graph.kind(key) == "VideoCanvasSketchModel" for key in graph.live):
        step = max(step, max(canvas.size) / SKETCH_SIDE)
    # The rim that a very small draft reads would hold a whole face, so that is not sent.
    return min(step, max(1.5, min(canvas.size) / SMALLEST_DRAFT))


def _other_readers(canvases: Canvases, key: str, needs: Needs) -> Iterator[str]:
    """The nodes that get a loader's pixels or sound other than through a canvas."""
    graph = canvases.graph
    for reader, name, slot in graph.readers(key):
        kind, is_alpha = graph.kind(reader), slot == 1 and graph.kind(key).startswith("LoadImage")
        if graph.kind(key) == "LoadImageMask":
            yield from [reader] * (graph.nodes[key]["inputs"].get("channel") != "alpha")
        elif is_alpha or kind in CANVASES:
            continue
        elif kind in BUILDERS or _passes_file_on(canvases, reader):
            yield from _other_readers(canvases, reader, needs)
        elif (kind, name, graph.kind(key)) == ("VideoCanvasRedo", "mask", LOAD) and not graph.links(key):
            mask = as_mask(canvases.outputs(key)[0])
            needs.note(mask, {index: {ALL} for index in range(mask.count)})
        else:
            yield reader


def _passes_file_on(canvases: Canvases, key: str) -> bool:
    """As the host's nodes that trim or crop a clip do, on its way to a canvas."""
    if not any(key in canvases.graph.behind([root]) for root in canvases.graph.finished):
        return False
    with suppress(Unknown, CanvasError):
        return [type(each).__name__ for each in canvases.outputs(key)] == ["VideoFromFile"]
    return False


def needs_of(canvases: Canvases, finished: dict[str, Canvas], may_go_whole: bool) -> Needs:
    graph, files, needs = canvases.graph, canvases.job.files, Needs(canvases.loaded)
    for canvas in finished.values():
        needs.add(canvas, step_of(canvases, canvas))
    whole = dict.fromkeys(canvases.unplaced, "a node that only a render can run")
    for key, node in graph.nodes.items():
        if key not in graph.live and graph.kind(key) in BUILDERS:  # a preview still builds it
            for name in _mattes(canvases, key):
                needs.found[media_digest(files[name])].is_matte = True
        name = node["inputs"].get(FILE_INPUTS.get(graph.kind(key), ""))
        if not isinstance(name, str) or graph.kind(key) == LOAD_TAKE:
            continue
        need = needs.found[media_digest(files[name])]
        if graph.kind(key).startswith("LoadImage"):
            for index in range((picture := canvases.open(name)).count):
                need.frames[index].add(NONE)
            need.is_whole |= not picture.is_still and key in graph.live  # the host counts its frames in its own way
        for reader in _other_readers(canvases, key, needs):
            whole[name] = graph.label(reader)
    for name in sorted(whole.keys() - set(canvases.job.takes)):
        if not may_go_whole:
            _refuse_if_hidden(canvases, name, whole[name])
        log.warning("%s goes with nothing blanked, as it is needed by %s.", name, whole[name])
        needs.found[media_digest(files[name])].is_whole = True
    return needs


def _mattes(canvases: Canvases, key: str) -> list[str]:
    graph = canvases.graph
    if layout := graph.layout(key):
        return [p.matte for p in layout.placements if p.matte]
    return graph.files(graph.behind([link[0]])) if (link := graph.links(key).get("mask")) else []


def _refuse_if_hidden(canvases: Canvases, name: str, reader: str) -> None:
    graph = canvases.graph
    for key in graph.finished:
        shown = graph.behind([key], but="mask")
        if name in graph.pictures(shown) and any(map(graph.removes, shown)):
            raise CanvasError(f"All of {name} is needed by {reader}, even what you masked or cropped out. {WAY_OUT}")
