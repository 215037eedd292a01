"""Many jobs from one: several seeds, or a table of files and prompts to swap in."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import exists

from .jobs import Job
from .tables import folded, read_rows

SETTINGS = ("name", "seed", "prompt")
MAX_SEED = 2**64 - 1


def file_stem(name: str) -> str:
    """Letters and digits of any script, with their combining marks. All else that is not `.` or `-` becomes `_`."""
    kept = (c if c in "_.-" or unicodedata.category(c)[0] in "LMN" else "/" for c in name)
    return re.sub("/+", "_", "".join(kept))


def _seed(cell: str, where: str) -> int:
    # A spreadsheet may add zero decimals. Three of them could as well be thousands.
    digits = re.fullmatch(r"([0-9]{1,20})([.,](0{1,2}|0{4,}))?", cell)
    if not digits or int(digits[1]) > MAX_SEED:
        raise CanvasError(
            f"{where} has the seed '{cell}'. Use a whole number up to {MAX_SEED}, in digits only. "
            "A spreadsheet rounds long ones unless their column is formatted as text."
        )
    return int(digits[1])


def _from_row(job: Job, row: dict[str, str], where: str, folder: Path) -> Job:
    swaps = {column: folder / cell.replace("\\", "/") for column, cell in row.items() if column not in SETTINGS}
    for column, path in swaps.items():
        if not exists(path):
            raise CanvasError(f"{where} names {row[column]}, which is missing.")
    if "seed" in row:
        job = job.with_seed(_seed(row["seed"], where))
    return (job.with_prompt(row["prompt"].replace("\xa0", " ")) if "prompt" in row else job).with_files(swaps.get)


def variants(job: Job, output: Path, seeds: Sequence[int], table: Path | None) -> dict[Path, Job]:
    """The jobs by their output files. Each row and each seed adds its name to the output's."""
    named = [] if table else [("", job)]
    for number, (where, row) in enumerate(read_rows(table, [*SETTINGS, *job.names]) if table else (), 1):
        if seeds and "seed" in row:
            raise CanvasError(f"{where} has a seed, and --seeds gives others. Use one or the other.")
        name = file_stem(row.get("name", str(number)))
        named.append((f"_{name}", _from_row(job, row, where, table.parent if table else Path())))
    if seeds:
        named = [
            (f"{name}_seed{seed}" if len(seeds) > 1 else name, row.with_seed(seed))
            for name, row in named
            for seed in seeds
        ]
    if not named:
        raise CanvasError("The table has no rows under its header.")
    if len({folded(name) for name, _ in named}) < len(named):
        raise CanvasError("Two variants would get the same file name. Give each row its own name, and each seed once.")
    return {output.with_stem(output.stem + name): variant for name, variant in named}
