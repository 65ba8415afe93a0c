"""`disttree predict`."""

import json
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from disttree._io import note
from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.messages import NotMetError
from disttree.cli.reading import Reading
from disttree.cli.requirements import Requirement, requirements_in, unmet
from disttree.errors import InputError, counted, printable, redacted

_EXAMPLE = "rows>=1"
_REQUIRE = f"Replace nothing, and exit with 3, unless, say, {_EXAMPLE!r}."


class DeltaMode(StrEnum):
    APPEND = "append"
    OVERWRITE = "overwrite"


def _without_metrics(context: typer.Context, texts: list[str] | None) -> list[str] | None:
    """A config file's `require` may serve `evaluate` too, whose metrics are not for this command to judge."""
    source = context.get_parameter_source("require")
    if not texts or source is None or source.name != "DEFAULT_MAP":
        return texts
    return [text for text in options.split_list(texts) if not _is_of_metric(text)]


def _is_of_metric(text: str) -> bool:
    from disttree.inspection.metrics import CLASS_METRICS, HUBER, NUMBER_METRICS

    with suppress(InputError):
        return Requirement.of(text, (*CLASS_METRICS, *NUMBER_METRICS, HUBER), _EXAMPLE) is not None
    return False


def predict(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    out: Annotated[str, typer.Option(metavar="PATH", help="A .parquet or .csv file, or a folder of parts.")],
    keep: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Copy these columns too.")] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    delta: Annotated[DeltaMode | None, typer.Option(help="Make --out a Delta table, and commit so.")] = None,
    require: Annotated[list[str] | None, options.option("TEST", _REQUIRE, callback=_without_metrics)] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write a prediction for each row, in the rows' order."""
    from disttree.inference.writing import write_predictions
    from disttree.model.file import load_model

    requirements = requirements_in(require, ["rows"], _EXAMPLE)

    def approve(n_rows: int) -> None:
        if results := [each.checked({"rows": n_rows}) for each in requirements]:
            note(requirements=results)
        if failed := unmet(results):
            raise NotMetError(f"The predictions do not meet {failed}, so {out} is left as it was.")

    loaded = load_model(model)
    with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
        source, kept = reading.open(data), options.split_list(keep)
        written = write_predictions(
            loaded, source, out, kept, proba, threads, progress, approve, delta and delta.value
        )
    note(**(result := {"rows": written.rows, "unseen_categories": written.unseen, "out": redacted(out)}))
    if as_json:
        print(json.dumps(result))
    else:
        print(f"Wrote {counted(written.rows, 'prediction')} to {printable(redacted(out))}")
