"""A job: one API-format workflow, with the local files that it names."""

import copy
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from videocanvas_core.canvas.layout import Layout
from videocanvas_core.digest import digest
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import MAX_LAYOUT_BYTES
from videocanvas_core.media.files import NUMBER, exists, inside, upload_folder
from videocanvas_core.media.formats import SUFFIXES
from videocanvas_core.media.sequences import PATTERN, media_digest, sequence_files
from videocanvas_core.take.take_file import TakeFile
from videocanvas_core.validation import decode

Workflow = dict[str, dict[str, Any]]
EDITOR, LOAD_TAKE, SAVE = "VideoCanvasEditor", "VideoCanvasLoadTake", "VideoCanvasSave"
FILE_INPUTS = {
    "LoadCanvasPatch": "file",
    "LoadVideo": "file",
    "LoadImage": "image",
    "LoadImageMask": "image",
    "LoadImageOutput": "image",
    LOAD_TAKE: "file",
    "LoadAudio": "audio",
}
Convert = Callable[[dict[str, Any], str], object]  # from a workflow as the browser saves it, and its name
MAX_TEXT_BYTES = 4 * MAX_LAYOUT_BYTES


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise CanvasError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_TEXT_BYTES:
        raise CanvasError(f"{path} is past the limit of {MAX_TEXT_BYTES // 10**6} MB.")
    return data


def parse_workflow(data: bytes, name: str, convert: Convert | None = None) -> Workflow:
    try:
        workflow = json.loads(decode(data, name))
    except (json.JSONDecodeError, RecursionError) as error:
        raise CanvasError(f"{name} is not JSON: {error}.") from None
    if convert and isinstance(workflow, dict) and isinstance(workflow.get("nodes"), list):
        workflow = convert(workflow, name)
    nodes = workflow.values() if isinstance(workflow, dict) else ()
    if not nodes or not all(
        isinstance(node, dict) and "class_type" in node and isinstance(node.get("inputs"), dict) for node in nodes
    ):
        raise CanvasError(f"{name} is not a workflow in API format. In ComfyUI, save it with File > Export (API).")
    return workflow


def inputs_of(workflow: Workflow, *kinds: str) -> list[dict[str, Any]]:
    return [node["inputs"] for node in workflow.values() if node["class_type"] in kinds]


def rename_files(workflow: Workflow, rename: Callable[[str], str]) -> Workflow:
    """A copy with every file name, in loaders and inside layouts, passed through `rename`."""
    workflow = copy.deepcopy(workflow)
    for kind, name in FILE_INPUTS.items():
        for inputs in inputs_of(workflow, kind):
            if isinstance(inputs.get(name), str):
                inputs[name] = rename(inputs[name])
    for inputs in inputs_of(workflow, EDITOR):
        if isinstance(inputs.get("layout"), str):
            layout = Layout.read(inputs["layout"])
            for placement in layout.placements:
                placement.file = placement.file and rename(placement.file)
                placement.matte = placement.matte and rename(placement.matte)
            layout.like = layout.like and rename(layout.like)
            if layout.take.files:
                layout.take.files = list(map(rename, layout.take.files))
            inputs["layout"] = layout.write()
    return workflow


def local_path(folder: Path, name: str, beside: bool = False) -> Path | None:
    """The file that a layout or workflow names, if it lies in or under their folder. A shared one can reach no other.

    A name may end in [input] or [output], as the host writes them. It is then also looked for in a subfolder of that
    name and, if the folder is ComfyUI's own, `beside` it.
    """
    plain, kind = noted.groups() if (noted := re.fullmatch(r"(.*) \[(input|output|temp)\]", name)) else (name, "")
    for root in [folder, folder / kind, *([folder.resolve().parent / kind] if beside and kind else [])][
        :: -1 if kind else 1
    ]:
        try:
            path = inside(root, plain)
        except CanvasError:
            continue
        if exists(path):
            return path
    return None


def server_name(path: Path, attempt: int = 0) -> str:
    """Later attempts give other names in the same folder, where a take looks for its sources."""
    pattern = PATTERN.fullmatch(path.name) if sequence_files(path) else None
    parts = (re.sub(r"[^-. 0-9A-Z_a-z]", "_", part) for part in (pattern.group(1, 3) if pattern else [path.name]))
    return f"{upload_folder(media_digest(path))}/{f'({attempt}) ' * bool(attempt)}{NUMBER.join(parts)}"


def numbered(name: str, index: int) -> str:
    return name.replace(NUMBER, f"{index:04}")


def members(name: str, path: Path) -> dict[str, Path]:
    """A file, or a sequence as its pictures, by their names on a server or in an archive."""
    return {numbered(name, index): file for index, file in enumerate(sequence_files(path) or [path])}


@dataclass(frozen=True)
class Job:
    """`files` maps names in the workflow to local files; any other name must already be on the server."""

    workflow: Workflow
    files: Mapping[str, Path] = field(default_factory=dict)

    @staticmethod
    def load(workflow_path: Path, layout_path: Path | None = None, convert: Convert | None = None) -> "Job":
        job = Job(parse_workflow(read_bytes(workflow_path), workflow_path.name, convert))
        if layout_path is None:
            return job.with_files(lambda name: local_path(workflow_path.parent, name))
        layout = Layout.read(read_bytes(layout_path))
        editors = inputs_of(job.workflow, EDITOR)
        if len(editors) != 1:
            raise CanvasError(
                f"{workflow_path.name} has {len(editors)} VideoCanvas Editor nodes. "
                "It needs exactly one to take the layout."
            )
        editors[0]["layout"] = layout.write()
        for name in layout.files:
            if not local_path(layout_path.parent, name):
                raise CanvasError(
                    f"{name}, which {layout_path.name} names, is missing. It must lie in or under the layout's folder."
                )
        return job.with_files(
            lambda name: local_path(
                (layout_path if name in (*layout.files, *layout.take.files) else workflow_path).parent, name
            )
        )

    @property
    def names(self) -> list[str]:
        found: list[str] = []
        rename_files(self.workflow, lambda name: found.append(name) or name)  # type: ignore[func-returns-value]
        return list(dict.fromkeys(found))

    def with_files(self, find: Callable[[str], Path | None]) -> "Job":
        """With those that `find` knows, and any that their takes were made from."""
        job = Job(self.workflow, {**self.files, **{name: path for name in self.names if (path := find(name))}})
        takes = (TakeFile.read(job.files[name], name, with_tensors=False) for name in job.takes)
        files = dict(job.files)
        for source in (source for take in takes for source in take.files() if source.file not in files):
            # A take that this program rendered knows its sources by their names on the server.
            paths = find(source.file), find(PurePosixPath(source.file).name), *job.files.values()
            if path := next((path for path in paths if path and media_digest(path) == source.digest), None):
                files[source.file] = path
        return Job(self.workflow, files)

    @property
    def takes(self) -> list[str]:
        """The names of those that are on this machine."""
        names = [inputs.get("file") for inputs in inputs_of(self.workflow, LOAD_TAKE)]
        layouts = (inputs.get("layout") for inputs in inputs_of(self.workflow, EDITOR))
        names += [name for text in layouts if isinstance(text, str) for name in Layout.read(text).take.files]
        return [name for name in self.files if name in names]

    def saving_as(self, suffix: str) -> "Job":
        """So that its video is in the format that a file of this suffix should hold."""
        if not (wanted := [name for name, own in SUFFIXES.items() if own == suffix.lower()]):
            kinds = ", ".join(dict.fromkeys(SUFFIXES.values()))
            raise CanvasError(f"The output's name says which format to write. End it in one of {kinds}.")
        workflow = copy.deepcopy(self.workflow)
        for node in workflow.values():
            inputs, kind = node["inputs"], node["class_type"]
            is_stock_mp4 = wanted == ["mp4"] and inputs.get("format", "auto") in ("auto", "mp4")
            if kind == "SaveVideo" and not is_stock_mp4:
                node["class_type"] = SAVE
                node["inputs"] = {name: inputs.get(name) for name in ("video", "filename_prefix")} | {
                    "format": wanted[0]
                }
            elif kind == SAVE and inputs.get("format") not in wanted:
                inputs["format"] = wanted[0]
        return Job(workflow, self.files)

    def with_seed(self, seed: int) -> "Job":
        workflow = copy.deepcopy(self.workflow)
        places = [
            (n["inputs"], name)
            for n in workflow.values()
            for name in ("seed", "noise_seed")
            if isinstance(n["inputs"].get(name), int)
        ]
        if not places:
            raise CanvasError("The workflow has no seed to set. Type it into the sampler instead of linking it.")
        for inputs, name in places:
            inputs[name] = seed
        return Job(workflow, self.files)

    def with_prompt(self, text: str) -> "Job":
        """Sets the text that the canvas's sampler gets, as a positive conditioning and as its own prompt."""
        workflow = copy.deepcopy(self.workflow)
        samplers = inputs_of(workflow, "VideoCanvasSampler", "VideoCanvasApply")
        starts = [inputs.get(name) for inputs in samplers for name in ("positive", "guider")]
        places = [place for start in starts for place in _text_inputs(workflow, start, set())]
        places += [(inputs, "prompt") for inputs in samplers if "prompt" in inputs]
        if not places:
            raise CanvasError(
                "The workflow has no text encoder before its sampler's positive input, so the prompt has no place."
            )
        for inputs, name in places:
            inputs[name] = text
        return Job(workflow, self.files)

    def for_server(self) -> "Job":
        return self.renamed({name: server_name(path) for name, path in self.files.items()})

    def renamed(self, names: Mapping[str, str]) -> "Job":
        return Job(
            rename_files(self.workflow, lambda name: names.get(name, name)),
            {names[name]: path for name, path in self.files.items()},
        )

    @property
    def key(self) -> str:
        return digest(json.dumps(self.for_server().workflow, sort_keys=True))


def _text_inputs(workflow: Workflow, link: Any, seen: set[str]) -> Iterator[tuple[dict[str, Any], str]]:
    if isinstance(link, list) and link[0] in workflow and link[0] not in seen:
        inputs = workflow[link[0]]["inputs"]
        yield from ((inputs, name) for name in ("text", "prompt") if name in inputs)
        yield from _text_inputs(workflow, inputs.get("positive") or inputs.get("conditioning"), seen | {link[0]})
