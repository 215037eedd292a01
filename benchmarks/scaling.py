"""Peak memory and time against a video's length, each render in a process of its own."""

import argparse
import multiprocessing
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from videocanvas_core.canvas import Canvas, features
from videocanvas_core.media.files import open_patch

from ..cli.host import import_host
from ..tests.support.footage import patch_of, real_footage, unseen_scene
from .sketch_lab import table


def render(length: int, source: Path | None, folder: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes, from the canvas to a saved H.264 file."""
    import_host(folder)
    from ..tests.support.pipeline import Pipeline

    pipeline, start = Pipeline.sketch(), time.process_time()
    if source:
        canvas = features.outpaint(Canvas(1280, 720, length, 25).place(open_patch(source)), 1600, 720)
    else:
        canvas = Canvas(64, 64, length).place(patch_of(unseen_scene("scaling", 0).render(range(9))))
    pipeline.decode(pipeline.sample(pipeline.encode(canvas), steps=2), "auto").save_to(str(folder / "saved.mp4"))
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", type=int, nargs="+", default=[200, 2000])
    args, rows = parser.parse_args(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        source, loops = Path(folder, "720p.mp4"), str(max(args.lengths) // 132)
        subprocess.run(
            ["ffmpeg", "-v", "error", "-stream_loop", loops, "-i", real_footage()[0], "-an", "-c", "copy", source],
            check=True,
        )
        for name, clip in (("9 frames extended", None), ("a 720p clip outpainted and restored", source)):
            for length in args.lengths:
                spent, megabytes = pool.apply(render, (length, clip, Path(folder)))
                rows.append((name, length, f"{megabytes:.0f}", f"{1000 * spent / length:.0f}"))
    print(table(("render", "frames", "peak MB", "CPU ms a frame"), rows))


if __name__ == "__main__":
    main()
