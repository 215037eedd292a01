"""What a finished job made from an editor's canvas."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from comfy_execution.graph_utils import is_link

from videocanvas_core.digest import digest

from .lines import own_id, workflow_id
from .run_workflows import keep_workflow
from .take_lists import ListedTake

EDITOR, LOAD_TAKE, DECODER = "VideoCanvasEditor", "VideoCanvasLoadTake", "DecodeVideo"
SAMPLING = {"VideoCanvasSampler", "VideoCanvasApply"}
MASTER = "master"  # the id of the node that the editor queues to save a master
WORKFLOW = "videocanvas_workflow"  # in that node's `_meta`, the name of the workflow that it embeds
LIST = "videocanvas_takes"  # in a job's extra data, the name of the list that its takes go into
CLIPS = (".mp4", ".m4v", ".mov", ".webm", ".mkv")


class Job:
    """An item of the host's queue."""

    def __init__(self, item: Any) -> None:
        _, self.id, self.prompt, extra, self.targets = item[:5]
        self.workflow, self.list = workflow_id(extra), extra.get(LIST, "")
        self.metadata = {**(extra.get("extra_pnginfo") or {}), "prompt": self.prompt}

    @property
    def editors(self) -> set[str]:
        """Those that it is run for. A master's job holds the whole workflow, but runs none of it."""
        return self.behind(self.prompt if MASTER in self.prompt else self.targets, EDITOR)

    def behind(self, nodes: Iterable[str], kind: str | None = None) -> set[str]:
        found, pending = set(), list(nodes)
        while pending:
            if (node := pending.pop()) in self.prompt and node not in found:
                found.add(node)
                pending += [value[0] for value in self.prompt[node]["inputs"].values() if is_link(value)]
        return {node for node in found if kind in (None, self.prompt[node]["class_type"])}

    def depth(self, node: str) -> int:
        return len(self.behind([node]))


def _name(file: Mapping[str, str]) -> str:
    return "/".join(filter(None, (file.get("subfolder"), f"{file['filename']} [{file['type']}]")))


def _saves(output: Mapping[str, Any]) -> bool:
    """Whether a node's output lists a file in the output folder, under any key."""
    listed = (each for value in output.values() if isinstance(value, list) for each in value)
    return any(isinstance(each, dict) and each.get("type") == "output" for each in listed)


def _delivery(job: Job, saver: str, made: Mapping[str, Any]) -> dict[str, Any] | None:
    """The nodes that made a saver's or decoder's video, but from saved takes. None if they would sample."""
    saved = {
        tuple(job.prompt[node]["inputs"]["latent"]): _name(output["takes"][-1])
        for node, output in made.items()
        if job.prompt[node]["class_type"] == "VideoCanvasSaveTake"
    }
    nodes: dict[str, Any] = {}

    def copied(value: Any) -> Any:
        if not is_link(value):
            return value
        if file := saved.get(tuple(value)):
            nodes[key := f"{MASTER}_take_{value[0]}"] = {"class_type": LOAD_TAKE, "inputs": {"file": file}}
            return [key, 0]
        if (key := f"{MASTER}_{value[0]}") not in nodes:
            node = job.prompt[value[0]]
            inputs = {name: copied(each) for name, each in node["inputs"].items()}
            nodes[key] = {"class_type": node["class_type"], "inputs": inputs}
        return [key, value[1]]

    given = job.prompt[saver]["inputs"]
    images, fps = given.get("images"), given.get("fps", given.get("frame_rate"))
    source = job.prompt[images[0]] if is_link(images) else {}
    if is_link(given.get("video")):
        video = copied(given["video"])
    elif source.get("class_type") == "GetVideoComponents" and given.get("audio", images)[0] == images[0]:
        video = copied(source["inputs"]["video"])  # which need not be held in memory
    elif source and fps:
        parts = {"images": images, "fps": fps, "audio": given.get("audio")}
        inputs = {name: copied(each) for name, each in parts.items() if each}
        nodes[key := f"{MASTER}_video_{saver}"] = {"class_type": "CreateVideo", "inputs": inputs}
        video = [key, 0]
    else:
        decoder = max(job.behind([saver], DECODER), key=job.depth, default=None)
        video = decoder and copied([decoder, 0])
    if not video or not SAMPLING.isdisjoint(node["class_type"] for node in nodes.values()):
        return None
    notes = {WORKFLOW: keep_workflow(job.metadata)}
    return nodes | {MASTER: {"class_type": "VideoCanvasSave", "inputs": {"video": video}, "_meta": notes}}


def take_made(job: Job, editor: str, outputs: Mapping[str, Any]) -> ListedTake:
    made = {node: output for node, output in outputs.items() if editor in job.behind([node])}
    videos = [(n, file) for n in made for file in made[n].get("images", ()) if file["filename"].endswith(CLIPS)]
    # A saved video comes before a preview, and a later stage before a draft.
    videos.sort(key=lambda video: (video[1]["type"] == "output", job.depth(video[0])))
    files = [_name(file) for output in made.values() for file in output.get("takes", ())]
    # Another pack's saver may show its video in a way of its own. Of several, any might be a mere thumbnail.
    readers = [node for node in made if job.behind([node], DECODER)]
    savers = [videos[-1][0]] if videos else [node for node in readers if _saves(made[node])]
    last = max(savers if len(savers) == 1 else job.behind(readers, DECODER), key=job.depth, default=None)
    layout = job.prompt[editor]["inputs"]["layout"]
    return ListedTake(
        editor=own_id(editor),
        video=_name(videos[-1][1]) if videos else None,
        files=files,
        delivery=_delivery(job, last, made) if last else None,
        final=files[0] if len(files) == 1 and not videos else None,
        inputs=outputs.get(editor, {}).get("videocanvas", [{}])[0],
        recipe=digest(json.dumps(job.prompt, sort_keys=True)),
        layout=layout if isinstance(layout, str) else None,
    )
