"""The estimators' method that judges a model on labelled data."""

import os
from typing import TYPE_CHECKING, Any

from disttree._io.storage import StorageOptions, using
from disttree.errors import InputError, InputTypeError
from disttree.estimators.inspecting import InspectingMixin
from disttree.model import Fitted

if TYPE_CHECKING:
    from disttree.export.evaluation.result import Evaluation


class EvaluatingMixin(InspectingMixin):
    def evaluate(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        by: Any = None,
        *,
        against: Any = None,
        tolerance: float | None = None,
        pos_label: Any = None,
        quantile: float | None = None,
        tweedie_power: float | None = None,
        huber_delta: float | None = None,
        storage_options: StorageOptions = None,
    ) -> "Evaluation":
        """Compute every metric and curve in one pass, without gathering the predictions in one process.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes.
        y : str, array-like or None, default=None
            The target: a column's name, or values aligned with the rows. None is the model's own column.
        sample_weight : str, array-like or None, default=None
            The rows' weights, given like `y`. None weighs them equally.
        by : str, array-like or None, default=None
            Also evaluate each group of rows that share a value of this column, given like `y`.
        against : fitted estimator, path or None, default=None
            An older model of the same target, to score in the same pass. The result's `comparison` then has
            each metric's difference with its interval, and `changes` the share of predictions that change.
        tolerance : float or None, default=None
            With `against`, a regressor's prediction counts as changed if it moves by more than this share of
            the old prediction. None is 0.01.
        pos_label : class label or None, default=None
            The positive one of two classes. None is the label 1, or else the second. Among more classes, it
            only sets the default of the curves' `of_class`.
        quantile : float or None, default=None
            A regressor's quantile for `pinball_loss`. None is the one that it predicts, or else 0.5.
        tweedie_power : float or None, default=None
            Add a regressor's `tweedie_deviance` at this power: 1 is Poisson's and 2 is gamma's. With None, a
            model has the deviance of its own loss or criterion, if that is one of these.
        huber_delta : float or None, default=None
            Add a regressor's `huber_loss`, which is half the squared error up to this error, and then linear.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        Evaluation
            The metrics, tables and curves. A notebook shows them with plots.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.evaluate([[25], [35], [60]], ["no", "yes", "yes"]).metrics["recall"]
        0.5
        >>> old = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "yes", "yes"])
        >>> result = tree.evaluate([[22], [35], [45], [60]], ["no", "no", "yes", "yes"], against=old)
        >>> result.comparison.loc[["accuracy"], ["value", "against", "difference"]]
                  value  against  difference
        metric
        accuracy    1.0     0.75        0.25
        >>> result.changes["changed_share"]
        0.25
        """
        from disttree.export.evaluation.result import Evaluation
        from disttree.export.evaluation.subject import EvaluationSubject
        from disttree.inspection.against.pair import ModelPair
        from disttree.inspection.evaluation import evaluate
        from disttree.inspection.held_out import own_target

        model, name = self._model, type(self).__name__
        if against is None and tolerance is not None:
            raise InputError("`tolerance` says how far from an old model is a change. Give `against` too.")
        with using(storage_options):
            pair = None if against is None else ModelPair.of(model, _old_model(against), tolerance)
        subject = EvaluationSubject.of(model, pos_label, quantile, tweedie_power, huber_delta, pair)
        options = {"by": by, "positive": subject.positive, "quantile": quantile}
        options |= {"power": tweedie_power, "delta": huber_delta, "pair": pair}
        with using(storage_options):
            found = evaluate(
                model, X, own_target(model, y), sample_weight, self.n_jobs, estimator_name=name, **options
            )
        return Evaluation(subject, found)


def _old_model(given: Any) -> Fitted:
    from disttree.model.file import load_model

    if isinstance(given, str | os.PathLike):
        return load_model(given)
    estimator = getattr(given, "best_estimator_", given)
    if not isinstance(estimator, EvaluatingMixin):
        raise InputTypeError(
            f"`against` is of type {type(given).__name__}. Give a fitted disttree estimator, or the path of "
            "a model file."
        )
    return estimator._model
