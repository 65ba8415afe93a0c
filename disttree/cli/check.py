"""`disttree check`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from disttree._io import note
from disttree.cli import options
from disttree.cli.display import print_table, progress_display
from disttree.cli.options import Task
from disttree.cli.reading import Reading
from disttree.cli.roles import choose_task, ignoring, without
from disttree.errors import InputError, counted, listed, printable

if TYPE_CHECKING:
    from disttree.inspection.drift import Drift
    from disttree.inspection.preview import Preview


def check(
    reading: Reading,
    data: options.Data,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Compare with its data.")
    ] = None,
    task: options.TaskChoice = None,
    exact: Annotated[bool, typer.Option("--exact", help="As for train.")] = False,
    max_bins: Annotated[int, typer.Option(metavar="N", help="As for train.")] = 255,
    max_categories: options.MaxCategories = 1024,
    features: options.Features = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    weight: options.Weight = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Say what training would do with each column, or how data differs from a model's."""
    from disttree.algorithms.parameters import Parameters
    from disttree.inspection.drift import compare
    from disttree.inspection.preview import preview
    from disttree.model.file import load_model

    if model is not None:
        loaded = load_model(model)
        with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
            drift = compare(loaded, reading.open(data), threads, progress)
        note(**asdict(drift))
        if as_json:
            print(json.dumps(asdict(drift)))
        else:
            _print_drift(drift)
        if faults := [f"{each.name!r} ({each.status})" for each in drift.columns if each.status != "ok"]:
            raise InputError(
                f"The data does not suit the model: {', '.join(faults[:8])}. Mend it, or train again."
            )
        return
    with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
        source = ignoring(reading.open(data), ignore, target)
        task = None if target is None else task or choose_task(source, target, threads)
        parameters = Parameters(
            "cart",
            task is Task.REGRESSION,
            max_bins=None if exact else max_bins,
            max_categories=max_categories,
            features=without(features, ignore),
            categorical=without(categorical, ignore),
        )
        planned = preview(source, target, weight, parameters, threads, progress)
    note(**(result := {"task": task} | asdict(planned)))
    if as_json:
        print(json.dumps(result))
    else:
        _print_preview(planned)


def _percent(share: float | None) -> str:
    return "" if share is None else "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _print_preview(planned: "Preview") -> None:
    rows = [[c.name, c.type, _percent(c.missing_share), c.role, c.detail] for c in planned.columns]
    print_table(["column", "type", "missing", "becomes", ""], rows, right=[2])
    print(f"\n{counted(planned.rows, 'row')} to train on, {planned.encoded_bytes / 1e6:,.1f} MB once encoded")


def _print_drift(drift: "Drift") -> None:
    from disttree.inspection.drift import OFFSET_TYPE

    rows = []
    for each in drift.columns:
        notes = [] if each.status == "ok" else [each.status]
        if each.trained_type == OFFSET_TYPE:
            notes.insert(0, "the offset")
        elif each.type not in (None, each.trained_type):
            notes.append(f"was {each.trained_type}")
        if each.unseen_rows:
            notes.append(f"unseen in {counted(each.unseen_rows, 'row')}: {', '.join(each.unseen_examples)}")
        shares = map(_percent, (each.missing_share, each.trained_missing_share))
        rows.append([each.name, each.type or "", *shares, "; ".join(notes)])
    print_table(["column", "type", "missing", "in training", ""], rows, right=[2, 3])
    unused = printable(listed(drift.extra_columns)) if drift.extra_columns else ""
    extra = f"; the model does not use {unused}" if unused else ""
    print(f"\n{counted(drift.rows, 'row')}{extra}")
