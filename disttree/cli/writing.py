"""What `predict` and `explain` share: the options for their output, and how they run and finish."""

import json
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from disttree._io import note
from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.messages import NotMetError
from disttree.cli.options import option, split_list
from disttree.cli.reading import Reading
from disttree.cli.requirements import requirements_in, unmet
from disttree.errors import InputError, counted, printable, redacted

if TYPE_CHECKING:
    from disttree.inference.output_columns import ColumnChoice

_EXAMPLE = "rows>=1"


class DeltaMode(StrEnum):
    APPEND = "append"
    OVERWRITE = "overwrite"


@dataclass(frozen=True)
class WritingJob:
    """Each field but the first is an option of both commands."""

    reading: Reading
    model: options.ModelPath
    data: options.Data
    out: Annotated[str, typer.Option(metavar="PATH", help="A .parquet or .csv file, or a folder of parts.")]
    keep: Annotated[list[str] | None, option("A,B", "Copy these columns too.")] = None
    of_class: Annotated[
        str | None,
        option("CLASS", "The class to explain. [default: the second of two, or the one predicted]"),
    ] = None
    partition_by: Annotated[
        list[str] | None, option("A,B", "Write hive folders, and replace only those.")
    ] = None
    delta: Annotated[DeltaMode | None, typer.Option(help="Make --out a Delta table, and commit so.")] = None
    require: Annotated[
        list[str] | None, option("TEST", f"Replace nothing, and exit with 3, unless, say, {_EXAMPLE!r}.")
    ] = None
    workers: options.Workers = None
    scheduler: options.Scheduler = None
    spark: options.Spark = None
    threads: options.Threads = None
    as_json: options.Json = False
    quiet: options.Quiet = False

    def run(self, wanted: "ColumnChoice", noun: str) -> None:
        from disttree.dataset.matching import open_for
        from disttree.inference.writing import Destination, write_predictions
        from disttree.model.file import load_model

        requirements = requirements_in(self.require, ["rows"], _EXAMPLE)
        if self.partition_by and not split_list(self.partition_by):
            raise InputError("--partition-by is empty. Name a column, or leave it out.")

        def approve(n_rows: int) -> None:
            if results := [each.checked({"rows": n_rows}) for each in requirements]:
                note(requirements=results)
            if failed := unmet(results):
                raise NotMetError(f"The {noun}s do not meet {failed}, so {self.out} is left as it was.")

        model, wanted = load_model(self.model), replace(wanted, keep=split_list(self.keep))
        if self.of_class is not None:
            from disttree.export.evaluation.subject import class_index

            wanted = replace(wanted, explained_class=class_index(model.target, self.of_class, "--of-class"))
        destination = Destination(self.out, split_list(self.partition_by), self.delta and self.delta.value)
        with (
            options.cluster(self.workers, self.scheduler, self.spark),
            progress_display(self.quiet) as progress,
        ):
            source = open_for(model, self.reading.open(self.data))
            result = write_predictions(model, source, wanted, destination, self.threads, progress, approve)
        note(**result)
        if self.as_json:
            print(json.dumps(result))
            return
        within = f"{counted(len(result['partitions']), 'partition')} of " if "partitions" in result else ""
        print(f"Wrote {counted(result['rows'], noun)} to {within}{printable(redacted(self.out))}")
