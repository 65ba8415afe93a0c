"""The estimators' methods that take a model out of Python, and that explain its predictions."""

from typing import TYPE_CHECKING, Any

from disttree._io.storage import StorageOptions, using
from disttree.model.ensemble import Fitted

if TYPE_CHECKING:
    import onnx


class ExportingMixin:
    """Each export answers exactly as `predict` does, or raises a DisttreeError that says why it cannot."""

    n_jobs: int | None

    @property
    def _model(self) -> Fitted:
        raise NotImplementedError

    def to_sql(self, dialect: str = "duckdb", *, output: str = "prediction") -> str:
        """Write the model as SQL that gives what `predict` gives.

        A model that the dialect cannot express exactly is an error. A row whose offset is missing or
        not finite gets null.

        Parameters
        ----------
        dialect : {"duckdb", "postgresql", "sqlite", "spark"}, default="duckdb"
            The engine that will run it.
        output : {"prediction", "probabilities", "leaf"}, default="prediction"
            What to compute: the result of `predict`, `predict_proba` or `apply`.

        Returns
        -------
        str
            One expression over the input's columns. Probabilities are a select list with a column
            ``probability_CLASS`` for each class, and an ensemble's leaves one of ``leaf_N``.

        Examples
        --------
        >>> from disttree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0])
        >>> print(tree.to_sql("sqlite"))
        CASE WHEN `x0` <= 1.5 THEN 10.0 ELSE 30.0 END
        """
        from disttree.export.sql import to_sql

        return to_sql(self._model, dialect, output)

    def to_onnx(self) -> "onnx.ModelProto":
        """Convert the model to an ONNX graph that gives what `predict` gives. Needs the extra ``onnx``.

        Returns
        -------
        onnx.ModelProto
            A graph with an input for each feature, under its name and in its type, and for any offset.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> [output.name for output in tree.to_onnx().graph.output]
        ['prediction', 'probabilities', 'leaf']
        """
        from disttree.export.onnx import to_onnx

        return to_onnx(self._model)

    def explain(self, X: Any, *, of_class: Any = None, storage_options: StorageOptions = None) -> Any:
        """Compute exact SHAP values.

        Each row adds up to its prediction or, for a classifier, to the probability of `of_class`. Boosting
        adds up to its raw score instead: for two classes the log odds, and for the Poisson, gamma and Tweedie
        losses the logarithm of the prediction. The exponential of each value is then a factor.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes.
        of_class : class label or None, default=None
            The class to explain. None is the second of two, and among more the one predicted for the row.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        pandas.DataFrame
            A column for each feature, one for any offset, and ``baseline``. It is lazy for Dask input. A
            Spark dataframe comes back with these columns added, as ``shap_NAME``.

        Examples
        --------
        >>> from disttree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0])
        >>> tree.explain([[1], [2]])
             x0  baseline
        0 -10.0      20.0
        1  10.0      20.0
        """
        from disttree.inference.explanation import explain

        with using(storage_options):
            return explain(self._model, X, of_class, self.n_jobs, type(self).__name__)
