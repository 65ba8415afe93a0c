"""`disttree predict`."""

from typing import Annotated

import typer

from disttree.cli import options, writing
from disttree.cli.reading import Reading


def predict(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    out: writing.Out,
    keep: writing.Keep = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    reasons: Annotated[int | None, options.option("N", "Add each row's N largest SHAP effects.")] = None,
    of_class: writing.OfClass = None,
    partition_by: writing.PartitionBy = None,
    delta: writing.DeltaCommit = None,
    require: writing.Require = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write a prediction for each row, in the rows' order."""
    from disttree.inference.output_columns import ColumnChoice

    writing.WritingJob.of(locals()).run(ColumnChoice(probabilities=proba, n_reasons=reasons), "prediction")
