"""`disttree explain`."""

from disttree.cli import options, writing
from disttree.cli.reading import Reading


def explain(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    out: writing.Out,
    keep: writing.Keep = None,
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
    """Write each feature's SHAP effect on each row's prediction."""
    from disttree.inference.output_columns import ColumnChoice

    writing.WritingJob.of(locals()).run(ColumnChoice(all_effects=True), "explanation")
