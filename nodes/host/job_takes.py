"""What a finished job made from an editor's canvas."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from comfy_execution.graph_utils import is_link

from videocanvas_core.digest import digest

from .lines import own_id, workflow_id
from .take_lists import ListedTake

EDITOR, LOAD_TAKE = "VideoCanvasEditor", "VideoCanvasLoadTake"
SAMPLING = {"VideoCanvasSampler", "VideoCanvasApply"}
MASTER = "master"  # the id of the node that the editor queues to save a master
LIST = "videocanvas_takes"  # in a job's extra data, the name of the list that its takes go into
CLIPS = (".mp4", ".m4v", ".mov", ".webm", ".mkv")


class Job:
    """An item of the host's queue."""

    def __init__(self, item: Any) -> None:
        _, self.id, self.prompt, extra, self.targets = item[:5]
        self.workflow, self.list = workflow_id(extra), extra.get(LIST, "")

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


def _delivery(job: Job, saver: str, made: Mapping[str, Any]) -> dict[str, Any] | None:
    """The nodes that made a saver's video, as they were set, but from saved takes. None if they would sample."""
    saved = {
        tuple(job.prompt[node]["inputs"]["latent"]): _name(output["takes"][-1])
        for node, output in made.items()
        if job.prompt[node]["class_type"] == "VideoCanvasSaveTake"
    }
    nodes: dict[str, Any] = {}

    def copied(link: Sequence[Any]) -> list[Any]:
        if file := saved.get(tuple(link)):
            nodes[key := f"{MASTER}_take_{link[0]}"] = {"class_type": LOAD_TAKE, "inputs": {"file": file}}
            return [key, 0]
        if (key := f"{MASTER}_{link[0]}") not in nodes:
            node = job.prompt[link[0]]
            inputs = {name: copied(value) if is_link(value) else value for name, value in node["inputs"].items()}
            nodes[key] = {"class_type": node["class_type"], "inputs": inputs}
        return [key, link[1]]

    decoder = max(job.behind([saver], "DecodeVideo"), key=job.depth, default=None)
    if is_link(video := job.prompt[saver]["inputs"].get("video", decoder and [decoder, 0])):
        nodes[MASTER] = {"class_type": "VideoCanvasSave", "inputs": {"video": copied(video)}}
    return nodes if nodes and SAMPLING.isdisjoint(node["class_type"] for node in nodes.values()) else None


def take_made(job: Job, editor: str, outputs: Mapping[str, Any]) -> ListedTake:
    made = {node: output for node, output in outputs.items() if editor in job.behind([node])}
    videos = [(n, file) for n in made for file in made[n].get("images", ()) if file["filename"].endswith(CLIPS)]
    # A saved video comes before a preview, and a later stage before a draft.
    videos.sort(key=lambda video: (video[1]["type"] == "output", job.depth(video[0])))
    files = [_name(file) for output in made.values() for file in output.get("takes", ())]
    layout = job.prompt[editor]["inputs"]["layout"]
    return ListedTake(
        editor=own_id(editor),
        video=_name(videos[-1][1]) if videos else None,
        files=files,
        delivery=_delivery(job, videos[-1][0], made) if videos else None,
        final=files[0] if len(files) == 1 and not videos else None,
        inputs=outputs.get(editor, {}).get("videocanvas", [{}])[0],
        recipe=digest(json.dumps(job.prompt, sort_keys=True)),
        layout=layout if isinstance(layout, str) else None,
    )
