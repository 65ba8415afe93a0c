"""`disttree evaluate`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree._io import check_file_output, note, replacing_file
from disttree.cli import options
from disttree.cli.display import print_table, progress_display
from disttree.cli.messages import NotMetError, say
from disttree.cli.options import option
from disttree.cli.reading import Reading
from disttree.cli.requirements import for_this_command, requirements_in, unmet
from disttree.errors import InputError, redacted

if TYPE_CHECKING:
    from disttree.export.evaluation.subject import EvaluationSubject
    from disttree.inspection.thresholds import ThresholdGoal

_THRESHOLD_FOR = "Find the best threshold for f1, accuracy or balanced_accuracy."
_TWEEDIE_POWER = "Add tweedie_deviance at this power: 1 is Poisson, and 2 gamma."
_AGAINST = "Also score this older model, and give each difference with its interval."
_TOLERANCE = "With --against: a number changes if it moves by over this share. [default: 0.01]"
_EXAMPLE = "accuracy>=0.8"
_REQUIRE = f"Exit with 3 unless, say, {_EXAMPLE!r} or 'auc>=against_auc'."
_COSTS = "Find the cheapest threshold, for these costs of a false positive and a false negative."


def _only_html(path: str | None) -> str | None:
    if path is None or Path(path).suffix.lower() in (".html", ".htm"):
        return path
    raise InputError(f"--out is {path}, but it takes a page. End it in .html, or use --json for JSON.")


def evaluate(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    target: Annotated[str | None, typer.Option(metavar="COL", help="[default: the model's target]")] = None,
    weight: options.Weight = None,
    by: Annotated[str | None, option("COL", "Also score the rows of each value of this column.")] = None,
    against: Annotated[str | None, option("OLD", _AGAINST)] = None,
    tolerance: Annotated[float | None, option("SHARE", _TOLERANCE)] = None,
    positive: Annotated[
        str | None, option("CLASS", "The positive class. [default: 1, or the second]")
    ] = None,
    quantile: Annotated[float | None, option("Q", "Of pinball_loss. [default: the model's, or 0.5]")] = None,
    tweedie_power: Annotated[float | None, option("P", _TWEEDIE_POWER)] = None,
    huber_delta: Annotated[
        float | None, option("D", "Add huber_loss, which is linear past this error.")
    ] = None,
    threshold_for: Annotated[str | None, option("METRIC", _THRESHOLD_FOR)] = None,
    costs: Annotated[str | None, option("FP,FN", _COSTS)] = None,
    curves: Annotated[
        bool, typer.Option("--curves", help="Add lift and calibration; in JSON, all curves.")
    ] = False,
    out: Annotated[
        str | None, option("FILE.html", "Write the tables and plots.", callback=_only_html)
    ] = None,
    require: Annotated[list[str] | None, option("TEST", _REQUIRE, callback=for_this_command)] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a model on data that has the target."""
    from disttree.export.evaluation import page, plain
    from disttree.export.evaluation.result import Evaluation
    from disttree.export.evaluation.subject import EvaluationSubject
    from disttree.inspection import evaluation
    from disttree.inspection.against.names import comparison_names, flat_names
    from disttree.inspection.against.pair import ModelPair
    from disttree.inspection.held_out import own_target
    from disttree.inspection.metrics import CLASS_METRICS, HUBER, NUMBER_METRICS
    from disttree.model.file import load_model

    loaded = load_model(model)
    of_numbers = (*NUMBER_METRICS, *([] if huber_delta is None else [HUBER]))
    metrics = CLASS_METRICS if loaded.is_classifier else of_numbers
    if against is None and tolerance is not None:
        raise InputError("--tolerance says how far from an old model is a change. Add --against OLD.")
    pair = None if against is None else ModelPair.of(loaded, load_model(against), tolerance)
    compared = comparison_names(metrics, loaded.is_classifier)
    requirements = requirements_in(require, (*metrics, "rows", *compared), _EXAMPLE)
    required = {name for each in requirements for name in each.names}
    if pair is None and (needing := sorted(required.intersection(compared))):
        raise InputError(f"--require names {needing[0]!r}, which needs an old model. Add --against OLD.")
    y = own_target(loaded, target or None, "Name its column with --target.")
    subject = EvaluationSubject.of(loaded, positive, quantile, tweedie_power, huber_delta, pair)
    asked: dict[str, Any] = {
        "quantile": quantile,
        "power": tweedie_power,
        "delta": huber_delta,
        "also": [name for name in metrics if required.intersection([name, *flat_names(name)])],
        "pair": pair,
    }
    goal = _goal(subject, threshold_for, costs)
    if curves and loaded.is_classifier:
        subject.require_curves()
    if out is not None:
        check_file_output(out)
    with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
        source = reading.open(data)
        found = evaluation.evaluate(
            loaded, source, y, weight, threads, progress, by=by, positive=subject.positive, **asked
        )
    result = Evaluation(subject, found)
    report = plain.as_json(result, goal, curves and as_json)
    if results := [each.checked(report) for each in requirements]:
        report["requirements"] = results
    note(**report)
    if out is not None:
        with replacing_file(out) as staging:
            staging.write_bytes(page.document(result, goal).encode())
        say(f"Wrote the evaluation to {redacted(out)}")
    if as_json:
        print(json.dumps(report))
    else:
        lines, tables = plain.as_text(result, goal, curves)
        print("\n".join(lines))
        for titles, *rows in tables:
            print()
            print_table(titles, rows, right=range(1, len(titles)))
    if failed := unmet(results):
        raise NotMetError(f"The model does not meet {failed}.")


def _goal(subject: "EvaluationSubject", metric: str | None, costs: str | None) -> "ThresholdGoal | None":
    from disttree.inspection.thresholds import ThresholdGoal

    if metric is None and costs is None:
        return None
    if subject.curve_of(None) is None:
        raise InputError("A threshold flags one class, and the model has several. Name it with --positive.")
    return ThresholdGoal.of(metric, None if costs is None else _costs(costs))


def _costs(text: str) -> dict[str, float]:
    from disttree.inspection.thresholds import OUTCOMES

    with suppress(ValueError):
        if len(numbers := [float(each) for each in text.split(",")]) in (2, 4):
            return dict(zip(OUTCOMES, numbers, strict=False))
    raise InputError(
        f"--costs is {text!r}. Give the costs of a false positive and a false negative, such as 1,5, and "
        "perhaps those of a true positive and a true negative."
    )
