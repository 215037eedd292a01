"""What conditions cost, on random weights at each model's real layer width."""

import argparse
import itertools
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..cli.host import import_host
from ..videocanvas_core import features
from ..videocanvas_core.canvas import Canvas
from ..videocanvas_core.compose import compose
from ..videocanvas_core.geometry import FULL, Box
from ..videocanvas_core.media.files import open_patch
from ..videocanvas_core.patch import TensorPatch
from .meter import Reading, compare, seconds
from .sketch_lab import real_footage, table

Row = tuple[str, str, str, str]
QUARTER = Box(0, 0, 0.5, 0.5)
# For each family: its real widths and depth, its real size, and the size that a CPU can time.
FAMILIES: dict[str, tuple[dict[str, int], int, Canvas, Canvas]] = {
    "wan": ({"dim": 1536, "ffn_dim": 8960, "num_heads": 12}, 30, Canvas(672, 384, 77), Canvas(256, 160, 77)),
    "ltxv": (
        {"num_attention_heads": 32, "attention_head_dim": 64, "cross_attention_dim": 2048},
        28,
        Canvas(704, 384, 81),
        Canvas(704, 384, 81),
    ),
    "h3": (
        {
            "hidden_size": 5376,
            "num_attention_heads": 56,
            "attention_head_dim": 128,
            "ffn_hidden_size": 14336,
            "rope_inv_freq_len": 16,
        },
        50,
        Canvas(672, 384, 73),
        Canvas(256, 160, 22),
    ),
}


@dataclass
class Bench:
    """One sampling step of each side, through the nodes with their defaults. The VAE's work is outside the timing."""

    pipeline: Any
    empty: Canvas
    rounds: int

    def __post_init__(self) -> None:
        self.sides: dict[str, Callable[[], object]] = {}
        self.tokens: dict[str, int] = {}
        self.seeds = itertools.count()
        self.pixels = torch.rand(self.empty.length, self.empty.height, self.empty.width, 3)
        self.ours("empty", self.empty)

    def stills(self, frames: tuple[int, ...], box: Box = FULL) -> Canvas:
        canvas = self.empty
        for frame in frames:
            canvas = canvas.place(TensorPatch(self.pixels[frame][None]), frame, box)
        return canvas

    def ours(self, name: str, canvas: Canvas, method: str = "in_place") -> None:
        conditions = self.pipeline.encode(canvas, method)
        self.tokens[name] = conditions.opening.tokens.in_place.numel() + conditions.opening.tokens.token_count
        self.operations = conditions.backbone.cost
        self.sides[name] = lambda: self.pipeline.sample(conditions, next(self.seeds), resume=True)

    def stock(self, name: str, positive: Any, latent: Any) -> None:
        from nodes import KSampler

        self.sides[name] = lambda: KSampler().sample(
            self.pipeline.model, 0, 1, 1.0, "euler", "simple", positive, positive, latent
        )

    def run(self) -> dict[str, Reading]:
        self.found = compare(self.sides, self.rounds)
        return self.found

    def row(self, case: str, name: str, beside: str, other: str) -> Row:
        """Memory is set against an empty canvas's, scaled to the same number of tokens."""
        memory = self.found[name].peak_bytes / self.found["empty"].peak_bytes * self.tokens["empty"] / self.tokens[name]
        return case, beside, f"{self.found[name].seconds / self.found[other].seconds:.3f}", f"{memory:.2f}"


def wan(bench: Bench) -> Iterator[Row]:
    empty, clip = bench.empty, TensorPatch(bench.pixels)
    bench.stock(
        "stock", bench.pipeline.conditioning, {"samples": torch.zeros(1, 16, 20, empty.height // 8, empty.width // 8)}
    )
    for count in (1, 2, 3):
        bench.ours(f"{count} patches", bench.stills((41, 5, 70)[:count], QUARTER))
    hole = torch.zeros(empty.height, empty.width)
    hole[empty.height // 4 : -empty.height // 4, empty.width // 4 : -empty.width // 4] = 1
    painted = {
        "outpainting": features.inpaint(empty.place(clip), hole, marks_kept=True),
        "inpainting": features.inpaint(empty.place(clip), hole),
    }
    for name, canvas in painted.items():
        bench.ours(name, canvas)
    bench.run()
    yield bench.row("no conditions, Wan", "empty", "stock KSampler", "stock")
    for count in (1, 2, 3):
        predicted = bench.operations(bench.tokens[f"{count} patches"]) / bench.operations(bench.tokens["empty"])
        yield bench.row(
            f"{count} quarter-size patches, Wan",
            f"{count} patches",
            f"an empty canvas; operations give {predicted:.3f}",
            "empty",
        )
    # The paper's method appends every frame whole, so one run of it stands for both.
    bench.ours("paper", painted["outpainting"], "in_context")
    bench.found["paper"] = Reading(seconds(bench.sides["paper"]))
    for name in painted:
        yield bench.row(f"{name}, Wan", name, "the paper's method", "paper")
        yield bench.row(f"{name}, Wan", name, "an empty canvas", "empty")


def ltxv(bench: Bench) -> Iterator[Row]:
    from comfy_extras import nodes_lt

    p, empty, frames = bench.pipeline, bench.empty, (0, 41, 80)
    corner = torch.zeros(1, empty.height, empty.width)
    corner[:, : empty.height // 2, : empty.width // 2] = 1
    for name, mask in (("guides", None), ("masked guides", corner)):
        positive, latent = p.conditioning, nodes_lt.EmptyLTXVLatentVideo.execute(*empty.size, empty.length, 1).args[0]
        for frame in frames:
            positive, _, latent = nodes_lt.LTXVAddGuide.execute(
                positive, positive, p.vae, latent, bench.pixels[frame][None], frame, 1.0, mask
            ).args
        bench.stock(name, positive, latent)
    bench.ours("frames", bench.stills(frames))
    bench.ours("patches", bench.stills(frames, QUARTER))
    blocks, block_seconds = p.model.model.diffusion_model.transformer_blocks, dict[int, float]()
    forward = blocks[0].forward

    def timed(x: torch.Tensor, **arguments: Any) -> torch.Tensor:
        result: list[torch.Tensor] = []
        spent = seconds(lambda: result.append(forward(x, **arguments)))
        block_seconds[x.shape[1]] = min(spent, block_seconds.get(x.shape[1], spent))
        return result[0]

    blocks[0].forward = timed
    found = bench.run()
    yield bench.row("3 whole frames, LTX", "frames", "LTXVAddGuide", "guides")
    yield bench.row("3 quarter-size patches, LTX", "patches", "LTXVAddGuide with an attention mask", "masked guides")
    yield bench.row("3 quarter-size patches, LTX", "patches", "an empty canvas", "empty")
    # With any clean token, the host embeds a timestep for each token, once a step. Few layers magnify that.
    patches, nothing = (
        found[n].seconds + (28 - len(blocks)) * block_seconds[bench.tokens[n]] for n in ("patches", "empty")
    )
    yield "the same, with the block's time counted 28 times", "an empty canvas", f"{patches / nothing:.3f}", ""
    yield (
        "3 whole frames, LTX: memory",
        "LTXVAddGuide",
        "",
        f"{found['frames'].peak_bytes / found['guides'].peak_bytes:.2f}",
    )


def h3(bench: Bench) -> Iterator[Row]:
    from comfy_extras import nodes_minimax_h3

    if not hasattr(nodes_minimax_h3, "MiniMaxH3AddGuide"):
        yield "3 whole frames, H3", "MiniMaxH3AddGuide", "needs ComfyUI 0.33", ""
        return
    p, frames = bench.pipeline, (0, 10, 21)
    positive, latent = (
        p.conditioning,
        nodes_minimax_h3.EmptyMiniMaxH3LatentAV.execute(*bench.empty.size, bench.empty.length).args[0],
    )
    for frame in frames:
        (positive,) = nodes_minimax_h3.MiniMaxH3AddGuide.execute(
            positive, latent, frame, p.vae, image=bench.pixels[frame][None]
        ).args
    bench.stock("guides", positive, latent)
    bench.ours("frames", bench.stills(frames))
    bench.run()
    yield bench.row("3 whole frames, H3", "frames", "MiniMaxH3AddGuide", "guides")


def loading(clip: Path, rounds: int) -> Row:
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
    return "loading and composing a 720p clip", "ffmpeg, read through a pipe", f"{mine / theirs:.2f}", ""


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*FAMILIES, "loading"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--full", action="store_true", help="every layer, at the real size, in bf16: for a GPU")
    args, rows = parser.parse_args(), list[Row]()
    with tempfile.TemporaryDirectory() as folder:
        import_host(Path(folder))
        from .pipeline import Pipeline
        from .random_models import MODELS, VAES, load_model, random_prompt, save_model

        for measure in (measure for measure in (wan, ltxv, h3) if measure.__name__ in args.names):
            widths, depth, real, small = FAMILIES[family := measure.__name__]
            model = load_model(
                save_model(family, Path(folder), num_layers=depth if args.full else 1, **widths),
                torch.bfloat16 if args.full else torch.float32,
            )
            rows += measure(
                Bench(
                    Pipeline(model, VAES[MODELS[family][2]](), random_prompt(family), steps=1),
                    real if args.full else small,
                    args.rounds,
                )
            )
    if "loading" in args.names:
        rows.append(loading(real_footage()[0], args.rounds))
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU")
    print(table(("case", "beside", "time", "peak memory"), rows))


if __name__ == "__main__":
    main()
