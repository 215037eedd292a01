"""Follows the jobs that hold an editor, and lists what they make. No browser needs to be open."""

import asyncio
import json
import logging
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from comfy_execution.graph_utils import is_link

from videocanvas_core.digest import digest

from .lines import lines, own_id, workflow_id
from .list_owners import latest_list, list_of
from .take_lists import ListedTake, TakeList, listed_in_workflow

EDITOR, SAVE_TAKE = "VideoCanvasEditor", "VideoCanvasSaveTake"
MASTER = "master"  # the id of the node that the editor queues to save a master
LIST = "videocanvas_takes"  # in a job's extra data, the name of the list that its takes go into
CLIPS = (".mp4", ".m4v", ".mov", ".webm", ".mkv")
POLL_SECONDS = 0.5


class Job:
    """An item of the host's queue."""

    def __init__(self, item: Any) -> None:
        _, self.id, self.prompt, extra, self.targets = item[:5]
        self.workflow, self.list = workflow_id(extra), extra.get(LIST, "")

    @property
    def editors(self) -> set[str]:
        """Those that it is run for. A master's job holds the whole workflow, but runs none of it."""
        return self.editors_behind(self.prompt if MASTER in self.prompt else self.targets)

    def editors_behind(self, nodes: Iterable[str]) -> set[str]:
        return self.of_kind(EDITOR, self.behind(nodes))

    def of_kind(self, kind: str, nodes: Iterable[str]) -> set[str]:
        return {node for node in nodes if self.prompt[node]["class_type"] == kind}

    def depth(self, node: str) -> int:
        return len(self.behind([node]))

    def behind(self, nodes: Iterable[str]) -> set[str]:
        found, pending = set(), list(nodes)
        while pending:
            if (node := pending.pop()) in self.prompt and node not in found:
                found.add(node)
                pending += [value[0] for value in self.prompt[node]["inputs"].values() if is_link(value)]
        return found


def _name(file: Mapping[str, str]) -> str:
    return "/".join(filter(None, (file.get("subfolder"), f"{file['filename']} [{file['type']}]")))


def _failure(status: Mapping[str, Any]) -> str:
    messages = dict(status["messages"])
    if "execution_interrupted" in messages:
        return "The run was cancelled. Finished windows are kept."
    return messages.get("execution_error", {}).get("exception_message", "").strip()


def _final(job: Job, saver: str, made: Mapping[str, Any]) -> str | None:
    """The saved take that a node's video was decoded from."""
    decoder = max(job.of_kind("DecodeVideo", job.behind([saver])), key=job.depth, default=None)
    latent = decoder and job.prompt[decoder]["inputs"]["latent"]
    takes = (
        made[node]["takes"] for node in job.of_kind(SAVE_TAKE, made) if job.prompt[node]["inputs"]["latent"] == latent
    )
    return next((_name(files[-1]) for files in takes), None)


def _take(job: Job, editor: str, outputs: Mapping[str, Any]) -> ListedTake:
    made = {node: output for node, output in outputs.items() if editor in job.editors_behind([node])}
    videos = [
        (node, file) for node in made for file in made[node].get("images", ()) if file["filename"].endswith(CLIPS)
    ]
    # A saved video comes before a preview, and a later stage before a draft.
    saver, video = max(
        reversed(videos), key=lambda v: (v[1]["type"] == "output", job.depth(v[0])), default=(None, None)
    )
    files = [_name(file) for output in made.values() for file in output.get("takes", ())]
    layout = job.prompt[editor]["inputs"]["layout"]
    return ListedTake(
        editor=own_id(editor),
        video=video and _name(video),
        files=files,
        final=_final(job, saver, made) if saver else files[0] if len(files) == 1 else None,
        inputs=outputs.get(editor, {}).get("videocanvas", [{}])[0],
        recipe=digest(json.dumps(job.prompt, sort_keys=True)),
        layout=layout if isinstance(layout, str) else None,
    )


class Runs:
    def __init__(self, queue: Any) -> None:
        self.queue, self.lock = queue, threading.RLock()
        self.seen: set[str] = set()
        self.lists: dict[tuple[str, str], str] = {}  # by page and workflow id: the one that it last asked for
        self.endings: dict[tuple[str, str], dict[str, Any]] = {}  # by list and editor: how its last run ended
        self.watcher: asyncio.Task[None] | None = None

    def on_prompt(self, request: dict[str, Any]) -> dict[str, Any]:
        workflow, page = workflow_id(request.get("extra_data")), request.get("client_id", "")
        if workflow and any(node.get("class_type") == EDITOR for node in request.get("prompt", {}).values()):
            with self.lock:
                request["extra_data"][LIST] = self.lists.get((page, workflow)) or latest_list(workflow)
        if not self.watcher or self.watcher.done():
            self.watcher = asyncio.create_task(self._watch())
        return request

    async def _watch(self) -> None:
        """The host tells only its clients when a job ends."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self._collect)
            if not self.queue.get_tasks_remaining() and self.queue.get_history().keys() <= self.seen:
                return

    def _collect(self) -> None:
        with self.lock:
            history = self.queue.get_history()
            ended = [entry for name, entry in history.items() if name not in self.seen]
            self.seen = set(history)
            for entry in ended:
                try:
                    self._note(Job(entry["prompt"]), entry.get("outputs", {}), _failure(entry["status"]))
                except Exception:  # other packs' outputs may have any shape
                    logging.exception("VideoCanvas could not list a run as a take.")

    def _note(self, job: Job, outputs: Mapping[str, Any], failure: str) -> None:
        editors = sorted(job.editors) if job.list else []
        takes = [_take(job, editor, outputs) for editor in editors]
        made = [take for take in takes if (take.video or take.files) and not failure and MASTER not in job.prompt]
        if made:
            TakeList(job.list).add(made)
        for node, fields in job.prompt.items():
            if fields["class_type"] == "VideoCanvasSampler":
                lines.pop((job.workflow, own_id(node)), None)
            elif outputs.get(node, {}).keys() & {"takes", "masters"}:
                lines[job.workflow, own_id(node)] = " ".join(outputs[node].get("text", ()))
        notice = " ".join(outputs.get(MASTER, {}).get("text", ()))
        for take in takes:
            ending = {"job": job.id, "failure": failure, "notice": notice, "take": take.number, "inputs": take.inputs}
            self.endings[job.list, take.editor] = ending

    def takes(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        """For one editor of a workflow: all the workflow's takes, and the state of that editor's runs."""
        workflow, editor = asked["workflow"], asked["editor"]
        page, original = asked.get("page", ""), asked.get("original")
        # Before the history, so that a job that ends meanwhile is not missed by both.
        running, waiting = self.queue.get_current_queue_volatile()
        with self.lock:
            self._collect()
            last_used = self.lists.get((page, workflow)) or self.lists.get((page, original or workflow))
            name = list_of(workflow, asked.get("file"), original, self.lists.get((page, original or workflow)))
            self.lists[page, workflow], takes = name, TakeList(name)
            if asked.get("saved") and last_used and last_used != name:  # over a workflow that has a list
                takes.take_in(TakeList(last_used).read())
            if asked.get("listed"):
                takes.take_in(listed_in_workflow(editor, asked["listed"]))
            jobs = (job for job in map(Job, running + waiting) if job.list == name)
            return {
                "takes": takes.shown(asked.get("after", 0)),
                "running": sum(editor in map(own_id, job.editors) for job in jobs),
                "ending": self.endings.get((name, editor)),
            }

    def line(self, asked: Mapping[str, Any]) -> str:
        self._collect()
        return lines.get((asked["workflow"], asked["node"]), "")
