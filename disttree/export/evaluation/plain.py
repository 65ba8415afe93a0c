"""An evaluation as the command prints it: JSON, or lines and tables of text."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from disttree.errors import printable
from disttree.export.evaluation.comparing import change_words, chief_metrics, verdict
from disttree.export.evaluation.result import Evaluation
from disttree.export.evaluation.subject import OTHER
from disttree.inspection.against.paired_sums import CONFIDENCE, MetricDifference
from disttree.inspection.deviances import TWEEDIE
from disttree.inspection.metrics import HUBER
from disttree.inspection.thresholds import ThresholdGoal

_MOST_PRINTED_CLASSES = 20
_BY_GROUP = ("rows", "accuracy", "log_loss", "auc", "average_precision", "precision", "recall", "f1")
_COMPARED = ("new", "old", "difference", f"{CONFIDENCE:.0%} interval", "new is")
Cells = list[list[str]]  # a table's titles, then its rows


def as_json(result: Evaluation, goal: ThresholdGoal | None, with_curves: bool) -> dict[str, Any]:
    report = _scores(result, goal, with_curves)
    report |= {"rows_left_out": result.rows_left_out, "unseen_categories": result.unseen_categories}
    subject = result._subject
    if subject.positive is not None:
        report["positive_class"] = subject.words[subject.positive]
    if subject.target.classes is None:
        report["quantile"] = result._sums.quantile
    report |= loss_options(result)
    if (old := result.against) is not None:
        report["against"] = {"fingerprint": subject.old_fingerprint, "confidence": CONFIDENCE}
        report["against"] |= {} if subject.tolerance is None else {"tolerance": subject.tolerance}
        report["against"] |= {"unseen_categories": old.unseen_categories, "undefined": old.undefined}
    if (grouped := result._found.groups) is not None:
        groups = [
            {"value": _json_value(value, words), **_scores(each, goal, with_curves)}
            for value, words, each in result._groups
        ]
        report["by"] = {"column": grouped.column.name, "groups": groups}
    return report


def loss_options(result: Evaluation) -> dict[str, float]:
    """The settings without which the Tweedie deviance and the Huber loss, if there, cannot be read."""
    sums = result._sums
    options = {TWEEDIE: ("tweedie_power", sums.power), HUBER: ("huber_delta", sums.delta)}
    return dict(pair for name, pair in options.items() if name in sums.names)


def _scores(result: Evaluation, goal: ThresholdGoal | None, with_curves: bool) -> dict[str, Any]:
    """What the whole and each group have alike."""
    report: dict[str, Any] = {"rows": result.rows, **result.metrics, **result._compared}
    if result.undefined:
        report["undefined"] = result.undefined
    words = result._subject.words
    if (matrix := result.confusion_matrix) is not None:
        report["confusion_matrix"] = {"classes": words, "counts": matrix.to_numpy().tolist()}
    if (per_class := result.per_class) is not None:
        rows = zip([*words, OTHER], per_class.to_dict("records"), strict=False)
        report["per_class"] = [{"class": name, **_finite(row)} for name, row in rows]
    if goal is not None:
        report["best_threshold"] = _finite(result._best(goal))
    curves = ["lift", "calibration_curve", *(["roc_curve", "precision_recall_curve"] if words else [])]
    for name in curves if with_curves else ():
        report[name] = [_finite(row) for row in _curve(result, name).to_dict("records")]
    return report


def _curve(result: Evaluation, name: str) -> pd.DataFrame:
    """With any classes in words."""
    table, subject = getattr(result, name)(), result._subject
    if "class" in table:
        table["class"] = [
            subject.words[at] for at in pd.Index(subject.target.labels).get_indexer(table["class"])
        ]
    return table


def _finite(row: dict[str, Any]) -> dict[str, Any]:
    """JSON has neither NaN nor infinity."""
    return {
        key: None if isinstance(each, float) and not math.isfinite(each) else each
        for key, each in row.items()
    }


def _json_value(value: object, words: str) -> object:
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else words


def as_text(
    result: Evaluation, goal: ThresholdGoal | None, with_curves: bool
) -> tuple[list[str], list[Cells]]:
    subject = result._subject
    form = ".6g" if subject.target.classes is None else ".4f"
    metrics = {} if result._differences else result.metrics  # a comparison has them in a table
    values = {name: _shown(value, form) for name, value in {"rows": result.rows, **metrics}.items()}
    values |= change_words(result, form)
    values |= {name: f"undefined: there is {why}" for name, why in result.undefined.items()}
    values |= {name: f"{value:g}" for name, value in loss_options(result).items()}
    if subject.positive is not None:
        values["positive_class"] = printable(subject.words[subject.positive])
    width = max(18, *map(len, values))
    lines = [f"{name.replace('_', ' '):<{width}} {value}" for name, value in values.items()]
    return lines, list(_tables(result, goal, with_curves, form))


def _tables(result: Evaluation, goal: ThresholdGoal | None, with_curves: bool, form: str) -> Iterator[Cells]:
    words = [*result._subject.words, OTHER]
    if result._differences:
        yield comparison_cells(result, form)
    if len(words) <= _MOST_PRINTED_CLASSES + 1 and (matrix := result.confusion_matrix) is not None:
        yield [["true \\ predicted", *words[:-1]], *_cells(matrix, ",.12g", "", words)[1:]]
        yield _cells(result.per_class, form, "class", words)
    if with_curves:
        yield _cells(_curve(result, "lift"), form)
    if with_curves and result._sums.calibration:  # a regressor's is part of its lift
        yield _cells(_curve(result, "calibration_curve"), form)
    names = [words for _, words, _ in result._groups]
    if (by := result.by) is not None:
        columns = ["rows", *result.metrics] if result._subject.target.classes is None else list(_BY_GROUP)
        yield _cells(by[columns], form, by.index.name, names)
    if by is not None and result._differences:
        yield group_comparison_cells(result, form)
    if goal is not None:
        best = pd.DataFrame([each._best(goal) for each in (result, *result.groups.values())])
        best["threshold"] = [
            repr(each) for each in best["threshold"].tolist()
        ]  # a rounded one flags other rows
        yield _cells(best, form, "best for", ["(all rows)", *names])


def comparison_cells(result: Evaluation, form: str) -> Cells:
    return [["metric", *_COMPARED], *(_compared(*each, form) for each in result._differences.items())]


def group_comparison_cells(result: Evaluation, form: str, most_groups: int | None = None) -> Cells:
    """The chief metrics of each group."""
    assert result._found.groups is not None
    cells = [[result._found.groups.column.name, "changed share", "metric", *_COMPARED]]
    for _, words, group in result._groups[:most_groups]:
        changed = f"{group._compared['changed_share']:.4f}"
        cells += [
            [words, changed, *_compared(name, group._differences[name], form)]
            for name in chief_metrics(result)
        ]
    return cells


def _compared(name: str, found: MetricDifference, form: str) -> list[str]:
    value, against = _shown(found.value, form), _shown(found.against, form)
    difference, low, high = (_signed(each, form) for each in (found.difference, found.low, found.high))
    interval = "undefined" if found.low is None else f"{low} to {high}"
    return [name.replace("_", " "), value, against, difference, interval, verdict(name, found)]


def _signed(value: float | None, form: str) -> str:
    """A small difference must not look like none."""
    is_small = value and form.endswith("f") and abs(value) < 5e-5
    return _shown(value, "+.1e" if is_small else f"+{form}" if value else form)


def _cells(table: pd.DataFrame, form: str, corner: str | None = None, names: Sequence[str] = ()) -> Cells:
    """With a `corner`, `names` head the rows."""
    titles = [str(name).replace("_", " ") for name in table.columns]
    rows = [[_shown(value, form) for value in row] for row in table.itertuples(index=False, name=None)]
    if corner is None:
        return [titles, *rows]
    return [[name, *row] for name, row in zip([corner, *names], [titles, *rows], strict=False)]


def _shown(value: Any, form: str) -> str:
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "undefined"
    return format(value, form if isinstance(value, float) else ",")
