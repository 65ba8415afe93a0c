"""The estimators' methods that take a model out of Python, and that explain its predictions."""

from typing import TYPE_CHECKING, Any

from disttree.model.ensemble import Fitted
from disttree.storage import StorageOptions, using

if TYPE_CHECKING:
    import onnx


class ExportingMixin:
    """Each export answers exactly as `predict` does, or raises a DisttreeError that says why it cannot."""

    n_jobs: int | None

    @property
    def _model(self) -> Fitted:
        raise NotImplementedError

    def to_sql(self, dialect: str = "duckdb", *, output: str = "prediction") -> str:
        """One expression over the input's columns, for "duckdb", "postgresql", "sqlite" or "spark".

        `output` is "prediction", "leaf" (as `apply` gives it), or "probabilities", which is a select list
        with a column `probability_CLASS` for each class. An ensemble's leaves are one too, of `leaf_N`.
        """
        from disttree.export.sql import to_sql

        return to_sql(self._model, dialect, output)

    def to_onnx(self) -> "onnx.ModelProto":
        """A graph with an input for each feature, under its name and in its type. Needs the extra `onnx`."""
        from disttree.export.onnx import to_onnx

        return to_onnx(self._model)

    def explain(self, X: Any, *, of_class: Any = None, storage_options: StorageOptions = None) -> Any:
        """Exact SHAP values: a pandas table, lazy for Dask input, with a column a feature and `baseline`.

        Each row adds up to its prediction or, for a classifier, to the probability of `of_class`. By default
        that is the second of two classes, and among more it is the class predicted for the row.
        Boosting adds up to that class's raw score instead: for two classes, its log odds.
        A Spark dataframe comes back with these columns added, as `shap_NAME`.
        """
        from disttree.jobs.explanation import explain

        with using(storage_options):
            return explain(self._model, X, of_class, self.n_jobs, type(self).__name__)
