"""`disttree predict`."""

import json
from typing import Annotated

import typer

from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.shared import Reading
from disttree.errors import counted, printable
from disttree.journal import note, redacted


def predict(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    out: Annotated[str, typer.Option(metavar="PATH", help="A .parquet or .csv file, or a folder of parts.")],
    keep: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Copy these columns too.")] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write a prediction for each row, in the rows' order."""
    from disttree.jobs.writing import write_predictions
    from disttree.model.file import load_model
    from disttree.sources.files import FileSource

    loaded, source = load_model(model), FileSource(reading(data))
    with options.cluster(workers, scheduler), progress_display(quiet) as progress:
        written = write_predictions(loaded, source, out, options.split_list(keep), proba, threads, progress)
    note(**(result := {"rows": written.rows, "unseen_categories": written.unseen, "out": redacted(out)}))
    if as_json:
        print(json.dumps(result))
    else:
        print(f"Wrote {counted(written.rows, 'prediction')} to {printable(redacted(out))}")
