"""The pack as ComfyUI loads it."""

import logging
import shutil
from pathlib import Path

import folder_paths
from comfy_api.latest import ComfyExtension, io

from videocanvas_core import cancelling

from . import canvas_nodes, editor_node, feature_nodes, sampling_nodes, take_nodes, training_node
from .backbones.registry import for_editor, node_modules
from .host.jobs import stop_if_cancelled
from .host.previews import add_routes

EXAMPLES = Path(__file__).parents[1] / "workflows" / "media"


def copy_examples() -> None:
    """The example workflows name their pictures and clips, and names resolve in the input folder only."""
    try:
        for source in EXAMPLES.rglob("*.*"):
            target = Path(folder_paths.get_input_directory(), source.relative_to(EXAMPLES))
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
    except OSError as error:
        logging.warning("VideoCanvas could not copy its example media to the input folder: %s", error)


class VideoCanvasExtension(ComfyExtension):
    async def on_load(self) -> None:
        add_routes(for_editor())
        copy_examples()
        cancelling.checks.append(stop_if_cancelled)

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        members = [
            member
            for module in (
                canvas_nodes,
                editor_node,
                feature_nodes,
                sampling_nodes,
                take_nodes,
                training_node,
                *node_modules(),
            )
            for member in vars(module).values()
        ]
        return [member for member in members if isinstance(member, type) and issubclass(member, io.ComfyNode)]
