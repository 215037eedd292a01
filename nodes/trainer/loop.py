"""The training loop, for the command line and the node alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any

import comfy.model_management
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from comfy.sd import VAE
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Subset
from tqdm import tqdm

from videocanvas_core.errors import CanvasError
from videocanvas_core.training.objective import shifted
from videocanvas_core.training.settings import INCIDENTAL, Settings

from ..host.codec import Codec
from ..host.latents import Conditioning
from .examples import Example, Material, TextEncoder, prepare, save_whole
from .samples import write_samples
from .trainable_model import TrainableModel

CHECKPOINT_VERSION = 2
CLIPS = "the clips' fingerprint"
SIGMA_SHIFT, WARM_UP = 5.0, 20

Lesson = tuple[Example, Conditioning, Tensor, Tensor]  # with its noise and its sigma


@lru_cache(2)
def _epoch_order(seed: int, epoch: int, count: int) -> list[int]:
    return Random(f"order {seed} {epoch}").sample(range(count), count)


@dataclass(frozen=True)
class Lessons(Dataset[Lesson]):
    """All that is random about lesson i follows from i. So neither a resume nor the number of processes changes it."""

    material: Material
    settings: Settings

    def __getitem__(self, index: int) -> Lesson:
        examples, seed = self.material.examples, self.settings.seed
        epoch, place = divmod(index, len(examples))
        path, caption = examples[_epoch_order(seed, epoch, len(examples))[place]]
        rng, example = Random(f"lesson {seed} {index}"), Example.load(path)
        prompt = torch.load(self.material.empty_caption if rng.random() < self.settings.caption_dropout else caption)
        noise = torch.randn(1, *example.latents.shape, generator=torch.Generator().manual_seed(rng.getrandbits(63)))
        return example, prompt, noise, shifted(torch.tensor([rng.uniform(0.002, 1)]), SIGMA_SHIFT)


def accelerator_for(settings: Settings) -> Accelerator:
    cpu = comfy.model_management.get_torch_device().type == "cpu"
    automatic = "no" if cpu or not comfy.model_management.should_use_bf16() else "bf16"
    # The other processes wait while one encodes captions or makes samples.
    handlers = [
        DistributedDataParallelKwargs(find_unused_parameters=settings.mode == "full"),
        InitProcessGroupKwargs(None, timeout=timedelta(hours=6)),
    ]
    precision = automatic if settings.precision == "auto" else settings.precision
    return Accelerator(
        mixed_precision=precision,
        cpu=cpu,
        kwargs_handlers=handlers,
        log_with="tensorboard",
        project_dir=str(settings.folder),
    )


@contextmanager
def training_mode() -> Iterator[None]:
    before, comfy.model_management.in_training = comfy.model_management.in_training, True
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        comfy.model_management.in_training = before


def _resumed(path: Path, settings: Settings, identity: dict[str, Any]) -> dict[str, Any] | None:
    """The checkpoint to go on from, if there is one and it belongs to this very run."""
    if not path.exists():
        return None
    if not settings.resume:
        if settings.overwrite:
            return None
        raise CanvasError(f"{path} holds an earlier run. Add --resume to go on with it, or --overwrite to start again.")
    state = torch.load(path, map_location="cpu")
    if state["version"] > CHECKPOINT_VERSION:
        raise CanvasError(f"{path} is from a newer VideoCanvas. Update the pack.")
    if state["version"] == 1:  # it knew its clips by the names of cached files, which no longer tell anything
        state["identity"][CLIPS] = identity.get(CLIPS)
    if changed := [
        f"{name} was {state['identity'].get(name)}"
        for name, value in identity.items()
        if state["identity"].get(name) != value
    ]:
        raise CanvasError(
            f"This run began with other settings: {', '.join(changed)}. Put them back, or choose another output."
        )
    return state


def train(
    settings: Settings,
    model_file: Path,
    vae: VAE,
    text: TextEncoder,
    on_step: Callable[[int, float], None] | None = None,
) -> tuple[TrainableModel | None, list[str]]:
    """The trained model (on the main process only), and a sentence for each skipped clip."""
    accelerator, checkpoint = accelerator_for(settings), settings.folder / "checkpoint.pt"
    batch = settings.batch_size * accelerator.num_processes
    identity = settings.model_dump(mode="json", exclude=INCIDENTAL | {"batch_size"}) | {"batch_size x processes": batch}
    state = _resumed(checkpoint, settings, identity)
    with training_mode():
        dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(accelerator.mixed_precision, torch.float32)
        trainable = TrainableModel(model_file, settings, dtype)
    # Weights that the host loaded in inference mode are ruined if they move to another device outside it.
    with torch.inference_mode():
        codec = Codec(vae, trainable.backbone.latent_format)
        material = prepare(settings, trainable.backbone, codec, text, accelerator)
        comfy.model_management.unload_all_models()
    identity[CLIPS] = material.checksum
    state = state and _resumed(checkpoint, settings, identity)

    with training_mode():
        trainable.to(accelerator.device)
        optimiser = torch.optim.AdamW(
            trainable.trained.values(), settings.learning_rate, (0.9, 0.99), weight_decay=0.01, fused=True
        )
        first = state["step"] if state else 0
        if state:
            trainable.base.diffusion_model.load_state_dict(state["weights"], strict=False)
            optimiser.load_state_dict(state["optimiser"])
            if accelerator.scaler:
                accelerator.scaler.load_state_dict(state["scaler"])
        lessons = DataLoader(
            Subset(Lessons(material, settings), range(first * batch, settings.steps * batch)), collate_fn=list
        )
        model, optimiser, lessons = accelerator.prepare(
            trainable, optimiser, lessons, device_placement=[True, True, False]
        )
        accelerator.init_trackers("logs")
        pending, bar = (
            iter(lessons),
            tqdm(
                range(first + 1, settings.steps + 1),
                "training",
                settings.steps,
                initial=first,
                disable=not accelerator.is_main_process,
            ),
        )
        try:
            for step in bar:
                rate = settings.learning_rate * min(
                    step / WARM_UP, 1, (settings.steps + 1 - step) / (0.5 * settings.steps)
                )
                figures = {
                    "loss": take_step(
                        accelerator, model, optimiser, [next(pending)[0] for _ in range(settings.batch_size)], rate
                    )
                }
                bar.set_postfix(figures, refresh=False)
                if accelerator.is_main_process and (step % settings.save_every == 0 or step == settings.steps):
                    state = {
                        "version": CHECKPOINT_VERSION,
                        "identity": identity,
                        "step": step,
                        "weights": trainable.trained,
                    }
                    save_whole(
                        state
                        | {
                            "optimiser": optimiser.state_dict(),
                            "scaler": accelerator.scaler and accelerator.scaler.state_dict(),
                        },
                        checkpoint,
                    )
                if (
                    accelerator.is_main_process
                    and material.samples
                    and settings.sample_every
                    and (step % settings.sample_every == 0 or step == settings.steps)
                ):
                    with accelerator.autocast():
                        figures |= write_samples(
                            trainable,
                            vae,
                            material.samples,
                            accelerator.device,
                            settings.folder / "samples" / f"{step:06}",
                        )
                    bar.write(
                        f"step {step}: {figures['exact_peak']:.0%} of samples peak on their keyframe, at "
                        f"{figures['keyframe_psnr']:.1f} dB"
                    )
                accelerator.log(figures, step)
                if on_step:
                    on_step(step, figures["loss"])
        finally:
            accelerator.end_training()
    return trainable if accelerator.is_main_process else None, material.skipped


def take_step(
    accelerator: Accelerator,
    model: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    lessons: list[Lesson],
    rate: float,
) -> float:
    """One update from this process's lessons. Returns the loss over all processes."""
    total = torch.zeros((), device=accelerator.device)
    for number, (example, prompt, noise, sigma) in enumerate(lessons, 1):
        with nullcontext() if number == len(lessons) else accelerator.no_sync(model):
            loss = model(example, prompt, noise.to(accelerator.device), sigma.to(accelerator.device)) / len(lessons)
            accelerator.backward(loss)
        total += loss.detach()
    norm = accelerator.clip_grad_norm_(optimiser.param_groups[0]["params"], 1.0)
    total = accelerator.reduce(total, "mean")
    # Under fp16 an overflow in the gradients is routine: the scaler skips that step.
    if not (total.isfinite() and (accelerator.scaler or norm.isfinite())):
        raise CanvasError(
            "The loss is no longer finite, so the run has stopped. The last good checkpoint is kept. "
            "Lower the learning rate."
        )
    optimiser.param_groups[0]["lr"] = rate
    optimiser.step()
    optimiser.zero_grad()
    return total.item()
