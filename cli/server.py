"""A private ComfyUI on loopback, with this pack installed, for as long as it is needed."""

import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import videocanvas_core
from videocanvas_core.errors import CanvasError

from .host import has_accelerator, host_path

PACK = Path(__file__).parents[1]
PARTS = ("nodes", "web", "weights", "workflows")
START_SECONDS = 300
UPLOAD_MEGABYTES = 1 << 20  # it serves only this program, on this machine


class NoServer(Exception):
    """None of the servers answers."""


def full_url(url: str) -> str:
    return (url if "://" in url else f"http://{url}").rstrip("/")


class LocalServer:
    """Inputs, outputs and settings live in `folder`; of the user's ComfyUI only the code and models are read."""

    def __init__(self, folder: Path, cpu: bool = False, arguments: tuple[str, ...] = ()) -> None:
        self.folder, self.host, self.log = folder, host_path(), folder / "server.log"
        self.arguments = (*arguments, "--cpu") if cpu or not has_accelerator() else arguments

    def __enter__(self) -> "LocalServer":
        target = self.folder / "custom_nodes" / "videocanvas"
        for part in PARTS:
            shutil.copytree(PACK / part, target / part, dirs_exist_ok=True)
        shutil.copytree(Path(videocanvas_core.__file__).parent, target / "videocanvas_core", dirs_exist_ok=True)
        shutil.copy(PACK / "__init__.py", target)
        (self.folder / "user").mkdir(exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "main.py", "--listen", "127.0.0.1", "--port", str(port), "--disable-api-nodes"]
        command += ["--base-directory", str(self.folder), "--database-url", "sqlite:///:memory:", *self.arguments]
        command += ["--max-upload-size", str(UPLOAD_MEGABYTES)]
        if (self.host / "models").is_dir() and "--models-directory" not in self.arguments:
            command += ["--models-directory", str(self.host / "models")]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, cwd=self.host, stdout=log, stderr=subprocess.STDOUT)
        try:
            self._wait(port)
        except BaseException:
            self.__exit__()
            raise
        return self

    def _wait(self, port: int) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            time.sleep(0.1)
        ending = self.log.read_text("utf-8", "replace")[-1500:]
        raise CanvasError(f"ComfyUI did not start with this Python. Its log ends:\n{ending}")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
