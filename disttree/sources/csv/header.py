"""Find a CSV file's separator and header, below any title rows."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress, islice, pairwise

import numpy as np

from disttree._io import Location
from disttree.errors import InputError, counted, warn
from disttree.sources.base import positional_names, require_few_columns
from disttree.sources.csv.dialect import ROWS_TO_SEE, SEPARATORS, CsvDialect, Row, find_dialect, usual_width
from disttree.sources.csv.options import CsvOptions
from disttree.sources.csv.spellings import MISSING_ANYWHERE
from disttree.sources.csv.streams import Stream

_COUNTED_BYTES = 1 << 19
LONGEST_ROW_BYTES = 1 << 24
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;]*(?:\r\n?|\n)')
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
_VALUE = re.compile(r"[-+$]?[\d.,]*\d([eE][-+]?\d+|%)?|\d+[-/.]\d+[-/.]\d+([ T]\d.*)?")  # or a date
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class Header:
    stream: Stream
    dialect: CsvDialect
    width: int  # cells in a row
    positions: dict[str, int]  # of the columns that have names
    n_bytes: int  # above the first row of data
    n_lines: int
    repeated: frozenset[str] = frozenset()  # the names of more than one column


def read_header(location: Location, options: CsvOptions) -> Header:
    stream = Stream.of(location, options.encoding)
    text, is_whole = _first_lines(stream, ROWS_TO_SEE + (options.skip_rows or 0))
    start = len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8.decode("latin-1"))
    separators = list(SEPARATORS)
    if hint := _EXCEL_HINT.match(text, start):
        separators = [hint[1]]
        start = start if options.skip_rows else hint.end()
    for line in islice(_LINE.finditer(text, start), options.skip_rows or 0):
        start = line.end()
    separators = [options.separator] if options.separator else separators
    dialect, rows = find_dialect(text, start, separators, is_whole, options.has_header)
    if not rows:
        return Header(stream, dialect, 1, {}, len(text), 0)
    stream = stream.having_seen(text[: rows[-1].end].encode("latin-1"))
    if options.has_header:
        index = 0 if options.skip_rows is not None else _header_index(rows)
        names, below, start = _decoded(rows[index], stream), rows[index + 1 :], rows[index].end
        require_few_columns(len(names), str(location))
        if options.skip_rows is None and (doubt := _doubt(rows, index)):
            warn(
                f"In {location}, the row that starts with {names[0][:40]!r} is taken for the header, {doubt}."
            )
        if nameless := _nameless_columns(names, below):
            warn(f"In {location}, column {nameless[0] + 1} has no name in the header, so it is left out.")
    else:
        names, below = _given_names(rows, options, stream), rows
    width = _data_width(names, below) if below else len(names)
    positions = {name: at for at, name in enumerate(names) if name}
    repeated = frozenset(name for name, count in Counter(filter(None, names)).items() if count > 1)
    return Header(stream, dialect, width, positions, start, count_lines(text[:start].encode()), repeated)


def count_lines(text: bytes) -> int:
    """NumPy counts several times as fast as `bytes.count`, and without the GIL."""
    values = np.frombuffer(text, np.uint8)
    parts = (values[at : at + _COUNTED_BYTES] for at in range(0, len(text), _COUNTED_BYTES))
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts) or text.count(b"\r")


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
        stream.require_text(head)
        is_whole = len(head) < n_bytes
        # Where rows are long, a header and one row below the skipped lines will do.
        n_needed = n_lines if n_bytes < 1 << 20 else n_lines - ROWS_TO_SEE + 2
        if is_whole or count_lines(head) > n_needed:
            return head.decode("latin-1"), is_whole
        if n_bytes > 2 * LONGEST_ROW_BYTES:
            raise row_too_long(stream.location)
        n_bytes *= 4


def _given_names(rows: list[Row], options: CsvOptions, stream: Stream) -> list[str]:
    """The names for a file without a header."""
    location, width = stream.location, usual_width(rows)
    names = list(options.names) or positional_names(width)
    if len(names) > width or any(any(row.cells[len(names) :]) for row in rows if len(row.cells) == width):
        raise InputError(
            f"{location} has {counted(width, 'column')}, but `names` has {len(names):,}. "
            "Give one name for each, or set `separator` (to `whitespace` if the columns are lined up)."
        )
    first = _decoded(rows[0], stream)
    over_values = _over_values(rows[0], rows[1:])
    is_header = first == names or (over_values and not any(map(_is_value, over_values)))
    if options.skip_rows is None and is_header:
        warn(
            f"In {location}, the row that starts with {first[0][:40]!r} looks like a header, but is read as "
            "data. Set `skip_rows` to 1 if it is a header, or to 0 if it is not."
        )
    return names


def _data_width(names: list[str], below: list[Row]) -> int:
    """A stray separator at the end of the header, or of every row, makes no column."""
    width = usual_width(below)
    lacks_named_cells = any(names[width:])
    has_extra_values = any(any(row.cells[len(names) :]) for row in below)
    return len(names) if lacks_named_cells or has_extra_values else width


def _nameless_columns(names: list[str], below: list[Row]) -> list[int]:
    """Those that hold values, but for the first, which is a dataframe's index."""
    unnamed = (at for at in range(1, len(names)) if not names[at])
    return [at for at in unnamed if any(row.cells[at] for row in below if at < len(row.cells))]


def _header_index(rows: list[Row]) -> int:
    """The first row with a name over each column, or else the fullest one above the first row of data."""
    width = usual_width(rows)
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


def _n_filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _could_be_header(row: Row, width: int, n_used: int) -> bool:
    return 2 * _n_filled(row) > n_used and len(row.cells) >= width - 1


def _has_number(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row.cells))


def _recurs(row: Row, below: list[Row]) -> bool:
    """Whether one of its words comes again in its column, as a name would not."""
    others = (other for other in below if other.cells != row.cells)  # joined files repeat their header
    pairs = (pair for other in others for pair in zip(row.cells, other.cells, strict=False))
    return any(own and own == later for own, later in pairs)


def _is_value(cell: str) -> bool:
    return cell in ("", *MISSING_ANYWHERE) or bool(_VALUE.fullmatch(cell))


def _over_values(row: Row, below: list[Row]) -> list[str]:
    """Its cells in the columns that hold numbers or dates."""
    columns = zip(*(each.cells for each in below if len(each.cells) == len(row.cells)), strict=True)
    are_values = [all(map(_is_value, each)) and any(map(_VALUE.fullmatch, each)) for each in columns]
    return list(compress(row.cells, are_values))


def _are_usual_names(values: list[str]) -> bool:
    """Years, a dataframe's 0, 1, 2, and other even steps."""
    if not all(value.isdecimal() and len(value) < 10 for value in values):
        return False
    steps = {int(later) - int(value) for value, later in pairwise(values)}
    is_even = len(steps) == 1 and min(steps) > 0 and (len(values) > 2 or steps == {1})
    return is_even or values == ["0"] or all(map(_YEAR.fullmatch, values))


def _looks_like_data(row: Row, below: list[Row]) -> bool:
    """A word over a column of numbers is a name. Without one, values or words that come again are data."""
    if not all(map(_is_value, _over_values(row, below))):
        return False
    values = list(filter(_VALUE.fullmatch, row.cells))
    others = [other.cells for other in below if other.cells != row.cells]
    pairs = zip(row.cells, zip(*others, strict=False), strict=False)
    n_recurring = sum(cell in column for cell, column in pairs if cell)
    is_of_words = n_recurring > max(1, len(row.cells) // 2) and len(values) < len(row.cells) // 2 + 1
    return is_of_words or not _are_usual_names(values)


def _doubt(rows: list[Row], index: int) -> str | None:
    """Why the row that was taken for the header may not be one, and what to do."""
    header, below = rows[index], rows[index + 1 :]
    numbers = list(filter(_NUMBER.fullmatch, header.cells))
    divides_rows = 2 * len(numbers) >= len(header.cells) and any("." in number for number in numbers)
    if divides_rows or (index and len(numbers) == len(header.cells)) or _looks_like_data(header, below):
        return (
            "but it looks like data. If the file has no header, set `header=False` or `names`; "
            "otherwise set `skip_rows` to the number of lines above it"
        )
    is_rivalled = any(_could_be_header(row, len(header.cells), _n_filled(header)) for row in rows[:index])
    if is_rivalled and not any(map(_has_number, below)):
        return "but a row above it could be the header too. Set `skip_rows`"
    return None


def _decoded(row: Row, stream: Stream) -> list[str]:
    try:
        return [cell.encode("latin-1").decode(stream.codec).strip() for cell in row.cells]
    except UnicodeError as error:
        raise InputError(
            f"The first row of {stream.location} is not {stream.codec}. Mend it, or set `encoding`."
        ) from error
