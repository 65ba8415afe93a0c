"""Stream predictions to a Parquet file, a CSV file or a folder of Parquet parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from disttree.atomic import check_file_output, check_place, replacing_file, replacing_folder, uploading
from disttree.binning.labelled import account
from disttree.columns.types import TEXT, kind_of
from disttree.errors import InputError, listed, warn
from disttree.jobs.prediction import engine_for, open_for, prediction_column, select_for, warn_of_unseen
from disttree.model.ensemble import Fitted
from disttree.model.ensemble_predictor import AnyPredictor, predictor_of
from disttree.progress import Progress
from disttree.sources.base import Partition
from disttree.sources.files import FileSource
from disttree.storage import Location, is_url
from disttree.uploads import COMMITTING, MARKER, names_in, replacing_objects

_FILE_SUFFIXES = (".parquet", ".parq", ".pq", ".csv")
_OTHER_FORMATS = (
    ".json",
    ".jsonl",
    ".txt",
    ".tsv",
    ".gz",
    ".zst",
    ".xlsx",
    ".feather",
    ".arrow",
    ".orc",
    ".avro",
)
_MARKER_TEXT = b"disttree predictions\n"


class Written(NamedTuple):
    rows: int
    unseen: Counter[str]


@dataclass(frozen=True)
class _TableTask:
    """Predict one partition."""

    model: Fitted
    predictor: AnyPredictor
    keep: Sequence[str]
    schema: pa.Schema

    def batches(self, partition: Partition, unseen: Counter[str]) -> Iterator[pa.RecordBatch]:
        has_probabilities = len(self.schema) > len(self.keep) + 1
        for batch in partition.batches():
            routed = self.predictor(batch)
            unseen += routed.unseen
            columns = [*batch.select(self.keep).columns, prediction_column(self.model, routed)]
            if has_probabilities:
                columns += list(routed.probabilities(self.model).T.copy())
            yield pa.record_batch(columns, names=self.schema.names).cast(self.schema)

    def __call__(self, partition: Partition) -> tuple[pa.Table, Counter[str]]:
        unseen = Counter[str]()
        return pa.Table.from_batches(list(self.batches(partition, unseen)), self.schema), unseen


@dataclass(frozen=True)
class _PartTask:
    """Predict one partition into a file of its own, so that no row passes through the driver."""

    tables: _TableTask

    def __call__(self, job: tuple[Partition, Location]) -> Written:
        (partition, target), n_rows, unseen = job, 0, Counter[str]()
        with _part(target) as path, pq.ParquetWriter(path, self.tables.schema) as writer:
            for batch in self.tables.batches(partition, unseen):
                writer.write_batch(batch)
                n_rows += len(batch)
        return Written(n_rows, unseen)


@contextmanager
def _part(target: Location) -> Iterator[Path]:
    if target.store is not None:
        with uploading(target) as path:
            yield path
        return
    attempt = Path(target.path).with_name(f".{uuid4().hex}")  # a task can run twice at once
    yield attempt
    attempt.replace(target.path)


@contextmanager
def _replacing_parts(out: str) -> Iterator[Location]:
    if is_url(out):
        with replacing_objects(Location.of(out), _MARKER_TEXT) as prefix:
            yield prefix
        return
    with replacing_folder(out) as staging:
        yield Location(str(staging))
        for attempt in staging.glob(".*"):  # of workers that were lost
            attempt.unlink()
        (staging / MARKER).write_bytes(_MARKER_TEXT)


def write_predictions(
    model: Fitted,
    source: FileSource,
    out: str,
    keep: Sequence[str],
    probabilities: bool,
    n_jobs: int | None,
    progress: Progress,
) -> Written:
    open_for(model, source).require(keep, "named in --keep")
    suffix = "" if out.endswith("/") else Path(Location.of(out).name).suffix.lower()
    _check_destination(out, suffix, source)
    with engine_for(source, n_jobs) as engine:
        rows = select_for(model, source, engine, keep)
        schema = _output_schema(model, [rows.schema.field(name) for name in keep], probabilities)
        task, tick = (
            _TableTask(model, predictor_of(model, rows.schema), keep, schema),
            partial(progress, "predict"),
        )
        if suffix in _FILE_SUFFIXES:
            with replacing_file(out) as staging:
                tables = engine.spread(rows.partitions).stream(task, tick)
                parts = list(_write_file(tables, staging, schema, suffix == ".csv"))
        else:
            with _replacing_parts(out) as folder:
                digits = max(5, len(str(len(rows.partitions))))
                jobs = [
                    (each, folder / f"part-{i:0{digits}d}.parquet") for i, each in enumerate(rows.partitions)
                ]
                try:
                    parts = list(engine.spread(jobs).stream(_PartTask(task), tick))
                finally:
                    engine.close()  # nothing may still be writing when the folder is moved or removed
                if not parts:
                    with _part(folder / "part-00000.parquet") as path:
                        pq.write_table(schema.empty_table(), path)
    unseen = sum((part.unseen for part in parts), Counter[str]())
    warn_of_unseen(unseen)
    n_rows = sum(part.rows for part in parts)
    account(n_rows, Counter(), rows.reading)
    return Written(n_rows, unseen)


def _check_destination(out: str, suffix: str, source: FileSource) -> None:
    target = Location.of(out)
    source.require_elsewhere(out)
    check_place(out)
    is_read_next_time = suffix != ".csv" or not source.files[0].is_parquet
    if is_read_next_time and any(folder.holds(target) for folder in source.places):
        warn(f"{out} is inside the input folder, so the next run on {source.label} will read it as data.")
    if suffix in _FILE_SUFFIXES:
        check_file_output(out)
        return
    if suffix in _OTHER_FORMATS or (target.store is None and Path(target.path).is_file()):
        raise InputError(
            f"Cannot write predictions to {out}. End --out in .parquet or .csv, or name a folder."
        )
    found = (
        names_in(target) if target.store is not None else [each.name for each in Path(target.path).glob("*")]
    )
    names = [name for name in found if not name.startswith("_temporary-")]
    is_ours = any(
        (target / name).read(64) == _MARKER_TEXT for name in {MARKER, COMMITTING}.intersection(names)
    )
    if names and not (is_ours and all(name.startswith(("part-", "_", ".")) for name in names)):
        raise InputError(
            f"{out} holds files that are not earlier predictions, and writing there would remove them. "
            "Choose a new or empty folder."
        )


def _output_schema(model: Fitted, kept: list[pa.Field], probabilities: bool) -> pa.Schema:
    target = model.target
    if probabilities and target.classes is None:
        raise InputError("This is a regression model, which has no probabilities. Leave out --proba.")
    added = [pa.field("prediction", target.type)]
    added += [pa.field(name, pa.float64()) for name in target.probability_names if probabilities]
    if clash := {each.name for each in kept} & {each.name for each in added}:
        raise InputError(
            f"The output has a column {listed(sorted(clash))} of its own. Leave it out of --keep."
        )
    return pa.schema([each.with_type(pa.string()) if each.type == TEXT else each for each in kept + added])


def _write_file(
    tables: Iterator[tuple[pa.Table, Counter[str]]], path: Path, schema: pa.Schema, as_csv: bool
) -> Iterator[Written]:
    if as_csv and (unfit := [each.name for each in schema if kind_of(each.type) is None]):
        raise InputError(f"CSV cannot hold the nested or binary {listed(unfit)}. Write Parquet instead.")
    prepare = _for_spreadsheets if as_csv else lambda table: table
    with (pyarrow.csv.CSVWriter if as_csv else pq.ParquetWriter)(
        path, prepare(schema.empty_table()).schema
    ) as writer:
        for table, unseen in tables:
            writer.write_table(prepare(table))
            yield Written(len(table), unseen)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    columns = [without_formulas(each) if pa.types.is_string(each.type) else each for each in table.columns]
    return pa.table(columns, names=without_formulas(pa.array(table.column_names)).to_pylist())


def without_formulas(text: pa.Array) -> pa.Array:
    """Put a quote before text that a spreadsheet would run."""
    is_number = pc.match_substring_regex(text, r"^[+-][0-9]*\.?[0-9]*$")
    return pc.if_else(
        is_number,
        text,
        pc.replace_substring_regex(text, r"^(\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r\n])", r"'\1"),
    )
