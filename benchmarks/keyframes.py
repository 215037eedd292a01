"""Prints and plots the keyframe figures, over more clips than the tests take."""

import argparse
from pathlib import Path

from videocanvas_core.metrics import Peaks

from ..cli.host import import_host
from ..tests.support.keyframe_figures import measure
from .sketch_lab import table


def plot(fractional: Peaks, rounded: Peaks, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 2.8), layout="constrained")
    for target, panel in zip((5, 6, 7, 8), figure.subplots(1, 4, sharey=True), strict=True):
        panel.axvspan(4.5, 8.5, color="0.93", label="the latent's slot")
        for peaks, style, colour, label in (
            (fractional, "o-", "#d1402f", "position t/4"),
            (rounded, ".--", "#2f6fd1", "whole slots"),
        ):
            panel.plot(peaks.curves[peaks.targets == target].mean(0), style, color=colour, markersize=3, label=label)
        panel.axvline(target, color="0.3", linewidth=0.8)
        panel.set(title=f"keyframe at {target}", xlabel="frame", xticks=range(0, 17, 4))
    figure.axes[0].set_ylabel("PSNR against the keyframe, dB")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=128)
    parser.add_argument("--plot", type=Path, default=Path("keyframes.png"))
    args = parser.parse_args()
    import_host()
    from ..tests.support.pipeline import Pipeline

    pipeline, arms = (
        Pipeline.sketch(),
        {"whole frame": ("auto", False), "whole slots": ("whole_slots", False), "patch": ("auto", True)},
    )
    found = {
        (length, name): measure(pipeline, args.clips, length, *arm) for length in (17, 33) for name, arm in arms.items()
    }
    print(
        table(
            ("frames", "condition", "exact", "within 1", "dB", "motion"),
            [(*key, *figures.row) for key, figures in found.items()],
        )
    )
    plot(found[17, "whole frame"].peaks, found[17, "whole slots"].peaks, args.plot)


if __name__ == "__main__":
    main()
