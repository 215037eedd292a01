"""Spreads jobs over servers, and skips the ones that are already done."""

import asyncio
import shutil
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import aiohttp
from tqdm import tqdm

from videocanvas_core.errors import CanvasError

from .client import Client, JobFailed, ServerLost
from .jobs import Job
from .server import LocalServer

Status = Literal["done", "skipped", "failed", "no_server"]


@dataclass(frozen=True)
class Result:
    output: str
    status: Status
    server: str | None = None
    error: str | None = None
    report: str | None = None


def _receipt(output: Path) -> Path:
    """Holds the key of the job that made the output, so that a changed job is not taken for finished."""
    return output.with_name(f".{output.name}.job")


def is_finished(output: Path, job: Job) -> bool:
    return output.is_file() and _receipt(output).is_file() and _receipt(output).read_text("ascii") == job.key


def render_all(jobs: Mapping[Path, Job], servers: Sequence[str], overwrite: bool = False) -> list[Result]:
    """With no servers, a local one is started if there is anything to do."""
    results = {path: Result(str(path), "skipped") for path, job in jobs.items() if is_finished(path, job)}
    waiting = deque((path, job) for path, job in jobs.items() if path not in results)
    for path, _ in waiting:
        if path.exists() and not overwrite:
            raise CanvasError(f"{path} exists, and is not this job's result. Choose another name, or add --overwrite.")
    with _local_server(dict(waiting)) if waiting and not servers else nullcontext(servers) as urls:
        asyncio.run(_spread(waiting, urls, results))
    return [results[path] for path in jobs]


@contextmanager
def _local_server(jobs: Mapping[Path, Job]) -> Iterator[Sequence[str]]:
    """Its folder lies beside the outputs, and outlives an unfinished render that has windows to resume from."""
    last = list(jobs)[-1].resolve()
    folder = last.with_name(f".{last.name}.server")
    tqdm.write("Starting ComfyUI...", sys.stderr)
    try:
        with LocalServer(folder) as server:
            yield [server.url]
    finally:
        if all(is_finished(*job) for job in jobs.items()) or not any(folder.glob("user/*/windows/*")):
            shutil.rmtree(folder, ignore_errors=True)


async def _spread(waiting: deque[tuple[Path, Job]], servers: Sequence[str], results: dict[Path, Result]) -> None:
    async def work(client: Client, position: int) -> None:
        while waiting:
            path, job = waiting.popleft()
            with tqdm(desc=path.name, position=position, unit="step", leave=len(servers) == 1) as bar:

                def progress(value: int, total: int, bar: tqdm = bar) -> None:
                    bar.total = total
                    bar.update(value - bar.n)

                try:
                    report = await client.render(job, path, progress)
                    _receipt(path).write_text(job.key, "ascii")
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
