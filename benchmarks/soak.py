"""Two hundred mixed jobs on one server, with cancels and failures among them: does anything pile up?"""

import argparse
import asyncio
import contextlib
import json
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import aiohttp
import psutil

from ..cli.client import Client, JobFailed
from ..cli.jobs import EDITOR, Job, inputs_of
from ..cli.render import SKETCH_WORKFLOW
from ..cli.server import LocalServer
from .sketch_lab import table


def mixed_job(number: int) -> Job:
    rng, job = Random(number), Job.load(SKETCH_WORKFLOW).with_seed(number)
    name = rng.choice(["start.png", "cutout.png", "clip.mp4"]) if number % 7 else "missing.png"
    placement = {
        "file": f"videocanvas/{name}",
        "frame": rng.randrange(5) if number % 11 else 999,
        "x": rng.uniform(0, 0.3),
        "width": 0.7,
    }
    layout = {"version": 1, "width": 48, "height": 48, "length": rng.choice([5, 9, 9, 41]), "placements": [placement]}
    inputs_of(job.workflow, EDITOR)[0]["layout"] = json.dumps(layout)
    inputs_of(job.workflow, "VideoCanvasSampler")[0]["steps"] = 2 if number % 9 else 5000
    return job


async def soak(server: LocalServer, jobs: int) -> None:
    outcomes, rows = Counter[str](), []
    async with aiohttp.ClientSession() as session:
        client = Client(session, server.url)
        for number in range(1, jobs + 1):
            started = asyncio.Event()
            task = asyncio.create_task(
                client.render(mixed_job(number), server.folder / "latest.mp4", lambda *_, event=started: event.set())
            )
            if number % 9 == 0:
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(started.wait(), 2)
                task.cancel()
            try:
                await task
                outcomes["done"] += 1
            except (JobFailed, asyncio.CancelledError) as error:
                outcomes["failed" if isinstance(error, JobFailed) else "cancelled"] += 1
            if number % (jobs // 4) == 0:
                process, files = (
                    psutil.Process(server.process.pid),
                    [p for name in ("temp", "user") for p in (server.folder / name).rglob("*")],
                )
                strays = sum(path.is_file() and path.suffix != ".safetensors" for path in files)
                rows.append((number, process.memory_info().rss >> 20, len(process.open_files()), strays))
    print(dict(outcomes), table(("jobs", "server MB", "open files", "files besides saved windows"), rows), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    # By default ComfyUI keeps every old output until memory is short, which would hide a leak of ours.
    with tempfile.TemporaryDirectory() as folder, LocalServer(Path(folder), arguments=("--cache-classic",)) as server:
        asyncio.run(soak(server, parser.parse_args().jobs))


if __name__ == "__main__":
    main()
