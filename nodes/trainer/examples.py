"""Clips, conditions and captions, encoded once and kept on disk."""

import hashlib
import json
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor
from tqdm import tqdm

from videocanvas_core import __version__
from videocanvas_core.compose.frames import Frame
from videocanvas_core.digest import digest, file_digest
from videocanvas_core.encode.tokens import TokenConditions, Tokens
from videocanvas_core.errors import CanvasError
from videocanvas_core.training.footage import Footage, clip_files
from videocanvas_core.training.paradigms import RECIPES
from videocanvas_core.training.sampler import MIXES, encode_frames, sample_conditions
from videocanvas_core.training.settings import Settings

from ..backbones.base import Backbone
from ..engine.identity import Identifier
from ..host.codec import Codec
from ..host.latents import Conditioning

log = logging.getLogger(__name__)


def save_whole(value: object, path: Path) -> None:
    """The file is either complete or absent."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    torch.save(value, partial)
    partial.replace(path)


@dataclass(frozen=True, eq=False)
class Example:
    """A `keyframe` [3, H, W] and its frame are kept for the examples that become sample videos."""

    latents: Tensor
    conditions: TokenConditions
    fps: float
    keyframe: tuple[Tensor, int] | None = None

    @staticmethod
    def load(path: Path) -> "Example":
        latents, appended, known, in_place, fps, keyframe = torch.load(path)
        conditions = TokenConditions(
            tuple(Tokens(*parts) for parts in appended),
            known if in_place.any() else torch.zeros_like(latents),
            in_place,
        )
        return Example(latents, conditions, fps, keyframe)

    def save(self, path: Path) -> None:
        given = self.conditions
        appended = [tuple(vars(tokens).values()) for tokens in given.appended]
        save_whole(
            (
                self.latents,
                appended,
                given.latents if given.in_place.any() else None,
                given.in_place,
                self.fps,
                self.keyframe,
            ),
            path,
        )


@dataclass(frozen=True)
class Material:
    """Each example's and each sample's file, with that of its caption."""

    examples: list[tuple[Path, Path]]
    samples: list[tuple[Path, Path]]
    empty_caption: Path
    skipped: list[str]
    checksum: str  # of the clips and their captions. Checkpoints hold it, so how it is made may not change.


@dataclass(frozen=True)
class TextEncoder:
    """`load` is called only if some caption is not yet cached, and what it returns is dropped before training."""

    identity: object
    load: Callable[[], Callable[[str], Conditioning]]


def _encode(footage: Footage, draw: int, settings: Settings, backbone: Backbone, codec: Codec) -> Example:
    """Draws from 0 up are for training. Draw -1 is a sample: one whole keyframe."""
    rng, forced = Random(f"{settings.seed} {footage.patch.key} {draw}"), RECIPES[settings.paradigm]
    clip, start = footage.stretch(rng, backbone.family.grid, backbone.family.window - 1)
    frames = [
        Frame(Frame.opaque(p).rgba, (footage.patch.key, footage.size, footage.fps, start + t))
        for t, p in enumerate(clip.pixels)
    ]
    if draw >= 0:
        conditions = sample_conditions(
            rng, clip, MIXES[settings.mix], codec, None if settings.paradigm == "in_context" else forced
        )
        return Example(codec(frames, "grey"), conditions, footage.fps)
    t = rng.randrange(1, clip.length)
    return Example(
        codec(frames, "grey"),
        encode_frames({t: frames[t]}, forced, clip, codec),
        footage.fps,
        (clip.pixels[t].clone(), t),
    )


def _cache_captions(captions: dict[str, Path], text: TextEncoder) -> None:
    if missing := {caption: path for caption, path in captions.items() if not path.exists()}:
        encode = text.load()
        for caption, path in tqdm(missing.items(), "captions", leave=False):
            ((embedding, options), *_) = encode(caption)
            plain = {name: value for name, value in options.items() if isinstance(value, Tensor | bool | int | float)}
            save_whole([[embedding, plain]], path)


def prepare(
    settings: Settings, backbone: Backbone, codec: Codec, text: TextEncoder, accelerator: Accelerator
) -> Material:
    """Each process encodes its share of the clips. One that cannot be used is named and skipped."""
    cache = settings.cache or settings.folder / "cache"
    files = clip_files(settings.data)
    cache.mkdir(parents=True, exist_ok=True)
    assert backbone.family.training
    side, frames = settings.size or backbone.family.training.side, settings.frames or min(backbone.family.window, 81)
    recipe = Identifier().of(
        __version__, codec.vae, settings.seed, settings.mix, settings.paradigm, backbone.family.window
    )
    found: list[str | tuple[str, dict[int, Path], str]] = []
    with accelerator.split_between_processes(list(enumerate(files))) as share:
        for number, path in tqdm(share, "encoding", disable=not accelerator.is_main_process):
            try:
                footage = Footage.of(
                    path, path.relative_to(settings.data).as_posix(), backbone.family.grid, side, frames, settings.fps
                )
                key = digest((recipe, footage.patch.key, footage.size, footage.lengths, footage.fps))[:32]
                draws = {
                    draw: cache / f"{key}_{draw}.pt"
                    for draw in range(-(number < 2 * settings.sample_clips), settings.draws)
                }
                for draw, file in draws.items():
                    if not file.exists():
                        _encode(footage, draw, settings, backbone, codec).save(file)
                found.append((footage.caption, draws, file_digest(path)))
            except CanvasError as error:
                log.warning("Skipped: %s", error)
                found.append(str(error))
    found = gather_object(found)
    usable = [item for item in found if not isinstance(item, str)]
    if not usable:
        raise CanvasError(f"None of the {len(files)} files in {settings.data} can be used. The first: {found[0]}")
    captions = {
        caption: cache / f"{digest((text.identity, caption))[:32]}_text.pt"
        for caption in ("", *(c for c, *_ in usable))
    }
    with accelerator.main_process_first():
        _cache_captions(captions, text)
    examples, samples = (
        [(file, captions[c]) for c, draws, _ in usable for draw, file in draws.items() if (draw < 0) == wanted]
        for wanted in (False, True)
    )
    skipped, clips = [item for item in found if isinstance(item, str)], [(c, content) for c, _, content in usable]
    checksum = hashlib.sha256(json.dumps(clips).encode()).hexdigest()[:12]
    return Material(examples, samples[: settings.sample_clips], captions[""], skipped, checksum)
