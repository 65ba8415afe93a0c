"""Stream predictions to a Parquet file, a CSV file or a folder of Parquet parts."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from disttree._io import Location, Progress, is_url
from disttree._io.atomic import check_file_output, check_place, replacing_file, replacing_folder, uploading
from disttree._io.progress import stage
from disttree._io.uploads import COMMITTING, MARKER, names_in, replacing_objects
from disttree.columns import TEXT, kind_of
from disttree.dataset.binning.labelled import account
from disttree.dataset.matching import engine_for, open_for, select_for, warn_of_unseen
from disttree.errors import InputError, listed, needing_extra, warn
from disttree.inference.prediction import prediction_column
from disttree.model import Fitted, Predictor, predictor_of
from disttree.sources import FileSource, Partition
from disttree.sources.tables.formats import LakeFormat, format_at

_FILE_SUFFIXES = (".parquet", ".parq", ".pq", ".csv")
_OTHER_FORMATS = re.compile(r"\.(jsonl?|txt|tsv|gz|zst|xlsx|feather|arrow|orc|avro)")
_MARKER_TEXT = b"disttree predictions\n"


class Written(NamedTuple):
    rows: int
    unseen: Counter[str]


@dataclass(frozen=True)
class _PredictTableTask:
    """Predict one partition."""

    model: Fitted
    predictor: Predictor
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


def _write_part(task: _PredictTableTask, job: tuple[Partition, Location]) -> Written:
    """Predict one partition into a file of its own, so that no row passes through the driver."""
    (partition, target), n_rows, unseen = job, 0, Counter[str]()
    with _part(target) as path, pq.ParquetWriter(path, task.schema) as writer:
        for batch in task.batches(partition, unseen):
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


@stage("predict")
def write_predictions(
    model: Fitted,
    source: FileSource,
    out: str,
    keep: Sequence[str],
    probabilities: bool,
    n_jobs: int | None,
    progress: Progress,
    approve: Callable[[int], None] = lambda n_rows: None,
    delta_mode: Any = None,
) -> Written:
    """`approve` is given the number of rows before anything is replaced, and may raise to prevent that.

    With a `delta_mode`, `out` is a Delta table.
    """
    open_for(model, source).require(keep, "named in --keep")
    suffix = "" if out.endswith("/") else Path(Location.of(out).name).suffix.lower()
    source.require_elsewhere(out)
    check_place(out)
    one_file: AbstractContextManager[Path] | None
    if delta_mode:
        one_file = _to_delta_table(Location.of(out), delta_mode)
    else:
        _check_destination(out, suffix, source)
        one_file = replacing_file(out) if suffix in _FILE_SUFFIXES else None
    with engine_for(source, n_jobs) as engine:
        rows = select_for(model, source, engine, keep)
        schema = _output_schema(model, [rows.schema.field(name) for name in keep], probabilities)
        task = _PredictTableTask(model, predictor_of(model, rows.schema), keep, schema)
        tick = partial(progress, "predict")

        def checked(parts: list[Written]) -> Written:
            whole = Written(sum(each.rows for each in parts), sum((each.unseen for each in parts), Counter()))
            warn_of_unseen(whole.unseen)
            account(whole.rows, Counter(), rows.reading)
            approve(whole.rows)
            if not whole.rows and delta_mode != "append":
                warn(
                    f"There are no rows to predict in {source.label}, so {out} now holds none. "
                    "To keep earlier predictions on such a day, add --require 'rows>=1'."
                )
            return whole

        if one_file is not None:
            with one_file as staging:
                tables = engine.spread(rows.partitions).stream(task, tick)
                return checked(
                    list(_write_file(tables, staging, schema, suffix == ".csv" and not delta_mode))
                )
        with _replacing_parts(out) as folder:
            digits = max(5, len(str(len(rows.partitions))))
            jobs = [(each, folder / f"part-{i:0{digits}d}.parquet") for i, each in enumerate(rows.partitions)]
            try:
                parts = list(engine.spread(jobs).stream(partial(_write_part, task), tick))
            finally:
                engine.close()  # nothing may still be writing when the folder is moved or removed
            if not parts:
                with _part(folder / "part-00000.parquet") as path:
                    pq.write_table(schema.empty_table(), path)
            return checked(parts)


def _to_delta_table(table: Location, mode: Any) -> AbstractContextManager[Path]:
    with needing_extra("delta", "--delta"):
        from disttree.inference.delta_output import committing
    is_file = table.store is None and Path(table.path).is_file()
    if format_at(table) is not LakeFormat.DELTA and (is_file or _names(table)):
        raise InputError(f"{table} is not a Delta table, and is not empty. Choose a table, or a new folder.")
    return committing(table, mode)


def _check_destination(out: str, suffix: str, source: FileSource) -> None:
    target = Location.of(out)
    if format_at(target) is LakeFormat.DELTA:
        raise InputError(f"{out} is a Delta table. Add --delta append, or --delta overwrite.")
    if source.would_read(target, suffix == ".csv"):
        warn(f"{out} is inside the input folder, so the next run on {source.label} will read it as data.")
    if suffix in _FILE_SUFFIXES:
        check_file_output(out)
        return
    if _OTHER_FORMATS.fullmatch(suffix) or (target.store is None and Path(target.path).is_file()):
        raise InputError(
            f"Cannot write predictions to {out}. End --out in .parquet or .csv, or name a folder."
        )
    names = [name for name in _names(target) if not name.startswith("_temporary-")]
    markers = {MARKER, COMMITTING}.intersection(names)
    is_ours = any((target / name).read(64) == _MARKER_TEXT for name in markers)
    if names and not (is_ours and all(name.startswith(("part-", "_", ".")) for name in names)):
        raise InputError(
            f"{out} holds files that are not earlier predictions, and writing there would remove them. "
            "Choose a new or empty folder."
        )


def _names(folder: Location) -> list[str]:
    """A folder that cannot be listed must not look empty, as it would to `glob`."""
    if folder.store is not None:
        return list(names_in(folder))
    return [each.name for each in Path(folder.path).iterdir()] if Path(folder.path).exists() else []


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
    open_writer = pyarrow.csv.CSVWriter if as_csv else pq.ParquetWriter
    with open_writer(path, prepare(schema.empty_table()).schema) as writer:
        for table, unseen in tables:
            writer.write_table(prepare(table))
            yield Written(len(table), unseen)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    columns = [without_formulas(each) if pa.types.is_string(each.type) else each for each in table.columns]
    return pa.table(columns, names=without_formulas(pa.array(table.column_names)).to_pylist())


def without_formulas(text: pa.Array) -> pa.Array:
    """Put a quote before text that a spreadsheet would run."""
    is_number = pc.match_substring_regex(text, r"^[+-][0-9]*\.?[0-9]*$")
    formula = r"^(\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r\n])"
    return pc.if_else(is_number, text, pc.replace_substring_regex(text, formula, r"'\1"))
