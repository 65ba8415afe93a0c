"""What `partial_dependence` gives."""

import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from disttree._native import Array
from disttree.errors import counted
from disttree.export.effects.axes import chart_axis, grid_words
from disttree.export.effects.charts import Chart, dot_chart, heat_chart, line_chart
from disttree.export.effects.plotted import PlottedResult
from disttree.export.evaluation.markup import html_table
from disttree.export.evaluation.subject import class_words
from disttree.inspection.effects.dependence import MeanAnswers
from disttree.model import Target

_MOST_PLOTTED = 10  # classes


class PartialDependence(PlottedResult):
    """The mean answer at each value of one or two features. An estimator's `partial_dependence` makes one.

    In a notebook it shows its plot and table.

    Parameters
    ----------
    target : Target
        The model's target.
    fingerprint : str
        The model's fingerprint.
    answers : MeanAnswers
        What the passes over the data gave.
    of_class : int or None, default=None
        The index of the one class to keep. None keeps the second of two, and all of more.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import DecisionTreeRegressor
    >>> data = pd.DataFrame({"rooms": [1, 1, 2, 2], "town": ["Hull", "York"] * 2, "rent": [4.0, 6, 7, 9]})
    >>> DecisionTreeRegressor().fit(data, "rent").partial_dependence(data, "town").table
          prediction
    town
    Hull         5.5
    York         7.5
    """

    def __init__(
        self, target: Target, fingerprint: str, answers: MeanAnswers, of_class: int | None = None
    ) -> None:
        self._target, self._fingerprint, self._answers = target, fingerprint, answers
        self._title = f"Partial dependence on {' and '.join(self.feature_names)}"
        self._means, words = answers.means, class_words(target)
        if (
            len(words) == 2 and answers.is_score
        ):  # the first class's log odds are the negative of the second's
            self._means = np.concatenate([-self._means, self._means], axis=-1)
        of_class = 1 if of_class is None and len(words) == 2 else of_class
        kept = slice(None) if of_class is None else slice(of_class, of_class + 1)
        self._means, self._classes = self._means[..., kept], words[kept]
        self._answer = "score" if answers.is_score else "probability" if words else "prediction"

    @property
    def rows(self) -> int:
        """The number of rows that were averaged over."""
        return self._answers.rows

    @property
    def feature_names(self) -> list[str]:
        """The one or two features."""
        return [each.feature.name for each in self._answers.grids]

    @property
    def grid_values(self) -> list[Array]:
        """Each feature's values."""
        return [_as_index(each.values).to_numpy() for each in self._answers.grids]

    @property
    def average(self) -> Array:
        """The means, shaped as in scikit-learn: by column of `table`, and then by each feature's values."""
        return np.moveaxis(self._means, -1, 0).copy()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each value or pair of values, and a column `prediction` or `probability_CLASS`.

        Raw scores are `score` or `score_CLASS`.
        """
        levels = [_as_index(each.values).rename(each.feature.name) for each in self._answers.grids]
        index = pd.MultiIndex.from_product(levels) if levels[1:] else levels[0]
        return pd.DataFrame(self._means.reshape(len(index), -1).copy(), index, self._columns)

    @property
    def _columns(self) -> list[str]:
        return [f"{self._answer}_{each}" for each in self._classes] or [self._answer]

    @property
    def _row_words(self) -> list[tuple[str, ...]]:
        return list(product(*map(grid_words, self._answers.grids)))

    def _facts(self) -> list[str]:
        facts = [f"the mean over {counted(self.rows, 'row')}"]
        for feature, _, n_left_out in self._answers.grids:
            facts += [f"{n_left_out:,} rarer values of {feature.name} are left out"] if n_left_out else []
        return [*facts, f"model {self._fingerprint[:12]}"]

    def _measure(self, of_class: str | None) -> str:
        subject = of_class or (None if self._classes else self._target.name)
        return f"mean {self._answer}" + ("" if subject is None else f" of {subject}")

    def _charts(self) -> list[Chart]:
        moves = np.ptp(self._means.reshape(-1, self._means.shape[-1]), axis=0)
        shown = np.sort(np.argsort(-moves, kind="stable")[:_MOST_PLOTTED])
        title = self._title + (
            f": the {len(shown)} classes that move most" if len(shown) < len(moves) else ""
        )
        names, means = [self._classes[at] if self._classes else "" for at in shown], self._means[..., shown]
        first, *second = map(chart_axis, self._answers.grids)
        if second:
            return [
                heat_chart(title, self._measure(name), first, second[0], means[..., at])
                for at, name in enumerate(names)
            ]
        draw = line_chart if len(first.ticks) else dot_chart
        return [draw(title, self._measure(None if names[1:] else names[0]), first, names, means)]

    def _html_table(self, most_rows: int | None) -> str:
        names = [", ".join(each) for each in self._row_words]
        return html_table(self.table, ", ".join(self.feature_names), names, most_rows, self._columns)

    def _as_json(self) -> dict[str, Any]:
        features = [
            {"name": grid.feature.name, "values": list(map(_json_value, grid.values, grid_words(grid)))}
            for grid in self._answers.grids
        ]
        average = dict(zip(self._columns, self.average.tolist(), strict=True))
        return {"rows": self.rows, "features": features, "average": average}

    def __repr__(self) -> str:
        return f"{self._title}:\n{self.table!r}"


def _as_index(values: pa.Array) -> pd.Index:
    """Integers stay whole beside a missing value."""
    return pd.Index(values.to_pandas(integer_object_nulls=True))


def _json_value(value: pa.Scalar, words: str) -> object:
    if pa.types.is_temporal(value.type) or pa.types.is_decimal(value.type):
        return words if value.is_valid else None
    own = value.as_py()
    return words if isinstance(own, float) and not math.isfinite(own) else own
