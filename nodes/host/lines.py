"""The line of text on a sampler or a saver, by workflow id and node.

The host's own progress text makes a node taller, and that becomes a step in the user's undo history.
"""

import logging
from typing import Any

lines: dict[tuple[str, str], str] = {}


def workflow_id(extra_data: object) -> str:
    """Of a job. Empty if a program queued it."""
    match extra_data:
        case {"extra_pnginfo": {"workflow": {"id": str(workflow)}}}:
            return workflow
    return ""


def own_id(node: str) -> str:
    """Without the subgraphs that it is in."""
    return node.rpartition(":")[2]


def announce(hidden: Any, text: str) -> None:
    """Shows on the running node, until its job ends."""
    if hidden:
        from server import PromptServer

        logging.info("VideoCanvas: %s", text)
        for item in PromptServer.instance.prompt_queue.get_current_queue_volatile()[0]:
            lines[workflow_id(item[3]), own_id(hidden.unique_id)] = text
            PromptServer.instance.send_sync("videocanvas.line", {})
