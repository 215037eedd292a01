"""What conditions cost, on random weights at each model's real layer width."""

import argparse
import gc
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from videocanvas_core.canvas import Canvas
from videocanvas_core.compose import compose
from videocanvas_core.media.files import open_patch

from ..cli.host import import_host
from ..tests.support.footage import real_footage
from .meter import Ratio
from .real_sizes import FAMILIES
from .sketch_lab import table

FULL_STEPS = 4  # as few as a distilled model takes, so that what is paid once a render weighs most


def loading(clip: Path, rounds: int) -> Ratio:
    def ffmpeg() -> None:
        with subprocess.Popen(
            ["ffmpeg", "-v", "error", "-i", clip, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"], stdout=subprocess.PIPE
        ) as process:
            while process.stdout and process.stdout.read(1280 * 720 * 3):
                pass

    def ours() -> None:
        patch = open_patch(clip)
        deque(compose(Canvas(*patch.size, patch.count, 25).place(patch), range(patch.count)), 0)

    def clock(work: Callable[[], None]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    mine, theirs = map(min, zip(*((clock(ours), clock(ffmpeg)) for _ in range(rounds)), strict=True))
    return Ratio("loading and composing: time", "ffmpeg, read through a pipe", mine / theirs, 2)


def show(title: str, ratios: Iterable[Ratio]) -> None:
    rows = sorted(ratio.row for ratio in ratios)
    print(f"\n{title}\n{table(('case', 'beside', 'found', 'at most'), rows)}", flush=True)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*FAMILIES, "loading"], help=f"{', '.join(FAMILIES)} or loading")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--layers", type=int, default=1)
    parser.add_argument("--full", action="store_true", help="every layer, at the real size, in bf16: for an 80 GB GPU")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        import_host(Path(folder))
        from comfy.model_management import unload_all_models

        from ..tests.support.pipeline import Pipeline
        from ..tests.support.random_models import MODELS, VAES, random_prompt
        from .cost_cases import CASES, Bench

        print(torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU")
        for name in args.names:
            if name == "loading":
                show("A 720p clip", [loading(real_footage()[0], args.rounds)])
                continue
            family = FAMILIES[name]
            model, vae = family.build(Path(folder), args.full, args.layers), VAES[MODELS[family.key][2]]()
            pipeline = Pipeline(model, vae, random_prompt(family.key), FULL_STEPS if args.full else 1)
            show(family.title, CASES[name](Bench(pipeline, family.real if args.full else family.small, args.rounds)))
            unload_all_models()
            del model, pipeline
            gc.collect()


if __name__ == "__main__":
    main()
