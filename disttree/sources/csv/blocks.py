"""Parse a range of a CSV file into text cells, a block of whole rows at a time.

A line break may stand inside quotes, so a range that starts at one may not start at a row. Each range tells
whether it ended inside quotes: the first is right, and so is each one after a range that did not.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from disttree.errors import InputError, counted
from disttree.sources.csv.encodings import telling_lines
from disttree.sources.csv.header import LONGEST_ROW_BYTES, Header, count_lines, row_too_long
from disttree.sources.csv.options import WHITESPACE

_BREAK = re.compile(rb"[\r\n]")
_LAST_ROW = "\x1e the end \x1e"  # if a parser sees this row, what came before it closed its quotes
_TOTAL = re.compile(rb'[\r\n]"?(grand )?totals?:?"?[,;\t|][^\r\n]*\s*\Z', re.IGNORECASE)
_TRIED_BREAKS = 64
_QUOTED = r'"(?:[^"]|"")*"'
_GAP = "\x1f"  # stands for the spaces between columns that are lined up


class EndsInQuotesError(Exception):
    """The range's last row goes on in the next one."""


class NotAsciiError(Exception):
    """Its argument is a sample from which to name the file's encoding, which was not needed so far."""


class RowError(Exception):
    """Its arguments are a line, counted from the range's first, and what is wrong there."""


@dataclass(frozen=True)
class LineSpan:
    """The lines after the first break at or past `start`, to the first break at or past `stop`."""

    header: Header
    start: int | None  # None for the first row
    stop: int | None  # None for the end
    block_bytes: int

    def chunks(self) -> Iterator[bytes]:
        at = self.header.n_bytes if self.start is None else self.start
        has_begun = self.start is None
        for chunk in self.header.stream.chunks(at, self.block_bytes):
            end = None if self.stop is None else _BREAK.search(chunk, max(0, self.stop - at))
            at += len(chunk)
            if end:
                chunk = chunk[: end.end()]
            if not has_begun and (first := _BREAK.search(chunk)):
                has_begun, chunk = True, chunk[first.end() :]
            if has_begun:
                yield chunk
            if end:
                return


class Reader:
    """Reads one span once, and learns about it on the way."""

    def __init__(self, span: LineSpan, names: Sequence[str]) -> None:
        self._span, self._header, self._names = span, span.header, names
        separator = span.header.dialect.separator
        self._delimiter = _GAP if separator == WHITESPACE else separator
        self.n_lines = 0
        self.ends_in_total = False

    def blocks(self) -> Iterator[pa.RecordBatch]:
        waiting = b""
        for chunk in self._span.chunks():
            if len(waiting) > LONGEST_ROW_BYTES:
                raise row_too_long(self._header.stream.location)
            block, rest = _cut_at_row(waiting, chunk)
            if block and (cells := self._parsed(block)) is not None:
                yield cells
                waiting = rest
            else:
                waiting = block + rest
        if waiting:
            if (cells := self._parsed(waiting)) is None:
                raise EndsInQuotesError
            yield cells

    def _parsed(self, block: bytes) -> pa.RecordBatch | None:
        """None if the block ends inside quotes."""
        text = self._without_padding(self._as_utf8(block))
        positions = [self._header.positions[name] for name in self._names]
        table = self._table(text, sorted({0, *positions}))
        if table is None:
            return None
        # Such rows may have values in the columns that were not read. With one column, "" is a missing value.
        if self._header.width > 1 and _blank_rows(table).any():
            whole = self._table(text, range(self._header.width))
            table = table.filter(~_blank_rows(whole))
        if not block.isspace():
            self.ends_in_total = bool(_TOTAL.search(b"\n" + block[-4096:]))
        self.n_lines += count_lines(block)
        cells = [_joined(table[str(at)]) for at in (0, *positions)]
        return pa.record_batch(cells, names=["", *self._names]).select(self._names)

    def _as_utf8(self, block: bytes) -> bytes:
        if block.isascii():
            return block
        stream = self._header.stream
        if stream.encoding is None:
            raise NotAsciiError(telling_lines(block))
        try:
            return block.decode(stream.codec).encode()
        except UnicodeDecodeError as error:
            fault = f"a byte that is not {stream.codec}. Mend it, or set `encoding`"
            raise RowError(self.n_lines + count_lines(block[: error.start]), fault) from None

    def _without_padding(self, text: bytes) -> bytes:
        separator, padding = self._header.dialect
        cell_start = rf"(?:^|[\x{ord(self._delimiter):02x}\r\n])"
        if padding:
            text = _replaced(text, rf"(?m)({cell_start} *{_QUOTED})|{padding}+(\r|$)", r"\1\2")
        if separator == WHITESPACE:
            text = _replaced(text, rf"[ \t]*({_QUOTED}[^ \t\r\n]*|[^ \t\r\n]+)[ \t]*", rf"\1{_GAP}")
            return _replaced(text, rf"{_GAP}([\r\n]|$)", r"\1")
        # Arrow sees a quote only at the very start of a cell. A search for one byte is far the quicker.
        if b'"' in text and b' "' in text and separator != " ":
            return _replaced(text, f"({cell_start}) *({_QUOTED})", r"\1\2")
        return text

    def _table(self, text: bytes, positions: Sequence[int]) -> Any:
        header, ragged, is_closed = self._header, list[Any](), False

        def on_ragged_row(row: Any) -> str:
            nonlocal is_closed
            if row.text.startswith(_LAST_ROW):
                is_closed = True
            elif not ragged and row.text.strip(f' \t"\x1a{self._delimiter}'):
                ragged.append(row)
            return "skip"

        # A blank first line keeps Arrow from taking a byte order mark out of the first cell.
        whole = _in_pool(b"\n", text, f"\n{_LAST_ROW}{self._delimiter * header.width}\n".encode())
        names, chosen = list(map(str, range(header.width))), list(map(str, positions))
        reading = csv.ReadOptions(use_threads=False, block_size=len(whole) + 1, column_names=names)
        parsing = csv.ParseOptions(newlines_in_values=True, invalid_row_handler=on_ragged_row)
        parsing.delimiter = self._delimiter
        converting = csv.ConvertOptions(check_utf8=False, null_values=[""], strings_can_be_null=True)
        converting.include_columns, converting.column_types = chosen, dict.fromkeys(chosen, pa.string())
        table = csv.read_csv(whole, reading, parsing, converting)
        if is_closed and ragged:
            row = ragged[0]
            above = text[: max(0, (b"\n" + text).find(b"\n" + row.text.encode() + b"\n"), 0)]
            above = above or text[: max(0, text.find(row.text.encode() + b"\r"))]
            raise RowError(
                self.n_lines + count_lines(above),
                f"{counted(row.actual_columns, 'cell')} where the table has {header.width}: "
                f"{row.text[:60].replace(_GAP, ' ')!r}. Mend the line (a quote inside a cell is doubled), "
                "or set `skip_rows`, or `separator` (to `whitespace` if the columns are lined up)",
            )
        return table if is_closed else None


def _in_pool(*texts: bytes) -> pa.Buffer:
    """Joined, without the GIL, on pages that Arrow uses again. Fresh ones cost more than the copy."""
    joined = pa.allocate_buffer(sum(map(len, texts)))
    np.concatenate([np.frombuffer(each, np.uint8) for each in texts], out=np.frombuffer(joined, np.uint8))
    return joined


def _replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    replaced = pc.replace_substring_regex(pa.array([text], pa.large_binary()), pattern, replacement)
    return bytes(replaced[0].as_py())


def _cut_at_row(waiting: bytes, chunk: bytes) -> tuple[bytes, bytes]:
    """The two together, cut where a row probably ends."""
    if b'"' not in waiting and b'"' not in chunk and (cut := chunk.rfind(b"\n") + 1):  # one copy is enough
        return b"".join([waiting, memoryview(chunk)[:cut]]), chunk[cut:]
    cut = _likely_end(text := waiting + chunk)
    return text[:cut], text[cut:]


def _likely_end(text: bytes) -> int:
    """Just past the last line break that has an even number of quotes before it."""
    line_break = b"\n" if b"\n" in text else b"\r"
    last = end = text.rfind(line_break)
    n_quotes = text.count(b'"', 0, max(0, end)) if b'"' in text else 0
    for _ in range(_TRIED_BREAKS):
        if n_quotes % 2 == 0 and end >= 0:
            return end + 1
        earlier = text.rfind(line_break, 0, max(0, end))
        n_quotes, end = n_quotes - text.count(b'"', max(0, earlier), max(0, end)), earlier
    return last + 1


def _joined(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` copies even a lone chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _blank_rows(table: pa.Table) -> Any:
    is_blank = np.ones(len(table), bool)
    for column in table.columns:
        if is_blank.any():
            is_blank &= pc.utf8_is_space(column).fill_null(True).to_numpy()
    return is_blank


def changed(header: Header) -> InputError:
    return InputError(
        f"{header.stream.location} changed between two passes over it. Read files that nothing is writing to."
    )
