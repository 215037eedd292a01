"""The editor's node. Its widget lives in web/."""

from comfy_api.latest import io

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import SOCKETS, Layout
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.errors import CanvasError

from .host import sockets
from .host.inputs import file_fingerprint, load_patch
from .host.previews import described
from .host.sockets import CATEGORY, CanvasSocket, PatchSocket


class VideoCanvasEditor(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "A patch made upstream, to place like any file."
        patches = [PatchSocket.Input(name, optional=True, tooltip=tooltip) for name in SOCKETS]
        return io.Schema(
            node_id="VideoCanvasEditor",
            display_name="VideoCanvas Editor",
            category=CATEGORY,
            description="Arrange pictures, cut-outs and clips in space and time by hand.",
            search_aliases=["timeline editor", "canvas editor", "storyboard", "layout"],
            has_intermediate_output=True,
            inputs=[
                CanvasSocket.Input(
                    "canvas",
                    optional=True,
                    tooltip="A canvas to build on. It then sets the size, length and frame rate.",
                ),
                *patches[:4],
                io.String.Input(
                    "layout",
                    default='{"version": 1}',
                    socketless=True,
                    extra_dict={"widgetType": "VIDEOCANVAS_LAYOUT"},
                    tooltip="The whole arrangement, as layout JSON.",
                ),
                *patches[4:],
            ],
            outputs=[sockets.canvas_output()],
        )

    @classmethod
    def fingerprint_inputs(cls, layout: str | None = None, **_: object) -> object:
        """The host does not look inside the JSON, so it would miss a file replaced under the same name."""
        try:
            return float("nan") if layout is None else [file_fingerprint(name) for name in Layout.read(layout).files]
        except CanvasError:
            return "malformed"

    @classmethod
    def execute(cls, layout: str, canvas: Canvas | None = None, **patches: Patch) -> io.NodeOutput:
        patches = {name: patch for name, patch in patches.items() if patch is not None}
        result = Layout.read(layout).canvas(load_patch, patches, canvas)
        given: dict[str, Patch | Canvas] = {**patches, **({"canvas": canvas} if canvas else {})}
        shown = {name: described(each)["token"] for name, each in given.items()}
        return io.NodeOutput(result, ui={"videocanvas": [shown]})
