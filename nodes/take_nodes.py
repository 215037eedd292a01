"""Nodes that keep a take, change part of it, and deliver it."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from comfy.sd import VAE
from comfy_api.latest import Input, io
from torch import Tensor

from videocanvas_core.canvas.masks import as_mask
from videocanvas_core.canvas.patch import Patch
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.formats import CRF
from videocanvas_core.take.redo import Redo, frames_between, region_of

from .engine.comparison import compared
from .engine.encode import Conditions
from .engine.masters import FORMATS, previewing, save_master
from .engine.other_readers import advice_for_readers, advised, other_readers, readers_fingerprint, refuse_decoders
from .host import sockets
from .host.finished_video import FileBackedVideo, as_video
from .host.inputs import video_patch
from .host.latents import KEY, Latent, latent_of, take_of
from .host.output_files import listed, saved_sentence, workflow_metadata
from .host.rewriting import note_written, written_fingerprint
from .host.sockets import CATEGORY, ConditionsSocket
from .host.take_files import (
    load_take,
    master_metadata,
    master_workflow,
    save_take,
    take_fingerprint,
    take_names,
    take_path,
)

TAKES = f"{CATEGORY}/takes"


def _prefix_input(default: str) -> io.Input:
    return io.String.Input("filename_prefix", default=default, tooltip="Its folder and name in the output folder.")


class VideoCanvasSaveTake(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasSaveTake",
            display_name="Save Take",
            category=TAKES,
            description="Keeps a finished render in one file, to decode, upscale or change without sampling again.",
            search_aliases=["save latent", "keep render"],
            inputs=[
                io.Latent.Input("latent", tooltip="From VideoCanvas Sampler."),
                _prefix_input("videocanvas/takes/take"),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> object:
        return written_fingerprint(cls.hidden)

    @classmethod
    def execute(cls, latent: Latent, filename_prefix: str) -> io.NodeOutput:
        path = save_take(take_of(latent), filename_prefix, workflow_metadata(cls.hidden))
        note_written(cls.hidden, [path])
        return io.NodeOutput(ui={"takes": [listed(path)], "text": [saved_sentence([path])]})


class VideoCanvasLoadTake(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasLoadTake",
            display_name="Load Take",
            category=TAKES,
            description="Opens a take that Save Take wrote, from the output or the input folder.",
            search_aliases=["load latent", "open render"],
            inputs=[
                io.Combo.Input("file", options=take_names(), tooltip="The newest is first. Press R to list new ones.")
            ],
            outputs=[
                io.Latent.Output(
                    "latent", "latent", tooltip="For Decode Video, Upscale Draft, Redo Range or a sampler's take."
                )
            ],
            hidden=[io.Hidden.dynprompt, io.Hidden.unique_id],
        )

    @classmethod
    def validate_inputs(cls, file: str | None = None) -> bool | str:
        try:
            advice = "Put it back in the output folder" if str(file).endswith("]") else "Copy it into the input folder"
            return file is None or take_path(file).is_file() or f"{file} is missing. {advice}."
        except CanvasError as error:
            return str(error)

    @classmethod
    def fingerprint_inputs(cls, file: str | None = None) -> object:
        return float("nan") if file is None else (take_fingerprint(file), readers_fingerprint(cls.hidden))

    @classmethod
    def execute(cls, file: str) -> io.NodeOutput:
        take = load_take(file)
        refuse_decoders(take.is_whole, other_readers(cls.hidden.dynprompt, cls.hidden.unique_id) if cls.hidden else [])
        return advised(advice_for_readers(take, cls.hidden), latent_of(take))


class VideoCanvasRedo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasRedo",
            display_name="Redo Range",
            category=TAKES,
            description="Conditions that make one range of a finished video again and keep both neighbours. "
            "Sample them with another seed.",
            search_aliases=["retake", "regenerate", "fix section"],
            inputs=[
                ConditionsSocket.Input("conditions", tooltip="The conditions that made the video."),
                io.Latent.Input("latent", tooltip="The finished video, from Load Take or VideoCanvas Sampler."),
                sockets.frame_input("first", 0, "The first frame to redo."),
                sockets.frame_input("last", -1, "The last frame to redo."),
                sockets.choice("what", ["both", "picture", "sound"], "What to make again. The other stays as it is."),
                io.Int.Input(
                    "tries",
                    default=1,
                    min=1,
                    max=64,
                    optional=True,
                    tooltip="How many seeds to sample, from the sampler's own on. Compare them with Pick Take.",
                ),
                sockets.mask_input("Only this region of the picture is made again.", optional=True),
            ],
            outputs=sockets.conditions_outputs(is_list=True),
        )

    @classmethod
    def execute(
        cls,
        conditions: Conditions,
        latent: Latent,
        first: int = 0,
        last: int = -1,
        what: str = "both",
        tries: int = 1,
        mask: Tensor | Patch | None = None,
    ) -> io.NodeOutput:
        canvas = conditions.plan.canvas
        frames = frames_between(canvas, first, last, "The range to redo")
        if mask is not None and what == "sound":
            raise CanvasError("A mask marks part of the picture, but only the sound is to be redone. Disconnect it.")
        region = None if mask is None else region_of(canvas, as_mask(mask), frames)
        redo = Redo(
            frames,
            follows_edits=False,
            picture=what != "sound",
            sound=what != "picture" and mask is None,
            region=region,
        )
        take = take_of(latent, None if KEY in latent else conditions.assumed_take())
        again = conditions.for_request(conditions.request(take, redo))
        return sockets.reported([replace(again, attempt=number) for number in range(tries)], again.report)


class VideoCanvasPickTake(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasPickTake",
            display_name="Pick Take",
            category=TAKES,
            description="Plays the tries of a Redo Range one after another, and passes on the one that you keep.",
            search_aliases=["compare seeds", "choose take"],
            inputs=[
                io.Latent.Input("latent", tooltip="From the sampler after Redo Range."),
                io.Vae.Input("vae", tooltip="The model's video VAE."),
                io.Int.Input("keep", default=1, min=1, max=64, tooltip="The number that shows on the one to keep."),
                io.Vae.Input("audio_vae", optional=True, tooltip="To hear them too."),
            ],
            outputs=[io.Latent.Output("kept", "latent", tooltip="For Decode Video and Save Take.")],
            is_input_list=True,
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls, latent: list[Latent], vae: list[VAE], keep: list[int], audio_vae: list[VAE] | None = None
    ) -> io.NodeOutput:
        if keep[0] > len(latent):
            raise CanvasError(
                f"keep is {keep[0]}, but there are {len(latent)} tries. Lower it, or raise tries on Redo Range."
            )
        video = compared(list(map(take_of, latent)), vae[0], audio_vae[0] if audio_vae else None)
        with ExitStack() as stack:
            path, write = previewing(stack, video)
            for pixels in video.frames():
                write(pixels)
        return io.NodeOutput(latent[keep[0] - 1], ui={"images": [listed(path, "temp")], "animated": (True,)})


class VideoCanvasSave(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasSave",
            display_name="Save Master",
            category=TAKES,
            description="Saves a video for delivery or for a compositor, tagged BT.709, at its exact frame rate.",
            search_aliases=["save video", "prores", "export", "png sequence", "lossless"],
            inputs=[
                io.Video.Input("video", tooltip="From Decode Video, or any other."),
                _prefix_input("videocanvas/master"),
                io.Combo.Input(
                    "format",
                    options=list(FORMATS),
                    default="mp4",
                    tooltip="prores is 422 HQ. lossless is 16-bit FFV1. png is a folder of 16-bit frames with a WAV.",
                ),
                io.Int.Input(
                    "crf",
                    default=CRF,
                    min=1,
                    max=51,
                    optional=True,
                    tooltip="The quality of mp4 and webm. Lower is better, and larger.",
                ),
                io.Boolean.Input(
                    "matte",
                    default=False,
                    optional=True,
                    tooltip="Also save a matte that is white on what was generated.",
                ),
                io.Boolean.Input(
                    "embed_workflow",
                    default=True,
                    optional=True,
                    tooltip="Put the workflow, with its prompts, notes and file names, into the file. "
                    "Switch it off for a file that goes to others.",
                ),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> object:
        return written_fingerprint(cls.hidden), master_workflow(cls.hidden)

    @classmethod
    def execute(
        cls,
        video: Input.Video,
        filename_prefix: str,
        format: str = "mp4",
        crf: int = CRF,
        matte: bool = False,
        embed_workflow: bool = True,
    ) -> io.NodeOutput:
        source = video.video if isinstance(video, FileBackedVideo) else as_video(video_patch(video))
        metadata = master_metadata(cls.hidden) if embed_workflow else {}
        saved = save_master(source, filename_prefix, format, crf, matte, metadata)
        note_written(cls.hidden, paths := [saved.master, *filter(None, [saved.matte])])
        shown = listed(saved.preview, "temp") if saved.preview else listed(saved.master)
        files = {"masters": [listed(saved.master)], "mattes": [listed(saved.matte)] if saved.matte else []}
        return io.NodeOutput(ui={"images": [shown], "animated": (True,), **files, "text": [saved_sentence(paths)]})
