"""The methods that show a fitted tree to people: pictures, a report, rules, and one row's path."""

import base64
from collections.abc import Callable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from sklearn import get_config
from sklearn.base import BaseEstimator

from disttree._io.storage import StorageOptions, using
from disttree.dataset.matching import engine_for, open_for, select_for, warn_of_unseen
from disttree.errors import InputError, InputTypeError
from disttree.export.pictures.dot import to_dot
from disttree.export.pictures.svg import to_svg
from disttree.export.text import text_lines
from disttree.export.vocabulary import check_limit
from disttree.inference.prediction import predict
from disttree.model.ensemble import Fitted
from disttree.model.model import Model
from disttree.model.predictor import TreePredictor
from disttree.sources import is_lazy, is_spark
from disttree.sources.base import Partition
from disttree.sources.dataframes.convert import is_instance

if TYPE_CHECKING:
    import pandas as pd

    from disttree.export.evaluation.result import Evaluation

_IN_NOTEBOOKS = {"max_depth": 5, "max_nodes": 31}


class ReadingMixin(BaseEstimator):
    n_jobs: int | None

    if TYPE_CHECKING:

        @property
        def _model(self) -> Model: ...

    def to_text(self, *, max_depth: int | None = None, max_categories: int | None = 20) -> str:
        """Write the tree as indented lines.

        Parameters
        ----------
        max_depth : int or None, default=None
            The deepest level to show. None shows all.
        max_categories : int or None, default=20
            The most categories to name in a test. None names all.

        Returns
        -------
        str
            A line for each node.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> print(tree.to_text())
        y: no (66.7% of 3 rows)
        |-- x0 <= 40: no (100.0% of 2 rows)
        `-- x0 > 40: yes (100.0% of 1 row)
        """
        return "\n".join(text_lines(self._model, max_depth, max_categories))

    def to_frame(self) -> "pd.DataFrame":
        """List the tree's nodes in a table.

        Returns
        -------
        pandas.DataFrame
            A row for each node, breadth first: its `parent`, `depth` and `condition`, the `feature` and
            `threshold` that it tests, and its `rows`, `share`, `impurity`, `gain` and `prediction`. A
            classifier adds ``probability_CLASS``.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.to_frame()[["node", "parent", "rows", "prediction"]]
           node  parent  rows prediction
        0     0      -1     3         no
        1     1       0     2         no
        2     2       0     1        yes
        """
        from disttree.export.frame import to_frame

        return to_frame(self._model)

    def to_sklearn(self) -> Any:
        """Convert a CART or ID3 tree that tests only numbers and booleans to scikit-learn's.

        scikit-learn rounds its input to float32. Where that could carry a value across a threshold, the tree
        comes as the last step of a Pipeline whose first step prevents it.

        Returns
        -------
        sklearn.tree.DecisionTreeClassifier, sklearn.tree.DecisionTreeRegressor or sklearn.pipeline.Pipeline
            A fitted estimator that predicts the same, and needs no disttree.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.to_sklearn().predict([[25], [60]]).tolist()
        ['no', 'yes']
        """
        from disttree.export.sklearn import to_sklearn

        return to_sklearn(self._model)

    def to_svg(
        self, *, max_depth: int | None = None, max_nodes: int | None = None, max_categories: int | None = 6
    ) -> str:
        """Draw the tree as an SVG picture, without Graphviz.

        Parameters
        ----------
        max_depth : int or None, default=None
            The deepest level to show. None shows all.
        max_nodes : int or None, default=None
            The most nodes to show, opening first the splits with the most impurity left. None shows all.
        max_categories : int or None, default=6
            The most categories to name in a test; fewer if they are long. None sets no limit.

        Returns
        -------
        str
            The SVG document. Save it as UTF-8.

        Examples
        --------
        >>> from pathlib import Path
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> _ = Path("tree.svg").write_text(tree.to_svg(max_depth=4), encoding="utf-8")
        """
        return to_svg(self._model, max_depth, max_nodes, max_categories)

    def to_dot(
        self, *, max_depth: int | None = None, max_nodes: int | None = None, max_categories: int | None = 6
    ) -> str:
        """Write the picture that `to_svg` draws as source for Graphviz.

        Parameters
        ----------
        max_depth : int or None, default=None
            The deepest level to show. None shows all.
        max_nodes : int or None, default=None
            The most nodes to show, opening first the splits with the most impurity left. None shows all.
        max_categories : int or None, default=6
            The most categories to name in a test; fewer if they are long. None sets no limit.

        Returns
        -------
        str
            The graph in the DOT language. Save it as UTF-8.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.to_dot().startswith("digraph")
        True
        """
        return to_dot(self._model, max_depth, max_nodes, max_categories)

    def to_html(
        self,
        *,
        max_depth: int | None = None,
        max_categories: int | None = 100,
        evaluation: "Evaluation | None" = None,
        dialect: str = "duckdb",
    ) -> str:
        """Make a report of the tree to explore, with its metrics, leaves, importances and parameters.

        Parameters
        ----------
        max_depth : int or None, default=None
            The deepest level to show. None shows all.
        max_categories : int or None, default=100
            The most categories to name in each list of a rule. None names all.
        evaluation : Evaluation or None, default=None
            What this model's `evaluate` gave on held-out rows. The report shows its metrics and plots.
        dialect : {"duckdb", "postgresql", "sqlite", "spark"}, default="duckdb"
            The engine for the rules that the report copies as SQL.

        Returns
        -------
        str
            One HTML page that needs no network. Save it as UTF-8.

        Examples
        --------
        >>> from pathlib import Path
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> held_out = tree.evaluate([[25], [60]], ["no", "yes"])
        >>> _ = Path("report.html").write_text(tree.to_html(evaluation=held_out), encoding="utf-8")
        """
        from disttree.export.report.document import to_html

        return to_html(self._model, max_depth, max_categories, evaluation=evaluation, dialect=dialect)

    def to_rules(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        max_categories: int | None = None,
        storage_options: StorageOptions = None,
    ) -> "pd.DataFrame":
        """List a rule for each leaf, which holds for just the rows that `apply` sends there.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe, array or None, default=None
            Held-out rows to test the rules on, in any form that `fit` takes. They stay where they are.
        y : str, array-like or None, default=None
            Their target: a column's name, or values aligned with the rows. None is the model's own column.
        sample_weight : str, array-like or None, default=None
            Their weights, given like `y`. None weighs them equally.
        max_categories : int or None, default=None
            The most categories to name in a clause. None names all, which keeps the rules exact.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        pandas.DataFrame
            A row for each leaf, heaviest first: its `node`, `rule`, `prediction`, `rows` and `support`, and a
            classifier's `confidence` or a regressor's `spread`. `X` adds `held_out_rows`,
            `held_out_support`, `held_out_confidence` or `held_out_mean`, and `lift`, with 95% intervals such
            as `confidence_low` to `confidence_high`.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.to_rules()[["rule", "prediction", "rows"]]
                            rule prediction  rows
        0  (x0 <= 40 or missing)         no     2
        1                x0 > 40        yes     1
        >>> rules = tree.to_rules([[25], [35], [45], [60]], ["no", "yes", "yes", "yes"])
        >>> rules[["held_out_confidence", "confidence_low", "lift"]].round(2)
           held_out_confidence  confidence_low  lift
        0                  0.5            0.09  2.00
        1                  1.0            0.34  1.33
        """
        from disttree.export.rules import to_rules
        from disttree.inspection.rule_support import support_of_rules

        model, name = self._model, type(self).__name__
        check_limit("max_categories", max_categories, 1)  # before the pass over X
        if X is None:
            if y is not None or sample_weight is not None:
                raise InputError("`y` and `sample_weight` are those of held-out rows. Give the rows as `X`.")
            return to_rules(model, max_categories)
        with using(storage_options):
            tested = support_of_rules(model, X, y, sample_weight, self.n_jobs, estimator_name=name)
        return to_rules(model, max_categories, tested)

    def decision_path(
        self, X: Any = None, check_input: bool = True, *, row: Any = None, sparse: bool | None = None
    ) -> Any:
        """List the nodes that one row passes as a table, or those of many rows as scikit-learn's matrix.

        Parameters
        ----------
        X : dict, pandas.Series, one-dimensional ndarray, any input of `predict`, or None, default=None
            The rows. For the matrix, not a Dask or Spark collection.
        check_input : bool, default=True
            Accepted as in scikit-learn. The input is always checked.
        row : the same, or None, default=None
            In place of `X`, exactly one row, for the table.
        sparse : bool or None, default=None
            Whether to give the matrix. None gives it unless there is exactly one row.

        Returns
        -------
        pandas.DataFrame or scipy.sparse.csr_matrix
            The table has a row for each node, root first, with its `condition`, the row's `value` for it, and
            the node's `prediction`. The matrix is (n_rows, n_nodes), with a 1 at each node that a row passes.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.decision_path({"x0": 60}).iloc[-1][["condition", "value", "prediction"]].tolist()
        ['x0 > 40', 60, 'yes']
        >>> tree.decision_path([[25], [60]]).toarray().tolist()
        [[1, 1, 0], [1, 0, 1]]
        """
        from disttree.export.path import decision_path

        model, name = self._model, type(self).__name__
        if X is not None and row is not None:
            raise InputError("`decision_path` takes `X` or `row`, and has both. Leave one out.")
        data, sparse = (_as_table(X), sparse) if row is None else (_as_table(row), bool(sparse))
        if not sparse:
            source = open_for(model, data, name)
            data = data if is_spark(data) or is_lazy(data) else source  # a stream opens only once
            with engine_for(source, self.n_jobs) as engine:
                rows = select_for(model, source, engine)
                batches = [batch for head in engine.map(_head, rows.partitions) for batch in head]
            if sum(map(len, batches)) == 1:
                warn_of_unseen(TreePredictor(model, rows.schema)(batches[0]).unseen)
                return decision_path(model, batches[0])
            if sparse is not None:
                raise InputError(
                    f"`decision_path` follows one row, and this data has {'more' if batches else 'none'}. "
                    "Give one, such as `X.iloc[0]`, or call `apply` for the leaves of many."
                )
        return paths_of(model, data, self.n_jobs, name)[0]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self._draws_itself():
            return dict(super()._repr_mimebundle_(**options))
        svg = self.to_svg(**_IN_NOTEBOOKS)
        return {"text/plain": repr(self), "image/svg+xml": svg, "text/html": _as_image(svg)}

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """A property, like scikit-learn's, which is absent under `set_config(display="text")`."""
        if not self._draws_itself():
            return super()._repr_html_  # type: ignore[no-any-return]
        return lambda: _as_image(self.to_svg(**_IN_NOTEBOOKS))

    def _draws_itself(self) -> bool:
        return "model_" in vars(self) and get_config()["display"] == "diagram"


def paths_of(model: Fitted, data: object, n_jobs: int | None, estimator_name: str) -> list[Any]:
    """For each tree, the sparse matrix of the nodes that each row passes."""
    from disttree.export.sklearn_tree import path_matrix

    if is_spark(data) or is_lazy(data):
        raise InputTypeError(
            "`decision_path` makes one matrix in this process, and these rows are distributed. Call `apply` "
            "for their leaves, or give a sample of them in memory."
        )
    ends = predict(model, data, "leaf", n_jobs, estimator_name).reshape(-1, len(model.trees))
    return [path_matrix(tree, own) for tree, own in zip(model.trees, ends.T, strict=True)]


def _as_table(row: Any) -> Any:
    if isinstance(row, Mapping) or is_instance(row, "pandas", "Series"):
        import pandas as pd

        return pd.DataFrame([dict(row)])
    return row[np.newaxis] if isinstance(row, np.ndarray) and row.ndim == 1 else row


def _head(partition: Partition) -> list[pa.RecordBatch]:
    """Enough to tell one row from several."""
    return [batch[:2] for batch in islice(partition.batches(), 2)]


def _as_image(svg: str) -> str:
    """An image is safe from a notebook's styles, and from its habit of typesetting text between dollars."""
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    image = f'<img alt="The fitted tree" style="max-width:none" src="{source}">'
    return f'<div style="overflow:auto">{image}</div>'
