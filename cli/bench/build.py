"""`videocanvas bench build`: the paper's three tasks, as ordinary layouts (appendix C.2)."""

import argparse
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import torch
from PIL import Image

from videocanvas_core.canvas import Canvas
from videocanvas_core.canvas.layout import Layout
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch
from videocanvas_core.training.masks import random_rectangle

from ..writing import write_png, write_text
from .sources import ANCHORS, Source, anchor_frames, read_sources, save_still, standardised
from .suite import Case, Suite, Task, layout_path

COMBINATIONS = [combination for count in (1, 2, 3) for combination in itertools.combinations(ANCHORS, count)]
Placements = list[dict[str, Any]]


def _cropped(x: float, y: float, width: float, height: float) -> dict[str, Any]:
    """A part of a picture, left where it is."""
    crop = {"left": x, "top": y, "right": max(0, 1 - x - width), "bottom": max(0, 1 - y - height)}
    return {"x": x, "y": y, "width": width, "height": height, "crop": crop, "fit": "stretch"}


def _distinct(rng: Random, sources: Sequence[Source], size: int, count: int) -> list[Sequence[Source]]:
    """Up to `count` different groups of sources."""
    groups: dict[frozenset[str], Sequence[Source]] = {}
    while len(groups) < min(count, math.comb(len(sources), size)):
        group = rng.sample(sources, size)
        groups[frozenset(source.name for source in group)] = group
    return list(groups.values())


@dataclass(frozen=True)
class Builder:
    canvas: Canvas
    folder: Path
    rng: Random

    def _pixel_box(self, x: int, y: int, width: int, height: int) -> tuple[float, float, float, float]:
        across, down = self.canvas.size
        return x / across, y / down, width / across, height / down

    def _patch(self, source: Source, anchor: str) -> dict[str, Any]:
        """Half of the patches are object masks, where those are supplied; the rest are random crops."""
        if self.rng.random() < 0.5 and anchor in source.masks:
            picture, mask = (
                standardised(open_patch(p), self.canvas)[0]
                for p in (self.folder / source.stills[anchor], source.masks[anchor])
            )
            if mask[0].max() < 0.5:
                raise CanvasError(f"The mask {source.masks[anchor].name} is empty. Mark the object in white.")
            name = f"{source.stills[anchor].removesuffix('.png')}_{anchor}_object.png"
            save_still(torch.cat([picture, (mask[:1] >= 0.5).float()]), self.folder / name)
            return {"file": name}
        inside = random_rectangle(self.rng, *self.canvas.size).nonzero()
        (top, left), (bottom, right) = inside[0].tolist(), (inside[-1] + 1).tolist()
        return {"file": source.stills[anchor], **_cropped(*self._pixel_box(left, top, right - left, bottom - top))}

    def anchored(
        self, sources: Sequence[Source], anchors: Sequence[str], kind: str
    ) -> Iterator[tuple[Task, str, Placements]]:
        frames, pairs = anchor_frames(self.canvas.length), list(zip(sources, anchors, strict=True))
        kind = f"{kind} {'+'.join(anchors)}"
        yield "AnyI2V", kind, [{"file": source.stills[anchor], "frame": frames[anchor]} for source, anchor in pairs]
        yield "AnyP2V", kind, [{**self._patch(source, anchor), "frame": frames[anchor]} for source, anchor in pairs]

    def painted(self, source: Source) -> Iterator[tuple[Task, str, Placements]]:
        across, down = self.canvas.size
        width, height = (max(1, round(side * self.rng.uniform(0.2, 0.5))) for side in self.canvas.size)
        x, y, w, h = self._pixel_box(
            self.rng.randint(1, across - width - 1), self.rng.randint(1, down - height - 1), width, height
        )
        hole = {"file": "media/hole.png", "erases": True, "fit": "stretch", "duration": self.canvas.length}
        yield "AnyV2V", "inpainting", [{"file": source.clip}, {**hole, "x": x, "y": y, "width": w, "height": h}]
        width, height = (max(1, round(side * (1 - self.rng.uniform(0.6, 0.9)))) for side in self.canvas.size)
        yield (
            "AnyV2V",
            "outpainting",
            [
                {
                    "file": source.clip,
                    **_cropped(*self._pixel_box((across - width) // 2, (down - height) // 2, width, height)),
                }
            ],
        )

    def transition(self, first: Source, second: Source) -> Placements:
        part = max(1, self.canvas.length // 4)
        late = self.canvas.length - part
        return [{"file": first.clip, "duration": part}, {"file": second.clip, "frame": late, "trim": late}]

    def cases(
        self, videos: Sequence[Source], pictures: Sequence[Source], counts: argparse.Namespace
    ) -> Iterator[tuple[Sequence[Source], tuple[Task, str, Placements]]]:
        for video in videos:
            made = itertools.chain(
                *(self.anchored([video] * len(anchors), anchors, "one source,") for anchors in COMBINATIONS),
                self.painted(video),
            )
            yield from (([video], case) for case in made)
        for size, count in ((2, counts.pairs), (3, counts.triplets)):
            for group, anchors in itertools.product(_distinct(self.rng, pictures, size, count), COMBINATIONS):
                if len(anchors) == size:
                    yield from ((group, case) for case in self.anchored(group, anchors, "unrelated,"))
        for pair in _distinct(self.rng, videos, 2, counts.transitions):
            yield pair, ("AnyV2V", "transition", self.transition(*pair))


def build(args: argparse.Namespace) -> int:
    canvas, folder = Canvas(args.width, args.height, args.frames, args.fps), args.out / "cases"
    if min(canvas.size) < 16 or canvas.length < 5:
        raise CanvasError("A benchmark needs at least 16 px a side and 5 frames.")
    if (args.out / "suite.json").exists():
        raise CanvasError(f"{args.out} already holds a benchmark. Choose a new folder.")
    (folder / "media").mkdir(parents=True, exist_ok=True)
    write_png(folder / "media" / "hole.png", Image.new("RGB", (1, 1), "white"))
    left_out: list[str] = []

    def usable(found: Iterator[Source | str], most: int | None = None) -> list[Source]:
        sources: list[Source] = []
        for item in found:
            if isinstance(item, str):
                left_out.append(item)
                print(f"Left out: {item}")
            elif len(sources := [*sources, item]) == most:
                break
        return sources

    videos = usable(
        read_sources(args.videos, canvas, folder, args.masks, clips=True, filtered=not args.no_filter), args.most_videos
    )
    if not videos:
        raise CanvasError(
            f"No clip in {args.videos} can be "
            f"used{'' if args.no_filter else '. Add --no-filter to keep blurred, still and short ones'}."
        )
    pictures = (
        usable(read_sources(args.images, canvas, folder, args.masks, clips=False, filtered=False))
        if args.images
        else videos
    )
    cases, numbers = [], Counter[str]()
    for sources, (task, kind, placements) in Builder(canvas, folder, Random(args.seed)).cases(videos, pictures, args):
        numbers[task] += 1
        caption = " Then: ".join(source.caption for source in sources if source.caption)
        truth = sources[0].clip if len(sources) == 1 else None
        cases.append(
            Case(
                name=f"{task}_{numbers[task]:04}",
                task=task,
                kind=kind,
                sources=[s.name for s in sources],
                caption=caption,
                truth=truth,
            )
        )
        settings = {
            "version": 1,
            "width": canvas.width,
            "height": canvas.height,
            "length": canvas.length,
            "fps": canvas.fps,
        }
        write_text(
            layout_path(args.out, cases[-1]), Layout.model_validate(settings | {"placements": placements}).write()
        )
    write_text(args.out / "suite.json", Suite(cases=cases, left_out=left_out).model_dump_json(indent=1))
    print(
        f"{', '.join(f'{count} {task}' for task, count in numbers.items())} cases from {len(videos)} clips, in "
        f"{folder}. Left out {len(left_out)} files."
    )
    return 0
