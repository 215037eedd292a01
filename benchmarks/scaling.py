"""Peak memory and time against a video's length, each render on a ComfyUI server of its own."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from videocanvas_core.media.writer import write_playable

from ..tests.support.api import editor, rendering, sampler
from ..tests.support.footage import real_footage, unseen_scene
from .served import served
from .sketch_lab import table
from .whole_jobs import outpainting


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", type=int, nargs="+", default=[200, 2000])
    args, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        source, loops = Path(folder, "720p.mp4"), str(max(args.lengths) // 132)
        subprocess.run(
            ["ffmpeg", "-v", "error", "-stream_loop", loops, "-i", real_footage()[0], "-an", "-c", "copy", source],
            check=True,
        )
        write_playable(
            opening := Path(folder, "opening.mp4"), unseen_scene("scaling", 0).render(range(9)), (64, 64), 24
        )
        for name, clip in (("9 frames extended", opening), ("a 720p clip outpainted and restored", source)):
            for length in args.lengths:
                extended = rendering(editor(64, 64, length, {"file": clip.name}))
                workflow = outpainting(clip, length) if clip is source else extended
                spent = served(workflow | {"sample": sampler(0, steps=2)}, clip)
                rows.append((name, length, f"{spent.megabytes:.0f}", f"{1000 * spent.seconds / length:.0f}"))
    print(table(("render", "frames", "peak MB", "CPU ms a frame"), rows))


if __name__ == "__main__":
    main()
