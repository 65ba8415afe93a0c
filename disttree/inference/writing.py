"""Stream predictions to a file, a folder of Parquet parts, hive partitions or a Delta table."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from disttree._io import Location, Progress
from disttree._io.atomic import check_place, replacing_file, replacing_parts
from disttree._io.partitions import replacing_partitions
from disttree._io.progress import stage
from disttree.columns import kind_of
from disttree.dataset.binning.labelled import account
from disttree.dataset.matching import engine_for, select_for, warn_of_unseen
from disttree.errors import InputError, listed, needing_extra, redacted, warn
from disttree.inference import destinations
from disttree.inference.destinations import FILE_SUFFIXES, MARKER_TEXT, suffix_of
from disttree.inference.explainer import short_batches
from disttree.inference.output_columns import ColumnChoice, OutputBuilder
from disttree.inference.partitioning import HivePartitioning
from disttree.inference.parts import Written, as_table, staged_file, write_part, write_partitions
from disttree.model import Fitted
from disttree.sources import FileSource, Source


@dataclass(frozen=True)
class Destination:
    out: str
    partition_by: Sequence[str] = ()
    delta_mode: Any = None  # with "append" or "overwrite", `out` is a Delta table

    @property
    def is_folder(self) -> bool:
        """Whether the workers write it themselves."""
        return not self.delta_mode and suffix_of(self.out) not in FILE_SUFFIXES

    def check(self, source: Source) -> None:
        if not self.out:
            raise InputError("The output's path is empty. Name a file or a folder.")
        if self.delta_mode not in (None, "append", "overwrite"):
            raise InputError(f"`delta` is {self.delta_mode!r}. Give 'append', 'overwrite' or None.")
        if isinstance(source, FileSource):
            source.require_elsewhere(self.out)
        if source.spark_session is not None and not self.is_folder:
            raise InputError(
                "One file or a Delta commit would gather a Spark dataframe's rows on the driver. "
                "Name a folder, or let Spark write what `predict`, `reasons` or `explain` gives."
            )
        check_place(self.out)
        if self.delta_mode:
            destinations.check_table(Location.of(self.out))
        else:
            destinations.check_destination(self.out, source, self.partition_by)

    def one_file(self) -> AbstractContextManager[Path]:
        if not self.delta_mode:
            return replacing_file(self.out)
        with needing_extra("delta", "Writing to a Delta table"):
            from disttree.inference.delta_output import committing
        return committing(Location.of(self.out), self.delta_mode, self.partition_by)

    def warn_of_no_rows(self, label: str) -> None:
        if self.partition_by:
            warn(f"There are no rows to predict in {label}, so no partition of {self.out} was replaced.")
        elif self.delta_mode != "append":
            warn(
                f"There are no rows to predict in {label}, so {self.out} now holds none. "
                "To keep earlier predictions on such a day, add `min_rows=1`."
            )


@stage("predict")
def write_predictions(
    model: Fitted,
    source: Source,
    wanted: ColumnChoice,
    destination: Destination,
    n_jobs: int | None,
    progress: Progress,
    approve: Callable[[int], None],
) -> dict[str, Any]:
    """`approve` is given the number of rows before anything is replaced, and may raise to prevent that.

    `source` is what `open_for` gave. The result is what the commands print as JSON.
    """
    added, partition_by = {each.name for each in wanted.added_fields(model)}, destination.partition_by
    source.require(wanted.keep, "named in `keep`")
    from_input = [name for name in partition_by if name not in added and name not in wanted.keep]
    source.require(from_input, "named in `partition_by`")
    wanted = replace(wanted, keep=[*wanted.keep, *from_input])
    destination.check(source)
    one_file = None if destination.is_folder else destination.one_file()
    with engine_for(source, n_jobs) as engine:
        with short_batches(model) if wanted.explains else nullcontext():
            rows = select_for(model, source, engine, wanted.keep)
        columns = OutputBuilder(model, wanted, rows.schema)
        schema, hive = columns.schema, None
        if partition_by:
            hive = HivePartitioning.of(partition_by, schema, source if destination.is_folder else None)
        stream = partial(
            engine.spread(rows.partitions).stream,
            tick=partial(progress, "explain" if wanted.all_effects else "predict"),
        )

        def approved(results: Iterable[Written]) -> Written:
            try:
                whole = _total(results, hive)
            finally:
                engine.close()  # nothing may still be writing when the files are moved or removed
            account(whole.rows, Counter(), rows.reading)
            approve(whole.rows)
            if not whole.rows:
                destination.warn_of_no_rows(source.label)
            return whole

        if one_file is not None:
            as_csv = suffix_of(destination.out) == ".csv" and not destination.delta_mode
            with one_file as path:
                written = approved(
                    _write_file(stream(partial(as_table, columns, hive)), path, schema, as_csv)
                )
        elif hive is None:
            with replacing_parts(destination.out, MARKER_TEXT) as (staging, parts):
                written = approved(stream(partial(write_part, columns, staging)))
                if not written.parts:
                    with staged_file(staging, written) as path:
                        pq.write_table(schema.empty_table(), path)
                parts += written.parts[""]
        else:
            folder = Location.of(destination.out)
            keys = pa.schema(map(schema.field, partition_by))
            stored = pa.schema([each for each in schema if each.name not in partition_by])
            check = partial(destinations.check_neighbours, folder, keys=keys, stored=stored)
            with replacing_partitions(folder, MARKER_TEXT, check) as (staging, partitions):
                written = approved(stream(partial(write_partitions, columns, hive, staging)))
                partitions |= written.parts
    result = {
        "rows": written.rows,
        "unseen_categories": dict(written.unseen),
        "out": redacted(destination.out),
    }
    return result | ({"partitions": sorted(written.parts)} if hive else {})


def _total(results: Iterable[Written], hive: HivePartitioning | None) -> Written:
    whole = Written()
    for each in results:
        whole.add(each)
        if hive is not None:
            hive.require_few(len(whole.parts))
    warn_of_unseen(whole.unseen)
    for name in sorted(whole.blanked):
        warn(
            f"Column {name!r} has text that is empty, or is Hive's word for null. No partition can stand for "
            "it, so those rows are in that of missing values."
        )
    return whole


def _write_file(
    tables: Iterator[tuple[pa.Table, Written]], path: Path, schema: pa.Schema, as_csv: bool
) -> Iterator[Written]:
    if as_csv and (unfit := [each.name for each in schema if kind_of(each.type) is None]):
        raise InputError(f"CSV cannot hold the nested or binary {listed(unfit)}. Write Parquet instead.")
    prepare = _for_spreadsheets if as_csv else lambda table: table
    open_writer = pyarrow.csv.CSVWriter if as_csv else pq.ParquetWriter
    with open_writer(path, prepare(schema.empty_table()).schema) as writer:
        for table, written in tables:
            writer.write_table(prepare(table))
            yield written


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    columns = [without_formulas(each) if pa.types.is_string(each.type) else each for each in table.columns]
    return pa.table(columns, names=without_formulas(pa.array(table.column_names)).to_pylist())


def without_formulas(text: pa.Array) -> pa.Array:
    """Put a quote before text that a spreadsheet would run."""
    is_number = pc.match_substring_regex(text, r"^[+-][0-9]*\.?[0-9]*$|^[+-][0-9]+\.?[0-9]*[eE][+-]?[0-9]+$")
    formula = r"^(\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r\n])"
    return pc.if_else(is_number, text, pc.replace_substring_regex(text, formula, r"'\1"))
