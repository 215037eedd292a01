"""What a whole job costs a real ComfyUI server, which is started for it alone."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ..cli.server import LocalServer
from ..tests.support.api import events_of, node, save_video

Workflow = dict[str, Any]


@dataclass(frozen=True)
class Spent:
    seconds: float  # of CPU time, from Run to the saved file
    megabytes: float  # the server's peak


def served(workflow: Workflow, *files: Path) -> Spent:
    """The server's first job, through the stock Save Video. Only its `model` node has been run before."""
    with tempfile.TemporaryDirectory() as name:
        for kind, paths in (("input", files), ("custom_nodes", [Path(__file__).with_name("model_pack.py")])):
            Path(name, kind).mkdir()
            for path in paths:
                shutil.copy(path, Path(name, kind))
        with LocalServer(Path(name), cpu=True) as server:
            events_of(server, {"model": workflow["model"], "loaded": node("PreviewAny", source=["model", 0])})
            process = psutil.Process(server.process.pid)
            while process.cpu_percent(0.5):  # the host collects its garbage after that run
                pass
            before = sum(process.cpu_times()[:2])
            events_of(server, workflow | {"save": save_video("saved")})
            seconds = sum(process.cpu_times()[:2]) - before
            status = Path(f"/proc/{process.pid}/status").read_text("utf-8")
            return Spent(seconds, int(status.partition("VmHWM:")[2].split()[0]) / 1024)
