"""How ensembles are fitted."""

from numbers import Integral
from typing import Any, Self

from disttree._io.storage import StorageOptions
from disttree.errors import warn
from disttree.estimators.base import Estimator
from disttree.estimators.holding_out import training_and_validation
from disttree.estimators.refusals import refuse_monitor
from disttree.training.fit import Labelled


class EnsembleFitMixin(Estimator):
    warm_start: bool

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if (
            self.warm_start
            and "model_" in vars(self)
            and not isinstance(settings["random_state"], Integral | None)
        ):
            # A generator would give another seed, and so hold out rows that the old trees have seen.
            settings["random_state"] = self.model_.parameters.get("random_state")
        return settings

    def _fit(
        self, training: Labelled, validation: Labelled | None, storage_options: StorageOptions, **options: Any
    ) -> Self:
        earlier = vars(self).get("model_") if self.warm_start else None
        return super()._fit(training, validation, storage_options, earlier=earlier, **options)


class BoostingFitMixin(EnsembleFitMixin):
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        monitor: None = None,
        *,
        offset: str | None = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        validate_where: str | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Add rounds of trees, until there are enough or the validation loss stops falling.

        A Spark dataframe trains on its executors. Anything else trains on the active `distributed.Client` if
        there is one, and otherwise on threads. `disttree.use_engine` chooses another engine.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The training rows: a path, glob or URL of Parquet or CSV files; a pandas, Arrow, Polars, Dask or
            Spark dataframe; or a NumPy or Dask array. Or a `Dataset`, which has them encoded.
        y : str, array-like or None, default=None
            The target: a column's name, or values aligned with the rows. None only for a `Dataset`.
        sample_weight : str, array-like or None, default=None
            The rows' weights, given like `y`. None weighs them equally.
        monitor : None, default=None
            The callback of scikit-learn's `fit`, which is refused.
        offset : str or None, default=None
            A column of `X`, and of `X_val`, that is added to each row's score: for an exposure, its
            logarithm. It is no feature, and prediction reads it again.
        X_val : path, list of paths, Files, dataframe, array or None, default=None
            Rows to score after each round, in place of a `validation_fraction` of `X`.
        y_val : str, array-like or None, default=None
            Their target. None is the column that `y` names.
        sample_weight_val : str, array-like or None, default=None
            Their weights. None weighs them equally.
        validate_where : str or None, default=None
            In place of `X_val`, a filter such as "month = 12". The rows of `X` that match it are held out,
            with their target and weights, and all the others are trained on.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        Self
            This estimator, fitted.

        Examples
        --------
        >>> from disttree import GradientBoostingRegressor
        >>> model = GradientBoostingRegressor(n_iter_no_change=3)
        >>> model.fit([[1], [2]], [0.0, 10.0], X_val=[[1], [2]], y_val=[2.0, 8.0]).n_estimators_
        9
        """
        refuse_monitor(monitor)
        given, other = (X, y, sample_weight), (X_val, y_val, sample_weight_val)
        training, validation = training_and_validation(
            given, other, validate_where, self.n_jobs, storage_options
        )
        unset = [name for name in ("n_iter_no_change", "early_stopping") if not getattr(self, name, True)]
        if validation is not None and unset:
            name = "X_val" if validate_where is None else "validate_where"
            warn(f"`{name}` is scored, but every round is kept. Set `{unset[0]}` to keep the best round.")
        return self._fit(training, validation, storage_options, offset=offset)
