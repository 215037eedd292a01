"""Many jobs from one: several seeds, or a table of files and prompts to swap in."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..videocanvas_core.errors import CanvasError
from ..videocanvas_core.problems import decode
from .jobs import Job, read_bytes

SETTINGS = ("name", "seed", "prompt")


def _rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row with words for its place. Spreadsheets separate by comma, semicolon or tab; the header says which."""
    text = decode(read_bytes(path), path.name)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            where = f"{path.name}, line {reader.line_num},"
            if any(cells) and not header:
                header = [cell.lower() if cell.lower() in SETTINGS else cell for cell in cells]
                if unknown := [cell for cell in header if cell and cell not in columns]:
                    raise CanvasError(
                        f"{where} must be the header, but '{unknown[0]}' is unknown. Use {', '.join(columns)}."
                    )
                if len(set(filter(None, header))) < len(list(filter(None, header))):
                    raise CanvasError(f"{where} names a column twice.")
            elif any(cells):
                if any(cell for index, cell in enumerate(cells) if not "".join(header[index : index + 1])):
                    raise CanvasError(
                        f"{where} has a cell under no heading. Put quotes around text that holds '{delimiter}'."
                    )
                yield where, {column: cell for column, cell in zip(header, cells, strict=False) if cell}
    except csv.Error as error:
        raise CanvasError(f"{path.name}, line {reader.line_num}, cannot be read: {error}.") from None


def _from_row(job: Job, row: dict[str, str], where: str, folder: Path) -> Job:
    swaps = {column: folder / cell.replace("\\", "/") for column, cell in row.items() if column not in SETTINGS}
    for column, path in swaps.items():
        if not path.is_file():
            raise CanvasError(f"{where} names {row[column]}, which is missing.")
    if "seed" in row:
        if not re.fullmatch(r"[0-9]{1,19}", row["seed"]):
            raise CanvasError(f"{where} has the seed '{row['seed']}'. Use a whole number, in digits only.")
        job = job.with_seed(int(row["seed"]))
    return (job.with_prompt(row["prompt"]) if "prompt" in row else job).with_files(swaps.get)


def variants(job: Job, output: Path, seeds: Sequence[int], table: Path | None) -> dict[Path, Job]:
    """The jobs by their output files. Each row and each seed adds its name to the output's."""
    named = [] if table else [("", job)]
    for number, (where, row) in enumerate(_rows(table, [*SETTINGS, *job.names]) if table else (), 1):
        if seeds and "seed" in row:
            raise CanvasError(f"{where} has a seed, and --seeds gives others. Use one or the other.")
        name = re.sub(r"[^\w.-]+", "_", row.get("name", str(number)))
        named.append((f"_{name}", _from_row(job, row, where, table.parent if table else Path())))
    if seeds:
        named = [
            (f"{name}_seed{seed}" if len(seeds) > 1 else name, row.with_seed(seed))
            for name, row in named
            for seed in seeds
        ]
    if not named:
        raise CanvasError("The table has no rows under its header.")
    if len({name.casefold() for name, _ in named}) < len(named):
        raise CanvasError("Two variants would get the same file name. Give each row its own name, and each seed once.")
    return {output.with_stem(output.stem + name): variant for name, variant in named}
