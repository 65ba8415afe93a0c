"""`disttree evaluate`."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree._io import note
from disttree.cli import options
from disttree.cli.display import print_table, progress_display
from disttree.cli.messages import NotMetError
from disttree.cli.options import option
from disttree.cli.reading import Reading
from disttree.cli.requirements import requirements_in, shown, unmet
from disttree.errors import InputError

if TYPE_CHECKING:
    from disttree._native import Array
    from disttree.model import Target

_MOST_PRINTED_CLASSES = 20


def evaluate(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    target: Annotated[str | None, typer.Option(metavar="COL", help="[default: the model's target]")] = None,
    weight: options.Weight = None,
    require: Annotated[list[str] | None, option("TEST", "Exit with 3 unless, say, 'accuracy>=0.8'.")] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a model on data that has the target."""
    from disttree.inspection import evaluation
    from disttree.inspection.metrics import CLASS_METRICS, NUMBER_METRICS
    from disttree.model.file import load_model

    loaded = load_model(model)
    known = (*(CLASS_METRICS if loaded.is_classifier else NUMBER_METRICS), "rows")
    requirements = requirements_in(require, known, "accuracy>=0.8")
    target = target or loaded.target.name
    if target is None:
        raise InputError("The model was trained on a target without a name. Name its column with --target.")
    with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
        result = evaluation.evaluate(loaded, reading.open(data), target, weight, threads, progress)
    report: dict[str, Any] = {"rows": result.rows, **result.metrics}
    results = [each.checked(report) for each in requirements]
    report |= {"rows_left_out": result.left_out, "unseen_categories": result.unseen}
    if result.confusion is not None:
        report["confusion_matrix"] = _matrix(result.confusion, loaded.target)
    note(**(report := report | ({"requirements": results} if results else {})))
    if as_json:
        print(json.dumps(report))
    else:
        _print(report, known[:-1], ".4f" if loaded.is_classifier else ".6g")
    if failed := unmet(results):
        raise NotMetError(f"The model does not meet {failed}.")


def _matrix(confusion: "Array", target: "Target") -> dict[str, Any]:
    """A row for each true class, and one more if the data has classes that the model lacks."""
    classes = [name.removeprefix("probability_") for name in target.probability_names]
    counts = confusion if confusion[-1].any() else confusion[:-1]
    is_whole = (counts % 1 == 0).all() and counts.max() < 2**53
    return {"classes": classes, "counts": (counts.astype(int) if is_whole else counts).tolist()}


def _print(report: Mapping[str, Any], metrics: Sequence[str], form: str) -> None:
    print(f"{'rows':<20}{report['rows']:,}")
    for name in metrics:
        print(f"{name.replace('_', ' '):<20}{shown(report[name], form)}")
    if (matrix := report.get("confusion_matrix")) and len(matrix["classes"]) <= _MOST_PRINTED_CLASSES:
        rows = zip([*matrix["classes"], "(other)"], matrix["counts"], strict=False)
        print()
        print_table(
            ["true \\ predicted", *matrix["classes"]],
            [[name, *(f"{count:,.12g}" for count in counts)] for name, counts in rows],
            right=range(1, len(matrix["classes"]) + 1),
        )
