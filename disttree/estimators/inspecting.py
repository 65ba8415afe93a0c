"""The estimators' methods that measure what each feature does."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from disttree._io.storage import StorageOptions, using
from disttree.model.ensemble import Fitted

if TYPE_CHECKING:
    from disttree.export.effects.dependence import PartialDependence


class InspectingMixin:
    n_jobs: int | None

    if TYPE_CHECKING:

        @property
        def _model(self) -> Fitted: ...

    def permutation_importance(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        scoring: Any = None,
        n_repeats: int = 5,
        random_state: int | None = None,
        features: Any = None,
        storage_options: StorageOptions = None,
    ) -> Any:
        """Measure how much worse the model scores when a feature's values are those of other rows.

        It takes two passes where the data is. Each row's draw is a hash of its values, so the result is the
        same however the rows are split or ordered.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes. Held-out ones show what helps on new data.
        y : str, array-like or None, default=None
            The target: a column's name, or values aligned with the rows. None is the model's own column.
        sample_weight : str, array-like or None, default=None
            The rows' weights in the score, given like `y`. None weighs them equally.
        scoring : str, list, dict or None, default=None
            A metric's name, ours or scikit-learn's, or several. None is accuracy, or R² for a regressor.
        n_repeats : int, default=5
            How many times each feature is drawn.
        random_state : int or None, default=None
            The seed of the draws. None is 0.
        features : str, int, list or None, default=None
            The features to measure, by name or position. None is all of them.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        PermutationImportance or dict
            The importances, which a notebook shows with a plot. A list or dict of metrics gives one for each.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> X, y = [[age, age % 3] for age in range(100)], [0] * 50 + [1] * 50
        >>> tree = DecisionTreeClassifier().fit(X, y)
        >>> tree.permutation_importance(X, y, n_repeats=10).importances_mean.round(2).tolist()
        [0.5, 0.0]
        """
        from disttree.export.effects.importance import PermutationImportance
        from disttree.inspection.effects.permutation import permuted_scores
        from disttree.inspection.held_out import own_target
        from disttree.inspection.scoring import scorers_for

        model, name = self._model, type(self).__name__
        labelled, scorers = (
            (X, own_target(model, y), sample_weight),
            scorers_for(scoring, model.is_classifier),
        )
        with using(storage_options):
            found = permuted_scores(
                model, labelled, scorers, features, n_repeats, random_state, self.n_jobs, estimator_name=name
            )
        results = {label: PermutationImportance(model.fingerprint, each) for label, each in found.items()}
        return results["score"] if isinstance(scoring, str | None) else results

    def partial_dependence(
        self,
        X: Any,
        features: Any,
        sample_weight: Any = None,
        *,
        grid_resolution: int | None = None,
        custom_values: Mapping[Any, Any] | None = None,
        response_method: str = "auto",
        of_class: Any = None,
        storage_options: StorageOptions = None,
    ) -> "PartialDependence":
        """Average the model's answers over the rows, with one or two features set to each of some values.

        It takes two passes where the data is, and the means are exact.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes. They need no target.
        features : str, int or list
            One feature or two, by name or position.
        sample_weight : str, array-like or None, default=None
            The rows' weights: a column's name, or values aligned with the rows. None weighs them equally.
        grid_resolution : int or None, default=None
            The most values of each feature: its quantiles in `X`, or its commonest categories. None is 50, or
            20 for two features. A missing value is added if `X` has one.
        custom_values : dict or None, default=None
            For any of the features, the values to use instead. None among them is a missing value.
        response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
            What to average. auto is the prediction or the probability, and the last is boosting's raw score.
        of_class : class label or None, default=None
            The one class to keep. None is the second of two, and all of more.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        PartialDependence
            The means, which a notebook shows with a plot.

        Examples
        --------
        >>> from disttree import DecisionTreeRegressor
        >>> X = [[1, 0], [1, 1], [2, 0], [2, 1]]
        >>> tree = DecisionTreeRegressor().fit(X, [4.0, 6.0, 7.0, 9.0])
        >>> tree.partial_dependence(X, 0).table["prediction"].to_dict()
        {1: 5.0, 2: 8.0}
        """
        from disttree.export.effects.dependence import PartialDependence
        from disttree.export.evaluation.subject import class_index
        from disttree.inspection.effects.dependence import mean_answers

        model, name = self._model, type(self).__name__
        index = None if of_class is None else class_index(model.target, of_class, "`of_class`")
        options = (grid_resolution, custom_values, response_method)
        with using(storage_options):
            found = mean_answers(
                model, X, features, sample_weight, *options, self.n_jobs, estimator_name=name
            )
        return PartialDependence(model.target, model.fingerprint, found, index)
