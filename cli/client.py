"""One ComfyUI server, over its own HTTP and websocket API."""

import asyncio
import contextlib
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import aiohttp

from videocanvas_core.whole_files import written_whole

from .jobs import Job, members, server_name
from .server import full_url

POLL_SECONDS = 0.5
PATIENCE = 6  # polls in a row that may fail before the server counts as dead
NAMES = 10  # that are tried for one upload
VIDEO_SUFFIXES = (".mp4", ".mov", ".webm", ".mkv")
NETWORK_ERRORS = (aiohttp.ClientError, asyncio.TimeoutError)


class JobFailed(Exception):
    """The server is well, but refused or could not finish this job."""


class ServerLost(Exception):
    """The job should move to another server."""


class Client:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self.session, self.id = session, uuid.uuid4().hex
        self.url = full_url(url)

    async def call(self, path: str, body: Any = None, **options: Any) -> Any:
        method = "GET" if body is None and not options else "POST"
        async with self.session.request(method, self.url + path, json=body, **options) as response:
            if response.status == 400 and response.content_type == "application/json":
                raise JobFailed(_refusal(await response.json()))
            if response.status == 413:
                raise JobFailed("A file is too large for this server. Start ComfyUI with a higher --max-upload-size.")
            response.raise_for_status()
            return await response.json() if response.content_type == "application/json" else None

    async def _has(self, name: str, path: Path) -> bool:
        """Sends a file that the server lacks. False if that name is another's, such as one that a crash cut short.

        A name says what a file holds, so one of the right size is this one. The host writes an upload only when it has
        all of it, and never over another file unless it is told to.
        """
        folder, _, filename = name.rpartition("/")
        query = {"filename": filename, "subfolder": folder, "type": "input"}
        async with self.session.head(f"{self.url}/view", params=query) as response:
            if response.status == 200 and response.content_length is not None:
                return response.content_length == path.stat().st_size
        form = aiohttp.FormData({"subfolder": folder}, quote_fields=False)
        with path.open("rb") as file:
            form.add_field("image", file, filename=filename)
            return (await self.call("/upload/image", data=form))["name"] == filename

    async def upload(self, path: Path) -> str:
        """The name under which the server has all of a file or sequence."""
        for attempt in range(NAMES):
            for member, file in members(name := server_name(path, attempt), path).items():
                if not await self._has(member, file):
                    break
            else:
                return name
        raise JobFailed(f"{path.name} does not arrive whole on the server. Check that its disk is not full.")

    async def render(
        self,
        job: Job,
        target: Path,
        progress: Callable[[int, int], None],
        arrived: Callable[[int], None] = lambda _: None,
    ) -> str:
        """Runs a job, downloads its video and gives the text that its nodes showed, such as the report.

        `arrived` gets the video's size just before that gets its name.
        Cancelling this cancels that job on the server, and no other.
        """
        prompt_id = str(uuid.uuid4())
        watcher = asyncio.create_task(self._watch(prompt_id, progress))
        try:
            job = job.renamed({name: await self.upload(path) for name, path in job.files.items()})
            body = {"prompt": job.workflow, "prompt_id": prompt_id, "client_id": self.id}
            if (reply := await self.call("/prompt", body))["node_errors"]:  # queued all the same, for its other outputs
                await self.cancel(prompt_id)
                raise JobFailed(_refusal(reply))
            await self._download(_video(entry := await self.finished(prompt_id)), target, arrived)
            # A saver's sentence names a file on the server, and not the one that was downloaded.
            outputs = (output for output in entry["outputs"].values() if not output.keys() & {"takes", "masters"})
            shown = (str(text) for output in outputs for text in output.get("text") or ())
            return "\n\n".join(dict.fromkeys(shown))
        except NETWORK_ERRORS as error:
            raise ServerLost(f"{self.url} does not answer: {error or type(error).__name__}") from error
        except asyncio.CancelledError:
            with contextlib.suppress(*NETWORK_ERRORS):
                await asyncio.wait_for(self.cancel(prompt_id), 5)
            raise
        finally:
            watcher.cancel()

    async def cancel(self, prompt_id: str) -> None:
        await self.call("/queue", {"delete": [prompt_id]})
        await self.call("/interrupt", {"prompt_id": prompt_id})

    async def finished(self, prompt_id: str) -> dict[str, Any]:
        """The job's history entry. It is polled, so nothing depends on the websocket."""
        failures = 0
        while True:
            try:
                queue, history = await self.call("/queue"), await self.call(f"/history/{prompt_id}")
            except NETWORK_ERRORS:
                if (failures := failures + 1) >= PATIENCE:
                    raise
            else:
                failures = 0
                if prompt_id in history:
                    return history[prompt_id]
                if not any(item[1] == prompt_id for item in queue["queue_running"] + queue["queue_pending"]):
                    raise ServerLost(f"{self.url} no longer has the job: it was restarted, or its queue was cleared")
            await asyncio.sleep(POLL_SECONDS)

    async def _watch(self, prompt_id: str, progress: Callable[[int, int], None]) -> None:
        while True:
            with contextlib.suppress(*NETWORK_ERRORS):
                async with self.session.ws_connect(f"{self.url}/ws", params={"clientId": self.id}) as socket:
                    async for message in socket:
                        event = message.json() if message.type == aiohttp.WSMsgType.TEXT else {}
                        if event.get("type") == "progress" and event["data"].get("prompt_id") == prompt_id:
                            progress(event["data"]["value"], event["data"]["max"])
            await asyncio.sleep(POLL_SECONDS)

    async def _download(self, file: dict[str, str], target: Path, arrived: Callable[[int], None]) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(target) as partial:
            async with self.session.get(f"{self.url}/view", params=file, raise_for_status=True) as response:
                with partial.open("wb") as out:
                    async for block in response.content.iter_chunked(1 << 20):
                        out.write(block)
            if not partial.stat().st_size:
                raise JobFailed("The server's video is empty. Check that its disk is not full.")
            arrived(partial.stat().st_size)


def _refusal(reply: dict[str, Any]) -> str:
    problems = [problem for node in reply.get("node_errors", {}).values() for problem in node["errors"]]
    return " ".join(f"{p['message']}: {p['details']}" for p in problems or [reply["error"]])


def _video(entry: dict[str, Any]) -> dict[str, str]:
    for kind, details in entry["status"]["messages"]:
        if kind == "execution_error":
            raise JobFailed(f"{details['node_type']}: {details['exception_message'].strip()}")
        if kind == "execution_interrupted":
            raise JobFailed("It was cancelled on the server.")
    files = [
        item
        for output in entry["outputs"].values()
        for items in ([output["masters"]] if "masters" in output else output.values())
        if isinstance(items, list)
        for item in items
    ]
    videos = [
        f for f in files if isinstance(f, dict) and f.get("type") == "output" and f["filename"].endswith(VIDEO_SUFFIXES)
    ]
    if len(videos) != 1:
        raise JobFailed(
            f"The workflow saved {len(videos)} videos. It needs exactly one Save Video or Save Master node."
        )
    return {name: videos[0][name] for name in ("filename", "subfolder", "type")}
