"""`disttree check`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree._io import note
from disttree.cli import options
from disttree.cli.display import print_table, progress_display
from disttree.cli.messages import NotMetError
from disttree.cli.options import Task, option, split_list
from disttree.cli.reading import Reading
from disttree.cli.requirements import CHECK_NAMES, Requirement, for_this_command, requirements_in, unmet
from disttree.cli.roles import choose_task, ignoring, without
from disttree.errors import InputError, counted, listed, printable, warn

if TYPE_CHECKING:
    from disttree.inspection.drift import Drift
    from disttree.inspection.preview import Preview

_EXAMPLE = "psi<=0.2"
_REQUIRE = f"Exit with 3 unless, say, {_EXAMPLE!r} holds for every feature."
_IGNORE = "Leave these columns out; with --model, out of what --require tests."
_OF_ALL_ROWS = ("prediction_psi", "rows")
_NOTABLE_SHARE = 0.01  # a few values pass any range by chance


def check(
    reading: Reading,
    data: options.Data,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Compare with its data.")
    ] = None,
    require: Annotated[list[str] | None, option("TEST", _REQUIRE, callback=for_this_command)] = None,
    task: options.TaskChoice = None,
    exact: Annotated[bool, typer.Option("--exact", help="As for train.")] = False,
    max_bins: Annotated[int, typer.Option(metavar="N", help="As for train.")] = 255,
    max_categories: options.MaxCategories = 1024,
    features: options.Features = None,
    ignore: Annotated[list[str] | None, option("A,B", _IGNORE)] = None,
    categorical: options.Categorical = None,
    weight: options.Weight = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Say what training would do with each column, or how far data has drifted from a model's."""
    from disttree.algorithms.parameters import Parameters
    from disttree.inspection.drift import compare, features_named
    from disttree.inspection.preview import preview
    from disttree.model.file import load_model

    requirements = requirements_in(require, CHECK_NAMES, _EXAMPLE)
    if model is not None:
        loaded = load_model(model)
        with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
            source = reading.open(data)
            ignored = features_named(loaded, source, split_list(ignore))
            drift = compare(loaded, source, threads, progress, ignored)
        _report_drift(drift, requirements, as_json)
        return
    if of_drift := [name for each in requirements for name in each.names if name != "rows"]:
        raise InputError(f"--require names {of_drift[0]!r}, which compares data with a model's. Add --model.")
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
    report = _with_results({"task": task} | asdict(planned), requirements)
    if as_json:
        print(json.dumps(report))
    else:
        _print_preview(planned)
    if failed := unmet(report.get("requirements", [])):
        raise NotMetError(f"The data does not meet {failed}.")


def _with_results(report: dict[str, Any], requirements: list[Requirement]) -> dict[str, Any]:
    results = [each.checked(report) for each in requirements]
    note(**(report := report | ({"requirements": results} if results else {})))
    return report


def _report_drift(drift: "Drift", requirements: list[Requirement], as_json: bool) -> None:
    worst = {name: drift.worst(name) for name in CHECK_NAMES if name not in _OF_ALL_ROWS}
    report = asdict(drift) | {name: value for name, (value, _) in worst.items()}
    report = _with_results(report | {"worst_feature": worst["psi"][1]}, requirements)
    if as_json:
        print(json.dumps(report))
    else:
        _print_drift(drift)
    for caution in drift.cautions:
        warn(caution)
    drift.require_usable()
    failures = []
    for requirement, result in zip(requirements, report.get("requirements", []), strict=True):
        if not result["met"]:
            _, name = worst.get(requirement.metric, (None, None))
            whose = "" if name is None else f" in {name!r}"
            failures.append(
                unmet([result]) + whose + _why_undefined(drift, requirement.metric, result["value"])
            )
    if failures:
        raise NotMetError(f"The data does not meet {'; nor '.join(failures)}.")


def _why_undefined(drift: "Drift", measure: str, value: float | None) -> str:
    if value is not None:
        return ""
    if not drift.rows:
        return ", since there are no rows"
    if not drift.watched and measure not in _OF_ALL_ROWS:
        return ", since --ignore names every feature"
    return ", since the model does not hold its training distribution. Train it again"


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
        if each.out_of_range_share and each.out_of_range_share >= _NOTABLE_SHARE:
            notes.append(f"{_percent(each.out_of_range_share)} out of range")
        notes += ["ignored"] * each.is_ignored
        psi = "" if each.psi is None else f"{each.psi:.3f}"
        shares = map(_percent, (each.missing_share, each.trained_missing_share))
        rows.append([each.name, each.type or "", *shares, psi, _percent(each.importance), "; ".join(notes)])
    print_table(
        ["column", "type", "missing", "in training", "PSI", "importance", ""], rows, right=range(2, 6)
    )
    unused = printable(listed(drift.extra_columns)) if drift.extra_columns else ""
    extra = f"; the model does not use {unused}" if unused else ""
    print(f"\n{counted(drift.rows, 'row')}{extra}")
    largest, name = drift.worst("psi")
    if largest is not None:
        print(printable(f"The largest PSI is {largest:.3f}, of {name!r}"))
    if drift.prediction_psi is not None:
        print(f"The PSI of the predictions is {drift.prediction_psi:.3f}")
