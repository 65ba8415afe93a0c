"""What `evaluate` gives."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from disttree._io import replacing_file
from disttree._io.storage import StorageOptions, using
from disttree.columns import Labels, value_words
from disttree.errors import InputError
from disttree.export.evaluation import tables
from disttree.export.evaluation.comparing import ComparingMixin
from disttree.inspection.deviances import DEVIANCES
from disttree.inspection.evaluation import Measurement
from disttree.inspection.thresholds import ThresholdGoal

MISSING_GROUP = "(missing)"


class Evaluation(ComparingMixin):
    """How a model does on labelled data. An estimator's `evaluate` makes one.

    It holds sums, and no rows. In a notebook it shows its tables and plots.

    Parameters
    ----------
    subject : EvaluationSubject
        The model's target and fingerprint.
    measurement : Measurement
        The sums that the pass over the data gave.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import DecisionTreeClassifier
    >>> data = pd.DataFrame({"age": [20, 30, 50, 60], "town": ["Hull", "York"] * 2, "buys": [0, 0, 1, 1]})
    >>> tree = DecisionTreeClassifier().fit(data, "buys")
    >>> result = tree.evaluate(data.assign(buys=[0, 1, 1, 1]), by="town")
    >>> result.by[["rows", "accuracy", "recall"]]
          rows  accuracy  recall
    town
    Hull     2       1.0     1.0
    York     2       0.5     0.5
    >>> result.groups["York"].metrics["precision"]
    1.0
    """

    @property
    def rows(self) -> int:
        """The number of rows that were scored."""
        return self._found.rows

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric by name. One that the data leaves undefined is None."""
        return dict(self._found.metrics)

    @property
    def undefined(self) -> dict[str, str]:
        """For each deviance that is None in `metrics`, the rows that lie outside its domain."""
        return {name: why for name in self._sums.names if (why := self._sums.why_undefined(name))}

    @property
    def rows_left_out(self) -> dict[str, int]:
        """The rows that were not scored, by reason. It is empty for a group."""
        return dict(self._found.left_out)

    @property
    def unseen_categories(self) -> dict[str, int]:
        """For each feature, the rows whose category training never saw. It is empty for a group."""
        return dict(self._found.unseen)

    @property
    def pos_label(self) -> Any:
        """The positive class, or None if there is none."""
        positive = self._subject.positive
        return None if positive is None else pd.Index(self._subject.target.labels).tolist()[positive]

    @property
    def confusion_matrix(self) -> pd.DataFrame | None:
        """The weight of each true class, in rows, by predicted class.

        Labels that the model lacks get a last row. It is None for a regressor, and past 1,000 classes.
        """
        confusion = self._sums.confusion
        return None if confusion is None else tables.confusion_table(confusion, self._subject.target.labels)

    @property
    def per_class(self) -> pd.DataFrame | None:
        """Each class's `precision`, `recall`, `f1` and `support`, which is its weight.

        From 3 to 100 classes, it also has `auc` and `average_precision`. It is None for a regressor.
        """
        if self._sums.totals is None:
            return None
        curves = dict(zip(self._subject.ranked, self._sums.curves, strict=True))
        return tables.class_table(self._sums.totals, curves, self._subject.target.labels)

    @property
    def groups(self) -> dict[Any, "Evaluation"]:
        """An evaluation for each value of the column `by`, in order. Missing values are last, under None."""
        return {value: each for value, _, each in self._groups}

    @property
    def by(self) -> pd.DataFrame | None:
        """The `rows` and every metric of each of `groups`, indexed by its value. It is None without `by`.

        With `against`, it also has `changes`, and columns such as `against_auc`, `auc_difference`,
        `auc_difference_low` and `auc_difference_high`.
        """
        if self._found.groups is None:
            return None
        groups = self.groups
        index = pd.Index(
            list(groups), object if None in groups else None, name=self._found.groups.column.name
        )
        table = pd.DataFrame([each.metrics | each._compared for each in groups.values()], index, dtype=float)
        table.insert(0, "rows", [each.rows for each in groups.values()])
        return table

    @cached_property
    def _groups(self) -> list[tuple[Any, str, "Evaluation"]]:
        """Each group's value as the user has it, in words, and its evaluation."""
        if (grouped := self._found.groups) is None:
            return []
        keys, stored_as = sorted(key for key in grouped.parts if key is not None), grouped.column.type
        named = zip(
            keys, Labels(stored_as).column(keys).to_pylist(), value_words(keys, stored_as), strict=True
        )
        return [
            (value, words, Evaluation(self._subject, Measurement(*grouped.parts[key])))
            for key, value, words in [*named, (None, None, MISSING_GROUP)]
            if key in grouped.parts
        ]

    def roc_curve(self, of_class: Any = None) -> pd.DataFrame:
        """List the rates of false and true positives at each threshold.

        Parameters
        ----------
        of_class : class label or None, default=None
            The class to set against the rest. None is the positive class or, if there is none, each in turn,
            named in a column `class`.

        Returns
        -------
        pandas.DataFrame
            A row for each `threshold`, falling from infinity, with the `false_positive_rate` and
            `true_positive_rate` of flagging the rows that have at least that probability.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], [0, 0, 1])
        >>> tree.evaluate([[25], [35], [60]], [0, 1, 1]).roc_curve()
           threshold  false_positive_rate  true_positive_rate
        0        inf                  0.0                 0.0
        1        1.0                  0.0                 0.5
        2        0.0                  1.0                 1.0
        """
        return self._table(tables.roc_table, self._sums.curves, of_class)

    def precision_recall_curve(self, of_class: Any = None) -> pd.DataFrame:
        """List precision and recall at each threshold.

        Parameters
        ----------
        of_class : class label or None, default=None
            As for `roc_curve`.

        Returns
        -------
        pandas.DataFrame
            A row for each `threshold`, falling from infinity, with its `precision` and `recall`.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], [0, 0, 1])
        >>> tree.evaluate([[25], [35], [60]], [0, 1, 1]).precision_recall_curve()["recall"].tolist()
        [0.0, 0.5, 1.0]
        """
        return self._table(tables.precision_recall_table, self._sums.curves, of_class)

    def calibration_curve(self, of_class: Any = None) -> pd.DataFrame:
        """Compare predicted probabilities with observed rates, in ten bins of equal width.

        Parameters
        ----------
        of_class : class label or None, default=None
            As for `roc_curve`.

        Returns
        -------
        pandas.DataFrame
            A row for each bin that has rows: its `low` and `high` end, its `share` of the weight, the mean
            `predicted` probability, and the class's `observed` rate. A regressor has a row for each `decile`
            of `lift`, with its mean prediction and target.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], [0, 0, 1])
        >>> tree.evaluate([[25], [35], [60]], [0, 1, 1]).calibration_curve()[["predicted", "observed"]]
           predicted  observed
        0        0.0       0.5
        1        1.0       1.0
        """
        if self._sums.by_prediction and of_class is None:
            return self.lift()[["decile", "predicted", "observed"]]
        return self._table(tables.calibration_table, self._sums.calibration, of_class)

    def lift(self, of_class: Any = None) -> pd.DataFrame:
        """Tabulate lift by decile of the weight, from the likeliest rows down.

        Rows of one probability that span several deciles are shared among them in proportion.

        Parameters
        ----------
        of_class : class label or None, default=None
            As for `roc_curve`.

        Returns
        -------
        pandas.DataFrame
            A row for each `decile`: its least probability, `threshold`; the class's `rate` in it; `lift`,
            that rate over the overall one; and, down to it, `cumulative_lift` and `gain`, the share of the
            class that is found. A regressor has its mean `predicted` and `observed` in place of `threshold`
            and `rate`, with the highest predictions first.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], [0, 0, 1])
        >>> tree.evaluate([[25], [60]], [0, 1]).lift()["lift"].round(2).tolist()
        [2.0, 2.0, 2.0, 2.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        """
        if self._sums.by_prediction and of_class is None:
            return tables.decile_table(*self._sums.by_prediction)
        return self._table(tables.lift_table, self._sums.curves, of_class)

    def _table(self, make: Callable[[Any], pd.DataFrame], sums: Sequence[Any], of_class: Any) -> pd.DataFrame:
        if (place := self._subject.curve_of(of_class)) is not None:
            return make(sums[place])
        labels = pd.Index(self._subject.target.labels)
        stacked = pd.concat(map(make, sums), keys=labels, names=["class"])
        return stacked.reset_index(0).reset_index(drop=True)

    def best_threshold(
        self, metric: str | None = None, *, costs: Any = None, of_class: Any = None
    ) -> dict[str, float]:
        """Find the probability from which to flag a class, for a metric or for the costs of errors.

        Parameters
        ----------
        metric : {"f1", "accuracy", "balanced_accuracy"} or None, default=None
            What to make greatest, for the class against the rest. None is F1, unless there are `costs`.
        costs : tuple, dict or None, default=None
            The costs of a false positive and of a false negative. A dict has `false_positive` and
            `false_negative`, and may add `true_positive` and `true_negative`. A benefit is negative.
        of_class : class label or None, default=None
            The class to flag. None is the positive class.

        Returns
        -------
        dict
            The `threshold`: flag the rows that have at least this probability, so none if it is infinite.
            Then the metric, or the mean `cost` of a row; `precision`; `recall`; and the share `flagged`.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], [0, 0, 1])
        >>> tree.evaluate([[25], [35], [45], [60]], [0, 1, 1, 1]).best_threshold(costs=(5, 1))
        {'threshold': 1.0, 'cost': 0.25, 'precision': 1.0, 'recall': 0.6666666666666666, 'flagged': 0.5}
        """
        return self._best(ThresholdGoal.of(metric, costs), of_class)

    def _best(self, goal: ThresholdGoal, of_class: Any = None) -> dict[str, float]:
        if (place := self._subject.curve_of(of_class)) is None:
            raise InputError("A threshold flags one class, and the model has several. Name it in `of_class`.")
        return goal.best(self._sums.curves[place])

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, storage_options: StorageOptions = None
    ) -> str | None:
        """Make a page of the tables and plots, which needs no network and has no script.

        Parameters
        ----------
        path : str, path-like or None, default=None
            A file or URL to write it to, atomically. One that exists is replaced.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        str or None
            The page, if there is no `path`.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], [0, 0, 1])
        >>> tree.evaluate([[25], [35], [60]], [0, 1, 1]).to_html("evaluation.html")
        """
        from disttree.export.evaluation.page import document

        if path is None:
            return document(self)
        with using(storage_options), replacing_file(path) as staging:
            staging.write_bytes(document(self).encode())
        return None

    def _repr_html_(self) -> str:
        from disttree.export.evaluation.page import fragment

        return fragment(self)

    def __repr__(self) -> str:
        chief = ("accuracy", "auc", "log_loss", "rmse", "mae", "r2", *DEVIANCES)
        shown = [name for name in chief if name in self.metrics]
        values = [f"{name}={value:.4g}" for name in shown if (value := self.metrics[name]) is not None]
        values += [f"changed_share={self.changes['changed_share']:.4g}"] if self.changes else []
        groups = [f"groups={len(self._groups)}"] if self._groups else []
        return f"Evaluation({', '.join([f'rows={self.rows}', *values, *groups])})"
