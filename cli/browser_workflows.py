"""Workflows as the browser saves them, which comfy-cli turns into API format."""

import json
import urllib.request
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from videocanvas_core.errors import CanvasError

from .jobs import Convert
from .server import NoServer, full_url


def converter(servers: Callable[[], Sequence[str]]) -> Convert:
    """The file holds its settings by position, so a server must say what its nodes call them."""
    descriptions = cache(lambda: _node_descriptions(servers()))

    def convert(workflow: dict[str, Any], name: str) -> object:
        try:
            from comfy_cli.workflow_to_api import WorkflowConversionError, convert_ui_to_api
        except ImportError:
            raise CanvasError(
                f"{name} is as the browser saves it, which needs one more library: pip install comfy-cli. "
                "Or in ComfyUI, save it with File > Export (API)."
            ) from None
        try:
            return convert_ui_to_api(workflow, descriptions())
        except WorkflowConversionError as error:
            raise CanvasError(
                f"{name} cannot be read ({error}). In ComfyUI, save it with File > Export (API)."
            ) from None

    return convert


def _node_descriptions(urls: Sequence[str]) -> dict[str, Any]:
    faults = []
    for url in urls:
        try:
            with urllib.request.urlopen(f"{full_url(url)}/object_info", timeout=120) as response:
                return json.load(response)
        except (OSError, ValueError) as error:
            faults.append(f"{url} does not answer: {error}")
    raise NoServer("; ".join(faults))
