"""Everything that `videocanvas train` can be told, from flags or one TOML file."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..encode.adapter import EVERY_FORM, Adapter
from ..errors import CanvasError
from ..limits import MAX_FPS, MAX_SIDE
from ..validation import explain
from .paradigms import Paradigm

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"conditions": "paper", "learning_rate": 5e-5, "caption_dropout": 0.0, "frames": 77, "fps": 15},
}
# These change what is reported or where, but not the weights, so a run may resume with other values.
INCIDENTAL = {
    "data",
    "out",
    "cache",
    "save_every",
    "sample_every",
    "sample_clips",
    "gradient_checkpointing",
    "resume",
    "overwrite",
}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    model: str = Field(description="'sketch', or the file of a diffusion model or whole checkpoint")
    data: Path = Field(description="a folder of clips, each with an optional .txt caption beside it")
    out: Path = Field(
        description="the .safetensors file to write; checkpoints, logs and samples go in a folder beside it"
    )
    vae: Path | None = Field(None, description="the VAE's file, unless the checkpoint holds it")
    text_encoder: list[Path] = Field([], description="the text encoder's files, as ComfyUI's loader takes them")
    cache: Path | None = Field(
        None, description="where encoded clips and captions are kept; by default beside the checkpoints"
    )
    preset: Literal["default", "paper"] = Field("default", description="'paper' is the recipe of its appendix B")
    conditions: Literal["default", "paper", "stills", "whole_frames", "none"] = Field(
        "default", description="which forms of condition to teach"
    )
    paradigm: Paradigm = Field("in_context", description="the other two are for comparison at sketch scale")
    mode: Literal["lora", "full"] = Field("lora", description="train a LoRA, or every weight")
    rank: int = Field(32, ge=1, le=1024, description="the LoRA's rank")
    steps: int = Field(2000, ge=1, le=10**7, description="optimiser steps")
    batch_size: int = Field(1, ge=1, le=4096, description="clips whose gradients each process accumulates for a step")
    learning_rate: float = Field(1e-4, gt=0, description="AdamW's peak rate")
    size: int | None = Field(
        None, ge=16, le=MAX_SIDE, description="clips shrink to about this side squared; 64 for a sketch model, else 512"
    )
    frames: int | None = Field(None, ge=5, le=2000, description="the longest stretch to train on; by default up to 81")
    fps: float | None = Field(
        None, ge=1, le=MAX_FPS, description="resample clips to this rate; by default each keeps its own"
    )
    draws: int = Field(8, ge=1, le=1000, description="stretches and conditions to encode from each clip")
    caption_dropout: float = Field(0.1, ge=0, le=1, description="the share of examples that get an empty caption")
    precision: Literal["auto", "no", "bf16", "fp16"] = Field(
        "auto", description="mixed precision; auto is bf16 on a GPU that has it"
    )
    gradient_checkpointing: bool | None = Field(
        None, description="trade time for memory; on by default, except for a sketch model"
    )
    seed: int = Field(0, ge=0, description="for the draws, their order and the noise")
    save_every: int = Field(250, ge=1, description="steps between checkpoints")
    sample_every: int = Field(500, ge=0, description="steps between sample videos; 0 for none")
    sample_clips: int = Field(4, ge=1, le=1000, description="videos in each round of samples")
    resume: bool = Field(False, description="go on from the checkpoint")
    overwrite: bool = Field(False, description="replace an existing output, and start again unless resuming")

    @model_validator(mode="after")
    def _is_possible(self) -> "Settings":
        if self.paradigm == "channel_concatenation" and self.mode != "full":
            raise ValueError("channel_concatenation adds weights, so it needs mode = full")
        if self.out.suffix != ".safetensors":
            raise ValueError("out must end in .safetensors")
        return self

    @staticmethod
    def of(given: dict[str, Any]) -> "Settings":
        try:
            return Settings.model_validate(PRESETS.get(str(given.get("preset")), {}) | given)
        except ValidationError as error:
            raise CanvasError(explain(error, "The training setup")) from None

    @property
    def folder(self) -> Path:
        return self.out.with_name(f"{self.out.stem}_run")

    @property
    def mix(self) -> str:
        return self.conditions if self.paradigm == "in_context" else "slot_ends"

    @property
    def adapter(self) -> Adapter | None:
        """What the result may be asked to do."""
        taught = {"default": EVERY_FORM, "stills": Adapter(prune=True), "paper": Adapter(), "whole_frames": Adapter()}
        return taught.get(self.mix)
