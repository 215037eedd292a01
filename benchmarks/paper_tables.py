"""The paper's Tables 1, 2 and R3 and appendix D.1, at sketch scale."""

import argparse
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from videocanvas_core.compose.frames import Frame
from videocanvas_core.metrics import Peaks, psnr, steps
from videocanvas_core.training.masks import random_rectangle
from videocanvas_core.training.paradigms import RECIPES
from videocanvas_core.training.sampler import Clip
from videocanvas_core.training.sketch.autoencoder import Autoencoder
from videocanvas_core.training.sketch.batches import scene_clip
from videocanvas_core.training.sketch.transformer import Transformer

from ..tests.support.footage import unseen_scene
from .paper_arms import ALIGNMENTS, Arm
from .sketch_lab import complete, shipped_autoencoder, table

Known = dict[int, Tensor]  # a mask for each known frame
WHOLE = torch.ones(64, 64)
ANCHORS = ([0], [8], [16], [0, 8], [0, 16], [8, 16], [0, 8, 16])


def _videos(arm: Arm, model: Transformer, clips: Sequence[Clip], cases: Sequence[Known]) -> Tensor:
    frames = [
        {t: Frame(Frame.opaque(clip.pixels[t]).rgba * mask) for t, mask in known.items()}
        for clip, known in zip(clips, cases, strict=True)
    ]
    return complete(model, arm.vae, [arm.conditions(*pair) for pair in zip(frames, clips, strict=True)], arm.batch)


def _mean(values: Sequence[Tensor]) -> str:
    """With its 95% interval."""
    stacked = torch.stack(list(values))
    return f"{stacked.mean():.1f} ± {1.96 * stacked.std() / len(stacked) ** 0.5:.1f}"


def _motion(videos: Tensor, clips: Sequence[Clip]) -> str:
    return f"{sum(steps(video).mean() for video in videos) / sum(steps(clip.pixels).mean() for clip in clips):.2f}"


def table_1(vae: Autoencoder, clips: Sequence[Clip], work: Path, plot: Path) -> str:
    from matplotlib.figure import Figure

    targets, rows = torch.tensor([2 + number % 3 for number in range(len(clips))]), []
    figure = Figure((9, 2.9), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for alignment, style in zip(ALIGNMENTS, ("-", "--", ":", "-."), strict=True):
        arm = Arm(vae, alignment)
        videos = _videos(arm, arm.train(work), clips, [{t: WHOLE} for t in targets.tolist()])
        peaks = Peaks(
            torch.stack([psnr(v, c.pixels[t]) for v, c, t in zip(videos, clips, targets, strict=True)]), targets
        )
        at_target = [curve[t] for curve, t in zip(peaks.curves, targets, strict=True)]
        near = _motion(videos[:, 1:5], clips)
        rows.append((alignment, _mean(at_target), f"{peaks.within(0):.0%}", _motion(videos, clips), near))
        for t, panel in zip((2, 3, 4), panels, strict=True):
            panel.plot(peaks.curves[targets == t].mean(0)[:9], style, label=alignment)
            panel.set(title=f"target frame {t}", xlabel="frame")
    panels[0].set_ylabel("PSNR against the keyframe, dB")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(plot, dpi=110)
    return table(("alignment", "dB at the target", "exact peak", "motion", "motion in the slot"), rows)


def _video_case(rng: Random, number: int) -> Known:
    if number % 3 == 0:
        return dict.fromkeys((0, 4, 16), WHOLE)
    region = random_rectangle(rng, 64, 64)
    while region.mean() > 0.5:
        region = random_rectangle(rng, 64, 64)
    return dict.fromkeys(range(0, 17, 4), region if number % 3 == 1 else 1 - region)


TASKS: dict[str, Callable[[Random, int], Known]] = {
    "AnyP2V": lambda rng, number: {t: random_rectangle(rng, 64, 64) for t in ANCHORS[number % 7]},
    "AnyI2V": lambda rng, number: dict.fromkeys(ANCHORS[number % 7], WHOLE),
    "AnyV2V": _video_case,
}


def table_2(vae: Autoencoder, clips: Sequence[Clip], work: Path) -> str:
    rows = []
    for paradigm in RECIPES:
        arm = Arm(vae, paradigm=paradigm)
        model = arm.train(work)
        for task, draw in TASKS.items():
            cases = [draw(Random(number), number) for number in range(len(clips))]
            triples = list(zip(videos := _videos(arm, model, clips, cases), clips, cases, strict=True))
            known = [
                torch.stack([psnr(v[t], c.pixels[t], mask) for t, mask in case.items()]).mean()
                for v, c, case in triples
            ]
            whole = [psnr(v, c.pixels).mean() for v, c, _ in triples]
            rows.append((task, paradigm.replace("_", " "), _mean(known), _mean(whole), _motion(videos, clips)))
    return table(
        ("task", "paradigm", "dB where known", "dB against the true clip", "motion"),
        sorted(rows, key=lambda row: list(TASKS).index(row[0])),
    )


def table_r3(vae: Autoencoder, clips: Sequence[Clip], work: Path) -> str:
    arm, rows = Arm(vae, ALIGNMENTS[0]), []
    model = arm.train(work)
    for name, frames in (("sparse: 0 and 4", (0, 4)), ("dense: 0 to 4", range(5))):
        videos = _videos(arm, model, clips, [dict.fromkeys(frames, WHOLE)] * len(clips))
        rows.append((name, _mean([psnr(v[:5], c.pixels[:5]).mean() for v, c in zip(videos, clips, strict=True)])))
    return table(("conditions", "dB over frames 0 to 4"), rows)


def _padding_losses(vae: Autoencoder, clip: Tensor, rng: Random) -> Iterator[Tensor]:
    def kept(video: Tensor, t: int, mask: Tensor) -> Tensor:
        return psnr(vae.decode(vae.encode(video[None]))[0, t].clamp(0, 1), clip[6], mask)

    mask = random_rectangle(rng, 64, 64, 0.4)
    while mask.mean() > 0.6:
        mask = random_rectangle(rng, 64, 64, 0.4)
    yield kept(clip[6:7], 0, mask) - kept((clip[6:7] - 0.5) * mask + 0.5, 0, mask)
    yield kept(clip, 6, WHOLE) - kept(torch.full_like(clip, 0.5).index_copy(0, torch.tensor([6]), clip[6:7]), 6, WHOLE)


def appendix_d1(vae: Autoencoder, clips: Sequence[Clip]) -> str:
    losses = zip(*(_padding_losses(vae, clip.pixels, Random(number)) for number, clip in enumerate(clips)), strict=True)
    return table(
        ("padding", "dB lost through the VAE"), list(zip(("spatial", "temporal"), map(_mean, losses), strict=True))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("output/lab"))
    parser.add_argument("--clips", type=int, default=63)
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    vae, clips = shipped_autoencoder(), [scene_clip(unseen_scene("tables", number), 17) for number in range(args.clips)]
    print(appendix_d1(vae, clips), end="\n\n", flush=True)
    print(table_1(vae, clips, args.work, args.work / "alignments.png"), end="\n\n", flush=True)
    print(table_r3(vae, clips, args.work), end="\n\n", flush=True)
    print(table_2(vae, clips, args.work))


if __name__ == "__main__":
    main()
