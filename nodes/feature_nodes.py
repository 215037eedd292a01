"""Nodes from canvas to canvas: painting, transitions, camera moves and prompts."""

from collections.abc import Sequence
from typing import Literal

from comfy_api.latest import io
from torch import Tensor

from videocanvas_core.canvas import Canvas, features
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.digest import digest
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import MAX_FRAMES, MAX_PLACEMENTS
from videocanvas_core.units.poses import Easing

from .host import sockets
from .host.graph import upstream
from .host.latents import Conditioning
from .host.sockets import CATEGORY, PatchSocket


def _feature(
    node_id: str,
    display_name: str,
    description: str,
    aliases: list[str],
    *inputs: io.Input,
    hidden: Sequence[io.Hidden] = (),
) -> io.Schema:
    return io.Schema(
        node_id=node_id,
        display_name=display_name,
        category=f"{CATEGORY}/features",
        description=description,
        search_aliases=aliases,
        inputs=[sockets.canvas_input(), *inputs],
        outputs=[sockets.canvas_output()],
        hidden=list(hidden),
    )


def _amount(name: str, default: float, low: float, high: float, tooltip: str) -> io.Input:
    return io.Float.Input(name, default=default, min=low, max=high, step=0.01, round=0.001, tooltip=tooltip)


class VideoCanvasInpaint(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _feature(
            "VideoCanvasInpaint",
            "Inpaint Canvas",
            "Makes a masked region of everything placed so far unknown, so that the model redraws it.",
            ["video inpainting", "remove object", "erase"],
            sockets.mask_input("The region to redraw."),
            sockets.mask_marks_input(),
            io.Int.Input(
                "grow", default=0, min=-512, max=512, tooltip="Pixels to widen the region by; negative narrows it."
            ),
            io.Int.Input("feather", default=0, min=0, max=512, tooltip="Pixels of soft edge outside the region."),
            io.Combo.Input(
                "belongs_to",
                options=["auto", "canvas", "placement"],
                default="auto",
                optional=True,
                tooltip="What the mask was drawn on. On a placement, it follows that one's trim, crop and moves. "
                "Auto goes by the mask's size and length, and refuses if they leave it open.",
            ),
            io.Int.Input(
                "placement",
                default=1,
                min=1,
                max=MAX_PLACEMENTS,
                optional=True,
                tooltip="Which placement, numbered as in the report. Used only if belongs_to is placement.",
            ),
        )

    @classmethod
    def execute(
        cls,
        canvas: Canvas,
        mask: Tensor | Patch,
        mask_marks: str = "generate",
        grow: int = 0,
        feather: int = 0,
        belongs_to: Literal["auto", "canvas", "placement"] = "auto",
        placement: int = 1,
    ) -> io.NodeOutput:
        owner = placement - 1 if belongs_to == "placement" else belongs_to
        return io.NodeOutput(inpaint(canvas, mask, mask_marks == "keep", grow, feather, owner))


class VideoCanvasOutpaint(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _feature(
            "VideoCanvasOutpaint",
            "Outpaint Canvas",
            "Puts the canvas inside one of another size or aspect, so that the model draws the surroundings.",
            ["video outpainting", "reframe", "uncrop", "expand"],
            sockets.side_input("width", 1280),
            sockets.side_input("height", 720),
            _amount("scale", 1.0, 0.01, 1, "The old canvas's size, as a share of the largest that fits."),
            _amount("anchor_x", 0.5, 0, 1, "Where the old canvas sits: 0 is left, 1 is right."),
            _amount("anchor_y", 0.5, 0, 1, "Where the old canvas sits: 0 is top, 1 is bottom."),
        )

    @classmethod
    def execute(
        cls, canvas: Canvas, width: int, height: int, scale: float = 1, anchor_x: float = 0.5, anchor_y: float = 0.5
    ) -> io.NodeOutput:
        return io.NodeOutput(features.outpaint(canvas, width, height, scale, (anchor_x, anchor_y)))


class VideoCanvasCamera(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _feature(
            "VideoCanvasCamera",
            "Camera Move",
            "Pans, tilts, zooms and rolls over everything placed so far, overlays too. "
            "The model draws what comes into view.",
            ["pan", "zoom", "tilt", "roll", "ken burns"],
            _amount(
                "pan", 0.0, -20, 20, "How far the camera turns right, in widths of the canvas. The picture moves left."
            ),
            _amount(
                "tilt", 0.0, -20, 20, "How far the camera turns up, in heights of the canvas. The picture moves down."
            ),
            _amount("zoom", 1.0, 0.05, 20, "The magnification at the end. Below 1 pulls back."),
            _amount("roll", 0.0, -3600, 3600, "Degrees that the camera rolls clockwise."),
            sockets.frame_input("first", 0, "When the move starts."),
            sockets.frame_input("last", -1, "When the move ends."),
            sockets.easing_input("The pace of the move."),
            io.Boolean.Input(
                "hold_stills",
                default=True,
                tooltip="Hold one-frame stills to the end, so that the camera has something to move over.",
            ),
        )

    @classmethod
    def execute(
        cls,
        canvas: Canvas,
        first: int = 0,
        last: int = -1,
        easing: Easing = "linear",
        hold_stills: bool = True,
        **move: float,
    ) -> io.NodeOutput:
        return io.NodeOutput(
            features.camera(canvas, **move, frames=(first, last), easing=easing, hold_stills=hold_stills)
        )


class VideoCanvasTransition(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _feature(
            "VideoCanvasTransition",
            "Transition",
            "Plays one clip, leaves a gap for the model to fill, then plays another. "
            "The canvas's length becomes their sum.",
            ["morph", "join clips", "in-between", "blend"],
            PatchSocket.Input("first", tooltip="The clip or picture to leave."),
            PatchSocket.Input("second", tooltip="The clip or picture to arrive at."),
            io.Int.Input("gap", default=24, min=1, max=MAX_FRAMES, tooltip="Frames to generate between the two."),
            io.Int.Input(
                "context",
                default=0,
                min=0,
                max=MAX_FRAMES,
                tooltip="Use only this many frames of each clip, next to the gap. 0 uses both whole.",
            ),
        )

    @classmethod
    def execute(cls, canvas: Canvas, first: Patch, second: Patch, gap: int = 24, context: int = 0) -> io.NodeOutput:
        return io.NodeOutput(features.transition(canvas, first, second, gap, context))


class VideoCanvasPrompt(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _feature(
            "VideoCanvasPrompt",
            "Prompt Range",
            "Gives a range of frames its own prompt. The sampler's positive prompt covers the rest.",
            ["prompt travel", "prompt schedule", "cut", "new shot"],
            io.Conditioning.Input("conditioning", optional=True, tooltip="The encoded prompt for these frames."),
            sockets.frame_input("first", 0, "The range's first frame."),
            sockets.frame_input("last", -1, "The range's last frame."),
            io.Boolean.Input(
                "cut",
                default=False,
                optional=True,
                tooltip="Start a new shot on the first frame. It takes no picture from the one before.",
            ),
            io.String.Input(
                "text",
                default="",
                multiline=True,
                optional=True,
                tooltip="The prompt as text, for the sampler's clip to encode, instead of conditioning.",
            ),
            sockets.choice(
                "sound", ["new", "carried"], "Whether a cut starts new sound, or the model's sound goes on across it."
            ),
            hidden=[io.Hidden.dynprompt, io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        canvas: Canvas,
        conditioning: Conditioning | None = None,
        first: int = 0,
        last: int = -1,
        cut: bool = False,
        text: str = "",
        sound: str = "carried",  # a workflow that lacks this input is from when every cut carried it
    ) -> io.NodeOutput:
        if conditioning and text.strip():
            raise CanvasError("The prompt range has both conditioning and text. Keep one of them.")
        if not (conditioning or text.strip() or cut):
            raise CanvasError("The prompt range is empty. Type its text, connect its conditioning, or switch cut on.")
        # Encoded words differ a little from machine to machine, but the nodes that made them do not.
        origin = cls.hidden and upstream(cls.hidden.dynprompt, cls.hidden.unique_id, ["conditioning"])
        origin = digest(origin or [entry[0] for entry in conditioning]) if conditioning else ""
        return io.NodeOutput(canvas.prompted(first, last, text, conditioning, cut, origin, sound == "carried"))
