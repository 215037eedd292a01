"""Spreads jobs over servers, and skips the ones that are already done."""

import asyncio
import shutil
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import aiohttp
from tqdm import tqdm

from videocanvas_core.errors import CanvasError

from .client import Client, JobFailed, ServerLost
from .jobs import Job
from .server import LocalServer
from .writing import write_text

Status = Literal["done", "skipped", "failed", "no_server"]


@dataclass(frozen=True)
class Result:
    output: str
    status: Status
    server: str | None = None
    error: str | None = None
    report: str | None = None


def _receipt(output: Path) -> Path:
    """Holds the key of the job that made the output, so that a changed job is not taken for finished, and its size."""
    return output.with_name(f".{output.name}.job")


def _note(output: Path, job: Job, size: int) -> None:
    """Before the output is there, so that a kill cannot leave one that a rerun refuses as another job's."""
    if output.is_file() and output.stat().st_size == size:  # it would pass for the new one
        output.unlink()
    write_text(_receipt(output), f"{job.key} {size}")


def _noted(output: Path) -> list[str]:
    return _receipt(output).read_text("ascii", "replace").split() if _receipt(output).is_file() else []


def is_finished(output: Path, job: Job) -> bool:
    size = output.stat().st_size if output.is_file() else 0
    return size > 0 and _noted(output) in ([job.key], [job.key, str(size)])


class Servers(ExitStack):
    """Those at `urls`, or else a local one, which starts when it is first needed.

    That one's folder lies beside `output`, and outlives an unfinished render that has windows to resume from.
    """

    def __init__(self, urls: Sequence[str], output: Path) -> None:
        super().__init__()
        self.urls, self.unfinished = list(urls), False
        self.folder = output.resolve().with_name(f".{output.resolve().name}.server")

    def __call__(self) -> list[str]:
        if not self.urls:
            tqdm.write("Starting ComfyUI...", sys.stderr)
            self.unfinished = True
            self.callback(self._tidy)
            self.urls = [self.enter_context(LocalServer(self.folder)).url]
        return self.urls

    def _tidy(self) -> None:
        if not (self.unfinished and any(self.folder.glob("user/*/windows/*"))):
            shutil.rmtree(self.folder, ignore_errors=True)


def render_all(jobs: Mapping[Path, Job], servers: Servers, overwrite: bool = False) -> list[Result]:
    # A file that is only on the server may have changed there, which nothing here would show.
    trusted = {path: job for path, job in jobs.items() if not overwrite or job.files.keys() >= set(job.names)}
    results = {path: Result(str(path), "skipped") for path, job in trusted.items() if is_finished(path, job)}
    waiting = deque((path, job) for path, job in jobs.items() if path not in results)
    for path, _ in waiting:
        if path.is_file() and path.stat().st_size and not overwrite:
            raise CanvasError(f"{path} exists, and is not this job's result. Choose another name, or add --overwrite.")
    if waiting:
        asyncio.run(_spread(waiting, servers(), results))
    servers.unfinished = any(result.error for result in results.values())
    return [results[path] for path in jobs]


async def _spread(waiting: deque[tuple[Path, Job]], servers: Sequence[str], results: dict[Path, Result]) -> None:
    async def work(client: Client, position: int) -> None:
        while waiting:
            path, job = waiting.popleft()
            with tqdm(desc=path.name, position=position, unit="step", leave=len(servers) == 1) as bar:

                def progress(value: int, total: int, bar: tqdm = bar) -> None:
                    bar.total = total
                    bar.update(value - bar.n)

                try:
                    report = await client.render(job, path, progress, partial(_note, path, job))
                    results[path] = Result(str(path), "done", client.url, report=report)
                except (JobFailed, OSError) as error:
                    results[path] = Result(str(path), "failed", client.url, str(error))
                except ServerLost as error:
                    losses.append(str(error))
                    alive.remove(client)
                    waiting.appendleft((path, job))
                    return

    losses: list[str] = []
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=120)) as session:
        alive = [Client(session, url) for url in servers]
        while waiting and alive:  # a job may come back after the other servers have run out of work
            workers = [asyncio.create_task(work(client, position)) for position, client in enumerate(alive)]
            # This form waits for every worker to cancel its own job before the session closes.
            for outcome in await asyncio.gather(*workers, return_exceptions=True):
                if outcome:
                    raise outcome
    results |= {path: Result(str(path), "no_server", error="; ".join(losses)) for path, _ in waiting}
