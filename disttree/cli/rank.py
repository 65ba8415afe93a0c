"""`disttree rank`."""

import csv
import json
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.reading import Reading
from disttree.cli.roles import choose_task, ignoring, without
from disttree.errors import printable

if TYPE_CHECKING:
    import pandas as pd

_BAR_WIDTH = 20


class TableFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def rank(
    reading: Reading,
    data: options.Data,
    target: options.Target,
    task: options.TaskChoice = None,
    form: Annotated[
        TableFormat, typer.Option("--format", help="How to print the ranking.")
    ] = TableFormat.TABLE,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="The same as --format csv.")] = False,
    max_bins: Annotated[int | None, typer.Option(metavar="N", help="Try only quantile thresholds.")] = None,
    max_categories: options.MaxCategories = 1024,
    features: options.Features = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    weight: options.Weight = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    scratch: options.Scratch = None,
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Rank the columns by what each tells about the target."""
    from disttree.inspection.ranking import rank_features

    with options.cluster(workers, scheduler, spark, scratch), progress_display(quiet) as progress:
        source = ignoring(reading.open(data), ignore, target)
        table = rank_features(
            source,
            target,
            task or choose_task(source, target, threads),
            sample_weight=weight,
            features=without(features, ignore),
            categorical=without(categorical, ignore),
            max_bins=max_bins,
            max_categories=max_categories,
            n_jobs=threads,
            progress=progress,
        )
    if as_json or form is TableFormat.JSON:
        print(json.dumps(table.reset_index().to_dict("records")))
    elif as_csv or form is TableFormat.CSV:
        _print_csv(table)
    else:
        _print_table(table)


def _print_csv(table: "pd.DataFrame") -> None:
    import pyarrow as pa

    from disttree.inference.writing import without_formulas

    shown = [printable(name) for name in table.index] if sys.stdout.isatty() else list(table.index)
    names = without_formulas(pa.array(shown, pa.string())).to_pylist()
    rows = ([name, *values] for name, values in zip(names, table.to_numpy().tolist(), strict=True))
    csv.writer(sys.stdout, lineterminator="\n").writerows([["feature", *table.columns], *rows])


def _print_table(table: "pd.DataFrame") -> None:
    from rich.cells import cell_len, set_cell_size

    names = [printable(name) for name in table.index]
    titles = [name.replace("_", " ") for name in table.columns]
    width, is_regression = max(map(cell_len, ["feature", *names])), "variance_gain" in table
    gains = table["variance_gain" if is_regression else "information_gain"]
    block = "█" if (sys.stdout.encoding or "utf").lower().startswith("utf") else "#"
    print("  ".join(["feature".ljust(width), *titles]))
    for name, values, gain in zip(names, table.to_numpy(), gains, strict=True):
        form = ".6g" if is_regression else ".4f"
        cells = [f"{value:{len(title)}{form}}" for value, title in zip(values, titles, strict=True)]
        bar = block * round(_BAR_WIDTH * gain / (gains.iloc[0] or 1))
        print("  ".join([set_cell_size(name, width), *cells, bar]).rstrip())
