"""The CSV files of a data set: cut into spans, scanned in parallel for their types, then read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa

from disttree._native.tuning import tuning
from disttree.errors import InputError, counted, unknown_column, warn
from disttree.sources.base import Request, require_unused
from disttree.sources.csv.blocks import EndsInQuotesError, LineSpan, NotAsciiError, Reader, RowError, changed
from disttree.sources.csv.cell_counts import CellCounts, count_cells
from disttree.sources.csv.converters import Converter, TypeInferrer
from disttree.sources.csv.header import Header, read_header
from disttree.sources.csv.options import CsvOptions
from disttree.sources.held import Allowance, HeldBatches
from disttree.sources.listing import OPENING_THREADS, DataFile
from disttree.sources.stored import Contents
from disttree.sources.where.syntax import Filter

_BLOCKS_PER_SPAN = 8
_FEWEST_ROWS_IN_A_BLOCK = 1024  # about; each column of each block costs a little


@dataclass
class _Parsed:
    """What a span's scan leaves for its first reading: the cells, or floats where those are plainly so."""

    blocks: HeldBatches = field(default_factory=HeldBatches)
    names: frozenset[str] = frozenset()
    floats: set[str] = field(default_factory=set)  # the columns that some block holds as floats

    def take(self, converters: Mapping[str, Converter]) -> Iterator[pa.RecordBatch] | None:
        """None if the span must be parsed again, as when 1.234 turns out to be a whole number or a code."""
        guessed = [converters[name] for name in self.floats.intersection(converters)]
        are_floats = all(each.is_plain and each.type == pa.float64() for each in guessed)
        if not (are_floats and converters and self.names.issuperset(converters)):
            self.blocks.drop()
        return self.blocks.take()


@dataclass
class _Scan:
    """A fault is returned, not raised, since the span may turn out to have started inside quotes."""

    n_rows: int = 0
    n_lines: int = 0
    counts: dict[str, CellCounts] = field(default_factory=dict)
    ends_in_total: bool = False
    fault: Exception | None = None
    parsed: _Parsed = field(default_factory=_Parsed)


class _ScanJob(NamedTuple):
    span: LineSpan
    missing: tuple[str, ...]
    allowance: Allowance | None
    wanted: frozenset[str]  # the columns to hold within it


def _scan_cells(job: _ScanJob) -> _Scan:
    names = list(job.span.header.positions)
    parsed = _Parsed(HeldBatches(job.allowance), job.wanted)
    reader, scan = Reader(job.span, names), _Scan(counts=dict.fromkeys(names, CellCounts()), parsed=parsed)
    try:
        for cells in reader.blocks():
            columns = dict(zip(names, cells.columns, strict=True))
            for name, column in columns.items():
                counts, floats = count_cells(column, job.missing)
                scan.counts[name] = scan.counts[name].followed_by(counts, scan.n_rows)
                if floats is not None and counts.n_cells and "fraction" in counts.fits["."].traits:
                    columns[name] = floats
                    parsed.floats.add(name)
            if held := {name: column for name, column in columns.items() if name in job.wanted}:
                parsed.blocks.add(pa.record_batch(held))
            scan.n_rows += len(cells)
        parsed.blocks.finish()
    except (EndsInQuotesError, NotAsciiError, RowError, InputError) as fault:
        scan.fault = fault.with_traceback(None)
        parsed.blocks.drop()
    return replace(scan, n_lines=reader.n_lines, ends_in_total=reader.ends_in_total)


@dataclass(frozen=True)
class _CsvPiece:
    span: LineSpan
    n_rows: int
    parsed: _Parsed
    converters: Mapping[str, Converter] = field(default_factory=dict)

    def read(self, batch_rows: int) -> Iterator[pa.RecordBatch]:
        n_rows, converters = 0, self.converters
        try:
            for cells in self.parsed.take(converters) or Reader(self.span, list(converters)).blocks():
                columns = {name: _converted(cells[name], each) for name, each in converters.items()}
                values = pa.record_batch(columns) if columns else cells
                n_rows += len(cells)
                for at in range(0, len(cells), batch_rows):
                    yield values.slice(at, min(batch_rows, len(cells) - at))
        except (EndsInQuotesError, NotAsciiError, RowError, pa.ArrowInvalid) as error:
            raise changed(self.span.header) from error
        if n_rows != self.n_rows:
            raise changed(self.span.header)


def _converted(column: pa.Array, converter: Converter) -> pa.Array:
    return column if column.type == pa.float64() else converter.read(column)


class CsvFiles:
    """Every column is scanned once, whichever are asked for: one may prove how another is spelled."""

    def __init__(self, files: Sequence[DataFile], options: CsvOptions) -> None:
        self._options = options
        with ThreadPoolExecutor(OPENING_THREADS) as pool:
            headers = [pool.submit(copy_context().run, read_header, file.location, options) for file in files]
            self._headers = {file.path: header.result() for file, header in zip(files, headers, strict=True)}
        names = list(dict.fromkeys(name for header in self._headers.values() for name in header.positions))
        if not names and options.skip_rows:
            raise InputError(
                f"{files[0].path} has nothing below line {options.skip_rows:,}. Lower `skip_rows`."
            )
        if not names:
            raise InputError(f"{files[0].path} is empty. Check the path and the step that writes it.")
        for name in set(options.text).difference(names):
            raise unknown_column(name, names, "named in `text`")
        self._pieces: dict[str, list[_CsvPiece]] = {}
        self._counts: dict[str, dict[str, CellCounts]] = defaultdict(dict)  # by separator, then column

    def columns(self, file: DataFile) -> Sequence[str]:
        return list(self._headers[file.path].positions)

    def select(self, request: Request, filters: Mapping[str, Filter]) -> dict[str, Contents]:
        for path, header in self._headers.items():
            require_unused(header.repeated, request, path)
        if not self._pieces:
            for path, scans in self._scan_all(request).items():
                self._pieces[path] = self._gather(path, scans)
            self._warn_of_code_page()
        converters = {}
        for separator, counts in self._counts.items():
            inferrer, kinds = TypeInferrer(counts, separator, self._options), request.expected
            names = sorted(counts.keys() & request.columns)
            converters[separator] = {name: inferrer.converter(name, kinds.get(name)) for name in names}
        _require_one_unit(list(converters.values()))
        contents = {}
        for path, header in self._headers.items():
            own = {k: v for k, v in converters[header.dialect.separator].items() if k in header.positions}
            pieces = [replace(piece, converters=own) for piece in self._pieces[path] if piece.n_rows]
            types = {name: converter.type for name, converter in own.items()}
            contents[path] = Contents(types, pieces, bool(pieces), reader_bytes=8 * _block_bytes(header))
        return contents

    def _warn_of_code_page(self) -> None:
        found = {path: pieces[0].span.header.stream.encoding for path, pieces in self._pieces.items()}
        if guessed := [(path, each) for path, each in found.items() if each and each.example]:
            (path, encoding), n_more = guessed[0], len(guessed) - 1
            others = f" (like {counted(n_more, 'more file')})" if n_more else ""
            warn(
                f"{path}{others} is not Unicode, so it is read as Windows-1252, which gives "
                f"{encoding.example!r}. Set `encoding` to {encoding.name} if that is right, or else to the "
                "file's own, such as cp1250 or gbk."
            )

    def _scan_all(self, request: Request) -> dict[str, list[tuple[LineSpan, _Scan]]]:
        """A span that ends inside quotes is joined to the next, and they are scanned again.

        So is a span that meets the first text beyond ASCII, once that has settled the file's encoding.
        """
        spans: dict[str, list[tuple[LineSpan, _Scan | None]]] = {
            path: [(span, None) for span in _spans(header)] for path, header in self._headers.items()
        }
        missing = tuple(self._options.missing)
        wanted = frozenset(request.columns if request.allowance else ())
        while due := [span for own in spans.values() for span, scan in own if scan is None]:
            jobs = [_ScanJob(span, missing, request.allowance, wanted) for span in due]
            scans = iter(list(request.run(_scan_cells, jobs)))
            spans = {
                path: _joined(path, [(span, scan or next(scans)) for span, scan in own])
                for path, own in spans.items()
            }
        return {path: [(span, scan) for span, scan in own if scan] for path, own in spans.items()}

    def _gather(self, path: str, scans: list[tuple[LineSpan, _Scan]]) -> list[_CsvPiece]:
        header, n_rows = self._headers[path], 0
        counts = self._counts[header.dialect.separator]
        for _, scan in scans:
            for name, own in scan.counts.items():
                counts[name] = counts.get(name, CellCounts()).followed_by(own, n_rows, path)
            n_rows += scan.n_rows
        if next((scan.ends_in_total for _, scan in reversed(scans) if scan.n_rows), False):
            warn(f"The last row of {path} looks like a total, and is read as data. Remove it if it is one.")
        return [_CsvPiece(span, scan.n_rows, scan.parsed) for span, scan in scans]


def _require_one_unit(converters: Sequence[Mapping[str, Converter]]) -> None:
    """Files with different separators get their types apart, and so may each have a unit of their own."""
    units: dict[str, str] = {}
    for name, converter in (pair for own in converters for pair in own.items()):
        if converter.spelling and units.setdefault(name, converter.unit) != converter.unit:
            raise InputError(
                f"Column {name!r} has the unit {units[name]!r} in some files and {converter.unit!r} in "
                "others. Give it one unit, or name the column in `text`."
            )


def _block_bytes(header: Header) -> int:
    return tuning().text_bytes * min(4, max(1, header.width * _FEWEST_ROWS_IN_A_BLOCK * 8 >> 22))


def _spans(header: Header) -> list[LineSpan]:
    block_bytes, size = _block_bytes(header), header.stream.location.size or 0
    step = _BLOCKS_PER_SPAN * block_bytes
    cuts = range(header.n_bytes + step, size, step) if header.stream.can_seek else ()
    return [LineSpan(header, start, stop, block_bytes) for start, stop in pairwise([None, *cuts, None])]


def _joined(path: str, scans: list[tuple[LineSpan, _Scan]]) -> list[tuple[LineSpan, _Scan | None]]:
    """Raise the fault of a span that is known to start at a row."""
    if samples := [scan.fault.args[0] for _, scan in scans if isinstance(scan.fault, NotAsciiError)]:
        header = scans[0][0].header
        header = replace(header, stream=header.stream.having_seen(b"\n".join(samples)))
        return [(replace(span, header=header), None if scan.fault else scan) for span, scan in scans]
    kept: list[tuple[LineSpan, _Scan | None]] = []
    is_sure, n_lines, remaining = True, scans[0][0].header.n_lines, iter(scans)
    for span, scan in remaining:
        if isinstance(scan.fault, EndsInQuotesError) and (following := next(remaining, None)):
            following[1].parsed.blocks.drop()
            kept.append((replace(span, stop=following[0].stop), None))
            is_sure = False
            continue
        if is_sure and isinstance(scan.fault, RowError):
            raise InputError(f"Line {n_lines + scan.fault.args[0] + 1:,} of {path} has {scan.fault.args[1]}.")
        if is_sure and isinstance(scan.fault, EndsInQuotesError):
            raise InputError(
                f"A quote after line {n_lines + scan.n_lines:,} of {path} is never closed. "
                "Close it, or check that the file is whole."
            )
        if is_sure and scan.fault is not None:
            raise scan.fault
        kept.append((span, scan))
        n_lines += scan.n_lines
    return kept
