"""Small training runs inside ComfyUI."""

import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.sd
import comfy.utils
import folder_paths
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy_api.latest import io

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import inside
from videocanvas_core.training.settings import Settings

from .backbones.registry import backbone_for, check_vae
from .host.listing import files_under
from .host.model_files import source_file
from .host.sockets import CATEGORY
from .host.temporary_videos import temporary_folder


def _folder(name: str) -> Path:
    return inside(Path(folder_paths.get_input_directory()), name)


def _number(name: str, default: int, least: int, most: int) -> io.Input:
    return io.Int.Input(
        name, default=default, min=least, max=most, tooltip=f"{Settings.model_fields[name].description}.".capitalize()
    )


class VideoCanvasTrainLoRA(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="VideoCanvasTrainLoRA",
            display_name="Train VideoCanvas LoRA",
            category=f"{CATEGORY}/training",
            description="Teaches a model to read conditions, from a folder of clips. "
            "For long runs, use `videocanvas train`, which can resume.",
            search_aliases=["train adapter", "fine-tune"],
            inputs=[
                io.Model.Input("model", tooltip="Straight from its loader, unquantised."),
                io.Vae.Input("vae", tooltip="That model's video VAE."),
                io.String.Input(
                    "folder",
                    default="videocanvas",
                    tooltip="A folder of clips inside the input folder, with optional .txt captions.",
                ),
                _number("steps", 200, 1, 100_000),
                _number("batch_size", 1, 1, 256),
                _number("rank", 32, 1, 256),
                io.Float.Input(
                    "learning_rate",
                    default=1e-4,
                    min=1e-6,
                    max=0.1,
                    step=1e-5,
                    round=False,
                    tooltip="AdamW's peak rate.",
                ),
                io.Int.Input(
                    "size",
                    default=0,
                    min=0,
                    max=2048,
                    tooltip="Clips shrink to about this side squared. 0 is the model's own.",
                ),
                io.Int.Input(
                    "frames",
                    default=0,
                    min=0,
                    max=1000,
                    tooltip="The longest stretch to train on. 0 is the model's own.",
                ),
                _number("seed", 0, 0, 2**32),
                io.Clip.Input(
                    "clip", optional=True, tooltip="The text encoder, for the captions. Only if the model has one."
                ),
            ],
            outputs=[
                io.Custom("LORA_MODEL").Output("lora", "lora", tooltip="For Save LoRA Weights."),
                io.Model.Output("trained_model", "model", tooltip="The model with the LoRA applied."),
                io.String.Output("report", "report", tooltip="The loss, and any clips that were skipped."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, folder: str | None = None, **_: object) -> object:
        try:
            return sorted(files_under(_folder(folder or "")))
        except CanvasError:
            return float("nan")

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        vae: VAE,
        folder: str,
        size: int = 0,
        frames: int = 0,
        clip: CLIP | None = None,
        **options: Any,
    ) -> io.NodeOutput:
        if missing := [name for name in ("accelerate", "peft", "tensorboard") if not find_spec(name)]:
            raise CanvasError(f"Training needs {' and '.join(missing)}. Install with pip in ComfyUI's Python.")
        from .trainer.examples import TextEncoder
        from .trainer.loop import train
        from .trainer.sources import encoder_of, own_text

        path = source_file(model)
        if path is None or model.patches:
            raise CanvasError(
                "Training starts from the model's file. Connect a stock loader directly, with no LoRA between."
            )
        check_vae(vae, family := backbone_for(model).family)
        text = own_text(family) if clip is None else TextEncoder("connected", lambda: encoder_of(clip))
        if text is None:
            raise CanvasError("The captions need a text encoder. Connect it to the clip input.")
        progress, losses = comfy.utils.ProgressBar(options["steps"]), []

        def on_step(step: int, loss: float) -> None:
            comfy.model_management.throw_exception_if_processing_interrupted()
            losses.append(loss)
            progress.update_absolute(step)

        with tempfile.TemporaryDirectory(dir=temporary_folder(), ignore_cleanup_errors=True) as scratch:
            where = {
                "model": str(path),
                "data": _folder(folder),
                "out": Path(scratch, "lora.safetensors"),
                "sample_every": 0,
            }
            trainable, skipped = train(
                Settings.of({**where, "size": size or None, "frames": frames or None, **options}),
                path,
                vae,
                text,
                on_step,
            )
        assert trainable
        lora, metadata = trainable.export()
        tenth = max(1, len(losses) // 10)
        summary = (
            f"Loss: {sum(losses[:tenth]) / tenth:.3f} at first, {sum(losses[-tenth:]) / tenth:.3f} at last. "
            f"Skipped {len(skipped)} files."
        )
        return io.NodeOutput(
            lora, comfy.sd.load_lora_for_models(model, None, lora, 1.0, 0, metadata)[0], "\n".join([summary, *skipped])
        )
