"""The estimators' methods that take a model out of Python, and that explain and write its predictions."""

import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from disttree._io.progress import silent
from disttree._io.storage import StorageOptions, using
from disttree.errors import InputError, InputTypeError, counted
from disttree.model.ensemble import Fitted

if TYPE_CHECKING:
    import onnx

    from disttree.inference.output_columns import ColumnChoice

Names = str | Sequence[str] | None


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

    def reasons(
        self, X: Any, top: int = 3, *, of_class: Any = None, storage_options: StorageOptions = None
    ) -> Any:
        """Find the features that moved each row's prediction the most, up or down.

        The effects are those of `explain`, ordered by their absolute size, and equal ones by the features'
        names. A feature with no effect is no reason: a row that has fewer than `top` ends in missing names
        and values, with effects of 0.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe, array, dict or list of dicts
            The rows, in any form that `predict` takes.
        top : int, default=3
            How many reasons to give for each row.
        of_class : class label or None, default=None
            The class to explain. None is the second of two, and among more the one predicted for the row.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        pandas.DataFrame
            ``reason_1`` is a feature's name, ``value_1`` its value as text, and ``effect_1`` its SHAP value;
            and so on. It is lazy for Dask input. A Spark dataframe comes back with these columns added.

        Examples
        --------
        >>> import pandas as pd
        >>> from disttree import DecisionTreeRegressor
        >>> flats = pd.DataFrame({"rooms": [1, 1, 3, 3], "town": ["Hull", "York", "Hull", "York"]})
        >>> tree = DecisionTreeRegressor().fit(flats, [400, 600, 1000, 1200])
        >>> tree.reasons({"rooms": 3, "town": "Hull"}, top=2)
          reason_1 value_1  effect_1 reason_2 value_2  effect_2
        0    rooms       3     300.0     town    Hull    -100.0
        """
        from disttree.inference.reasons import reasons

        with using(storage_options):
            return reasons(self._model, X, top, of_class, self.n_jobs, type(self).__name__)

    def write_predictions(
        self,
        X: Any,
        out: str | os.PathLike[str],
        *,
        keep: Names = None,
        proba: bool = False,
        reasons: int | None = None,
        of_class: Any = None,
        partition_by: Names = None,
        delta: str | None = None,
        min_rows: int = 0,
        storage_options: StorageOptions = None,
    ) -> dict[str, Any]:
        """Stream a column ``prediction`` to files, as ``disttree predict`` does.

        If it fails, what was there before stays.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `predict` takes. A Spark dataframe can only go to a folder.
        out : str or path-like
            The path or URL of a ``.parquet`` file, a ``.csv`` file, or a folder of Parquet files.
        keep : str, list of str or None, default=None
            Columns of `X` to copy.
        proba : bool, default=False
            Whether to add a column ``probability_CLASS`` for each class.
        reasons : int or None, default=None
            How many of each row's `reasons` to add.
        of_class : class label or None, default=None
            The class that the reasons explain, as in `explain`.
        partition_by : str, list of str or None, default=None
            Columns of `X` or of the output, whose values name hive folders. Only the partitions that get
            rows are replaced.
        delta : {"append", "overwrite"} or None, default=None
            Make `out` a Delta table, and commit to it in this way.
        min_rows : int, default=0
            With fewer rows than this, raise an error and replace nothing.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        dict
            ``rows``, ``unseen_categories`` and ``out``; with `partition_by`, also the ``partitions`` written.

        Examples
        --------
        >>> import pandas as pd
        >>> from disttree import DecisionTreeRegressor
        >>> flats = pd.DataFrame({"rooms": [1, 1, 3, 3], "town": ["Hull", "York", "Hull", "York"]})
        >>> tree = DecisionTreeRegressor().fit(flats, [400, 600, 1000, 1200])
        >>> tree.write_predictions(flats, "rents", reasons=1, partition_by="town")["partitions"]
        ['town=Hull', 'town=York']
        """
        from disttree.inference.output_columns import ColumnChoice

        wanted = ColumnChoice(_names(keep, "keep"), probabilities=proba, n_reasons=reasons)
        with using(storage_options):
            return self._write(X, out, wanted, of_class, partition_by, delta, min_rows)

    def write_explanations(
        self,
        X: Any,
        out: str | os.PathLike[str],
        *,
        keep: Names = None,
        of_class: Any = None,
        partition_by: Names = None,
        delta: str | None = None,
        min_rows: int = 0,
        storage_options: StorageOptions = None,
    ) -> dict[str, Any]:
        """Stream all the SHAP values to files, as ``disttree explain`` does.

        The columns are ``prediction``, and each of `explain`'s as ``shap_NAME``. If it fails, what was there
        before stays.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `predict` takes. A Spark dataframe can only go to a folder.
        out : str or path-like
            The path or URL of a ``.parquet`` file, a ``.csv`` file, or a folder of Parquet files.
        keep : str, list of str or None, default=None
            Columns of `X` to copy.
        of_class : class label or None, default=None
            The class to explain. None is the second of two, and among more the one predicted for the row.
        partition_by : str, list of str or None, default=None
            Columns of `X` or of the output, whose values name hive folders. Only the partitions that get
            rows are replaced.
        delta : {"append", "overwrite"} or None, default=None
            Make `out` a Delta table, and commit to it in this way.
        min_rows : int, default=0
            With fewer rows than this, raise an error and replace nothing.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        dict
            ``rows``, ``unseen_categories`` and ``out``; with `partition_by`, also the ``partitions`` written.

        Examples
        --------
        >>> import pandas as pd
        >>> from disttree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0])
        >>> tree.write_explanations([[1], [2]], "effects.parquet")["rows"]
        2
        >>> pd.read_parquet("effects.parquet")
           prediction  shap_x0  shap_baseline
        0        10.0    -10.0           20.0
        1        30.0     10.0           20.0
        """
        from disttree.inference.output_columns import ColumnChoice

        wanted = ColumnChoice(_names(keep, "keep"), all_effects=True)
        with using(storage_options):
            return self._write(X, out, wanted, of_class, partition_by, delta, min_rows)

    def _write(
        self,
        X: Any,
        out: str | os.PathLike[str],
        wanted: "ColumnChoice",
        of_class: Any,
        partition_by: Names,
        delta: str | None,
        min_rows: int,
    ) -> dict[str, Any]:
        from disttree.dataset.matching import open_for
        from disttree.inference.explanation import explained_output
        from disttree.inference.writing import Destination, write_predictions

        if not isinstance(out, str | os.PathLike):
            raise InputTypeError(f"`out` is a {type(out).__name__}. Give a path or a URL.")
        if not isinstance(min_rows, Real):
            raise InputTypeError(f"`min_rows` is {min_rows!r}. Give a number of rows.")
        if of_class is not None:
            wanted = replace(wanted, explained_class=explained_output(self._model, of_class))
        destination = Destination(os.fspath(out), _names(partition_by, "partition_by"), delta)

        def approve(n_rows: int) -> None:
            if n_rows < min_rows:
                raise InputError(
                    f"The data has {counted(n_rows, 'row')}, and `min_rows` is {min_rows:,}. "
                    f"{destination.out} is left as it was."
                )

        source = open_for(self._model, X, type(self).__name__)
        return write_predictions(self._model, source, wanted, destination, self.n_jobs, silent, approve)


def _names(given: Names, keyword: str) -> list[str]:
    """One name may stand for a list of one."""
    names = (
        [] if given is None else [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    )
    if not all(isinstance(name, str) for name in names):
        raise InputTypeError(f"`{keyword}` is {given!r}. Give a column's name, or a list of names.")
    return list(dict.fromkeys(names))
