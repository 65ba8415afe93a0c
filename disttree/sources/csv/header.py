"""Find a CSV file's separator and header, below any title rows."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from disttree.errors import InputError, warn
from disttree.sources.base import require_distinct, require_few_columns
from disttree.sources.csv.options import CsvOptions
from disttree.sources.csv.streams import Stream
from disttree.storage import Location

LONGEST_ROW_BYTES = 1 << 24
_SEPARATORS = "\t;|,"  # in order of trust: commas also stand inside numbers and names
_ROWS_TO_SEE = 200
_FEW_ROWS = 12  # titles may then outnumber the rows of data
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;]*(?:\r\n?|\n)')
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
_OTHER_FORMATS = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"\s*<(\?xml|!DOCTYPE|html)": "HTML or XML",
    rb"[^\n]{0,256}\x00": "a binary file",
}


@dataclass(frozen=True)
class Header:
    stream: Stream
    separator: str
    width: int  # cells in a row
    positions: dict[str, int]  # of the columns that have names
    n_bytes: int  # above the first row of data
    n_lines: int


class _Row(NamedTuple):
    cells: list[str]
    end: int


def read_header(location: Location, options: CsvOptions) -> Header:
    stream = Stream.of(location, options.encoding)
    text, is_whole = _first_lines(stream, _ROWS_TO_SEE + (options.skip_rows or 0))
    start = len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8.decode("latin-1"))
    separators = options.separator or _SEPARATORS
    if hint := _EXCEL_HINT.match(text, start):
        separators = options.separator or hint[1]
        start = start if options.skip_rows else hint.end()
    for line in islice(_LINE.finditer(text, start), options.skip_rows or 0):
        start = line.end()
    tables = {mark: list(islice(_rows(text, start, mark, is_whole), _ROWS_TO_SEE)) for mark in separators}
    separator = max(tables, key=lambda mark: _fitness(tables[mark]))
    if not (rows := tables[separator]):
        return Header(stream, separator, 1, {}, len(text), 0)
    if len(separators) > 1 and _width(rows) == 1:  # one column, whose cells may hold any of them
        separator = next((mark for mark in "\t|;\x1f" if mark not in text), separator)
    index = 0 if options.skip_rows is not None else _header_index(rows)
    header, below = rows[index], rows[index + 1 :]
    encoding = None if stream.recoded_from else options.encoding
    names = [_decoded(cell, encoding).strip() for cell in header.cells]
    require_few_columns(len(names), str(location))
    require_distinct(filter(None, names), str(location))
    if options.skip_rows is None and (doubt := _doubt(rows, index)):
        warn(
            f"In {location}, the row that starts with {names[0][:40]!r} is taken for the header, "
            f"but {doubt}. Add a header if there is none, or set `skip_rows`."
        )
    if nameless := _nameless_columns(names, below):
        warn(f"In {location}, column {nameless[0] + 1} has no name in the header, so it is left out.")
    width = _data_width(names, below) if below else len(names)
    positions = {name: at for at, name in enumerate(names) if name}
    return Header(stream, separator, width, positions, header.end, count_lines(text[: header.end].encode()))


def count_lines(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def row_too_long(location: Location) -> InputError:
    return InputError(
        f"{location} has a row of over {LONGEST_ROW_BYTES >> 20} MiB, the limit for a row or a cell. "
        "Look for a quote that is never closed."
    )


def _first_lines(stream: Stream, n_lines: int) -> tuple[str, bool]:
    """As Latin-1, so that a position in the text is one in the stream; and whether that is all of it."""
    n_bytes = 1 << 16
    while True:
        head = stream.head(n_bytes)
        for pattern, what in _OTHER_FORMATS.items():
            if re.match(pattern, head):
                raise InputError(f"{stream.location} is {what}, not Parquet or CSV. Save it as one of those.")
        is_whole = len(head) < n_bytes
        # Where rows are long, a header and one row below the skipped lines will do.
        n_needed = n_lines if n_bytes < 1 << 20 else n_lines - _ROWS_TO_SEE + 2
        if is_whole or count_lines(head) > n_needed:
            return head.decode("latin-1"), is_whole
        if n_bytes > 2 * LONGEST_ROW_BYTES:
            raise row_too_long(stream.location)
        n_bytes *= 4


def _rows(text: str, start: int, separator: str, is_whole: bool) -> Iterator[_Row]:
    """The rows that are not blank. The csv module would serve, but its limit on a cell is global."""
    mark, padding = re.escape(separator), "" if separator == " " else " *"
    cell = re.compile(rf'(?:{padding}"((?:[^"]++|"")*+)")?([^{mark}\r\n]*)({mark}|\r\n?|\n|\Z)')
    cells: list[str] = []
    for match in cell.finditer(text, start):
        cells.append(((match[1] or "").replace('""', '"') + match[2]).strip(" \t"))
        if match[3] != separator:
            if any(cells) and (match[3] or is_whole):
                yield _Row(cells, match.end())
            cells = []


def _width(rows: list[_Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    if len(rows) < _FEW_ROWS:
        return max(counts, key=lambda width: (counts[width] * width**2, width))
    return max(counts, key=lambda width: (counts[width], width))


def _data_width(names: list[str], below: list[_Row]) -> int:
    """A stray separator at the end of the header, or of every row, makes no column."""
    width = _width(below)
    lacks_named_cells = any(names[width:])
    has_extra_values = any(any(row.cells[len(names) :]) for row in below)
    return len(names) if lacks_named_cells or has_extra_values else width


def _nameless_columns(names: list[str], below: list[_Row]) -> list[int]:
    """Those that hold values, but for the first, which is a dataframe's index."""
    unnamed = (at for at in range(1, len(names)) if not names[at])
    return [at for at in unnamed if any(row.cells[at] for row in below if at < len(row.cells))]


def _fitness(rows: list[_Row]) -> tuple[bool, int]:
    """A separator should split, and should split the header and every row below it alike."""
    if not rows or (width := _width(rows)) == 1:
        return False, 0
    n_alike = sum(len(row.cells) == width for row in rows)
    return 2 * n_alike >= len(rows) or len(rows) < _FEW_ROWS, n_alike


def _header_index(rows: list[_Row]) -> int:
    """The first row with a name over each column, or else the fullest one above the first row of data."""
    width = _width(rows)
    table = [row.cells for row in rows if len(row.cells) == width]
    used = [at for at in range(width) if any(cells[at] for cells in table)]
    last_with_number = max((index for index, row in enumerate(rows) if _has_number(row)), default=-1)
    for index, row in enumerate(rows):
        cells = row.cells
        is_data = _recurs(row, rows[index + 1 :]) if index > last_with_number else _has_number(row)
        if index and len(cells) == width and is_data:
            fullest = max(reversed(range(index)), key=lambda above: _n_filled(rows[above]))
            if _could_be_header(rows[fullest], width, len(used)):
                return fullest
        if len(cells) > used[-1] and not any(cells[width:]) and all(cells[at] for at in used if at):
            return index
    return 0


def _n_filled(row: _Row) -> int:
    return sum(map(bool, row.cells))


def _could_be_header(row: _Row, width: int, n_used: int) -> bool:
    return 2 * _n_filled(row) > n_used and len(row.cells) >= width - 1


def _has_number(row: _Row) -> bool:
    return any(map(_NUMBER.fullmatch, row.cells))


def _recurs(row: _Row, below: list[_Row]) -> bool:
    """Whether one of its words comes again in its column, as a name would not."""
    others = (other for other in below if other.cells != row.cells)  # joined files repeat their header
    pairs = (pair for other in others for pair in zip(row.cells, other.cells, strict=False))
    return any(own and own == later for own, later in pairs)


def _doubt(rows: list[_Row], index: int) -> str | None:
    """Why the row that was taken for the header may be data."""
    header, below = rows[index], rows[index + 1 :]
    numbers = list(filter(_NUMBER.fullmatch, header.cells))
    # Years, and a dataframe's 0, 1, 2, are usual names.
    has_fractions = any("." in number for number in numbers)
    if 2 * len(numbers) >= len(header.cells) and (
        has_fractions or (index and len(numbers) == len(header.cells))
    ):
        return "it holds numbers"
    is_rivalled = any(_could_be_header(row, len(header.cells), _n_filled(header)) for row in rows[:index])
    if is_rivalled and not any(map(_has_number, below)):
        return "a row above it could be the header too"
    return None


def _decoded(cell: str, encoding: str | None) -> str:
    try:
        return cell.encode("latin-1").decode(encoding or "utf-8")
    except UnicodeError:
        return cell.encode("latin-1").decode("cp1252", "replace")
