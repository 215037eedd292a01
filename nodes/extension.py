"""The pack as ComfyUI loads it."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import ComfyExtension, io

from videocanvas_core import cancelling
from videocanvas_core.whole_files import written_whole

from . import canvas_nodes, editor_node, feature_nodes, sampling_nodes, take_nodes, training_node
from .backbones.registry import node_modules
from .engine.forecast import Forecast
from .host.jobs import stop_if_cancelled
from .host.routes import add_routes

EXAMPLES = Path(__file__).parents[1] / "workflows" / "media"


def copy_examples() -> None:
    """The example workflows name their pictures and clips, and names resolve in the input folder only."""
    try:
        for source in EXAMPLES.rglob("*.*"):
            target = Path(folder_paths.get_input_directory(), source.relative_to(EXAMPLES))
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with written_whole(target) as written:
                    shutil.copyfile(source, written)
    except OSError as error:
        logging.warning("VideoCanvas could not copy its example media to the input folder: %s", error)


def node_classes() -> dict[str, type[io.ComfyNode]]:
    modules = canvas_nodes, editor_node, feature_nodes, sampling_nodes, take_nodes, training_node, *node_modules()
    members = (member for module in modules for member in vars(module).values() if isinstance(member, type))
    classes: list[type[io.ComfyNode]] = [member for member in members if issubclass(member, io.ComfyNode)]
    return {each.define_schema().node_id: each for each in classes}


class VideoCanvasExtension(ComfyExtension):
    async def on_load(self) -> None:
        nodes = node_classes()

        def forecast(asked: Mapping[str, Any]) -> Forecast:
            return Forecast(nodes, asked["graph"], asked["editor"], asked["lastRun"])

        add_routes(
            {
                "forecast": lambda asked: forecast(asked).answer(asked["encoder"]),
                "cuts": lambda asked: forecast(asked).cuts(),
            }
        )
        copy_examples()
        cancelling.checks.append(stop_if_cancelled)

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return list(node_classes().values())
