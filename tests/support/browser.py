"""ComfyUI's real front end in the system's Chromium."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, ConsoleMessage, Page, sync_playwright
from playwright.sync_api import TimeoutError as PageTimeout

NEWEST, OLDEST = "1.62.3", "1.47.12"
# The host's own noise: its offline policy blocks its own look-ups, and a new user has no files yet.
ROUTINE = "Content Security Policy", "/api/userdata", "/user.css", "/api/default_workflow"
ROUTINE += ("graph accessed before initialization",)  # 1.47.12 says so with no pack installed
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def front_end(version: str = NEWEST) -> tuple[str, str]:
    """The arguments that make a server use it. scripts/dev.py installs it."""
    return "--front-end-root", str(Path(sys.prefix, "front_ends", version, "comfyui_frontend_package", "static"))


@contextmanager
def launch() -> Iterator[Browser]:
    names = os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        raise RuntimeError("Chromium is not on PATH. Install it, or name it in CHROMIUM.")
    with sync_playwright() as playwright:
        # Only loopback resolves: the front end would otherwise ask model hubs about the workflows' download links.
        yield playwright.chromium.launch(
            executable_path=path, args=[*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


def open_comfy(browser: Browser, url: str, vue_nodes: bool = False) -> tuple[Page, list[str]]:
    """A ready page, and a list that collects its errors."""
    page = browser.new_page(viewport={"width": 1600, "height": 1000})
    settings = {
        "Comfy.TutorialCompleted": True,
        "Comfy.VueNodes.Enabled": vue_nodes,
        "Comfy.Minimap.Visible": False,
        "Comfy.ColorPalette": "dark",
    }
    page.request.post(f"{url}/api/settings", data=settings)
    errors: list[str] = []

    def note(message: ConsoleMessage) -> None:
        text = f"{message.text} ({message.location['url']})"
        if message.type == "error" and not any(each in text for each in ROUTINE):
            errors.append(text)

    page.on("pageerror", lambda error: errors.append(f"{error}\n{error.stack}"))
    page.on("console", note)
    page.goto(url)
    try:
        until_ready(page)
    except PageTimeout as error:
        raise RuntimeError(f"The page did not start. Its errors: {errors}") from error
    return page, errors


def until_ready(page: Page) -> None:
    page.wait_for_function("window.app?.extensionManager?.workflow?.activeWorkflow", timeout=180_000)
