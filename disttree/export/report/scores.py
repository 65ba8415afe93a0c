"""How good a model is, by what it holds of its training and by an evaluation."""

import math
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from disttree.algorithms import MEDIAN_CRITERIA
from disttree.errors import counted
from disttree.export.shares import WEIGHT, Shares
from disttree.export.summary import kept_losses, kept_rounds, loss_curves
from disttree.inspection.curves import RocCurve
from disttree.inspection.deviances import DEVIANCES
from disttree.inspection.metrics import HUBER, ranked_classes
from disttree.model import Ensemble, Fitted, Model

if TYPE_CHECKING:
    from disttree.export.evaluation.result import Evaluation

_TITLES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
    "brier": "Brier score",
    "majority_baseline": "majority baseline",
    "rmse": "RMSE",
    "r2": "R²",
    "mae": "MAE",
    "mse": "MSE",
    "pinball_loss": "pinball loss",
    HUBER: "Huber loss",
    "poisson_deviance": "Poisson deviance",
    "gamma_deviance": "gamma deviance",
    "tweedie_deviance": "Tweedie deviance",
    "loss": "loss",
}
_CHIEF = ("accuracy", "auc", "log_loss", "majority_baseline", "rmse", "r2", "mae", HUBER, *DEVIANCES)
_METRIC_OF_LOSS = {
    "log_loss": "log_loss",
    "squared_error": "mse",
    "absolute_error": "mae",
    "quantile": "pinball_loss",
    "huber": HUBER,
    **{name.removesuffix("_deviance"): name for name in DEVIANCES},
}
_HOW_TO_EVALUATE = "Not measured. Make the report with an evaluation to see it."


class ScoreGroup(NamedTuple):
    """Metrics of the same rows, under the names that `evaluate` gives them."""

    name: str
    note: str
    metrics: Mapping[str, float | None]

    def figures(self) -> list[tuple[str, str]]:
        known = {name: value for name, value in self.metrics.items() if value is not None}
        return [(title, _figure(known[name])) for name, title in _TITLES.items() if name in known]


def score_groups(model: Fitted, evaluation: "Evaluation | None") -> list[ScoreGroup]:
    """Training comes first, and the rest are of rows that the trees did not grow on."""
    if isinstance(model, Model):
        groups = list(_of_tree(model))
    else:
        groups = list(_of_boosting(model) if model.is_boosted else _of_forest(model))
    if evaluation is not None:
        wanted = {*_CHIEF, *(name for group in groups for name in group.metrics)}
        metrics = {name: value for name, value in evaluation.metrics.items() if name in wanted}
        groups.append(ScoreGroup("Evaluation", f"on {counted(evaluation.rows, 'row')}", metrics))
    return groups if len(groups) > 1 else [*groups, ScoreGroup("Held out", _HOW_TO_EVALUATE, {})]


def loss_title(model: Ensemble) -> str:
    return _TITLES[_loss_metric(model)]


def _of_tree(model: Model) -> Iterator[ScoreGroup]:
    note = f"on the rows that it grew on{_by_weight(model)}"
    if model.divides_rows and any(feature.missing_share != 0 for feature in model.features):
        note += "; a row with missing values counts in parts, leaf by leaf"
    auc = {"auc": _leaf_auc(model)} if model.is_classifier else {}
    yield _unless_constrained(model, ScoreGroup("Training", note, {**_leaf_metrics(model), **auc}))
    if (table := model.pruning) is not None:
        error, n_classes = table.cv_error[table.chosen], len(model.target.classes or ())
        if n_classes:
            metrics = {"brier": error / 2 if n_classes == 2 else error}  # as `evaluate` counts it
        else:
            metrics = {"mae": error} if _has_medians(model) else {"rmse": math.sqrt(error)}
        yield ScoreGroup(
            "Cross-validation", f"on the folds that chose the pruning{_by_weight(model)}", metrics
        )


def _of_forest(model: Ensemble) -> Iterator[ScoreGroup]:
    """Its nodes cannot tell how the trees do together."""
    each = [_leaf_metrics(member) for member in model.members]
    means = {name: fmean(own[name] for own in each) for name in each[0]}
    note = f"the mean of single trees, each on its own sample{_by_weight(model.members[0])}"
    yield _unless_constrained(model, ScoreGroup("Training", note, means))
    if (score := model.history.get("oob_score")) is not None:
        name = "accuracy" if model.is_classifier else "r2"
        yield ScoreGroup("Out of bag", "each row by the trees that did not draw it", {name: score})


def _of_boosting(model: Ensemble) -> Iterator[ScoreGroup]:
    losses, name, n_rounds = kept_losses(model), _loss_metric(model), kept_rounds(model)
    n_grown = max(map(len, loss_curves(model).values()), default=0)
    when = f"after round {n_rounds:,}" + (f", the last kept of {n_grown:,}" if n_grown > n_rounds else "")

    def metrics(loss: float) -> dict[str, float]:
        return {name: loss} | ({"rmse": math.sqrt(loss)} if name == "mse" else {})

    if (loss := losses.get("training loss")) is None:
        yield ScoreGroup("Training", "The model holds no loss for its last round.", {})
    else:
        is_weighted = model.target.is_weighted or model.parameters.get("class_weight")
        yield ScoreGroup("Training", when + (", by weight" if is_weighted else ""), metrics(loss))
    if (loss := losses.get("validation loss")) is not None:
        chose = model.history.get("stops_early", model.parameters.get("n_iter_no_change"))
        rows = "the rows that decided when to stop" if chose else "the validation rows"
        yield ScoreGroup("Validation", f"after round {n_rounds:,}, on {rows}", metrics(loss))


def _unless_constrained(model: Fitted, group: ScoreGroup) -> ScoreGroup:
    directions = model.parameters.get("monotonic_cst") or ()
    if any(directions.values() if isinstance(directions, dict) else directions):
        return ScoreGroup(group.name, "Not known: monotone constraints move leaves away from their rows.", {})
    return group


def _leaf_metrics(model: Model) -> dict[str, float]:
    """A leaf holds the class shares, or the impurity, of just the training rows that it predicts for."""
    tree = model.tree
    leaves = np.flatnonzero(tree.is_leaf)
    share, value = tree.share[leaves], tree.value[leaves]
    if not model.is_classifier:
        error, unsplit = math.fsum(share * tree.impurity[leaves]), float(tree.impurity[0])
        if model.parameters.get("criterion") == "poisson":
            return {"poisson_deviance": 2 * error}
        if _has_medians(model):
            return {"mae": error}
        return {"rmse": math.sqrt(error), "r2": 1 - error / unsplit if unsplit else 1.0}
    right = value[np.arange(len(leaves)), model.node_class[leaves]]
    surprise = -(value * np.log(np.where(value > 0, value, 1.0))).sum(axis=1)
    return {"accuracy": math.fsum(share * right), "log_loss": math.fsum(share * surprise)}


def _leaf_auc(model: Model) -> float | None:
    """Each leaf stands for two weighted rows: one of the class, and one of the others."""
    tree = model.tree
    share, value = tree.share[tree.is_leaf], tree.value[tree.is_leaf]
    areas = []
    for label in ranked_classes(value.shape[1], 1):
        own = value[:, label]
        weight = np.concatenate([share * own, share * np.maximum(1 - own, 0.0)])
        curve = RocCurve.of(np.tile(own, 2), np.arange(len(weight)) < len(own), weight, len(weight))
        areas += [] if (area := curve.area) is None else [area]
    return fmean(areas) if areas else None


def _loss_metric(model: Ensemble) -> str:
    return _METRIC_OF_LOSS.get(str(model.parameters.get("loss")), "loss")


def _has_medians(model: Model) -> bool:
    return model.parameters.get("criterion") in MEDIAN_CRITERIA


def _by_weight(model: Model) -> str:
    return ", by weight" if Shares(model).basis == WEIGHT else ""


def _figure(value: float) -> str:
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.4g}" if value else "0"
