"""Reads a table of jobs as spreadsheets save it."""

import codecs
import csv
import io
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from videocanvas_core.errors import CanvasError
from videocanvas_core.validation import decode

from .jobs import read_bytes

log = logging.getLogger(__name__)
HEADER_WITHIN = 10  # rows
FENCED = re.compile(r"^[ \t]*```[^\r\n`]*\r?$", re.MULTILINE)
NOTES = re.compile(r"#.*|notes?|remarks?|comments?", re.IGNORECASE)
COUNTED = re.compile(r" (\w+ )?(variant|row|job|item|render|video|clip|prompt)s?$", re.IGNORECASE)  # "2 variants"
TOTAL = re.compile(
    r"[*_]*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|somme|suma"
    r"|итого|合計|合计|总计|합계)( \([0-9]+\))?[:*_]*",
    re.IGNORECASE,
)


def folded(text: str) -> str:
    """Equal for names that Windows or macOS takes as the same file."""
    return unicodedata.normalize("NFC", text).casefold()


def read_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row under the header, with words for its place. Titles of one cell may stand above the header."""
    data = read_bytes(path)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # Excel's "Unicode Text"
    text = _unfenced(decode(data, path.name, "UTF-16" if is_utf16 else "UTF-8"), path.name, columns)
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
    for at, (where, cells) in enumerate(rows[start + 1 :], start + 1):
        if cells == rows[start][1] or _is_total(where, cells, (above for _, above in islice(rows, start + 1, at))):
            log.warning("%s is a total or the header again, so it is left out.", where)
            continue
        if any(cell for index, cell in enumerate(cells) if not "".join(header[index : index + 1])):
            raise CanvasError(f"{where} has a cell under no heading. Put quotes around text that holds '{delimiter}'.")
        if row := {column: cell for column, cell in zip(header, cells, strict=False) if cell and column in columns}:
            yield where, row


def _unfenced(text: str, name: str, columns: Sequence[str]) -> str:
    """Only what a Markdown code block holds, if there is one. Each line keeps its number."""
    before, *parts = FENCED.split(text)
    if len(parts) > 2:
        raise CanvasError(f"{name} holds several Markdown code blocks. Keep only the table's.")
    # A lone fence closes the table if a header stands above it.
    cells = (re.split(r"[,;\t]", line) for line in before.splitlines())
    is_above = len(parts) == 1 and any(_columns_for(cell.strip(' "'), columns) for line in cells for cell in line)
    return "\n" * before.count("\n") + parts[0] if parts and not is_above else before


def _is_total(where: str, cells: list[str], rows_above: Iterable[list[str]]) -> bool:
    """A label such as Total, with nothing beside it but the sums or the counts of its columns."""
    (_, label), *others = ((index, cell) for index, cell in enumerate(cells) if cell)
    if not TOTAL.fullmatch(label) or not all(re.fullmatch(r"[-+.,\s0-9E]+|[0-9]+ \D+", cell) for _, cell in others):
        return False
    above = list(rows_above)
    for index, cell in others:
        column = [row[index] for row in above if any(row[index : index + 1])]
        sums = str(len(column)), str(sum(int(each) for each in column if each.isdecimal()))
        if COUNTED.sub("", cell) not in sums:
            raise CanvasError(
                f"{where} looks like a total. Delete it, or if it is a variant, call it other than '{label}'."
            )
    return True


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
        found = found or [cell] * bool(NOTES.fullmatch(cell))
        if len(found) != 1:
            fault = f"could be {' or '.join(found)}" if found else "is unknown"
            raise CanvasError(f"{where} must be the header, but '{cell}' {fault}. Use {', '.join(columns)}, or notes.")
        if cell and found[0] in header:
            raise CanvasError(f"{where} names a column twice.")
        header += found
    return header
