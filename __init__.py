"""VideoCanvas: place pictures, cut-outs and clips anywhere in space and time, and a video model fills in the rest."""

from typing import Any

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> Any:
    from .nodes.extension import VideoCanvasExtension

    return VideoCanvasExtension()
