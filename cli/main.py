"""The `videocanvas` command's arguments and exit codes."""

import argparse
import logging
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from videocanvas_core import __version__
from videocanvas_core.errors import CanvasError
from videocanvas_core.training.settings import Settings

from .server import NoServer

EXIT_CODES = "Exit codes: 0 done, 1 a job failed, 2 bad input, 3 no server answers, 130 or 143 interrupted."


def _command(parent: Any, name: str, target: str, summary: str) -> argparse.ArgumentParser:
    parser = parent.add_parser(name, help=summary, description=summary, epilog=EXIT_CODES, allow_abbrev=False)
    parser.set_defaults(target=target)
    return parser


def _add_workflow(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workflow",
        type=Path,
        help="a workflow, as the browser saves it or in API format; by default the sketch model's",
    )


def _add_servers(parser: argparse.ArgumentParser) -> None:
    _add_workflow(parser)
    parser.add_argument(
        "--server",
        action="append",
        default=[],
        metavar="URL",
        help="repeat for several; with none, one starts from COMFYUI_PATH",
    )


def _add_job(parser: argparse.ArgumentParser, output: str) -> None:
    parser.add_argument("layout", nargs="?", type=Path, help="a layout's JSON, with its media beside it, or an archive")
    parser.add_argument("--media", type=Path, help="a folder that holds the files which the workflow names")
    parser.add_argument("-o", "--output", type=Path, required=True, help=output)


def _add_render(commands: Any) -> None:
    render = _command(
        commands, "render", "render.render", "render a layout, an archive or a workflow through ComfyUI's API"
    )
    _add_job(render, "the video to write: .mp4, .webm, .mov for ProRes or .mkv for lossless; variants add to it")
    _add_servers(render)
    render.add_argument(
        "--example", action="store_true", help="render the built-in example on the sketch model, with a contact sheet"
    )
    render.add_argument("--seeds", type=int, nargs="+", default=[], help="one video for each")
    render.add_argument(
        "--table", type=Path, help="a CSV with the columns name, seed, prompt, or the name of a file to swap"
    )
    render.add_argument("--sheet", action="store_true", help="also write a contact sheet with the conditions outlined")
    render.add_argument("--overwrite", action="store_true", help="replace an output that some other job made")
    render.add_argument("--json", action="store_true", help="print the results as JSON")
    share = _command(commands, "share", "render.share", "pack a workflow and its media into one archive")
    _add_job(share, "the .zip to write")
    _add_servers(share)
    share.add_argument(
        "--whole",
        action="store_true",
        help="send what may be hidden but cannot be blanked, instead of stopping; metadata still stays here",
    )
    share.add_argument(
        "--under-overlays", action="store_true", help="also send the parts of pictures that an overlay hides"
    )
    share.add_argument(
        "--originals", action="store_true", help="send each file as it is: whole, and with any location that it holds"
    )


def _add_train(commands: Any) -> None:
    train = _command(commands, "train", "train.train", "train an adapter on a folder of clips")
    train.add_argument("--config", type=Path, help="a TOML file of these settings; flags win over it")
    for name, field in Settings.model_fields.items():
        kind, options = field.annotation, dict[str, Any]()
        if bool in (kind, *get_args(kind)):
            options["action"] = argparse.BooleanOptionalAction
        elif get_origin(kind) is Literal:
            options["choices"] = get_args(kind)
        elif get_origin(kind) is list:
            options["nargs"] = "+"
        default = "" if field.is_required() or field.default in (None, [], False) else f" (default: {field.default})"
        train.add_argument(
            f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=f"{field.description}{default}", **options
        )
    sketch = _command(
        commands, "train-sketch", "train.train_sketch", "train the sketch model from nothing; run it again to resume"
    )
    sketch.add_argument("--out", type=Path, required=True, help="the folder for its two files and their checkpoints")
    sketch.add_argument("--vae-minutes", type=float, default=30, help="CPU minutes for the VAE")
    sketch.add_argument("--minutes", type=float, default=100, help="CPU minutes for the transformer")


def _add_bench(commands: Any) -> None:
    steps = commands.add_parser("bench", help="measure a model on the paper's protocol").add_subparsers(
        required=True, metavar="STEP"
    )
    build = _command(steps, "build", "bench.build.build", "write the cases, as layouts")
    build.add_argument("--videos", type=Path, required=True, help="clips, with optional .txt captions")
    build.add_argument("--images", type=Path, help="pictures, for the cases across unrelated sources")
    build.add_argument(
        "--masks", type=Path, help="object masks, white on black, as NAME.png or NAME_start.png, _middle and _end"
    )
    build.add_argument("--out", type=Path, required=True, help="a new folder")
    build.add_argument("--no-filter", action="store_true", help="keep blurred, still and short clips")
    numbers = {
        "width": 672,
        "height": 384,
        "frames": 77,
        "fps": 15,
        "most-videos": 100,
        "pairs": 50,
        "triplets": 50,
        "transitions": 30,
        "seed": 0,
    }
    for name, default in numbers.items():
        build.add_argument(f"--{name}", type=int, default=default, help="(default: %(default)s)")
    run = _command(steps, "run", "bench.run.run", "render every case, with restore off; run it again to resume")
    report = _command(steps, "report", "bench.report.report", "measure the runs, and write report.json and report.html")
    for parser in (run, report):
        parser.add_argument("folder", type=Path, help="the folder that `bench build` wrote")
    run.add_argument("--name", help="the run's name in the report; by default the workflow's")
    run.add_argument("--overwrite", action="store_true", help="replace videos that another workflow of this name made")
    report.add_argument(
        "--learned", nargs="*", metavar="METRIC", help="which learned metrics to try, if not all; they download weights"
    )
    check = _command(steps, "check", "bench.check.check", "a few minutes on your own model, for a bug report")
    check.add_argument("--clip", type=Path, help="your own footage; by default the built-in shapes")
    check.add_argument(
        "--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="by default that of the workflow's layout"
    )
    check.add_argument("--out", type=Path, default=Path("videocanvas_check"), help="where its videos go")
    for parser in (run, check):
        _add_servers(parser)


class _Terminated(KeyboardInterrupt):
    """Unwinds as Ctrl-C does, so that our jobs are cancelled and our own server stops."""


def _terminate(*_: object) -> None:
    raise _Terminated


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    names = ("SIGTERM", "SIGHUP", "SIGBREAK") if threading.current_thread() is threading.main_thread() else ()
    numbers = [n for name in names if (n := getattr(signal, name, None)) and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, _terminate)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "videocanvas",
        description="Video from pictures, cut-outs and clips placed in space and time.",
        epilog=EXIT_CODES,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for add in (_add_render, _add_train, _add_bench):
        add(commands)
    args = parser.parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger(__name__.partition(".")[0]).setLevel(logging.INFO)
    module, _, function = args.target.rpartition(".")
    try:
        with _ending_cleanly():
            return getattr(import_module(f".{module}", __package__), function)(args)
    except NoServer as error:
        print(f"videocanvas: {error}", file=sys.stderr)
        return 3
    except (CanvasError, OSError) as error:
        print(f"videocanvas: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        return 143 if isinstance(interrupt, _Terminated) else 130
