"""The methods that show a fitted tree to people: pictures, a report, rules, and one row's path."""

import base64
from collections.abc import Callable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from sklearn import get_config
from sklearn.base import BaseEstimator

from disttree.errors import InputError
from disttree.export.dot import to_dot
from disttree.export.report import to_html
from disttree.export.svg import to_svg
from disttree.export.text import text_lines
from disttree.jobs.prediction import engine_for, open_for, select_for, warn_of_unseen
from disttree.model.model import Model
from disttree.model.predictor import Predictor
from disttree.sources.base import Partition
from disttree.sources.convert import is_instance

if TYPE_CHECKING:
    import pandas as pd

_IN_NOTEBOOKS = {"max_depth": 5, "max_nodes": 31}


class ReadingMixin(BaseEstimator):
    n_jobs: int | None

    if TYPE_CHECKING:

        @property
        def _model(self) -> Model: ...

    def to_text(self, *, max_depth: int | None = None, max_categories: int | None = 20) -> str:
        """The tree as indented lines, down to `max_depth`, naming up to `max_categories` in each test."""
        return "\n".join(text_lines(self._model, max_depth, max_categories))

    def to_frame(self) -> "pd.DataFrame":
        """A table with a row a node, root first."""
        from disttree.export.frame import to_frame

        return to_frame(self._model)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn tree that needs no disttree, for a CART or ID3 tree that cuts numbers.

        scikit-learn rounds its input to float32. Where that could carry a value across a threshold, the
        tree comes as the last step of a Pipeline whose first step prevents it.
        """
        from disttree.export.sklearn import to_sklearn

        return to_sklearn(self._model)

    def to_svg(
        self, *, max_depth: int | None = None, max_nodes: int | None = None, max_categories: int | None = 6
    ) -> str:
        """The tree as an SVG picture, drawn without Graphviz.

        It goes down to `max_depth`, and shows up to `max_nodes` nodes. A test names up to `max_categories`,
        and fewer if they are long.
        """
        return to_svg(self._model, max_depth, max_nodes, max_categories)

    def to_dot(
        self, *, max_depth: int | None = None, max_nodes: int | None = None, max_categories: int | None = 6
    ) -> str:
        """The picture that `to_svg` draws, as source for Graphviz."""
        return to_dot(self._model, max_depth, max_nodes, max_categories)

    def to_html(self, *, max_depth: int | None = None, max_categories: int | None = 100) -> str:
        """A report in one page that needs no network: the tree to explore, importances and parameters."""
        return to_html(self._model, max_depth, max_categories)

    def to_rules(self, *, max_categories: int | None = None) -> "pd.DataFrame":
        """A table with a rule for each leaf, which holds for just the rows that `apply` sends there."""
        from disttree.export.rules import to_rules

        return to_rules(self._model, max_categories)

    def decision_path(self, row: Any) -> "pd.DataFrame":
        """A table of the nodes that one row passes, with each test and the row's value for it.

        `row` is a dict, a pandas series, a one-dimensional array, or any input of `predict` that has one
        row. scikit-learn's method of this name gives a sparse matrix instead.
        """
        from disttree.export.path import decision_path

        model = self._model
        source = open_for(model, _as_table(row), type(self).__name__)
        with engine_for(source, self.n_jobs) as engine:
            rows = select_for(model, source, engine)
            batches = [batch for head in engine.map(_head, rows.partitions) for batch in head]
        if sum(map(len, batches)) != 1:
            raise InputError(
                f"`decision_path` follows one row, and this data has {'more' if batches else 'none'}. "
                "Give one, such as `X.iloc[0]`, or call `apply` for the leaves of many."
            )
        warn_of_unseen(Predictor(model, rows.schema)(batches[0]).unseen)
        return decision_path(model, batches[0])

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
