"""A training step against the bare forward and backward pass, at Wan 1.3B's width."""

import argparse
import tempfile
from pathlib import Path

import torch

from videocanvas_core.encode.pieces import Slot
from videocanvas_core.encode.tokens import TokenConditions, Tokens
from videocanvas_core.training.settings import Settings

from ..cli.host import import_host
from .meter import compare
from .real_sizes import FAMILIES
from .sketch_lab import table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="all 30 layers on 77 frames of 672x384: for a GPU")
    full = parser.parse_args().full
    import_host()
    from ..nodes.trainer import loop
    from ..nodes.trainer.examples import Example, Material
    from ..nodes.trainer.trainable_model import TrainableModel
    from ..tests.support.random_models import random_prompt, save_model

    (count, rows, columns), prompt = (20, 24, 42) if full else (9, 6, 8), random_prompt("wan")
    with tempfile.TemporaryDirectory() as name, loop.training_mode():
        folder = Path(name)
        settings = Settings.of({"model": "wan", "data": folder, "out": folder / "a.safetensors"})
        accelerator, path = (
            loop.accelerator_for(settings),
            save_model("wan", folder, num_layers=30 if full else 2, **FAMILIES["wan"].widths),
        )
        trainable = TrainableModel(path, settings, dtype := torch.bfloat16 if full else torch.float32).to(
            accelerator.device
        )
        model, optimiser = accelerator.prepare(trainable, torch.optim.AdamW(trainable.trained.values(), fused=True))
        latents = torch.randn(16, count, 2 * rows, 2 * columns)
        stills = tuple(Tokens.of(latents[:, 0], Slot(range(t, t + 1), torch.ones(rows, columns))) for t in (3, 14, 30))
        Example(latents, TokenConditions(stills, latents, torch.zeros(count, rows, columns)), 16).save(
            example := folder / "example.pt"
        )
        torch.save(prompt, text := folder / "text.pt")
        lessons = loop.Lessons(Material([(example, text)], [], text, [], ""), settings)
        as_many_tokens = torch.randn(1, 16, count + 3, 2 * rows, 2 * columns, device=accelerator.device, dtype=dtype)

        def bare() -> None:
            with accelerator.autocast():
                result = trainable.base.diffusion_model(
                    as_many_tokens, as_many_tokens.new_ones(1), prompt[0][0].to(as_many_tokens), transformer_options={}
                )
            result.square().mean().backward()

        found = compare(
            {"bare": bare, "step": lambda: loop.take_step(accelerator, model, optimiser, [lessons[0]], 1e-4)}, 4
        )
    print(
        table(
            ("pass", "seconds", "of bare", "peak MB"),
            [
                (n, f"{r.seconds:.2f}", f"{r.seconds / found['bare'].seconds:.3f}", r.peak_bytes >> 20)
                for n, r in found.items()
            ],
        )
    )


if __name__ == "__main__":
    main()
