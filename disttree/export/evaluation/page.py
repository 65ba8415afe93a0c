"""An evaluation as HTML, for a notebook or a file. It has no script, and all the user's text is escaped."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from disttree.errors import counted
from disttree.export.evaluation import tables
from disttree.export.evaluation.comparing import change_words
from disttree.export.evaluation.markup import html_table, safe, section, styled, text_table, whole_page
from disttree.export.evaluation.plain import comparison_cells, group_comparison_cells, loss_options
from disttree.export.evaluation.plots import PlotFrame, PlotLine, line_plot
from disttree.export.evaluation.subject import OTHER
from disttree.export.style import NEUTRAL, class_colour
from disttree.inspection.metrics import MetricSums
from disttree.inspection.thresholds import THRESHOLD_METRICS, ThresholdGoal

if TYPE_CHECKING:
    from disttree.export.evaluation.result import Evaluation

_MOST_LINES, _MOST_IN_MATRIX, _MOST_NOTEBOOK_ROWS = 10, 30, 50
_ROC = PlotFrame("ROC", "false positive rate", "true positive rate", (0, 0, 1, 1))
_PRECISION = PlotFrame("Precision and recall", "recall", "precision")
_CALIBRATION = PlotFrame("Calibration", "predicted", "observed", (0, 0, 1, 1), has_dots=True)
_LIFT = PlotFrame("Lift", "top share", "cumulative lift", (0, 1, 1, 1), has_dots=True)


class _Curve(NamedTuple):
    """Of a class, a group or a model. No colour has two meanings in a page."""

    name: str
    colour: str
    sums: MetricSums
    place: int  # among the curves of the sums


def document(result: "Evaluation", goal: ThresholdGoal | None = None) -> str:
    """The best threshold for `goal` is shown beside those for the metrics."""
    return whole_page(_title(result), fragment(result, None, goal))


def fragment(
    result: "Evaluation", most_rows: int | None = _MOST_NOTEBOOK_ROWS, goal: ThresholdGoal | None = None
) -> str:
    subject = result._subject
    facts = [counted(result.rows, "row")]
    if n_left_out := sum(result.rows_left_out.values()):
        facts.append(f"{n_left_out:,} left out")
    if subject.positive is not None:
        facts.append(f"positive class: {subject.words[subject.positive]}")
    if subject.target.classes is None:
        facts.append(f"pinball loss at quantile {result._sums.quantile:g}")
    facts += [
        f"{name.replace('_', ' ').capitalize()} {value:g}" for name, value in loss_options(result).items()
    ]
    facts += [f"no {name.replace('_', ' ')}: there is {why}" for name, why in result.undefined.items()]
    facts.append(f"model {subject.fingerprint[:12]}")
    facts += [f"against {subject.old_fingerprint[:12]}"] if subject.old_fingerprint else []
    parts = [f"<h2>{safe(_title(result))}</h2><p>{safe(' · '.join(facts))}</p>"]
    metrics = pd.DataFrame({"value": result.metrics}, dtype=float)
    names = [name.replace("_", " ") for name in metrics.index]
    beside = "".join(_class_sections(result, most_rows, goal))
    table = (
        _comparison(result)
        if result._differences
        else section("Metrics", html_table(metrics, "metric", names))
    )
    parts.append(f'<div class="wrap">{table}<div>{beside}</div></div>')
    if result._sums.curves or result._sums.by_prediction:
        parts += _curve_sections(result)
    if (by := result.by) is not None:
        parts += _group_sections(result, by, most_rows)
    return styled(parts)


def _title(result: "Evaluation") -> str:
    name = result._subject.target.name
    return "Evaluation" if name is None else f"Evaluation of {name}"


def _form(result: "Evaluation") -> str:
    return ".6g" if result._subject.target.classes is None else ".4f"


def _comparison(result: "Evaluation") -> str:
    changes = change_words(result, _form(result)).items()
    facts = " · ".join(f"{name.replace('_', ' ')} {words}" for name, words in changes)
    table = text_table(comparison_cells(result, _form(result)))
    return section("Against the old model", f"<p>{safe(facts)}</p>{table}")


def _class_sections(result: "Evaluation", most_rows: int | None, goal: ThresholdGoal | None) -> Iterator[str]:
    words = [*result._subject.words, OTHER]
    if (matrix := result.confusion_matrix) is not None and len(words) <= _MOST_IN_MATRIX + 1:
        yield section("Confusion matrix", html_table(matrix, "true \\ predicted", words, titles=words[:-1]))
    if (per_class := result.per_class) is not None:
        yield section("Classes", html_table(per_class, "class", words, most_rows))
    if result._subject.positive is not None and result._sums.curves:
        best = [result.best_threshold(metric) for metric in THRESHOLD_METRICS]
        best += [result._best(goal)] if goal and goal.costs else []
        table = pd.DataFrame([list(each.values()) for each in best], columns=list(best[0]))
        goals = [list(each)[1].replace("_", " ") for each in best]
        yield section("Best thresholds", html_table(table.rename(columns={"f1": "value"}), "for", goals))


def _curve_sections(result: "Evaluation") -> Iterator[str]:
    subject, sums = result._subject, result._sums
    if (old := result.against) is not None and (place := _default_curve(result)) is not None:
        lines = [
            _Curve("new model", subject.colour(place), sums, place),
            _Curve("old model", NEUTRAL, old._sums, place),
        ]
        yield section("Curves of both models", _plots(lines, 2, "models"))
    elif sums.totals is None:
        yield section("Curves", _plots([_Curve("all rows", subject.colour(0), sums, 0)], 1, ""))
    else:
        places = _heaviest(sums.totals.shares[subject.ranked])
        lines = [_Curve(subject.words[subject.ranked[at]], subject.colour(at), sums, at) for at in places]
        yield section("Curves", _plots(lines, len(sums.curves), "classes"))
    if _default_curve(result) is not None:
        lift = result.lift()
        sections = section(
            "Lift", html_table(lift.drop(columns="decile"), "decile", list(map(str, lift["decile"])))
        )
        if sums.calibration:
            bins = result.calibration_curve()
            ranges = [f"{low:g} to {high:g}" for low, high in bins[["low", "high"]].to_numpy().tolist()]
            sections += section(
                "Calibration", html_table(bins.drop(columns=["low", "high"]), "probability", ranges)
            )
        yield f'<div class="wrap">{sections}</div>'


def _group_sections(result: "Evaluation", by: pd.DataFrame, most_rows: int | None) -> Iterator[str]:
    column, names = str(by.index.name), [words for _, words, _ in result._groups]
    yield section(f"By {column}", html_table(by[["rows", *result.metrics]], column, names, most_rows))
    if result._differences:
        table = text_table(group_comparison_cells(result, _form(result), most_rows))
        note = f"<p>The first {most_rows} of {len(by):,}.</p>" if most_rows and most_rows < len(by) else ""
        yield section(f"Against the old model, by {column}", table + note)
    if (place := _default_curve(result)) is not None:
        groups = [result._groups[at] for at in _heaviest(by["rows"].to_numpy())]
        first = max(2, len(result._subject.words))  # past the classes, or the ends of a regressor's scale
        lines = [
            _Curve(words, class_colour(number), each._sums, place)
            for number, (_, words, each) in enumerate(groups, first)
        ]
        yield section(f"Curves by {column}", _plots(lines, len(by), "groups"))


def _default_curve(result: "Evaluation") -> int | None:
    """The place of a regressor's curve, or of the positive class's."""
    if result._sums.curves:
        return result._subject.curve_of(None)
    return 0 if result._sums.by_prediction else None


def _heaviest(weights: Any) -> list[int]:
    return sorted(np.argsort(-weights, kind="stable")[:_MOST_LINES].tolist())


def _plots(lines: Sequence[_Curve], n_all: int, plural: str) -> str:
    """`lines` are some of `n_all` classes or groups."""

    def plot(frame: PlotFrame, points: Iterable[pd.DataFrame]) -> str:
        columns = [name.replace(" ", "_") for name in (frame.x_name, frame.y_name)]
        pairs = (each[columns].to_numpy(float).T for each in points)
        return line_plot(
            frame, [PlotLine(x, y, line.colour) for (x, y), line in zip(pairs, lines, strict=True)]
        )

    if lines[0].sums.by_prediction:
        lifts = [tables.decile_table(line.sums.by_prediction[line.place]) for line in lines]
        means = pd.concat(lifts)[["predicted", "observed"]].to_numpy()
        diagonal = (means.min(), means.min(), means.max(), means.max())
        plots = [plot(_CALIBRATION._replace(guide=diagonal, holds_unit_square=False), lifts)]
    else:
        curves = [line.sums.curves[line.place] for line in lines]
        lifts = list(map(tables.lift_table, curves))
        plots = [
            plot(_ROC, map(tables.roc_table, curves)),
            plot(_PRECISION, (_as_steps(tables.precision_recall_table(each)) for each in curves)),
            plot(
                _CALIBRATION, (tables.calibration_table(line.sums.calibration[line.place]) for line in lines)
            ),
        ]
    if any(each["lift"].notna().any() for each in lifts):
        plots.append(plot(_LIFT, (each.assign(top_share=each["decile"] / 10) for each in lifts)))
    keys = "".join(
        f'<span class="key"><span style="color: {line.colour}">■</span> {safe(line.name)}</span> '
        for line in lines
    )
    note = f"<p>The {len(lines)} largest of {n_all:,} {plural}.</p>" if len(lines) < n_all else ""
    return f'<div>{keys}</div>{note}<div class="plots">{"".join(plots)}</div>'


def _as_steps(curve: pd.DataFrame) -> pd.DataFrame:
    """The steps whose area is the average precision. Straight lines between the points would flatter."""
    recall, precision = (curve[name].to_numpy().repeat(2) for name in ("recall", "precision"))
    return pd.DataFrame({"recall": recall[1:-1], "precision": precision[2:]})
