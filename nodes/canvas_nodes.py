"""Nodes that make patches, place them, and show the canvas."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import torch
from comfy_api.latest import Input, io
from torch import Tensor

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import Patch, TensorPatch
from videocanvas_core.canvas.placement import Audio, Cuts, Pin, Role, SoundUse
from videocanvas_core.compose import compose
from videocanvas_core.compose.frames import zero_padded
from videocanvas_core.errors import CanvasError
from videocanvas_core.limits import LEAST_GAIN, MAX_FPS, MAX_FRAMES, MOST_GAIN
from videocanvas_core.media.files import exists
from videocanvas_core.units.poses import Align, Box, Easing, Fit, Key

from .host import sockets
from .host.inputs import file_fingerprint, input_files, input_path, load_patch, masked, sound_patch, video_patch
from .host.sockets import CATEGORY, PatchSocket

PREVIEW_PIXELS = 1 << 29  # 8.6 GB of images and masks


def _patch_schema(first: io.Input, **schema: Any) -> io.Schema:
    mask = sockets.mask_input("Cuts the patch.", optional=True)
    output = PatchSocket.Output(
        "patch", "patch", tooltip="Pixels and coverage, ready to place. Transparent means unknown."
    )
    return io.Schema(
        category=CATEGORY, inputs=[first, mask, sockets.mask_marks_input(optional=True)], outputs=[output], **schema
    )


class VideoCanvasEmpty(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasEmpty",
            display_name="Empty Canvas",
            category=CATEGORY,
            description="A blank video of any size and length, on which nothing is known yet.",
            search_aliases=["new canvas", "long video", "loop"],
            inputs=[
                sockets.side_input("width", 832),
                sockets.side_input("height", 480),
                io.Int.Input(
                    "length",
                    default=81,
                    min=1,
                    max=MAX_FRAMES,
                    tooltip="Frames. Past the model's window, the sampler works in several.",
                ),
                io.Float.Input(
                    "fps",
                    default=24.0,
                    min=1,
                    max=MAX_FPS,
                    step=1,
                    round=0.001,
                    tooltip="Frames a second. Clips are resampled to it.",
                ),
                io.Boolean.Input("loop", default=False, tooltip="Make the end flow into the start."),
                PatchSocket.Input(
                    "like",
                    optional=True,
                    tooltip="A clip to take the size, length and frame rate from, a song for its length, or "
                    "a picture for its size. It is not placed.",
                ),
            ],
            outputs=[sockets.canvas_output()],
        )

    @classmethod
    def execute(
        cls, width: int, height: int, length: int, fps: float = 24, loop: bool = False, like: Patch | None = None
    ) -> io.NodeOutput:
        canvas = Canvas(width, height, length, fps, loop)
        return io.NodeOutput(canvas.like(like) if like else canvas)


class LoadCanvasPatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _patch_schema(
            io.Combo.Input(
                "file",
                options=input_files(),
                tooltip="A picture, a clip, a sound, or a sequence such as shot_####.png, in the input folder.",
            ),
            node_id="LoadCanvasPatch",
            display_name="Load Canvas Patch",
            description="Loads a picture, cut-out, clip or sound as a player would show it. "
            "A clip is read only where it is needed.",
            search_aliases=["load image", "load video", "load clip", "cut-out", "load audio"],
        )

    @classmethod
    def validate_inputs(cls, file: str | None = None) -> bool | str:
        try:
            return (
                file is None
                or exists(input_path(file))
                or f"{file} is missing. Upload it again, or choose another file."
            )
        except CanvasError as error:
            return str(error)

    @classmethod
    def fingerprint_inputs(cls, file: str | None = None, **_: object) -> object:
        return float("nan") if file is None else file_fingerprint(file)

    @classmethod
    def execute(cls, file: str, mask: Tensor | Patch | None = None, mask_marks: str = "generate") -> io.NodeOutput:
        return io.NodeOutput(masked(load_patch(file), mask, mask_marks))


class VideoCanvasPatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _patch_schema(
            io.MultiType.Input(
                "source",
                [io.Image, io.Video, io.Audio],
                tooltip="An IMAGE, a VIDEO or an AUDIO. A batch of images is a clip at the canvas's rate.",
            ),
            node_id="VideoCanvasPatch",
            display_name="Patch from Image, Video or Audio",
            description="Makes a patch from another node's picture, video or sound, such as a generated image or a "
            "segmentation.",
            search_aliases=["image to patch", "video to patch", "audio to patch"],
        )

    @classmethod
    def execute(
        cls,
        source: Tensor | Input.Video | Input.Audio,
        mask: Tensor | Patch | None = None,
        mask_marks: str = "generate",
    ) -> io.NodeOutput:
        if isinstance(source, Mapping):
            return io.NodeOutput(masked(sound_patch(source), mask, mask_marks))
        patch = TensorPatch(source) if isinstance(source, Tensor) else video_patch(source)
        return io.NodeOutput(masked(patch, mask, mask_marks))


class PlaceOnTimeline(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="PlaceOnTimeline",
            display_name="Place on Timeline",
            category=CATEGORY,
            description="Puts a patch anywhere on the canvas, at any frame. Later placements lie on top.",
            search_aliases=[
                "keyframe",
                "guide",
                "add frame",
                "first frame",
                "last frame",
                "add sound",
                "reference",
                "control",
                "overlay",
            ],
            inputs=[
                sockets.canvas_input(),
                PatchSocket.Input("patch", tooltip="The picture, cut-out, clip or sound to place."),
                sockets.frame_input("frame", 0, "Where it starts."),
                *sockets.box_inputs(),
                io.Combo.Input(
                    "fit",
                    options=list(get_args(Fit)),
                    default="cover",
                    tooltip="Fill the box and crop, fit inside it, or stretch to it.",
                ),
                io.Float.Input(
                    "strength",
                    default=1.0,
                    min=0,
                    max=1,
                    step=0.05,
                    tooltip="1 is exact. Lower gives the model more freedom; 0 switches it off.",
                ),
                io.Int.Input(
                    "duration",
                    default=0,
                    min=0,
                    max=MAX_FRAMES,
                    optional=True,
                    tooltip="Frames that it lasts. 0 plays a clip or sound whole, shows a keyframe once, and keeps a "
                    "reference or a still overlay to the end.",
                ),
                io.Int.Input(
                    "trim",
                    default=0,
                    min=0,
                    max=MAX_FRAMES,
                    optional=True,
                    tooltip="Frames to skip at the start of a clip or sound.",
                ),
                sockets.rotation_input(optional=True),
                sockets.choice(
                    "role",
                    ["auto", *get_args(Role)],
                    "A picture guides the model and is restored. An overlay is only laid over the result. A reference "
                    "says who or what appears. A control is depth, pose or edges. auto is "
                    " sound for a sound, or else picture.",
                ),
                sockets.choice(
                    "align",
                    get_args(Align),
                    "The side of the box that it keeps to, where their shapes differ.",
                    advanced=True,
                ),
                io.Boolean.Input(
                    "restore",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Put a picture's own pixels back over the result. Off keeps the model's version.",
                ),
                sockets.choice(
                    "sound",
                    get_args(SoundUse),
                    "Play its sound, make its time silent, or leave the sound there to the model.",
                    advanced=True,
                ),
                io.Float.Input(
                    "gain",
                    default=0.0,
                    min=LEAST_GAIN,
                    max=MOST_GAIN,
                    step=0.5,
                    optional=True,
                    advanced=True,
                    tooltip="Decibels added to its sound.",
                ),
                *(
                    io.Int.Input(
                        f"fade_{end}",
                        default=0,
                        min=0,
                        max=MAX_FRAMES,
                        optional=True,
                        advanced=True,
                        tooltip=f"Frames over which its sound, or an overlay, fades {end}.",
                    )
                    for end in ("in", "out")
                ),
                io.Boolean.Input(
                    "find_cuts",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Find the cuts in a clip, so that the model sees nothing across them.",
                ),
            ],
            outputs=[sockets.canvas_output()],
        )

    @classmethod
    def execute(
        cls,
        canvas: Canvas,
        patch: Patch,
        frame: int = 0,
        x: float = 0,
        y: float = 0,
        width: float = 1,
        height: float = 1,
        fit: Fit = "cover",
        strength: float = 1,
        duration: int = 0,
        trim: int = 0,
        rotation: float = 0,
        role: Role | Literal["auto"] = "auto",
        sound: SoundUse = "play",
        gain: float = 0,
        find_cuts: bool = True,
        **options: Any,
    ) -> io.NodeOutput:
        box = Box(x, y, width, height, rotation)
        options |= {"duration": duration or None, "role": None if role == "auto" else role, "audio": Audio(sound, gain)}
        return io.NodeOutput(
            canvas.place(patch, frame, box, fit=fit, strength=strength, trim=trim, cuts=Cuts(find_cuts), **options)
        )


class VideoCanvasMove(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasMove",
            display_name="Move Patch",
            category=CATEGORY,
            description="Adds a key to the newest placement, so that it moves, grows or turns. Chain one for each key.",
            search_aliases=["animate", "motion path", "trajectory", "keyframe position"],
            inputs=[
                sockets.canvas_input(),
                sockets.frame_input("frame", -1, "When the patch arrives at this box."),
                *sockets.box_inputs(),
                sockets.rotation_input(),
                sockets.easing_input("The pace of the move to this key."),
                io.Combo.Input(
                    "pin",
                    options=list(get_args(Pin)),
                    default="every_frame",
                    tooltip="Show the patch all along its path, or only at its keys so that the model invents "
                    "the path.",
                ),
            ],
            outputs=[sockets.canvas_output()],
        )

    @classmethod
    def execute(
        cls, canvas: Canvas, frame: int, easing: Easing = "linear", pin: Pin = "every_frame", **box: float
    ) -> io.NodeOutput:
        return io.NodeOutput(canvas.move_last(Key(frame, Box(**box), easing), pin))


class VideoCanvasPreview(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasPreview",
            display_name="Preview Canvas",
            category=CATEGORY,
            description="The canvas's frames as they are composed, grey where nothing is known, with the mask of "
            "what to generate.",
            search_aliases=["control video", "canvas mask"],
            inputs=[
                sockets.canvas_input("The canvas to show."),
                sockets.frame_input("first", 0, "The first frame to show.", optional=True),
                sockets.frame_input("last", -1, "The last frame to show.", optional=True),
                sockets.choice("role", ["picture", "control", "overlay"], "Which placements to show."),
            ],
            outputs=[
                io.Image.Output("images", "images", tooltip="The composed frames."),
                io.Mask.Output("mask", "mask", tooltip="1 where the model generates."),
            ],
        )

    @classmethod
    def execute(cls, canvas: Canvas, first: int = 0, last: int = -1, role: Role = "picture") -> io.NodeOutput:
        frames = range(canvas.resolve(first, "The preview starts"), canvas.resolve(last, "The preview ends") + 1)
        most = PREVIEW_PIXELS // (canvas.width * canvas.height)
        if not 0 < len(frames) <= most:
            raise CanvasError(
                f"The preview would hold {len(frames):,} frames. "
                f"At this size, set first and last to show 1 to {most:,}."
            )
        # Filled a frame at a time, as touching gigabytes at once would hold up Cancel.
        images, mask = (torch.empty(len(frames), canvas.height, canvas.width, *more) for more in ((3,), ()))
        for index, frame in enumerate(compose(canvas, frames, role=role)):
            images[index] = zero_padded(frame.rgba).clamp_(0, 1).permute(1, 2, 0) if frame else 0.5
            mask[index] = (1 - frame.coverage).clamp_(0, 1) if frame else 1
        return io.NodeOutput(images, mask)
