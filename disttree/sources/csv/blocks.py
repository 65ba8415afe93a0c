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
import pyarrow.csv

from disttree.errors import InputError
from disttree.sources.csv.header import LONGEST_ROW_BYTES, Header, count_lines, row_too_long

_BREAK = re.compile(rb"[\r\n]")
_LAST_ROW = "\x1e the end \x1e"  # if a parser sees this row, what came before it closed its quotes
_TOTAL = re.compile(rb'[\r\n]"?(grand )?totals?:?"?[,;\t|][^\r\n]*\s*\Z', re.IGNORECASE)
_TRIED_BREAKS = 64


class EndsInQuotesError(Exception):
    """The range's last row goes on in the next one."""


class RowError(Exception):
    """Its arguments are a line, counted from the range's first, and what is wrong there."""


@dataclass(frozen=True)
class Span:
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

    def __init__(self, span: Span, names: Sequence[str], encoding: str | None) -> None:
        """Without an encoding, each block is UTF-8 if it can be, and else Windows-1252."""
        self._span, self._header, self._names, self._encoding = span, span.header, names, encoding
        self.n_lines = 0
        self.signs: set[str] = set()

    def blocks(self) -> Iterator[pa.RecordBatch]:
        waiting = b""
        for chunk in self._span.chunks():
            if len(waiting) > LONGEST_ROW_BYTES:
                raise row_too_long(self._header.stream.location)
            waiting += chunk
            cut = _likely_end(waiting)
            if cut and (cells := self._parsed(waiting[:cut])) is not None:
                yield cells
                waiting = waiting[cut:]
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
        if block.strip():
            self.signs.discard("total")  # only the last row counts
            if _TOTAL.search(b"\n" + block[-4096:]):
                self.signs.add("total")
        self.n_lines += count_lines(block)
        cells = [table[str(at)].combine_chunks() for at in (0, *positions)]
        return pa.record_batch(cells, names=["", *self._names]).select(self._names)

    def _as_utf8(self, block: bytes) -> bytes:
        if block.isascii():
            return block
        try:
            text = block.decode(self._encoding or "utf-8")
            self.signs.add("utf-8")
        except UnicodeDecodeError as error:
            valid = block.decode("utf-8", "ignore")
            n_valid_characters = len(valid) - len(valid.encode("ascii", "ignore"))  # beyond ASCII
            n_invalid_bytes = len(block) - len(valid.encode())
            is_damaged_utf8 = n_valid_characters >= n_invalid_bytes
            if self._encoding or is_damaged_utf8:
                fault = f"a byte that is not {self._encoding or 'utf-8'}. Mend it, or set `encoding`"
                raise RowError(self.n_lines + count_lines(block[: error.start]), fault) from None
            self.signs |= {"cp1252", "foreign"} if re.search(rb"[\xc0-\xff]{4}", block) else {"cp1252"}
            text = block.decode("cp1252", "replace")
        return text.encode()

    def _without_padding(self, text: bytes) -> bytes:
        """Arrow sees a quote only at the very start of a cell."""
        if b' "' not in text or self._header.separator == " ":
            return text
        pattern = rf'(^|[\x{ord(self._header.separator):02x}\r\n]) *("(?:[^"]|"")*")'
        return bytes(
            pc.replace_substring_regex(pa.array([text], pa.large_binary()), pattern, r"\1\2")[0].as_py()
        )

    def _table(self, text: bytes, positions: Sequence[int]) -> Any:
        header, ragged, is_closed = self._header, list[Any](), False

        def on_ragged_row(row: Any) -> str:
            nonlocal is_closed
            if row.text.startswith(_LAST_ROW):
                is_closed = True
            elif not ragged and row.text.strip(f' \t"\x1a{header.separator}'):
                ragged.append(row)
            return "skip"

        # A blank first line keeps Arrow from taking a byte order mark out of the first cell.
        whole = b"".join([b"\n", text, f"\n{_LAST_ROW}{header.separator * header.width}\n".encode()])
        chosen = list(map(str, positions))
        table = pyarrow.csv.read_csv(
            pa.py_buffer(whole),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(whole) + 1, column_names=list(map(str, range(header.width)))
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(chosen, pa.string()),
                include_columns=chosen,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        if is_closed and ragged:
            row = ragged[0]
            above = text[: max(0, (b"\n" + text).find(b"\n" + row.text.encode() + b"\n"), 0)]
            above = above or text[: max(0, text.find(row.text.encode() + b"\r"))]
            raise RowError(
                self.n_lines + count_lines(above),
                f"{row.actual_columns} cells where the header has {header.width}: {row.text[:60]!r}. "
                "Mend the line (a quote inside a cell is doubled), or set `separator` or `skip_rows`",
            )
        return table if is_closed else None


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
