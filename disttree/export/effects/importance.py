"""What `permutation_importance` gives."""

import math
from typing import Any

import numpy as np
import pandas as pd

from disttree._native import Array
from disttree.errors import counted
from disttree.export.effects.charts import Chart, bar_chart
from disttree.export.effects.plotted import PlottedResult
from disttree.export.evaluation.markup import html_table
from disttree.inspection.effects.permutation import PermutedScores

_MOST_BARS = 40


class PermutationImportance(PlottedResult):
    """How much worse a model scores without each feature. An estimator's `permutation_importance` makes one.

    In a notebook it shows its plot and table.

    Parameters
    ----------
    fingerprint : str
        The model's fingerprint.
    scores : PermutedScores
        What the passes over the data gave.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import DecisionTreeClassifier
    >>> data = pd.DataFrame({"age": range(100), "town": ["Hull", "York"] * 50, "buys": [0] * 50 + [1] * 50})
    >>> result = DecisionTreeClassifier().fit(data, "buys").permutation_importance(data, n_repeats=10)
    >>> result.table["mean"].round(2).to_dict()
    {'age': 0.5, 'town': 0.0}
    """

    _title = "Permutation importance"

    def __init__(self, fingerprint: str, scores: PermutedScores) -> None:
        self._fingerprint, self._scores = fingerprint, scores

    @property
    def rows(self) -> int:
        """The number of rows that were scored."""
        return self._scores.rows

    @property
    def baseline(self) -> float:
        """The score of the rows as they are."""
        return self._scores.baseline

    @property
    def feature_names(self) -> list[str]:
        """The features, in the order of the arrays: that of `features`, or of `feature_names_in_`."""
        return list(self._scores.features)

    @property
    def importances(self) -> Array:
        """How much worse the score is, by feature and repeat. More is more important, for a loss too."""
        return self._scores.importances.copy()

    @property
    def importances_mean(self) -> Array:
        """Each feature's mean over the repeats."""
        return np.asarray(self.importances.mean(axis=1))

    @property
    def importances_std(self) -> Array:
        """Each feature's standard deviation over the repeats."""
        return np.asarray(self.importances.std(axis=1))

    @property
    def table(self) -> pd.DataFrame:
        """The `mean` and `std` of each feature, with the most important first."""
        columns = {"mean": self.importances_mean, "std": self.importances_std}
        table = pd.DataFrame(columns, pd.Index(self.feature_names, name="feature"))
        table = table[table.index != self._scores.offset]  # its 0 would say that the model does not need it
        return table.sort_values("mean", ascending=False, kind="stable")

    @property
    def _measure(self) -> str:
        scorer = self._scores.scorer
        return f"{'fall' if scorer.greater_is_better else 'rise'} in {scorer.name}"

    def _facts(self) -> list[str]:
        size = [counted(self.rows, "row"), counted(self.importances.shape[1], "repeat")]
        return [f"{self._scores.scorer.name} {self.baseline:.6g}", *size, f"model {self._fingerprint[:12]}"]

    def _charts(self) -> list[Chart]:
        top, n_features = self.table[:_MOST_BARS], len(self.table)
        title = self._title + (f": the first {len(top)} of {n_features:,}" if len(top) < n_features else "")
        measure = f"{self._measure}, mean ± standard deviation"
        return [bar_chart(title, measure, list(top.index), top["mean"].to_numpy(), top["std"].to_numpy())]

    def _html_table(self, most_rows: int | None) -> str:
        return html_table(table := self.table, "feature", list(table.index), most_rows)

    def _as_json(self) -> dict[str, Any]:
        def plain(number: float) -> float | None:
            return number if math.isfinite(number) else None

        repeats = dict(zip(self.feature_names, self.importances.tolist(), strict=True))
        features = [
            {"name": name, "mean": plain(mean), "std": plain(std), "repeats": list(map(plain, repeats[name]))}
            for name, mean, std in self.table.itertuples()
        ]
        scoring = {"scoring": self._scores.scorer.name, "baseline": self.baseline}
        return {"rows": self.rows, **scoring, "features": features}

    def __repr__(self) -> str:
        return f"{self._title}, as the {self._measure} from {self.baseline:.6g}:\n{self.table!r}"
