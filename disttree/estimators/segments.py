"""Trees that explain models: where one does worst, and where two disagree."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from disttree._io.journal import reporting
from disttree._io.progress import PlainLines, Timed, silent
from disttree._io.storage import StorageOptions, using
from disttree.algorithms.parameters import DECLARED
from disttree.errors import InputError, InputTypeError
from disttree.estimators.base import Estimator
from disttree.estimators.cart import DecisionTreeRegressor
from disttree.estimators.refusals import absent, refuse_several_targets
from disttree.estimators.tuning.base import SearchEstimator
from disttree.export.evaluation.subject import EvaluationSubject, class_index
from disttree.export.segments import segments_report
from disttree.inspection.held_out import own_target
from disttree.inspection.segments.changes import PredictionChange, pair_of
from disttree.inspection.segments.losses import RowLoss
from disttree.inspection.segments.measure import RowMeasure
from disttree.training.fit import Labelled
from disttree.training.segments import grow_segments

Columns = Iterable[str | int] | None


class SegmentTree(DecisionTreeRegressor):
    """The regression tree that `error_tree` or `difference_tree` grew."""

    @property
    def segments_(self) -> pd.DataFrame:
        """A row for each leaf, the worst first. A model file does not keep it."""
        if "segments" not in (report := vars(self).get("report_", {})):
            raise absent(self, "segments_", "Call `error_tree` or `difference_tree` to make it.")
        table = pd.DataFrame(report["segments"])
        return table.astype(dict.fromkeys(table.columns.drop(["node", "rule", "rows"]), float))


def error_tree(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    loss: str | None = None,
    quantile: float | None = None,
    tweedie_power: float | None = None,
    huber_delta: float | None = None,
    features: Columns = None,
    ignore: Columns = None,
    max_depth: int | None = 3,
    min_samples_leaf: float = 0.01,
    storage_options: StorageOptions = None,
    **parameters: Any,
) -> SegmentTree:
    """Grow a small tree on each row's loss, to find the segments in which a model does worst.

    The losses are computed where the rows are, and the tree is the same however the rows are split.

    Parameters
    ----------
    model : estimator
        A fitted disttree estimator, or a search that has a best one.
    X : path, list of paths, Files, dataframe or array
        The rows, in any form that `predict` takes. Use held-out ones. They may have columns that the model
        does not use, and the segments may test those too.
    y : str, array-like or None, default=None
        The target: a column's name, or values aligned with the rows. None is the model's own column.
    sample_weight : str, array-like or None, default=None
        The rows' weights, given like `y`. None weighs them equally.
    loss : str or None, default=None
        For a classifier, "log_loss", "brier" or "error". For a regressor, "squared_error", "absolute_error",
        "pinball_loss", "huber_loss", "poisson_deviance", "gamma_deviance" or "tweedie_deviance". None is the
        log loss, or the loss that a regressor was trained on; for Huber's, the absolute error.
    quantile : float or None, default=None
        Use the pinball loss at this quantile.
    tweedie_power : float or None, default=None
        Use the Tweedie deviance at this power.
    huber_delta : float or None, default=None
        Use Huber's loss, which is linear past this error.
    features : list of str or int, or None, default=None
        The columns that segments may test, by name or position. None is all but the target and the weight.
    ignore : list of str or int, or None, default=None
        Columns that segments may not test, such as those that give the target away.
    max_depth : int or None, default=3
        The most tests in a rule. None sets no limit.
    min_samples_leaf : int or float, default=0.01
        The fewest rows in a segment. A float is a fraction of all rows.
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.
    **parameters : dict
        Other parameters of `DecisionTreeRegressor`, except `criterion` and `monotonic_cst`.

    Returns
    -------
    DecisionTreeRegressor
        A fitted tree that predicts the mean loss. Its `segments_` is a table of its leaves, the worst first,
        with each one's `rule`, `rows`, `share` and `mean`, and the `ratio` of that to the `overall` mean.

    Examples
    --------
    >>> import pandas as pd
    >>> import disttree
    >>> data = pd.DataFrame({"rooms": [1, 2, 3, 4], "rent": [500, 700, 900, 1100]})
    >>> model = disttree.DecisionTreeRegressor().fit(data, "rent")
    >>> later = data.assign(town=["Hull", "York", "Hull", "Hull"], rent=[500, 720, 900, 1100])
    >>> disttree.error_tree(model, later, features=["town"]).segments_[["rule", "rows", "mean", "ratio"]]
                                rule  rows   mean  ratio
    0                   town is York     1  400.0    4.0
    1  (town is not York or missing)     3    0.0    0.0
    """
    judged = _fitted(model, "The model")
    EvaluationSubject.of(judged._model, None, quantile, tweedie_power, huber_delta)  # checks their ranges
    refuse_several_targets(y)
    measure = RowLoss.of(judged._model, loss, quantile, tweedie_power, huber_delta)
    size = {"features": features, "max_depth": max_depth, "min_samples_leaf": min_samples_leaf}
    labelled = (X, own_target(judged._model, y), sample_weight)
    return _grown(measure, labelled, ignore, {"n_jobs": judged.n_jobs} | size | parameters, storage_options)


def difference_tree(
    old: Any,
    new: Any,
    X: Any,
    sample_weight: Any = None,
    *,
    change: str | None = None,
    of_class: Any = None,
    features: Columns = None,
    ignore: Columns = None,
    max_depth: int | None = 3,
    min_samples_leaf: float = 0.01,
    storage_options: StorageOptions = None,
    **parameters: Any,
) -> SegmentTree:
    """Grow a small tree on the change of each row's prediction, to find where two models disagree.

    The changes are computed where the rows are, and the tree is the same however the rows are split.

    Parameters
    ----------
    old : estimator
        A fitted disttree estimator, or a search that has a best one.
    new : estimator
        Another for the same task. It may have other features and classes. A class that one of the two lacks
        has a probability of 0 there.
    X : path, list of paths, Files, dataframe or array
        The rows, with the features of both models. They need no target.
    sample_weight : str, array-like or None, default=None
        The rows' weights: a column's name, or values aligned with the rows. None weighs them equally.
    change : {"signed", "absolute", "class"} or None, default=None
        "signed" is the new prediction less the old, or that of the probability of `of_class`. "absolute" is
        its size, or with no one class the total probability that moves. "class" is 1 where the predicted
        class changes. None is "signed" if it can be, and otherwise "absolute".
    of_class : class label or None, default=None
        The class whose probability is compared. None is the positive one of two, and all of more.
    features : list of str or int, or None, default=None
        The columns that segments may test, by name or position. None is all but the targets and the weight.
    ignore : list of str or int, or None, default=None
        Columns that segments may not test.
    max_depth : int or None, default=3
        The most tests in a rule. None sets no limit.
    min_samples_leaf : int or float, default=0.01
        The fewest rows in a segment. A float is a fraction of all rows.
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.
    **parameters : dict
        Other parameters of `DecisionTreeRegressor`, except `criterion` and `monotonic_cst`.

    Returns
    -------
    DecisionTreeRegressor
        A fitted tree that predicts the mean change. Its `segments_` is a table of its leaves, the largest
        change first, with each one's `rule`, `rows`, `share` and `mean`, and the `overall` mean.

    Examples
    --------
    >>> import pandas as pd
    >>> import disttree
    >>> data = pd.DataFrame({"rooms": [1, 2, 3, 4]})
    >>> old = disttree.DecisionTreeRegressor().fit(data, [500, 700, 900, 1100])
    >>> new = disttree.DecisionTreeRegressor().fit(data, [500, 700, 900, 1000])
    >>> disttree.difference_tree(old, new, data).segments_[["rule", "rows", "mean"]]
                            rule  rows   mean
    0                rooms > 3.5     1 -100.0
    1  (rooms <= 3.5 or missing)     3    0.0
    """
    before, after = _fitted(old, "The old model"), _fitted(new, "The new model")
    pair = pair_of(before._model, after._model)
    index = None if of_class is None else class_index(pair.target, of_class, "`of_class`")
    measure = PredictionChange.of(pair, change, index)
    size = {"features": features, "max_depth": max_depth, "min_samples_leaf": min_samples_leaf}
    settings = {"n_jobs": after.n_jobs} | size | parameters
    return _grown(measure, (X, None, sample_weight), ignore, settings, storage_options)


def _fitted(model: object, role: str) -> Estimator:
    if isinstance(model, SearchEstimator):
        model = getattr(model, "best_estimator_", model.estimator)
    if not isinstance(model, Estimator):
        raise InputTypeError(
            f"{role} is a {type(model).__name__}, but must be a fitted estimator of disttree's. "
            "For a model file, call `disttree.load`."
        )
    return model


def _grown(
    measure: RowMeasure,
    labelled: Labelled,
    ignore: Columns,
    settings: dict[str, Any],
    storage_options: StorageOptions,
) -> SegmentTree:
    if fixed := [name for name in ("criterion", "monotonic_cst") if name in settings]:
        raise InputError(f"`{fixed[0]}` does not apply: each segment's value is its mean. Leave it out.")
    tree, ignored = SegmentTree(**settings), DECLARED["features"].checked("ignore", ignore) or ()
    parameters, progress = tree._parameters(), Timed(PlainLines() if tree.verbose else silent)
    with using(storage_options), reporting() as report:
        found = grow_segments(measure, labelled, ignored, parameters, progress)
    tree.model_, tree.report_ = found.tree, report | segments_report(found)
    return tree
