"""Find how a CSV file's lines are cut into cells, from its first rows."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from disttree.sources.csv.options import WHITESPACE

SEPARATORS = "\t;|,"  # in order of trust: commas also stand inside numbers and names
ROWS_TO_SEE = 200
_PADDINGS = ",;"  # what spreadsheets separate cells with
_FEW_ROWS = 12  # titles may then outnumber the rows of data
_QUOTED = r'"((?:[^"]++|"")*+)"'


class Row(NamedTuple):
    cells: list[str]
    end: int


class CsvDialect(NamedTuple):
    separator: str
    # A spreadsheet that opens a file with another separator fills up each line with its own when it saves.
    padding: str = ""


def find_dialect(
    text: str, start: int, separators: list[str], is_whole: bool, has_header: bool
) -> tuple[CsvDialect, list[Row]]:
    """Also the first rows that are not blank."""

    def table(of: str, separator: str) -> list[Row]:
        return list(islice(_rows(of, start, separator, is_whole), ROWS_TO_SEE))

    tables = {mark: table(text, mark) for mark in separators}
    separator = _under_padding(tables) or max(tables, key=lambda mark: _fitness(tables[mark]))
    rows = tables[separator]
    if rows and usual_width(rows) == 1:
        if len(separators) > 1:  # one column, whose cells may hold any of them
            separator = next((mark for mark in "\t|;\x1f" if mark not in text), separator)
    elif rows and (padding := _padding(text, start, rows, separator, has_header)):
        # Spaces take its place, so that every position in the text stays.
        text = re.sub(rf"(?<!{padding}){padding}++(?![^\r\n])", lambda run: " " * len(run[0]), text)
        return CsvDialect(separator, padding), table(text, separator)
    return CsvDialect(separator), rows


def usual_width(rows: list[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    if len(rows) < _FEW_ROWS:
        return max(counts, key=lambda width: (counts[width] * width**2, width))
    return max(counts, key=lambda width: (counts[width], width))


def _rows(text: str, start: int, separator: str, is_whole: bool) -> Iterator[Row]:
    """The rows that are not blank. The csv module would serve, but its limit on a cell is global."""
    if separator == WHITESPACE:
        pattern = rf"[ \t]*+(?:{_QUOTED})?([^ \t\r\n]*)[ \t]*+(\r\n?|\n|\Z)?"
    else:
        mark, padding = re.escape(separator), "" if separator == " " else " *"
        pattern = rf"(?:{padding}{_QUOTED})?([^{mark}\r\n]*)(?:{mark}|(\r\n?|\n|\Z))"
    cells: list[str] = []
    for match in re.compile(pattern).finditer(text, start):
        cells.append(((match[1] or "").replace('""', '"') + match[2]).strip(" \t"))
        if match[3] is not None:
            if any(cells) and (match[3] or is_whole):
                yield Row(cells, match.end())
            cells = []


def _fitness(rows: list[Row]) -> tuple[bool, int]:
    """A separator should split, and should split the header and every row below it alike."""
    if not rows or (width := usual_width(rows)) == 1:
        return False, 0
    n_alike = sum(len(row.cells) == width for row in rows)
    return 2 * n_alike >= len(rows) or len(rows) < _FEW_ROWS, n_alike


def _under_padding(tables: dict[str, list[Row]]) -> str | None:
    """Padding cuts every line alike too, but it leaves the whole header in the first cell."""
    for padding in filter(tables.__contains__, _PADDINGS):
        for first in takewhile(lambda row: len(row.cells) > 1 and not any(row.cells[1:]), tables[padding]):
            for mark, rows in tables.items():
                below = [row for row in rows if row.end >= first.end and row.cells[0].strip(padding)]
                widths = {len(row.cells) for row in below}
                if mark != padding and len(widths) == 1 and widths != {1}:
                    return mark
    return None


def _padding(text: str, start: int, rows: list[Row], separator: str, has_header: bool) -> str:
    """It ends the header or every line, or else gives each line the same number of such marks."""
    width, starts = usual_width(rows), [start, *(row.end for row in rows)]
    ranges = [(at, row.end) for at, row in zip(starts, rows, strict=False) if len(row.cells) == width]
    lines = [text[at:end].strip("\r\n") for at, end in ranges]
    for mark in _PADDINGS.replace(separator, ""):
        ends = [line.endswith(mark) for line in lines]
        is_even = len({line.count(mark) for line in lines}) == 1
        if (has_header and ends[0]) or all(ends) or (is_even and any(ends)):
            return mark
    return ""
