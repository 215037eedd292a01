"""Socket types and the inputs that several nodes share."""

from collections.abc import Sequence
from typing import Any, get_args

from comfy_api.latest import io, ui

from videocanvas_core.limits import MAX_BOX, MAX_FRAMES, MAX_SIDE
from videocanvas_core.units.poses import Easing

CATEGORY = "VideoCanvas"
CanvasSocket = io.Custom("VIDEO_CANVAS")
PatchSocket = io.Custom("CANVAS_PATCH")
ConditionsSocket = io.Custom("CANVAS_CONDITIONS")


def canvas_input(tooltip: str = "The canvas to build on. It is not changed; a new one comes out.") -> io.Input:
    return CanvasSocket.Input("canvas", tooltip=tooltip)


def canvas_output() -> io.Output:
    return CanvasSocket.Output("canvas", "canvas", tooltip="The canvas with this change made.")


def conditions_outputs(is_list: bool = False) -> list[io.Output]:
    tooltip = "For VideoCanvas Sampler or Apply Canvas."
    return [
        ConditionsSocket.Output("conditions", "conditions", tooltip=tooltip, is_output_list=is_list),
        io.String.Output("report", "report", tooltip="What was applied, by which method, and at what cost."),
    ]


def reported(result: object, report: str) -> io.NodeOutput:
    return io.NodeOutput(result, report, ui=ui.PreviewText(report))


def frame_input(name: str, default: int, meaning: str, **options: Any) -> io.Input:
    return io.Int.Input(
        name,
        default=default,
        min=-MAX_FRAMES,
        max=MAX_FRAMES,
        tooltip=f"{meaning} Frames count from 0; -1 is the last.",
        **options,
    )


def side_input(name: str, default: int) -> io.Input:
    return io.Int.Input(
        name,
        default=default,
        min=1,
        max=MAX_SIDE,
        tooltip=f"The video's {name} in pixels. Any number comes back exactly.",
    )


def box_inputs() -> list[io.Input]:
    meanings = {
        "x": (0.0, -MAX_BOX, "The box's left edge, as a fraction of the canvas's width. It may hang over the edge."),
        "y": (0.0, -MAX_BOX, "The box's top edge, as a fraction of the canvas's height. It may hang over the edge."),
        "width": (1.0, 0.001, "The box's width, as a fraction of the canvas's. 1 is the whole width."),
        "height": (1.0, 0.001, "The box's height, as a fraction of the canvas's. 1 is the whole height."),
    }
    return [
        io.Float.Input(
            name,
            default=default,
            min=least,
            max=MAX_BOX,
            step=0.001,
            round=0.0001,
            tooltip=tooltip,
        )
        for name, (default, least, tooltip) in meanings.items()
    ]


def rotation_input(**options: Any) -> io.Input:
    return io.Float.Input(
        "rotation",
        default=0.0,
        min=-3600,
        max=3600,
        step=1,
        round=0.01,
        tooltip="Degrees clockwise about the box's centre.",
        **options,
    )


def choice(name: str, options: Sequence[str], tooltip: str, **settings: Any) -> io.Input:
    """Optional, with the first as its default."""
    return io.Combo.Input(name, options=list(options), default=options[0], optional=True, tooltip=tooltip, **settings)


def easing_input(tooltip: str) -> io.Input:
    return io.Combo.Input("easing", options=list(get_args(Easing)), default="linear", tooltip=tooltip)


def mask_input(meaning: str, **options: Any) -> io.Input:
    kinds = "A MASK has one frame, or one for each. A matte from Load Canvas Patch is matched by time."
    return io.MultiType.Input("mask", [io.Mask, PatchSocket], tooltip=f"{meaning} {kinds}", **options)


def mask_marks_input(**options: Any) -> io.Input:
    return io.Combo.Input(
        "mask_marks",
        options=["generate", "keep"],
        default="generate",
        tooltip="What the mask's white marks. Load Image and the mask editor mark what to generate; "
        "a segmentation marks what to keep.",
        **options,
    )
