"""Follows the jobs that hold an editor, and lists what they make. No browser needs to be open."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from typing import Any

from .job_takes import EDITOR, LIST, MASTER, Job, take_made
from .lines import lines, own_id, workflow_id
from .list_owners import latest_list, list_of, lists_saved_as
from .take_lists import TakeList, listed_in_workflow

POLL_SECONDS = 0.5


def _failure(status: Mapping[str, Any]) -> str:
    messages = dict(status["messages"])
    if "execution_interrupted" in messages:
        return "The run was cancelled. Finished windows are kept."
    return messages.get("execution_error", {}).get("exception_message", "").strip()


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
        takes = [take_made(job, editor, outputs) for editor in editors]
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
            if asked.get("saved"):  # perhaps over a relative, which has a list of its own
                others = {last_used or name, *lists_saved_as(workflow, original, asked.get("file"))}
                takes.take_in(take for other in sorted(others - {name}) for take in TakeList(other).read())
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
