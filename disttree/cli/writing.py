"""What `predict` and `explain` share: the options for their output, and how they run and finish."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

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


Out = Annotated[str, typer.Option(metavar="PATH", help="A .parquet or .csv file, or a folder of parts.")]
Keep = Annotated[list[str] | None, option("A,B", "Copy these columns too.")]
OfClass = Annotated[
    str | None, option("CLASS", "The class to explain. [default: the second of two, or the one predicted]")
]
PartitionBy = Annotated[list[str] | None, option("A,B", "Write hive folders, and replace only those.")]
DeltaCommit = Annotated[DeltaMode | None, typer.Option(help="Make --out a Delta table, and commit so.")]
Require = Annotated[
    list[str] | None, option("TEST", f"Replace nothing, and exit with 3, unless, say, {_EXAMPLE!r}.")
]


@dataclass(frozen=True, kw_only=True)
class WritingJob:
    """The options that the two commands have in common, as they were typed."""

    reading: Reading
    model: str
    data: list[str]
    out: str
    keep: list[str] | None
    of_class: str | None
    partition_by: list[str] | None
    delta: DeltaMode | None
    require: list[str] | None
    workers: int | None
    scheduler: str | None
    spark: str | None
    threads: int | None
    as_json: bool
    quiet: bool

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "WritingJob":
        return WritingJob(**{each.name: arguments[each.name] for each in fields(WritingJob)})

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
