"""Reads a table of jobs as spreadsheets save it."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from videocanvas_core.errors import CanvasError
from videocanvas_core.validation import decode

from .jobs import read_bytes

HEADER_WITHIN = 10  # rows


def folded(text: str) -> str:
    """Equal for names that Windows or macOS takes as the same file."""
    return unicodedata.normalize("NFC", text).casefold()


def read_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row under the header, with words for its place. Titles of one cell may stand above the header."""
    data = read_bytes(path)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # Excel's "Unicode Text"
    text = decode(data, path.name, "UTF-16" if is_utf16 else "UTF-8")
    delimiter = _delimiter(text, columns)
    rows = list(_cells(text, delimiter, path.name))
    start = next(
        (
            at
            for at, (_, cells) in enumerate(rows)
            if sum(map(bool, cells)) > 1 or _columns_for("".join(cells), columns)
        ),
        0,
    )
    header = _header(*rows[start], columns) if rows else []
    for where, cells in rows[start + 1 :]:
        if any(cell for index, cell in enumerate(cells) if not "".join(header[index : index + 1])):
            raise CanvasError(f"{where} has a cell under no heading. Put quotes around text that holds '{delimiter}'.")
        yield where, {column: cell for column, cell in zip(header, cells, strict=False) if cell}


def _columns_for(cell: str, columns: Sequence[str]) -> list[str]:
    return [cell] if cell in columns else [column for column in columns if folded(column) == folded(cell)]


def _delimiter(text: str, columns: Sequence[str]) -> str:
    """The one that a `sep=` line states, or else the one that gives the most known headings."""
    if stated := re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', text):
        return stated[1]
    lines = list(islice(filter(str.strip, text.splitlines()), HEADER_WITHIN)) or [""]

    def evidence(delimiter: str) -> tuple[int, int]:
        known = (sum(bool(_columns_for(cell.strip(' "'), columns)) for cell in line.split(delimiter)) for line in lines)
        return max(known), lines[0].count(delimiter)

    return max(",;\t", key=evidence)


def _cells(text: str, delimiter: str, name: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            if any(cells) and not (reader.line_num == 1 and cells[0].startswith("sep=")):
                yield f"{name}, line {reader.line_num},", cells
    except csv.Error as error:
        raise CanvasError(f"{name}, line {reader.line_num}, cannot be read: {error}.") from None


def _header(where: str, cells: list[str], columns: Sequence[str]) -> list[str]:
    header = []
    for cell in cells:
        found = _columns_for(cell, columns) if cell else [""]
        if len(found) != 1:
            fault = f"could be {' or '.join(found)}" if found else "is unknown"
            raise CanvasError(f"{where} must be the header, but '{cell}' {fault}. Use {', '.join(columns)}.")
        if cell and found[0] in header:
            raise CanvasError(f"{where} names a column twice.")
        header += found
    return header
