"""VideoCanvas: place pictures, cut-outs and clips anywhere in space and time, and a video model fills in the rest."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

WEB_DIRECTORY = "web"
LIBRARY = "videocanvas_core"


def _use_own_library() -> None:
    """A clone in custom_nodes holds the library but is not on the path, where another version may be installed."""
    file = Path(__file__).with_name(LIBRARY) / "__init__.py"
    spec = spec_from_file_location(LIBRARY, file)
    if LIBRARY not in sys.modules and file.is_file() and spec and spec.loader:
        sys.modules[LIBRARY] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[LIBRARY])


_use_own_library()


async def comfy_entrypoint() -> Any:
    from .nodes.extension import VideoCanvasExtension

    return VideoCanvasExtension()
