"""The CSV files of a data set: cut into spans, scanned in parallel for their types, then read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from itertools import pairwise

import pyarrow as pa

from disttree.errors import InputError, unknown_column, warn
from disttree.sources.base import Request
from disttree.sources.csv.blocks import EndsInQuotesError, Reader, RowError, Span, changed
from disttree.sources.csv.evidence import Evidence, weigh
from disttree.sources.csv.header import Header, read_header
from disttree.sources.csv.options import CsvOptions
from disttree.sources.csv.verdicts import Judge, Verdict
from disttree.sources.listing import OPENING_THREADS, DataFile
from disttree.sources.stored import Contents
from disttree.sources.where.syntax import Filter
from disttree.tuning import tuning

_BLOCKS_PER_SPAN = 8
_FEWEST_ROWS_IN_A_BLOCK = 1024  # about; each column of each block costs a little


@dataclass
class _Scan:
    """A fault is returned, not raised, since the span may turn out to have started inside quotes."""

    n_rows: int = 0
    n_lines: int = 0
    evidence: dict[str, Evidence] = field(default_factory=dict)
    signs: set[str] = field(default_factory=set)
    fault: Exception | None = None


def _scan(job: tuple[Span, str | None, tuple[str, ...]]) -> _Scan:
    span, encoding, missing = job
    names = list(span.header.positions)
    reader, scan = Reader(span, names, encoding), _Scan(evidence=dict.fromkeys(names, Evidence()))
    try:
        for cells in reader.blocks():
            for name, column in zip(names, cells.columns, strict=True):
                scan.evidence[name] = scan.evidence[name].followed_by(weigh(column, missing), scan.n_rows)
            scan.n_rows += len(cells)
    except (EndsInQuotesError, RowError, InputError) as fault:
        scan.fault = fault.with_traceback(None)
    return replace(scan, n_lines=reader.n_lines, signs=reader.signs)


@dataclass(frozen=True)
class _Piece:
    span: Span
    n_rows: int
    encoding: str | None
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)

    def read(self, batch_rows: int) -> Iterator[pa.RecordBatch]:
        n_rows = 0
        try:
            for cells in Reader(self.span, list(self.verdicts), self.encoding).blocks():
                columns = {name: verdict.read(cells[name]) for name, verdict in self.verdicts.items()}
                values = pa.record_batch(columns) if columns else cells
                n_rows += len(cells)
                yield from (
                    values.slice(at, min(batch_rows, len(cells) - at))
                    for at in range(0, len(cells), batch_rows)
                )
        except (EndsInQuotesError, RowError, pa.ArrowInvalid) as error:
            raise changed(self.span.header) from error
        if n_rows != self.n_rows:
            raise changed(self.span.header)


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
                f"{files[0].path} has no header below line {options.skip_rows:,}. Lower `skip_rows`."
            )
        if not names:
            raise InputError(f"{files[0].path} is empty. Check the path and the step that writes it.")
        for name in set(options.text).difference(names):
            raise unknown_column(name, names, "named in `text`")
        self._pieces: dict[str, list[_Piece]] = {}
        self._evidence: dict[str, dict[str, Evidence]] = defaultdict(dict)  # by separator, then column

    def columns(self, file: DataFile) -> Sequence[str]:
        return list(self._headers[file.path].positions)

    def select(self, request: Request, filters: Mapping[str, Filter]) -> dict[str, Contents]:
        if not self._pieces:
            for path, scans in self._scan_all(request).items():
                self._pieces[path] = self._gather(path, scans)
        verdicts = {}
        for separator, evidence in self._evidence.items():
            judge, names = (
                Judge(evidence, separator, self._options),
                set(request.columns).intersection(evidence),
            )
            verdicts[separator] = {
                name: judge.verdict(name, request.expected.get(name)) for name in sorted(names)
            }
        contents = {}
        for path, header in self._headers.items():
            own = {k: v for k, v in verdicts[header.separator].items() if k in header.positions}
            pieces = [replace(piece, verdicts=own) for piece in self._pieces[path] if piece.n_rows]
            types = {name: verdict.type for name, verdict in own.items()}
            contents[path] = Contents(types, pieces, bool(pieces), reader_bytes=8 * _block_bytes(header))
        return contents

    def _encoding(self, header: Header) -> str | None:
        return "utf-8" if header.stream.recoded_from else self._options.encoding

    def _scan_all(self, request: Request) -> dict[str, list[tuple[Span, _Scan]]]:
        """A span that ends inside quotes is joined to the next, and they are scanned again."""
        spans: dict[str, list[tuple[Span, _Scan | None]]] = {
            path: [(span, None) for span in _spans(header)] for path, header in self._headers.items()
        }
        while due := [span for own in spans.values() for span, scan in own if scan is None]:
            jobs = [(span, self._encoding(span.header), tuple(self._options.missing)) for span in due]
            scans = iter(list(request.run(_scan, jobs)))
            spans = {
                path: _joined(path, [(span, scan or next(scans)) for span, scan in own])
                for path, own in spans.items()
            }
        return {path: [(span, scan) for span, scan in own if scan] for path, own in spans.items()}

    def _gather(self, path: str, scans: list[tuple[Span, _Scan]]) -> list[_Piece]:
        header, n_rows = self._headers[path], 0
        evidence = self._evidence[header.separator]
        for _, scan in scans:
            for name, own in scan.evidence.items():
                evidence[name] = evidence.get(name, Evidence()).followed_by(own, n_rows, path)
            n_rows += scan.n_rows
        signs = set[str]().union(*(scan.signs for _, scan in scans))
        if {"utf-8", "cp1252"} <= signs:
            raise InputError(f"{path} is UTF-8 in some parts but not in others. Mend it, or set `encoding`.")
        if "foreign" in signs:
            warn(f"{path} is not UTF-8 and is read as Windows-1252, but looks like neither. Set `encoding`.")
        if "total" in next((scan.signs for _, scan in reversed(scans) if scan.n_rows), ()):
            warn(f"The last row of {path} looks like a total, and is read as data. Remove it if it is one.")
        return [_Piece(span, scan.n_rows, self._encoding(header)) for span, scan in scans]


def _block_bytes(header: Header) -> int:
    return tuning().text_bytes * min(4, max(1, header.width * _FEWEST_ROWS_IN_A_BLOCK * 8 >> 22))


def _spans(header: Header) -> list[Span]:
    block_bytes, size = _block_bytes(header), header.stream.location.size or 0
    step = _BLOCKS_PER_SPAN * block_bytes
    cuts = range(header.n_bytes + step, size, step) if header.stream.can_seek else ()
    return [Span(header, start, stop, block_bytes) for start, stop in pairwise([None, *cuts, None])]


def _joined(path: str, scans: list[tuple[Span, _Scan]]) -> list[tuple[Span, _Scan | None]]:
    """Raise the fault of a span that is known to start at a row."""
    kept: list[tuple[Span, _Scan | None]] = []
    is_sure, n_lines, remaining = True, scans[0][0].header.n_lines, iter(scans)
    for span, scan in remaining:
        if isinstance(scan.fault, EndsInQuotesError) and (following := next(remaining, None)):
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
