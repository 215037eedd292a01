"""The comparisons that `cost` makes on one model, each with its target. Import the host first."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from comfy_extras import nodes_lt, nodes_minimax_h3
from nodes import KSampler

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.patch import TensorPatch
from videocanvas_core.compose.inpainting import inpaint
from videocanvas_core.units.poses import FULL, Box

from ..nodes.host.latents import joined
from ..tests.support.pipeline import Pipeline
from .meter import Ratio, Reading, clock_around, compare, seconds

QUARTER = Box(0, 0, 0.5, 0.5)
MOST_MEMORY = 1.10


@dataclass
class Bench:
    """Each side samples through the nodes with their defaults. The VAE's work is outside the timing."""

    pipeline: Pipeline
    empty: Canvas
    rounds: int

    def __post_init__(self) -> None:
        self.sides: dict[str, Callable[[], object]] = {}
        self.tokens: dict[str, int] = {}
        self.found: dict[str, Reading] = {}
        self.seeds = itertools.count()
        self.pixels = torch.rand(self.empty.length, self.empty.height, self.empty.width, 3)
        conditions = self.ours("empty", self.empty)
        self.operations = conditions.backbone.family.cost
        self.streams = [
            blank.clone(memory_format=torch.contiguous_format) for blank in conditions.plan.blank().values()
        ]
        self.stock("KSampler", self.pipeline.conditioning, {"samples": joined(self.streams)})
        self.sides["KSampler again"] = self.sides["KSampler"]
        width, height = self.empty.size
        hole, clip = torch.zeros(height, width), self.empty.place(TensorPatch(self.pixels))
        hole[height // 4 : -height // 4, width // 4 : -width // 4] = 1
        self.outpainted = inpaint(clip, hole, marks_kept=True)
        self.ours("outpainting", self.outpainted)
        self.ours("inpainting", inpaint(clip, hole))

    def stills(self, frames: tuple[int, ...], box: Box = FULL) -> Canvas:
        canvas = self.empty
        for frame in frames:
            canvas = canvas.place(TensorPatch(self.pixels[frame][None]), frame, box)
        return canvas

    def ours(self, name: str, canvas: Canvas, method: str = "in_place") -> Any:
        conditions = self.pipeline.encode(canvas, method)
        self.tokens[name] = conditions.opening.tokens.in_place.numel() + conditions.opening.tokens.token_count
        self.sides[name] = lambda: self.pipeline.sample(conditions, next(self.seeds), resume=True)
        return conditions

    def stock(self, name: str, positive: Any, latent: Any) -> None:
        self.sides[name] = lambda: KSampler().sample(
            self.pipeline.model, 0, self.pipeline.steps, 1.0, "euler", "simple", positive, positive, latent
        )

    def time(self, name: str, other: str, most: float | None = None) -> Ratio:
        return Ratio(f"{name}: time", other, self.found[name].seconds / self.found[other].seconds, most)

    def predicted(self, name: str) -> float:
        return self.operations(self.tokens[name]) / self.operations(self.tokens["empty"])

    def run(self) -> Iterator[Ratio]:
        """Times every side, and gives what is asked of all families."""
        self.found = compare(self.sides, self.rounds)
        empty = self.found["empty"]
        yield Ratio("empty: seconds", "", empty.seconds)
        yield self.time("KSampler again", "KSampler")
        yield self.time("empty", "KSampler", 1.01)
        # Both hand the network the same input, so its share can be taken as equal, and with it most of the noise.
        network = self.pipeline.model.model.diffusion_model
        (ours, _), (stock, inside) = (
            min(clock_around(network, self.sides[name]) for _ in range(2)) for name in ("empty", "KSampler")
        )
        yield Ratio("empty: time, by what is outside the network", "KSampler", (ours + inside) / (stock + inside), 1.01)
        yield self.time("outpainting", "empty", 1.35)
        yield self.time("inpainting", "empty")
        for name, tokens in list(self.tokens.items())[1:]:
            as_many = empty.peak_bytes * tokens / self.tokens["empty"]
            yield Ratio(f"{name}: memory", "as many tokens, empty", self.found[name].peak_bytes / as_many, MOST_MEMORY)
            yield Ratio(f"{name}: predicted time", "empty", self.predicted(name))


def wan(bench: Bench) -> Iterator[Ratio]:
    names = "1 patch", "2 patches", "3 patches"
    for count, name in enumerate(names, 1):
        bench.ours(name, bench.stills((41, 5, 70)[:count], QUARTER))
    yield from bench.run()
    for name in names:
        yield bench.time(name, "empty", 1.05 * bench.predicted(name))
    # The paper's method appends every frame whole, so one run of it stands for both kinds of painting.
    bench.ours("the paper's method", bench.outpainted, "in_context")
    bench.found["the paper's method"] = Reading(seconds(bench.sides["the paper's method"]))
    yield bench.time("outpainting", "the paper's method", 1 / 8)
    yield bench.time("inpainting", "the paper's method", 1 / 5)


def ltx(bench: Bench) -> Iterator[Ratio]:
    p, empty, frames = bench.pipeline, bench.empty, (0, 41, 80)
    corner = torch.zeros(1, empty.height, empty.width)
    corner[:, : empty.height // 2, : empty.width // 2] = 1
    for name, mask in (("LTXVAddGuide", None), ("LTXVAddGuide, masked", corner)):
        positive, latent = p.conditioning, {"samples": bench.streams[0]}
        for frame in frames:
            positive, _, latent = nodes_lt.LTXVAddGuide.execute(
                positive, positive, p.vae, latent, bench.pixels[frame][None], frame, 1.0, mask
            ).args
        for sound in bench.streams[1:]:
            (latent,) = nodes_lt.LTXVConcatAVLatent.execute(latent, {"samples": sound}).args
        bench.stock(name, positive, latent)
    bench.ours("3 frames", bench.stills(frames))
    bench.ours("3 patches", bench.stills(frames, QUARTER))
    yield from bench.run()
    yield bench.time("3 frames", "LTXVAddGuide", 1.02)
    yield bench.time("3 patches", "LTXVAddGuide, masked", 1)
    yield bench.time("3 patches", "empty", 1.10)
    yield Ratio(
        "3 frames: memory", "LTXVAddGuide", bench.found["3 frames"].peak_bytes / bench.found["LTXVAddGuide"].peak_bytes
    )


def h3(bench: Bench) -> Iterator[Ratio]:
    """The stock node came with ComfyUI 0.33."""
    p, frames = bench.pipeline, (0, 10, bench.empty.length - 1)
    bench.ours("3 frames", bench.stills(frames))
    if node := getattr(nodes_minimax_h3, "MiniMaxH3AddGuide", None):
        positive, latent = p.conditioning, {"samples": joined(bench.streams)}
        for frame in frames:
            (positive,) = node.execute(positive, latent, frame, p.vae, image=bench.pixels[frame][None]).args
        bench.stock("MiniMaxH3AddGuide", positive, latent)
    yield from bench.run()
    if node:
        yield bench.time("3 frames", "MiniMaxH3AddGuide", 1.02)


CASES = {"wan": wan, "ltxv": ltx, "ltx2": ltx, "h3": h3}
