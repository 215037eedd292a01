"""The paper's claim end to end: a LoRA, trained from MP4 files, teaches keyframes to a model that never saw one."""

import argparse
from dataclasses import replace
from pathlib import Path
from random import Random

from videocanvas_core.media.writer import write_playable
from videocanvas_core.training.sketch.scenes import random_scene

from ..cli.main import main as videocanvas
from ..tests.support.keyframe_figures import measure
from .sketch_lab import shipped_autoencoder, small_model, table

TRAINING = (
    "--conditions whole_frames --draws 10 --rank 64 --steps 3600 --batch-size 8 --learning-rate 0.002 "
    "--sample-clips 8 --resume"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("output/lab"))
    parser.add_argument("--clips", type=int, default=128)
    args = parser.parse_args()
    base, footage, lora = (args.work / name for name in ("unconditioned.safetensors", "footage", "adapter.safetensors"))
    network = small_model("none", 6, shipped_autoencoder(), args.work)

    import folder_paths
    import nodes

    from ..nodes.backbones.sketch.export import save_transformer
    from ..tests.support.pipeline import Pipeline
    from ..tests.support.random_models import load_model

    save_transformer(network, base, None)
    footage.mkdir(exist_ok=True)
    for number in range(500):
        side, frames = (64, 17) if number % 3 == 0 else (48, 13)
        if not (path := footage / f"{number}.mp4").exists():
            write_playable(
                path, random_scene(Random(f"footage {number}"), side, side).render(range(frames)), (side, side), 24
            )
    if not lora.exists():
        videocanvas(["train", "--model", str(base), "--data", str(footage), "--out", str(lora), *TRAINING.split()])
    folder_paths.add_model_folder_path("loras", str(args.work))
    before = replace(Pipeline.sketch(), model=load_model(base))
    after = replace(before, model=nodes.LoraLoaderModelOnly().load_lora_model_only(before.model, lora.name, 1.0)[0])
    rows = [
        (name, *measure(pipeline, args.clips, 17, method).row)
        for name, pipeline, method in (("base", before, "in_context"), ("with the LoRA", after, "auto"))
    ]
    print(table(("model", "exact", "within 1", "dB", "motion"), rows))


if __name__ == "__main__":
    main()
